"""The one adapter from napari's layers, and from arrays, to our own types. It does not import napari."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..geometry import Geometry
from ..geometry.grid import Floats, Grid
from ..parameters import checks
from .lazy import Lazy
from .stacks import Scan, Volume


class Layer(Protocol):
    """What is read of a napari layer."""

    @property
    def metadata(self) -> dict[str, Any]: ...


class HoldsVolume(Protocol):
    @property
    def volume(self) -> Volume: ...


VolumeLike = Volume | HoldsVolume | Layer | ArrayLike
ScanLike = Scan | Layer


def as_volume(value: Any, name: str = "volume", load: bool = True) -> Volume:
    """From a Volume, a result that holds one, a napari layer, or an array of 1 mm voxels."""
    if is_scan(value):
        raise ValueError(f"{name} must be a volume, and this is a scan")
    if is_layer(value):
        volume = Volume.on(grid(value), voxels(value, name)).noted(*value.metadata.get("notes", ()))
    elif not isinstance(volume := getattr(value, "volume", value), Volume):
        volume = Volume(checks.finite_array(name, value, ("z", "y", "x")))
    return volume.loaded() if load else volume


def as_scan(value: Any) -> Scan:
    """From a Scan, or a napari layer that carries its geometry."""
    if isinstance(value, Scan):
        return value
    if not is_scan(value):
        raise ValueError(
            f"scan must be a Scan or a layer with a geometry, got {getattr(value, 'name', type(value).__name__)!r}"
        )
    known = value.metadata
    scan = Scan(value.data, known["geometry"], known.get("grid")).noted(*known.get("notes", ()))
    scan.correction, scan.part, scan.fidelity = known.get("correction"), known.get("part"), known.get("fidelity")
    checked = known.get("checked")
    if checked and checked.found == scan.geometry:  # of no use once someone has put another geometry into the layer
        scan.checked = checked
    return scan


def scan_metadata(scan: Scan) -> dict[str, object]:
    """What a layer must hold for `as_scan` to give this scan back."""
    return {
        "geometry": scan.geometry,
        "grid": scan.known_grid,
        "part": scan.part,
        "fidelity": scan.fidelity,
        "correction": scan.correction,
        "checked": scan.checked,
        "notes": scan.notes,
    }


def shown_design(value: object) -> object:
    """The design that a layer shows; anything else as it is."""
    return value.metadata.get("design", value) if is_layer(value) else value  # type: ignore[attr-defined]


def is_scan(value: Any) -> bool:
    return isinstance(value, Scan) or (is_layer(value) and isinstance(value.metadata.get("geometry"), Geometry))


def is_layer(value: Any) -> bool:
    return all(hasattr(value, name) for name in ("scale", "translate", "units", "metadata"))


def is_surface(value: Any) -> bool:
    return is_layer(value) and hasattr(value, "faces")


def voxels(layer: Any, name: str) -> Any:
    """As (z, y, x), with indices growing along napari's axes. An image is one slice."""
    data = _finest(layer)
    if not hasattr(data, "shape") or getattr(layer, "rgb", False) or len(data.shape) > 3:
        raise ValueError(
            f"{name} must be a grey image or labels with two or three axes, and layer {layer.name!r} is not"
        )
    if (
        not np.allclose(layer.rotate, np.eye(layer.ndim))
        or np.any(layer.shear)
        or not np.allclose(layer.affine.linear_matrix, np.eye(layer.ndim))
    ):
        raise ValueError(
            f"layer {layer.name!r} has a rotation, shear or affine transform: reset it, or resample the data"
        )
    if isinstance(data, Lazy):
        return data
    data = checks.finite_array(f"layer {layer.name!r}", data[(None,) * (3 - data.ndim)], ("z", "y", "x"))
    return np.flip(data, tuple(np.flatnonzero(np.array(layer.scale) < 0) - layer.ndim))


def millimetres(layer: Any) -> Floats:
    """The length of the unit of each of the last three axes. A pixel counts as 1 mm."""
    return np.array([(1 * unit).m_as("mm") if unit.is_compatible_with("mm") else 1.0 for unit in layer.units[-3:]])


def origin(layer: Any) -> Floats:
    """Where in napari's world the scanner's origin lies, in mm. A layer that does not say is centred on it."""
    if "origin" in layer.metadata:
        return np.array(layer.metadata["origin"])
    return layer.extent.world.mean(axis=0)[-3:] * millimetres(layer) if is_surface(layer) else _placement(layer)[2]


def grid(layer: Any) -> Grid:
    shape, voxel_size, centre = _placement(layer)
    return Grid(shape, voxel_size, np.round((centre - origin(layer)) / voxel_size, 6) * voxel_size + 0.0)


def scan_grid(layer: Any) -> Grid:
    """Where a scan layer's part lies, without touching its data."""
    return layer.metadata.get("grid") or layer.metadata["geometry"].default_grid()


def _finest(layer: Any) -> Any:
    return layer.data[0] if getattr(layer, "multiscale", False) else layer.data


def _placement(layer: Any) -> tuple[Floats, Floats, Floats]:
    """The shape, voxel size and centre."""
    shape = np.array(_finest(layer).shape[: layer.ndim])[-3:]
    scale = np.array(layer.scale)[-3:] * millimetres(layer)
    centre = np.array(layer.translate)[-3:] * millimetres(layer) + (shape - 1) / 2 * scale
    missing = (3 - len(shape), 0)
    return (
        np.pad(shape, missing, constant_values=1),
        np.pad(np.abs(scale), missing, "minimum"),
        np.pad(centre, missing),
    )
