"""The one adapter from napari's layers, and from arrays, to our own types.

It does not import napari: a layer is whatever has a layer's attributes.
"""

from __future__ import annotations  # so that help() shows VolumeLike and ScanLike by their names

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard, overload, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..geometry import Geometry
from ..geometry.grid import Floats, Grid
from ..parameters import checks
from .lazy import Array, Lazy
from .mesh import Mesh
from .scan import Scan
from .volume import Volume

if TYPE_CHECKING:
    from pint import Unit


class Affine(Protocol):
    @property
    def linear_matrix(self) -> Floats: ...


class Extent(Protocol):
    @property
    def world(self) -> Floats: ...


class Layer(Protocol):
    """What is read of a napari layer. Its data and metadata are whatever a user has put there."""

    @property
    def name(self) -> str: ...
    @property
    def data(self) -> Any: ...
    @property
    def metadata(self) -> Mapping[str, Any]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def units(self) -> tuple[Unit, ...]: ...
    @property
    def scale(self) -> Floats: ...
    @property
    def translate(self) -> Floats: ...
    @property
    def rotate(self) -> Floats: ...
    @property
    def shear(self) -> Floats: ...
    @property
    def affine(self) -> Affine: ...


class SurfaceLayer(Layer, Protocol):
    @property
    def vertices(self) -> Floats: ...
    @property
    def faces(self) -> NDArray[np.intp]: ...
    @property
    def extent(self) -> Extent: ...


@runtime_checkable
class HoldsVolume(Protocol):
    @property
    def volume(self) -> Volume: ...


class SupportsArray(Protocol):
    def __array__(self) -> np.ndarray: ...


VolumeLike = Volume | HoldsVolume | Layer | SupportsArray
ScanLike = Scan | Layer
MeshLike = Mesh | Layer


def as_volume(value: VolumeLike, name: str = "volume", load: bool = True) -> Volume:
    """From a Volume, a result that holds one, a napari layer, or an array of 1 mm voxels."""
    if is_scan(value):
        raise ValueError(f"{name} must be a volume, and this is a scan")
    if isinstance(value, Volume):
        volume = value
    elif is_layer(value):
        volume = Volume.on(grid(value), voxels(value, name)).noted(*value.metadata.get("notes", ()))
    elif isinstance(value, HoldsVolume) and isinstance(value.volume, Volume):
        volume = value.volume
    else:
        volume = Volume(checks.finite_array(name, value, ("z", "y", "x")))
    return volume.loaded() if load else volume


def as_scan(value: ScanLike) -> Scan:
    """From a Scan, or a napari layer that carries its geometry."""
    if isinstance(value, Scan):
        return value
    if not _has_geometry(value):
        given = getattr(value, "name", type(value).__name__)
        raise ValueError(f"scan must be a Scan or a layer with a geometry, got {given!r}")
    known = value.metadata
    scan = Scan(value.data, known["geometry"], known.get("grid")).noted(*known.get("notes", ()))
    scan.correction, scan.part, scan.fidelity = known.get("correction"), known.get("part"), known.get("fidelity")
    checked = known.get("checked")
    if checked and checked.found == scan.geometry:  # of no use once someone has put another geometry into the layer
        scan.checked = checked
    return scan


def as_mesh(value: MeshLike) -> Mesh:
    """From a Mesh, or a Surface layer, whose scale and units then apply to the vertices."""
    if isinstance(value, Mesh):
        return value
    if not is_surface(value):
        raise ValueError(f"mesh must be a Mesh, got {type(value).__name__}")
    return Mesh(value.vertices[:, -3:] * np.array(value.scale[-3:]) * millimetres(value), value.faces)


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
    return value.metadata.get("design", value) if is_layer(value) else value


@overload
def is_scan(value: Layer) -> bool: ...
@overload
def is_scan(value: object) -> TypeGuard[ScanLike]: ...
def is_scan(value: object) -> bool:
    return isinstance(value, Scan) or _has_geometry(value)


def is_layer(value: object) -> TypeGuard[Layer]:
    return all(hasattr(value, name) for name in ("scale", "translate", "units", "metadata"))


def is_surface(value: object) -> TypeGuard[SurfaceLayer]:
    return is_layer(value) and hasattr(value, "faces")


def voxels(layer: Layer, name: str) -> Array | Lazy:
    """As (z, y, x), with indices growing along napari's axes. An image is one slice."""
    data = _finest(layer)
    if not hasattr(data, "shape") or getattr(layer, "rgb", False) or len(data.shape) > 3:
        raise ValueError(
            f"{name} must be a grey image or labels with two or three axes, and layer {layer.name!r} is not"
        )
    if not _is_aligned(layer):
        raise ValueError(
            f"layer {layer.name!r} has a rotation, shear or affine transform: reset it, or resample the data"
        )
    if isinstance(data, Lazy):
        return data
    data = checks.finite_array(f"layer {layer.name!r}", data[(None,) * (3 - data.ndim)], ("z", "y", "x"))
    return np.flip(data, tuple(np.flatnonzero(np.array(layer.scale) < 0) - layer.ndim))


def millimetres(layer: Layer) -> Floats:
    """The length of the unit of each of the last three axes. A pixel counts as 1 mm."""
    return np.array([(1 * unit).m_as("mm") if unit.is_compatible_with("mm") else 1.0 for unit in layer.units[-3:]])


def origin(layer: Layer) -> Floats:
    """Where in napari's world the scanner's origin lies, in mm. A layer that does not say is centred on it."""
    if "origin" in layer.metadata:
        return np.array(layer.metadata["origin"])
    if is_surface(layer):
        return layer.extent.world.mean(axis=0)[-3:] * millimetres(layer)
    return _placement(layer)[2]


def grid(layer: Layer) -> Grid:
    """Where an image's or labels' voxels lie in the scanner."""
    shape, voxel_size, centre = _placement(layer)
    return Grid(shape, voxel_size, np.round((centre - origin(layer)) / voxel_size, 6) * voxel_size + 0.0)


def scan_grid(layer: Layer) -> Grid:
    """Where a scan layer's part lies, without touching its data."""
    return layer.metadata.get("grid") or layer.metadata["geometry"].default_grid()


def _has_geometry(value: object) -> bool:
    return is_layer(value) and isinstance(value.metadata.get("geometry"), Geometry)


def _is_aligned(layer: Layer) -> bool:
    """Whether its axes are the world's."""
    matrices = layer.rotate, layer.affine.linear_matrix
    return all(np.allclose(matrix, np.eye(layer.ndim)) for matrix in matrices) and not np.any(layer.shear)


def _finest(layer: Layer) -> Any:
    return layer.data[0] if getattr(layer, "multiscale", False) else layer.data


def _placement(layer: Layer) -> tuple[Floats, Floats, Floats]:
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
