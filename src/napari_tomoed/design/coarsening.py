"""Smaller problems that prefer the same angles.

Views differ in what they tell about the horizontal plane, so slices are merged much more than the voxels in them.
"""

import math

import numpy as np

from ..data import Scan
from ..geometry import Grid
from ..projection.operator import Projector
from .lower_level import Pair

_SLICES = 8  # one vector of the CPU kernels
_ACROSS = (112, 224)  # voxels, at most, on the coarse and the fine level


def levels(pair: Pair, backend: str) -> tuple[Pair, Pair]:
    """A coarse and a fine version of the pair; the same one twice if it is small.

    Each is the binned part's own projection plus the binned noise, so binning adds no error of its own.
    """
    factors = [_factors(pair.truth.grid, across) for across in _ACROSS]
    clean = Projector(pair.scan.geometry, pair.truth.grid, backend)(pair.truth.data)
    noise = Scan(np.subtract(pair.scan.data, clean, out=clean), pair.scan.geometry)
    binned = {each: pair if each == (1, 1, 1) else _binned(pair, noise, each, backend) for each in set(factors)}
    return binned[factors[0]], binned[factors[1]]


def _factors(grid: Grid, across: int) -> tuple[int, int, int]:
    side = max(grid.extent[1:]) / across
    y, x = (max(1, math.ceil(side / size - 0.25)) for size in grid.voxel_size[1:])
    return math.ceil(grid.shape[0] / _SLICES) if grid.size > 2**15 else 1, y, x


def _binned(pair: Pair, noise: Scan, factors: tuple[int, int, int], backend: str) -> Pair:
    truth = pair.truth.binned(factors)
    sizes = zip(noise.geometry.vectors().footprint(truth.grid), noise.geometry.detector_shape, strict=True)
    noise = noise.binned(*(int(np.clip(1.1 / size, 1, count)) for size, count in sizes))
    clean = Projector(noise.geometry, truth.grid, backend)(truth.data)
    return Pair(
        truth, Scan(clean + noise.data, noise.geometry, truth.grid), pair.region and pair.region.binned(factors)
    )
