"""Smaller problems that prefer the same angles.

Each level has a budget of voxels, and spends it on the axes along which the part varies most.
"""

import math
from dataclasses import replace

import numpy as np

from ...data import Scan, Volume
from ...parameters.choices import BackendName
from ...projection.operator import Projector
from ..training import Pair

_SLICES = 8  # one vector of the CPU kernels
_MUCH_LESS = 0.5  # since views differ most in what they tell about the horizontal plane
COARSE, FINE = 112, 224  # voxels across


def levels(pair: Pair, backend: BackendName, *widths: int) -> list[Pair]:
    """Versions of the pair with at most so many voxels across. Those that come out alike are one object.

    Each is the binned part's own projection plus the binned noise, so binning adds no error of its own. Whatever
    the solver's model cannot explain counts as noise.
    """
    factors = [_factors(pair.truth, across) for across in widths]
    clean = Projector.of(pair.scan, pair.truth.grid, backend)(pair.truth.data)
    noise = pair.scan.with_images(np.subtract(pair.scan.data, clean, out=clean), pair.scan.geometry)
    binned = {each: pair if each == (1, 1, 1) else _binned(pair, noise, each, backend) for each in set(factors)}
    return [binned[each] for each in factors]


def _factors(part: Volume, across: int) -> tuple[int, int, int]:
    """Thick slices of fine voxels, unless thinner slices of wider voxels lose much less of the part."""
    grid = part.grid
    side = max(grid.extent[1:]) / across
    y, x = (max(1, math.ceil(side / size - 0.25)) for size in grid.voxel_size[1:])
    if grid.size <= 2**15:
        return 1, y, x
    budget = _SLICES * min(across, max(grid.shape)) ** 2

    def filling(y: int, x: int) -> tuple[int, int, int]:
        slices = max(_SLICES, budget // grid.binned((grid.shape[0], y, x)).size)
        return math.ceil(grid.shape[0] / slices), y, x

    def energy(factors: tuple[int, int, int]) -> float:
        """Binning is an orthogonal projection, so its squared error is what it takes from this."""
        return math.prod(factors) * float(np.square(part.binned(factors).data).sum(dtype=float))

    whole, thick, thin = energy((1, 1, 1)), filling(y, x), filling(2 * y, 2 * x)
    return thin if whole - energy(thin) < _MUCH_LESS * (whole - energy(thick)) else thick


def _binned(pair: Pair, noise: Scan, factors: tuple[int, int, int], backend: BackendName) -> Pair:
    truth = pair.truth.binned(factors)
    noise = noise.binned(*noise.geometry.vectors().pixels_per_voxel(truth.grid))
    clean = Projector.of(noise, truth.grid, backend)(truth.data)
    scan = pair.scan.with_images(clean + noise.data, noise.geometry, truth.grid)
    region = pair.region and pair.region.binned(factors)
    return replace(pair, truth=truth, scan=scan, region=region, hidden_noise=math.sqrt(factors[0] / max(factors[1:])))
