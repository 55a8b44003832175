"""Calculus on voxels, in mm. A single slice stands for a tall part, so nothing changes along z there."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..data import Array
from ..geometry.grid import Floats, Grid

Mask = NDArray[np.bool_]
Window = tuple[slice, ...]
_CROWDING = 0.04  # of a part's shadow, that those of pores may cover


def axes_of(grid: Grid) -> list[int]:
    return [axis for axis, length in enumerate(grid.shape) if length > 1]


def side_of(grid: Grid) -> float:
    """The longest side of a voxel."""
    return max(grid.voxel_size[axis] for axis in axes_of(grid))


def in_voxels(length: float, grid: Grid) -> Floats:
    return np.divide(length, grid.voxel_size) * np.greater(grid.shape, 1)


def smoothed(values: Array, deviation: float, grid: Grid) -> Array:
    return ndimage.gaussian_filter(values, in_voxels(deviation, grid), truncate=3)


def gradient(values: Array, grid: Grid) -> Array:
    """As (axis, z, y, x)."""
    return np.array([np.gradient(values, grid.voxel_size[axis], axis=axis) for axis in axes_of(grid)])


def laplacian(values: Array, grid: Grid) -> Array:
    bends = [ndimage.correlate1d(values, [1, -2, 1], axis) / grid.voxel_size[axis] ** 2 for axis in axes_of(grid)]
    return np.sum(bends, axis=0)


def grown(values: Array, distance: float, grid: Grid) -> Array:
    """With every surface moved this far towards the lower values, by upwind steps of at most half a voxel."""
    steps = math.ceil(2 * distance / min(grid.voxel_size[axis] for axis in axes_of(grid)))
    for _ in range(steps):
        rises = [(ndimage.maximum_filter1d(values, 3, axis) - values) / grid.voxel_size[axis] for axis in axes_of(grid)]
        values = values + distance / steps * np.linalg.norm(rises, axis=0)
    return values


def core_of(solid: Mask, diameter: float, grid: Grid) -> Mask:
    """Where the middle of such a pore can lie: deep enough to hold it, or midway through a thinner wall."""
    depth = ndimage.distance_transform_edt(solid, grid.voxel_size)
    enough = (diameter + side_of(grid)) / 2
    deepest = ndimage.maximum_filter(depth, 2 * np.ceil(in_voxels(2 * enough, grid)).astype(int) + 1)
    return solid & (depth >= np.minimum(enough, deepest))


def ball(centre: Floats, diameter: float, grid: Grid) -> tuple[Window, Array]:
    """The voxels around a ball, whose `centre` is given in indices, and roughly its share of each."""
    reach = in_voxels(diameter / 2 + side_of(grid), grid)
    first, last = (
        np.clip(np.round(edge), 0, np.subtract(grid.shape, 1)).astype(int) for edge in (centre - reach, centre + reach)
    )
    window = tuple(map(slice, first, last + 1))
    offsets = (np.moveaxis(np.mgrid[window], 0, -1) - centre) * grid.voxel_size
    shares = 0.5 + (diameter / 2 - np.linalg.norm(offsets, axis=-1)) / side_of(grid)
    return window, shares.clip(0, 1).astype(np.float32)


def pores_apart(voxels: float, diameter: float, grid: Grid) -> int:
    """How many pores so many voxels of material can hold while their shadows seldom meet; at least one."""
    return max(1, int(_CROWDING * (diameter_of(voxels, grid) / diameter) ** (len(axes_of(grid)) - 1)))


def diameter_of(voxels: float, grid: Grid) -> float:
    """Of a ball, or in one slice of a disc, that is as large as so many voxels."""
    size = voxels * math.prod(grid.voxel_size[axis] for axis in axes_of(grid))
    return math.cbrt(6 * size / math.pi) if len(axes_of(grid)) == 3 else math.sqrt(4 * size / math.pi)
