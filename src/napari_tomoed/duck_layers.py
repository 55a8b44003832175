"""What a napari layer says about its voxels, read without importing napari."""

from typing import Any

import numpy as np

from . import checks
from .grid import Floats, Grid
from .lazy import Lazy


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
