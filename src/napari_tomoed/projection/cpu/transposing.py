"""Moves flat arrays between the users' layout and the kernels', in tiles of eight by eight."""

import numpy as np
from numba import prange

from ...data import Array
from .simd import LANES, transpose_tile
from .threads import parallel, serial

type Layout = tuple[int, int, int]  # the first element, and the strides between matrices and between their rows


@serial
def _transpose_matrix(
    source: Array, at: np.int64, stride: int, target: Array, to: np.int64, pitch: int, rows: int, columns: int
) -> None:
    if min(rows, columns) < LANES:
        for i in range(rows):
            for j in range(columns):
                target[to + j * pitch + i] = source[at + i * stride + j]
        return
    for first_row in range(0, rows, LANES):
        i = min(first_row, rows - LANES)  # the last tiles overlap their neighbours
        for first_column in range(0, columns, LANES):
            j = min(first_column, columns - LANES)
            transpose_tile(source, at + i * stride + j, stride, target, to + j * pitch + i, pitch)


@parallel
def transpose(source: Array, reading: Layout, target: Array, writing: Layout, shape: tuple[int, int, int]) -> None:
    """Transpose each of a stack of matrices."""
    for n in prange(shape[0]):
        at, to = reading[0] + np.int64(n) * reading[1], writing[0] + np.int64(n) * writing[1]
        _transpose_matrix(source, at, reading[2], target, to, writing[2], shape[1], shape[2])
