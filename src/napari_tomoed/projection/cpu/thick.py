"""Projection on the CPU: lays the arrays out for the kernels and runs them a few views at a time."""

import math
from collections.abc import Iterator

import numba
import numpy as np
import torch
from torch import Tensor

from ...data import Array
from ...geometry.grid import Floats, Grid
from ...geometry.vectors import ViewVectors
from ..plan import FIELDS, MAX_GROUP, make_plan
from . import thick_kernels as kernels
from .simd import LANES
from .threads import LOCK
from .transposing import Layout, transpose

_CHUNK = 2**21  # detector values in flight, or half the volume if that is more: each chunk reads the volume again
_WORTH_THREADS = 2**17  # values to clear


def _aligned(*shape: int) -> Array:
    """With the cache lines, and on huge pages where NumPy can get them."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, np.float32)
    first = -buffer.__array_interface__["data"][0] // 4 % 16
    return buffer[first : first + size].reshape(shape)


def _zeros(*shape: int) -> Array:
    array = _aligned(*shape)
    if array.size < _WORTH_THREADS:
        array.fill(0)
    else:
        torch.from_numpy(array).zero_()
    return array


class CpuKernels:
    device = torch.device("cpu")

    def __init__(self, vectors: ViewVectors, grid: Grid) -> None:
        self.plan = make_plan(vectors, grid)
        slices, rows, columns = grid.shape
        depth = -(-slices // LANES) * LANES
        self._packed_shape = rows + 2, columns + 2, depth
        self._line = -(-self.plan.height // LANES) * LANES + LANES
        self._plain = ((slices - 1) * rows * columns, columns, -rows * columns)  # per y, (z downwards, x)
        self._packed = ((columns + 3) * depth, (columns + 2) * depth, depth)  # per y, (x, z downwards)
        threads, taps = numba.get_num_threads(), MAX_GROUP * (max(rows, columns) + 16)
        column = _zeros(threads, slices // 16 * 16 + 64)
        self._scratch = column, np.empty((threads, taps), np.int32), np.empty((threads, taps), np.float32)

    def forward(self, volume: Tensor) -> Tensor:
        plan = self.plan
        slices, rows, columns = plan.grid.shape
        bordered, images = _aligned(*self._packed_shape), _zeros(*plan.range_shape)
        bordered[:: rows + 1] = bordered[:, :: columns + 1] = bordered[..., slices:] = 0
        packed = bordered.ravel()
        with LOCK:
            transpose(volume.numpy().ravel(), self._plain, packed, self._packed, (rows, slices, columns))
            for fans, lines, in_lines, in_images in self._chunks():
                self._trace(kernels.FORWARD, packed, lines, fans)
                self._weigh(lines, fans)
                transpose(lines, in_lines, images.ravel(), in_images, (len(fans), fans.shape[1], plan.height))
        return torch.from_numpy(images)

    def back(self, images: Tensor, smear: bool = False) -> Tensor:
        plan = self.plan
        slices, rows, columns = plan.grid.shape
        packed, volume = _zeros(*self._packed_shape).ravel(), np.empty(plan.grid.shape, np.float32)
        with LOCK:
            for fans, lines, in_lines, in_images in self._chunks():
                shape = (len(fans), plan.height, fans.shape[1])
                transpose(images.numpy().ravel(), in_images, lines, in_lines, shape)
                self._weigh(lines, fans)
                self._trace(kernels.SMEAR if smear else kernels.BACK, packed, lines, fans)
            transpose(packed, self._packed, volume.ravel(), self._plain, (rows, columns, slices))
        return torch.from_numpy(volume)

    def _chunks(self) -> Iterator[tuple[Floats, Array, Layout, Layout]]:
        """Some views' fans, empty lines for them, and where they lie in those lines and in the images."""
        plan = self.plan
        views, rows, columns = plan.range_shape
        per_view = plan.fans.shape[1] * self._line
        count = max(1, max(_CHUNK, plan.grid.size // 2) // per_view)
        for first in range(0, views, count):
            fans = plan.fans[first : first + count]
            corner = (first * rows + plan.rows.start) * columns + plan.columns.start
            lines = _zeros(LANES + len(fans) * per_view)
            yield fans, lines, (LANES, per_view, self._line), (corner, rows * columns, columns)

    def _weigh(self, lines: Array, fans: Floats) -> None:
        kernels.weigh_by_path(lines, fans.reshape(-1, FIELDS), self.plan.height, self.plan.grid.voxel_size[0])

    def _trace(self, mode: int, packed: Array, lines: Array, fans: Floats) -> None:
        plan, flat = self.plan, fans.reshape(-1, FIELDS)
        kernels.trace(mode, packed, plan.grid.shape, lines, plan.height, flat, plan.group, *self._scratch)
