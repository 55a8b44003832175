"""Arrays that know where they are."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks
from .geometry import Geometry, Grid

Array = NDArray[np.float32]


class Volume:
    """Attenuation in 1/mm, as (z, y, x)."""

    def __init__(self, data: Any, voxel_size: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> None:
        self.data = checks.finite_array("volume data", data, ("z", "y", "x"))
        self.grid = Grid(self.data.shape, voxel_size, offset)

    @classmethod
    def on(cls, grid: Grid, data: Any) -> "Volume":
        return cls(data, grid.voxel_size, grid.offset)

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


def _block_means(data: Array, blocks: Any) -> Array:
    for axis, block in enumerate(blocks):
        data = sum(data[(slice(None),) * axis + (slice(first, None, block),)] for first in range(block))
    return data / np.float32(math.prod(blocks))
