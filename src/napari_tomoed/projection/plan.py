"""The projector's model, laid out once for the CPU and the GPU kernels.

Joseph's method steps each ray through the voxel planes of its dominant horizontal axis and interpolates
linearly within each. On an upright detector all rays of one column, a *fan*, share their path in (x, y):

1. A fan's step through a plane is a weighted sum of two whole z-columns of the volume.
2. The sum over a group of neighbouring planes is resampled once from z to detector rows.

Everything here is in voxel indices. z counts downwards, so that it grows with the row.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..geometry.grid import Grid
from ..geometry.vectors import ViewVectors

# A fan crosses plane p of its AXIS (0: y, 1: x) at index ACROSS + SLOPE·p on the other horizontal axis.
# Its first row meets that plane at TOP + FALL·p, with rows STEP + SPREAD·p apart, and the next fan is
# ASPECT times that step away. RUN is the horizontal distance between planes, in z-voxels.
AXIS, ACROSS, SLOPE, TOP, FALL, STEP, SPREAD, ASPECT, RUN = range(9)
FIELDS = 9

MAX_GROUP = 64
MAX_DRIFT = 0.8  # how far a shared resampling may move a sample in z at worst, in voxels or in pixels that span several

# How far apart in z, in voxels, a ray's samples may lie. A plate two voxels thick then reads up to 4.5% off, which is
# what Joseph's method leaves at strides below one; at 1.5 it would be 25%.
MAX_STRIDE = 1.1
_LEAST_TILT = 0.2  # the fall of a view's middle ray from which MAX_DRIFT alone would let it exceed that stride


@dataclass(frozen=True, eq=False)
class Plan:
    fans: NDArray[np.float64]  # (view, column, field), for the columns in the volume's shadow
    locate: NDArray[np.float64]  # (view, 2, 3): takes (y, x, 1) to (column, 1) / magnification
    rows: slice
    columns: slice
    group: int  # planes that share one resampling
    grid: Grid
    range_shape: tuple[int, int, int]

    @property
    def height(self) -> int:
        return self.rows.stop - self.rows.start


def make_plan(vectors: ViewVectors, grid: Grid) -> Plan:
    """`vectors` must describe an upright detector."""
    rows, columns = vectors.shadow(grid)
    scale = np.array(grid.voxel_size) * (-1, 1, 1)
    origin = grid.origin + ((grid.shape[0] - 1) * grid.voxel_size[0], 0, 0)

    numbers = np.arange(columns.start, columns.stop)[:, None, None]
    pixels = vectors.first_pixel + rows.start * vectors.row + numbers * vectors.column
    z, y, x = ((pixels - origin) / scale).T
    dz, dy, dx = (vectors.directions(pixels) / scale).T
    _, column_y, column_x = (vectors.column / scale).T[..., None]
    row_step = vectors.row[:, :1] / scale[0]

    axis = np.abs(dx) > np.abs(dy)
    along, across = np.where(axis, (x, y), (y, x))
    advance, sideways = np.where(axis, (dx, dy), (dy, dx))
    column_along, column_across = np.where(axis, (column_x, column_y), (column_y, column_x))
    slope, fall = sideways / advance, dz / advance
    spread = 0 * advance if vectors.parallel else row_step / advance
    aspect = np.abs(column_across - slope * column_along) / row_step
    run = np.hypot(dy * scale[1], dx * scale[2]) / np.abs(advance * scale[0])
    fans = np.stack(
        [axis, across - slope * along, slope, z - fall * along, fall, row_step - spread * along, spread, aspect, run],
        axis=-1,
    )

    to_world = np.array([[0, 0, 0], [scale[1], 0, origin[1]], [0, scale[2], origin[2]], [0, 0, 1]])
    locate = vectors.matrices()[:, 1:] @ to_world
    locate[:, 0] -= columns.start * locate[:, 1]

    # Rays that are all steep, as through a slab far from the source's plane, all drift far, so those count twice.
    ends = np.stack([fall, fall + (rows.stop - rows.start - 1) * spread])
    steepness = np.abs(ends).max() + max(0, ends.min(), -ends.max())
    allowed = 1 + math.floor(2 * MAX_DRIFT * vectors.rows_averaged / max(steepness, 1e-9))
    tilt = np.abs(ends.mean(axis=0)).max()
    if tilt > _LEAST_TILT:
        allowed = min(allowed, max(1, math.floor(MAX_STRIDE / tilt)))
    # Past 8 planes little is saved, so longer groups must be nearly free, and leave enough groups for the threads.
    longer = min(MAX_GROUP, allowed // 2, max(grid.shape[1:]) // 7) // 8 * 8
    group = max(min(allowed, 8), longer)
    return Plan(np.ascontiguousarray(fans), locate, rows, columns, group, grid, vectors.shape)
