"""The one adapter from napari's layers, and from arrays, to our own types.

It does not import napari: a layer is whatever has a layer's attributes.
"""

from typing import Any, Protocol, TypeGuard, overload, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..geometry import Geometry
from ..geometry.grid import Floats, Grid
from ..parameters import checks
from . import placement, resampling
from .lazy import Array, Lazy
from .mesh import Mesh
from .scan import Scan
from .volume import Volume


class Layer(placement.Placed, Protocol):
    """What is read of a napari layer. Its data are whatever a user has put there."""

    @property
    def name(self) -> str: ...
    @property
    def data(self) -> Any: ...


class SurfaceLayer(Layer, Protocol):
    @property
    def vertices(self) -> Floats: ...
    @property
    def faces(self) -> NDArray[np.intp]: ...


@runtime_checkable
class HoldsVolume(Protocol):
    @property
    def volume(self) -> Volume: ...


class SupportsArray(Protocol):
    def __array__(self) -> np.ndarray: ...


# What a layer's metadata hold under the same names.
_OF_VOLUMES = ("composition", "energy", "solid")
_OF_SCANS = ("correction", "part", "fidelity", "hardening", "linear", "energy", "exposure")

type VolumeLike = Volume | HoldsVolume | Layer | SupportsArray
type ScanLike = Scan | Layer
type MeshLike = Mesh | Layer


def as_volume(value: VolumeLike, name: str = "volume", load: bool = True) -> Volume:
    """From a Volume, a result that holds one, a napari layer, or an array of 1 mm voxels."""
    if is_scan(value):
        raise ValueError(f"{name} must be a volume, and this is a scan")
    if isinstance(value, Volume):
        volume = value
    elif is_layer(value):
        volume = _as_shown(value, name)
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
    vars(scan).update({name: known[name] for name in _OF_SCANS if name in known})
    checked = known.get("checked")
    if checked and checked.found == scan.geometry:  # of no use once someone has put another geometry into the layer
        scan.checked = checked
    return scan


def as_mesh(value: MeshLike) -> Mesh:
    """From a Mesh, or a Surface layer, as napari shows it."""
    if isinstance(value, Mesh):
        return value
    if not is_surface(value):
        raise ValueError(f"mesh must be a Mesh, got {type(value).__name__}")
    known, vertices = value.metadata, placement.applied(placement.to_world(value), value.vertices[:, -3:])
    bodies = known.get("bodies")
    bodies = bodies if bodies is not None and len(bodies) == len(value.faces) else None  # unless faces were edited
    return Mesh(vertices, value.faces, known.get("notes", ()), known.get("stated_unit"), bodies)


def mesh_metadata(mesh: Mesh) -> dict[str, object]:
    """What a layer must hold for `as_mesh` to give this mesh back."""
    return {"notes": mesh.notes, "stated_unit": mesh.stated_unit, "bodies": mesh.bodies}


def scan_metadata(scan: Scan) -> dict[str, object]:
    """What a layer must hold for `as_scan` to give this scan back."""
    return {
        "geometry": scan.geometry,
        "grid": scan.known_grid,
        "checked": scan.checked,
        "notes": scan.notes,
        **{name: getattr(scan, name) for name in _OF_SCANS},
    }


def volume_metadata(volume: Volume, origin: Floats) -> dict[str, object]:
    """What a layer must hold for `as_volume` to give this volume back. `origin` is the scanner's, in the viewer."""
    return {
        "origin": tuple(origin),
        "first_place": (volume.grid.voxel_size, tuple(volume.grid.origin + origin)),
        "indices_to_cad": None if volume.to_cad is None else volume.to_cad @ volume.grid.matrix,
        "notes": volume.notes,
        **{name: getattr(volume, name) for name in _OF_VOLUMES},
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


def origin(layer: Layer) -> Floats:
    """Where in napari's world the scanner's origin lies, in mm. A layer that does not say is centred on it."""
    if is_surface(layer):
        vertices = as_mesh(layer).vertices
        return (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    if "first_place" in layer.metadata:
        return placement.followed_origin(layer, _centre(layer))
    return np.array(layer.metadata["origin"]) if "origin" in layer.metadata else _centre(layer)


def grid(layer: Layer) -> Grid:
    """Where the voxels of `as_volume` lie in the scanner, without touching the data."""
    return _tidied(resampling.upright_grid(_shape(layer), _to_scanner(layer)))


def scan_grid(layer: Layer) -> Grid:
    """Where a scan layer's part lies, without touching its data."""
    return layer.metadata.get("grid") or layer.metadata["geometry"].default_grid()


def _has_geometry(value: object) -> bool:
    return is_layer(value) and isinstance(value.metadata.get("geometry"), Geometry)


def _as_shown(layer: Layer, name: str) -> Volume:
    """A turned or sheared layer is resampled."""
    values, known = _voxels(layer, name), layer.metadata
    stored = Volume(values, offset=(np.array(values.shape) - 1) / 2).noted(*known.get("notes", ()))  # on its indices
    stored.to_cad = known.get("indices_to_cad")
    vars(stored).update({name: known.get(name) for name in _OF_VOLUMES})
    volume = resampling.rearranged(stored, _to_scanner(layer))
    return volume.changed(volume.data, _tidied(volume.grid))


def _voxels(layer: Layer, name: str) -> Array | Lazy:
    """An image is one slice."""
    data = _finest(layer)
    if not hasattr(data, "shape") or getattr(layer, "rgb", False) or len(data.shape) > 3:
        raise ValueError(
            f"{name} must be a grey image or labels with two or three axes, and layer {layer.name!r} is not"
        )
    if isinstance(data, Lazy):
        return data
    return checks.finite_array(f"layer {layer.name!r}", data[(None,) * (3 - data.ndim)], ("z", "y", "x"))


def _finest(layer: Layer) -> Any:
    return layer.data[0] if getattr(layer, "multiscale", False) else layer.data


def _shape(layer: Layer) -> tuple[int, ...]:
    return (1, *_finest(layer).shape[: layer.ndim])[-3:]


def _centre(layer: Layer) -> Floats:
    return placement.applied(placement.to_world(layer), (np.array(_shape(layer)) - 1) / 2)


def _to_scanner(layer: Layer) -> Floats:
    return placement.affine(np.eye(3), -origin(layer)) @ placement.to_world(layer)


def _tidied(grid: Grid) -> Grid:
    """Without the rounding that the way through napari's world leaves in the offset."""
    return Grid(
        grid.shape, grid.voxel_size, np.round(np.divide(grid.offset, grid.voxel_size), 6) * grid.voxel_size + 0.0
    )
