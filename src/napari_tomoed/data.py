"""Arrays that know where they are."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks
from .geometry import Floats, Geometry, Grid

Array = NDArray[np.float32]


class Volume:
    """Attenuation in 1/mm, as (z, y, x)."""

    def __init__(self, data: Any, voxel_size: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> None:
        self.data = checks.finite_array("volume data", data, ("z", "y", "x"))
        self.grid = Grid(self.data.shape, voxel_size, offset)

    @classmethod
    def on(cls, grid: Grid, data: Any) -> "Volume":
        return cls(data, grid.voxel_size, grid.offset)

    @classmethod
    def of(cls, value: Any, name: str = "volume") -> "Volume":
        """From a Volume, a result that holds one, a napari layer, or an array of 1 mm voxels."""
        if isinstance(volume := getattr(value, "volume", value), Volume):
            return volume
        if is_scan(value):
            raise ValueError(f"{name} must be a volume, and this is a scan")
        if not _is_layer(value):
            return cls(checks.finite_array(name, value, ("z", "y", "x")))
        data = value.data[0] if getattr(value, "multiscale", False) else value.data
        if not hasattr(data, "shape") or getattr(value, "rgb", False) or data.ndim > 3:
            raise ValueError(
                f"{name} must be a grey image or labels of two or three dimensions; layer {value.name!r} is not"
            )
        return cls.on(
            layer_grid(value),
            checks.finite_array(f"layer {value.name!r}", data[(None,) * (3 - data.ndim)], ("z", "y", "x")),
        )

    def binned(self, factors: ArrayLike) -> "Volume":
        """Block means, with zeros beyond the far faces."""
        grid, blocks = self.grid.binned(factors), np.broadcast_to(factors, 3)
        padding = [(0, -length % block) for length, block in zip(self.grid.shape, blocks, strict=True)]
        return Volume.on(grid, _block_means(np.pad(self.data, padding), blocks))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Volume({self.grid}, values {self.data.min():.3g} to {self.data.max():.3g})"


class Scan:
    """Line integrals as (view, row, column). `grid` is where the part lies, when that is known."""

    def __init__(self, data: Any, geometry: Geometry, grid: Grid | None = None) -> None:
        checks.instance("geometry", geometry, Geometry)
        self.data = checks.finite_array("scan data", data, ("view", "row", "column"))
        if self.data.shape != geometry.shape:
            raise ValueError(
                f"scan data has shape {self.data.shape}, but the geometry has (view, row, column) = {geometry.shape}"
            )
        self.geometry = geometry
        self.grid = grid or geometry.default_grid()

    @classmethod
    def of(cls, value: Any) -> "Scan":
        """From a Scan, or a napari layer that carries its geometry."""
        if not is_scan(value):
            raise ValueError(
                f"scan must be a Scan or a layer with a geometry, got {getattr(value, 'name', type(value).__name__)!r}"
            )
        return (
            value
            if isinstance(value, Scan)
            else cls(value.data, value.metadata["geometry"], value.metadata.get("grid"))
        )

    def select(self, indices: Any) -> "Scan":
        """The scan with some of its views."""
        geometry = self.geometry.select(indices)
        return Scan(self.data[np.atleast_1d(np.arange(len(self.data))[indices])], geometry, self.grid)

    def cropped(self, rows: slice, columns: slice) -> "Scan":
        return Scan(self.data[:, rows, columns], self.geometry.cropped(rows, columns), self.grid)

    def binned(self, rows: int, columns: int) -> "Scan":
        geometry = self.geometry.binned(rows, columns)
        height, width = geometry.detector_shape
        data = self.data[:, : height * rows, : width * columns]
        return Scan(_block_means(data, (1, rows, columns)), geometry, self.grid)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Scan({len(self.data)} views, {self.geometry})"


def is_scan(value: Any) -> bool:
    return isinstance(value, Scan) or (
        _is_layer(value) and isinstance(value.metadata.get("geometry"), Geometry)
    )


def _is_layer(value: Any) -> bool:
    return all(hasattr(value, name) for name in ("scale", "translate", "units", "metadata"))


def layer_placement(layer: Any) -> tuple[Floats, Floats, Floats]:
    """A layer's shape, voxel size and centre, as (z, y, x) in mm. Pixels count as mm, and an image is one slice."""
    shape = np.array((layer.data[0] if getattr(layer, "multiscale", False) else layer.data).shape)[-3:]
    to_mm = np.array(
        [(1 * unit).m_as("mm") if unit.is_compatible_with("mm") else 1.0 for unit in layer.units[-3:]]
    )
    scale = np.array(layer.scale)[-3:] * to_mm
    centre = np.array(layer.translate)[-3:] * to_mm + (shape - 1) / 2 * scale
    missing = (3 - len(shape), 0)
    return (
        np.pad(shape, missing, constant_values=1),
        np.pad(np.abs(scale), missing, "minimum"),
        np.pad(centre, missing),
    )


def layer_origin(layer: Any) -> Floats:
    """Where in napari's world the scanner's origin lies. A layer that does not say is centred on it."""
    return np.array(layer.metadata["origin"]) if "origin" in layer.metadata else layer_placement(layer)[2]


def layer_grid(layer: Any) -> Grid:
    shape, voxel_size, centre = layer_placement(layer)
    return Grid(
        shape, voxel_size, np.round((centre - layer_origin(layer)) / voxel_size, 6) * voxel_size + 0.0
    )


def _block_means(data: Array, blocks: Any) -> Array:
    for axis, block in enumerate(blocks):
        data = sum(data[(slice(None),) * axis + (slice(first, None, block),)] for first in range(block))
    return data / np.float32(math.prod(blocks))
