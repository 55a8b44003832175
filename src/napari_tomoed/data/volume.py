"""Voxels that know where they are."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.grid import Floats, Grid
from .lazy import Lazy, Values, block_means
from .stack import Stack


class Volume(Stack):
    """Attenuation in 1/mm, as (z, y, x). `voxel_size` and `offset`, the centre's place, are in mm.

    A part that was made from a mesh has `to_cad`: the 4 × 4 matrix from its grid's (z, y, x) to the mesh's, in mm.
    """

    to_cad: Floats | None = None

    def __init__(self, data: Values, voxel_size: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> None:
        super().__init__("volume data", data, ("z", "y", "x"))
        self.grid = Grid(self.data.shape, voxel_size, offset)

    @classmethod
    def on(cls, grid: Grid, data: Values) -> Volume:
        """With the voxel size and the centre of `grid`."""
        return cls(data, grid.voxel_size, grid.offset)

    def changed(self, data: Values) -> Volume:
        """With other values on the same voxels, and all else kept."""
        valid = Volume.on(self.grid, data)
        return self._with(data=valid.data, grid=valid.grid)

    def binned(self, factors: ArrayLike) -> Volume:
        """Block means, with zeros beyond the far faces."""
        grid = self.grid.binned(factors)
        blocks = np.broadcast_to(np.asarray(factors), 3)
        padding = [(0, -length % block) for length, block in zip(self.grid.shape, blocks, strict=True)]
        return self._with(grid=grid, data=block_means(np.pad(self.loaded().data, padding), blocks))

    def __repr__(self) -> str:
        values = "on disk" if isinstance(self.data, Lazy) else f"values {self.data.min():.3g} to {self.data.max():.3g}"
        return f"Volume({self.grid}, {values})"
