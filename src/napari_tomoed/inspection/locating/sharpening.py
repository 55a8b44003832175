"""Finer voxels for a part, with its surfaces put back where the partly filled voxels say that they lie."""

import numpy as np
from scipy import ndimage

from ...data import Array, Volume

_LEAST_STEP = 0.2  # of the largest value: a smaller difference between neighbours is no surface
_WEAKEST_SLOPE = 0.25  # of that step for each voxel; with less, as in a thin wall, the surface's direction is unsure
_HALVINGS = 10


def sharpened(part: Volume, factors: tuple[int, int, int]) -> Volume:
    """Each voxel is split into so many along z, y and x, and keeps its mean. A plane cuts one at a surface.

    The outermost voxels must be air.
    """
    values, split = part.data, np.array(factors) > 1
    around = np.where(split, 3, 1)
    low, high = ndimage.minimum_filter(values, around), ndimage.maximum_filter(values, around)
    steps = high - low
    mixed = (steps > _LEAST_STEP * values.max()) & (np.minimum(values - low, high - values) > 0.005 * steps)
    places, low, steps = np.argwhere(mixed), low[mixed][:, None], steps[mixed][:, None]

    slopes = np.stack([_rise(values, places, step) for step in np.diag(split.astype(int))], axis=1) / steps
    normals = slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), _WEAKEST_SLOPE)
    within = np.indices(factors).reshape(3, -1)
    heights = normals @ (within - within.mean(axis=1, keepdims=True)).astype(np.float32)
    shares = _cut(heights, (values[mixed][:, None] - low) / steps)

    blocks = np.empty(np.c_[values.shape, factors].ravel(), np.float32)
    by_voxel = blocks.transpose(0, 2, 4, 1, 3, 5)
    for z, y, x in within.T:
        by_voxel[..., z, y, x] = values
    by_voxel[mixed] = (low + steps * shares).reshape(-1, *factors)
    fine = blocks.reshape(np.multiply(values.shape, factors))
    return Volume(fine, np.divide(part.grid.voxel_size, factors), part.grid.offset)


def _rise(values: Array, places: np.ndarray, step: np.ndarray) -> Array:
    ahead, behind = (np.clip(places + each, 0, np.array(values.shape) - 1) for each in (step, -step))
    return np.asarray((values[tuple(ahead.T)] - values[tuple(behind.T)]) / 2)


def _cut(heights: Array, means: Array) -> Array:
    """For each row, the ramp over `heights` that has the given mean, by bisection."""
    reach = float(np.abs(heights).max(initial=0)) + 0.5
    levels = np.full_like(means, 0.5)
    for halving in range(1, _HALVINGS + 1):
        excess = np.clip(levels + heights, 0, 1).mean(axis=1, keepdims=True) - means
        levels -= np.sign(excess) * np.float32(reach / 2**halving)
    shares = np.clip(levels + heights, 0, 1)
    return np.asarray(shares + means - shares.mean(axis=1, keepdims=True))
