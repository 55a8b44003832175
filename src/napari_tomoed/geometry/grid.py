"""Where voxels are. Lengths are in mm, and coordinates (z, y, x)."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..parameters import checks

type Floats = NDArray[np.float64]


@dataclass(frozen=True, init=False)
class Grid:
    """A box of voxels whose centre lies at `offset` from the origin. Indices grow with the coordinate."""

    shape: tuple[int, int, int]
    voxel_size: tuple[float, float, float]
    offset: tuple[float, float, float]

    def __init__(self, shape: ArrayLike, voxel_size: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> None:
        checks.assign(
            self,
            shape=checks.shape("shape", shape, ("z", "y", "x")),
            voxel_size=checks.numbers("voxel_size", voxel_size, 3, positive=True),
            offset=checks.numbers("offset", offset, 3),
        )

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def cost(self) -> int:
        """The size for estimates of time: voxels in fewer than eight slices cost more each."""
        return max(8, self.shape[0]) * math.prod(self.shape[1:])

    @property
    def extent(self) -> Floats:
        return np.multiply(self.shape, self.voxel_size)

    @property
    def origin(self) -> Floats:
        """The centre of voxel (0, 0, 0)."""
        return self.offset - (self.extent - self.voxel_size) / 2

    @property
    def matrix(self) -> Floats:
        """4 × 4, from indices to coordinates."""
        matrix = np.diag([*self.voxel_size, 1.0])
        matrix[:3, 3] = self.origin
        return matrix

    def coordinates(self) -> tuple[Floats, ...]:
        """The z, y and x of the voxel centres, shaped to broadcast."""
        lines = zip(self.origin, self.voxel_size, self.shape, strict=True)
        return np.ix_(*(first + step * np.arange(count) for first, step, count in lines))

    def corners(self) -> Floats:
        """The corners of the box outside which interpolation between the voxels gives zero."""
        signs = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
        return self.offset + signs * (self.extent + self.voxel_size)

    def matches(self, other: Grid) -> bool:
        """The same voxels, to within rounding."""
        slack = 1e-3 * min(self.voxel_size)
        return self.shape == other.shape and np.allclose(self.corners(), other.corners(), rtol=1e-6, atol=slack)

    def contains(self, other: Grid) -> bool:
        """To within rounding."""
        clearance = (self.extent - other.extent) / 2 - np.abs(np.subtract(self.offset, other.offset))
        return bool(clearance.min() > -1e-3 * min(self.voxel_size))

    def padded(self, voxels: ArrayLike) -> Grid:
        """With so many more voxels before and after each axis, given as (3, 2)."""
        before, after = np.transpose(voxels)
        return Grid(self.shape + before + after, self.voxel_size, self.offset + (after - before) / 2 * self.voxel_size)

    def cropped(self, z: slice, y: slice = slice(None), x: slice = slice(None)) -> Grid:
        spans = [range(length)[part] for length, part in zip(self.shape, (z, y, x), strict=True)]
        return self.padded([(-span.start, span.stop - length) for span, length in zip(spans, self.shape, strict=True)])

    def binned(self, factors: ArrayLike) -> Grid:
        """Voxels merged in blocks; an incomplete last block extends the grid."""
        shape = -(-np.array(self.shape) // factors)
        voxel_size = np.multiply(self.voxel_size, factors)
        return Grid(shape, voxel_size, self.offset + (shape * voxel_size - self.extent) / 2)
