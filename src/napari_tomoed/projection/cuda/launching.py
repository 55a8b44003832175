"""Projection on an NVIDIA GPU. No call waits for the device, so CUDA graphs can capture both directions."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor

from ...geometry.grid import Grid
from ...geometry.vectors import ViewVectors
from ..plan import ASPECT, make_plan
from . import kernels

_SUMS_SHARE = 1 / 16  # of the device's memory, at most, lies between the two stages


def _blocks(length: int, block: int) -> int:
    return -(-length // block)


def _block(length: int, most: int) -> int:
    """The smallest power of two that holds `length`, between 16 and `most`."""
    return min(most, max(16, 1 << (length - 1).bit_length()))


class CudaKernels:
    """Programs are single warps on long z-columns, which spreads the index arithmetic over many voxels.

    If `device` is the CPU, Triton's interpreter can run the kernels.
    """

    def __init__(self, vectors: ViewVectors, grid: Grid, device: torch.device) -> None:
        self.device = device
        on_gpu = self.device.type == "cuda"
        self.plan = plan = make_plan(vectors, grid)
        self._fans, self._locate = (
            torch.from_numpy(table.astype(np.float32, order="C")).to(self.device) for table in (plan.fans, plan.locate)
        )
        self._nz, self._ny, self._nx = grid.shape
        self._depth = 16 * _blocks(self._nz, 16)
        self._groups = _blocks(max(grid.shape[1:]), plan.group)
        self._width = plan.fans.shape[1]
        room = _SUMS_SHARE * (torch.cuda.get_device_properties(self.device).total_memory if on_gpu else 2**30)
        self._views_at_once = max(1, int(room) // (4 * self._groups * self._width * self._depth))

        # Rows and fans lie closest together where the volume comes nearest to the source.
        nearest = vectors.depths(grid)[0].min()
        slack = max(plan.group, 2) * np.abs(plan.locate[:, 1, :2]).sum(axis=1).max()
        step = max(nearest - slack, 1e-6) * -vectors.row[0, 0] / grid.voxel_size[0]
        self._rows_per_voxel, self._fans_per_voxel = 1 / step, 1 / (step * plan.fans[..., ASPECT].min())

    def forward(self, volume: Tensor) -> Tensor:
        plan, ny, nx, depth = self.plan, self._ny, self._nx, self._depth
        packed = volume.new_empty((ny, nx, depth))  # the padding reaches only sums that nothing reads
        packed[..., : self._nz] = volume.permute(1, 2, 0)
        images = volume.new_zeros(plan.range_shape)
        z, rows = _block(depth, 256), _block(plan.height, 256)
        summed, imaged = max(4, 512 // z), 256 // rows  # fans to a program
        with self._on_device():
            for views, fans, count, sums in self._chunks():
                kernels.sum_planes[_blocks(count, summed), _blocks(depth, z), self._groups](
                    packed, sums, fans, count, ny, nx, depth, plan.group, summed, z, num_warps=1
                )
                kernels.sums_to_images[_blocks(count, imaged), _blocks(plan.height, rows)](
                    sums, images[views, plan.rows, plan.columns], fans, count, ny, nx, self._nz, depth, self._groups,
                    *self._detector(), plan.group, imaged, rows, num_warps=1,
                )  # fmt: skip
        return images

    def back(self, images: Tensor, smear: bool = False) -> Tensor:
        plan, ny, nx, depth = self.plan, self._ny, self._nx, self._depth
        packed = images.new_empty((ny, nx, depth))
        row_taps = min(plan.height, math.ceil(2 * self._rows_per_voxel) + 2 * smear)
        fan_taps = min(self._width, math.ceil(2 * self._fans_per_voxel) + 2 * smear)
        z, tall = _block(depth, 256), _block(depth, 512)
        summed, side = 256 // z, 1 if tall >= 256 else 2 if tall >= 64 else 4
        with self._on_device():
            for views, fans, count, sums in self._chunks():
                lines = images.new_empty((count, plan.height))
                kernels.images_to_lines[_blocks(count, 32), _blocks(plan.height, 32)](
                    images[views, plan.rows, plan.columns], lines, fans, count, *self._detector(), 32, 32
                )
                kernels.lines_to_sums[_blocks(count, summed), _blocks(depth, z), _blocks(self._groups, 16)](
                    lines, sums, fans, count, ny, nx, self._nz, depth, self._groups, plan.height,
                    plan.group, row_taps, smear, summed, z, num_warps=1,
                )  # fmt: skip
                kernels.spread_sums[_blocks(nx, side), _blocks(ny, side), _blocks(depth, tall)](
                    sums, packed, fans, self._locate[views], len(fans), self._width, ny, nx, depth,
                    plan.group, fan_taps, smear, views.start > 0, side, tall, num_warps=1,
                )  # fmt: skip
        return packed[..., : self._nz].permute(2, 0, 1).contiguous()

    def _detector(self) -> tuple[int, int, int, int, float]:
        _, rows, columns = self.plan.range_shape
        return self._width, self.plan.height, rows * columns, columns, self.plan.grid.voxel_size[0]

    def _chunks(self) -> Iterator[tuple[slice, Tensor, int, Tensor]]:
        """Some views, their fans, the number of those, and room for their sums."""
        at_once = min(self._views_at_once, len(self._fans))
        sums = self._fans.new_empty(at_once * self._width * self._groups * self._depth)
        for first in range(0, len(self._fans), at_once):
            views = slice(first, first + at_once)
            fans = self._fans[views]
            yield views, fans, len(fans) * self._width, sums

    def _on_device(self) -> AbstractContextManager:
        return torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()
