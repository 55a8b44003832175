"""Projection of a few slices on the CPU: lays the arrays out for `thin_kernels`."""

import numba
import numpy as np
import torch
from torch import Tensor

from ...data import Array
from ...geometry.grid import Grid
from ...geometry.vectors import ViewVectors
from ..plan import ACROSS, AXIS, FALL, FIELDS, MAX_GROUP, RUN, SLOPE, SPREAD, Plan, make_plan
from . import thin_kernels
from .simd import LANES
from .thick_kernels import BACK, FORWARD, SMEAR
from .threads import LOCK


class _Blocks:
    """The fans that step along one axis, eight neighbours at a time, in the order in which they cross a plane."""

    def __init__(self, plan: Plan, axis: int) -> None:
        views, width, _ = plan.fans.shape
        fans = plan.fans.reshape(-1, FIELDS)
        slices, *across = plan.grid.shape
        self.shape = (across[axis], slices, across[1 - axis])
        self.group = plan.group

        columns = np.arange(width + -width % LANES)
        numbers = np.arange(views)[:, None] * width + np.minimum(columns, width - 1)
        own = ((fans[numbers, AXIS] == axis) & (columns < width)).reshape(-1, LANES)
        numbers, own = numbers.reshape(-1, LANES)[own.any(axis=1)], own[own.any(axis=1)]
        first = np.take_along_axis(numbers, own.argmax(axis=1)[:, None], 1)
        numbers = np.where(own, numbers, first)  # spare lanes repeat a fan, with a length of zero
        crossing = fans[:, ACROSS] + fans[:, SLOPE] * (self.shape[0] / 2)
        falling = (crossing[numbers] - crossing[first]).sum(axis=1) < 0
        numbers[falling], own[falling] = numbers[falling, ::-1], own[falling, ::-1]

        table = np.ascontiguousarray(fans.astype(np.float32)[numbers].transpose(0, 2, 1))
        rows = np.arange(plan.height)[:, None]
        _, image_height, image_width = plan.range_shape
        drop = table[:, None, FALL] + rows.astype(np.float32) * table[:, None, SPREAD]
        lengths = np.sqrt(drop**2 + table[:, None, RUN] ** 2) * own[:, None] * plan.grid.voxel_size[0]
        tops = (numbers // width * image_height + plan.rows.start) * image_width + numbers % width + plan.columns.start
        self.pixels, self.lengths = (tops[:, None] + rows * image_width).ravel(), lengths.ravel()
        self._table, self._height = table.ravel(), plan.height

    def packed(self) -> Array:
        """An empty volume as (plane, z, across), with room on both sides."""
        planes, slices, breadth = self.shape
        return np.zeros((planes, slices, breadth + 2 * LANES), np.float32)

    def trace(self, mode: int, packed: Array, lines: Array) -> None:
        threads = numba.get_num_threads()
        starts = np.empty((threads, 2 * MAX_GROUP), np.int32)  # rows so long that threads share no cache line
        distances, narrowing, sums = np.empty((3, threads, 2 * MAX_GROUP * LANES), np.float32)
        scratch = starts, distances, narrowing, sums
        planes, slices, breadth = self.shape
        layout = planes, tuple(range(slices)), breadth
        with LOCK:
            thin_kernels.trace(mode, packed.ravel(), *layout, lines, self._height, self._table, self.group, *scratch)


class ThinKernels:
    """NumPy moves the values, since on a small slice torch's calls would cost more than the rays."""

    device = torch.device("cpu")
    _ORDERS = (1, 0, 2), (2, 0, 1)  # from (z, y, x) to (plane, z, across), for each axis

    def __init__(self, vectors: ViewVectors, grid: Grid) -> None:
        self.plan = make_plan(vectors, grid)
        self._blocks = [_Blocks(self.plan, axis) for axis in (0, 1)]

    def forward(self, volume: Tensor) -> Tensor:
        images, downwards = np.zeros(self.plan.range_shape, np.float32), volume.numpy()[::-1]
        for blocks, order in zip(self._blocks, self._ORDERS, strict=True):
            packed, lines = blocks.packed(), np.zeros_like(blocks.lengths)
            packed[..., LANES:-LANES] = downwards.transpose(order)
            blocks.trace(FORWARD, packed, lines)
            np.add.at(images.ravel(), blocks.pixels, lines * blocks.lengths)
        return torch.from_numpy(images)

    def back(self, images: Tensor, smear: bool = False) -> Tensor:
        volume, rays = np.zeros(self.plan.grid.shape, np.float32), images.numpy().ravel()
        for blocks, order in zip(self._blocks, self._ORDERS, strict=True):
            packed = blocks.packed()
            blocks.trace(SMEAR if smear else BACK, packed, rays[blocks.pixels] * blocks.lengths)
            planes = volume[::-1].transpose(order)
            planes += packed[..., LANES:-LANES]
        return torch.from_numpy(volume)
