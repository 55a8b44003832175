"""Smaller problems that prefer the same angles.

Views differ in what they tell about the horizontal plane, so slices are merged much more than the voxels in them.
"""

import math
from dataclasses import replace

import numpy as np

from ...data import Scan
from ...geometry.grid import Grid
from ...parameters.choices import BackendName
from ...projection.operator import Projector
from ..training import Pair

_SLICES = 8  # one vector of the CPU kernels
COARSE, FINE = 112, 224  # voxels across


def levels(pair: Pair, backend: BackendName, *widths: int) -> list[Pair]:
    """Versions of the pair with at most so many voxels across. Those that come out alike are one object.

    Each is the binned part's own projection plus the binned noise, so binning adds no error of its own. A beam's scan
    is linearised by now, so only what the solver cannot explain either counts as noise.
    """
    factors = [_factors(pair.truth.grid, across) for across in widths]
    clean = Projector.of(pair.scan, pair.truth.grid, backend)(pair.truth.data)
    noise = pair.scan.with_images(np.subtract(pair.scan.data, clean, out=clean), pair.scan.geometry)
    binned = {each: pair if each == (1, 1, 1) else _binned(pair, noise, each, backend) for each in set(factors)}
    return [binned[each] for each in factors]


def _factors(grid: Grid, across: int) -> tuple[int, int, int]:
    side = max(grid.extent[1:]) / across
    y, x = (max(1, math.ceil(side / size - 0.25)) for size in grid.voxel_size[1:])
    return math.ceil(grid.shape[0] / _SLICES) if grid.size > 2**15 else 1, y, x


def _binned(pair: Pair, noise: Scan, factors: tuple[int, int, int], backend: BackendName) -> Pair:
    truth = pair.truth.binned(factors)
    noise = noise.binned(*noise.geometry.vectors().pixels_per_voxel(truth.grid))
    clean = Projector.of(noise, truth.grid, backend)(truth.data)
    scan = pair.scan.with_images(clean + noise.data, noise.geometry, truth.grid)
    region = pair.region and pair.region.binned(factors)
    return replace(pair, truth=truth, scan=scan, region=region, hidden_noise=math.sqrt(factors[0] / max(factors[1:])))
