"""Voxels that know where they are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.grid import Floats, Grid
from .lazy import Array, Lazy, Values, block_means
from .material import Material
from .stack import Stack


@dataclass(frozen=True, eq=False)
class Composition:
    """What a part is made of. Whatever of its values the `others` do not account for is `material`."""

    material: Material
    others: tuple[tuple[Material, Array], ...] = ()  # each with its share of every voxel

    @property
    def materials(self) -> list[Material]:
        return [self.material, *(material for material, _ in self.others)]

    def mapped(self, change: Callable[[Array], Array]) -> Composition:
        """With the same change to each array of shares."""
        return Composition(self.material, tuple((material, change(shares)) for material, shares in self.others))


class Volume(Stack):
    """Attenuation in 1/mm, as (z, y, x). `voxel_size` and `offset`, the centre's place, are in mm.

    A part that was made from a mesh has `to_cad`: the 4 × 4 matrix from its grid's (z, y, x) to the mesh's, in mm.
    """

    to_cad: Floats | None = None
    composition: Composition | None = None  # from `made_of`; without an `energy`, the values are then shares
    solid: float | None = None  # the value of a voxel that is full, where that is known

    def __init__(self, data: Values, voxel_size: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> None:
        super().__init__("volume data", data, ("z", "y", "x"))
        self.grid = Grid(self.data.shape, voxel_size, offset)

    @classmethod
    def on(cls, grid: Grid, data: Values) -> Volume:
        """With the voxel size and the centre of `grid`."""
        return cls(data, grid.voxel_size, grid.offset)

    def changed(self, data: Values, grid: Grid | None = None) -> Volume:
        """With other values, on the same voxels or on `grid`, and all else kept."""
        valid = Volume.on(grid or self.grid, data)
        return self._with(data=valid.data, grid=valid.grid)

    def binned(self, factors: ArrayLike) -> Volume:
        """Block means, with zeros beyond the far faces."""
        grid = self.grid.binned(factors)
        blocks = np.broadcast_to(np.asarray(factors), 3)
        padding = [(0, -length % block) for length, block in zip(self.grid.shape, blocks, strict=True)]

        def means(values: Array) -> Array:
            return block_means(np.pad(values, padding), blocks)

        composition = self.composition and self.composition.mapped(means)
        return self._with(grid=grid, data=means(self.loaded().data), composition=composition)

    def shifted(self, shift: ArrayLike) -> Volume:
        """The same voxels, moved by (z, y, x) mm."""
        moved = self._with(grid=Grid(self.grid.shape, self.grid.voxel_size, np.add(self.grid.offset, shift)))
        if self.to_cad is not None:
            moved.to_cad = self.to_cad.copy()
            moved.to_cad[:3, 3] -= self.to_cad[:3, :3] @ np.asarray(shift)
        return moved

    def __repr__(self) -> str:
        values = "on disk" if isinstance(self.data, Lazy) else f"values {self.data.min():.3g} to {self.data.max():.3g}"
        names = [material.name for material in self.composition.materials] if self.composition else []
        return f"Volume({', '.join([str(self.grid), values, *names])})"
