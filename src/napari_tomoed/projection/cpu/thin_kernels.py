"""The model of `plan` for a few slices, whose z-columns cannot fill a vector. Here it holds a *block* of eight fans.

Neighbouring fans cross a plane about a voxel apart, so a block reads a few shifted vectors and needs no gather.
Arrays are flat: the volume is (plane, z, across) with a vector of zeros on either side, the blocks are
(block, field, fan), and their lines (block, row, fan).
"""

import numpy as np
from numba import prange

from ...data import Array
from ..plan import ACROSS, ASPECT, FALL, FIELDS, SLOPE, SPREAD, STEP, TOP
from .simd import (
    LANES,
    Vector,
    add,
    add_product,
    clamp,
    divide,
    floor,
    lane_numbers,
    largest,
    load,
    multiply,
    multiply_add,
    smallest,
    splat,
    store,
    tent,
    whole_product,
)
from .thick_kernels import BACK, FORWARD, SMEAR, Places
from .threads import inlined, parallel, serial, turns

MOST_SLICES = 4
_BLOCKS_PER_TURN = 32  # at most; going forward, threads take neighbouring blocks in turns

type Shape = tuple[int, int, int]  # planes, slices and voxels across


@inlined
def _cross(
    enters: Vector, slope: Vector, margin: float, planes: int, breadth: int, starts: Places, distances: Array
) -> int:
    """For each plane, where a block's first vector starts and how far each fan is from its lane of that vector.

    Returns how many shifted vectors cover the fans and a `margin` beside them: none if they miss the volume.
    """
    enters = multiply_add(lane_numbers(), splat(-1.0), enters)
    leaves = multiply_add(slope, splat(planes - 1), enters)
    low, last_low = smallest(enters) - margin, smallest(leaves) - margin
    high, last_high = largest(enters) + margin, largest(leaves) + margin
    if max(high, last_high) <= -LANES or min(low, last_low) >= breadth:
        return 0
    # Between the first and the last plane, the lanes stay within the lines that join their extremes.
    climb = splat((last_low - low) / max(1, planes - 1))
    for plane in range(0, planes, LANES):
        lowest = floor(multiply_add(add(lane_numbers(), splat(plane)), climb, splat(low)))
        store(starts, plane, whole_product(clamp(lowest, splat(-LANES), splat(breadth)), splat(1.0)))
    number = splat(0.0)
    for plane in range(planes):
        distance = add(multiply_add(slope, number, enters), splat(-starts[np.uint64(plane)]))
        store(distances, plane * LANES, distance)
        number = add(number, splat(1.0))
    return min(int(max(high - low, last_high - last_low)) + 3, breadth + LANES)


@inlined
def _exchange(
    mode: int,
    volume: Array,
    base: int,
    shape: Shape,
    shifts: int,
    starts: Places,
    distances: Array,
    narrowing: Array,
    sums: Array,
) -> None:
    """Add a group of planes to the fans' `sums`, which are a vector for each slice; or the sums to the planes."""
    planes, slices, breadth = shape
    width, forward = breadth + 2 * LANES, mode == FORWARD
    a, b, c, d = load(sums, 0), load(sums, LANES), load(sums, 2 * LANES), load(sums, 3 * LANES)
    for shift in range(shifts):  # outermost, because a load stalls if it overlaps a recent store
        for plane in range(planes):
            distance = add(load(distances, plane * LANES), splat(-shift))
            if mode == SMEAR:
                narrower = load(narrowing, plane * LANES)
                weight = multiply(tent(multiply(distance, narrower)), multiply(narrower, narrower))
            else:
                weight = tent(distance)
            at = base + plane * slices * width + min(starts[np.uint64(plane)] + shift, breadth)
            a = _tap(forward, volume, at, weight, a)
            if slices > 1:
                b = _tap(forward, volume, at + width, weight, b)
            if slices > 2:
                c = _tap(forward, volume, at + 2 * width, weight, c)
            if slices > 3:
                d = _tap(forward, volume, at + 3 * width, weight, d)
    store(sums, 0, a)
    store(sums, LANES, b)
    store(sums, 2 * LANES, c)
    store(sums, 3 * LANES, d)


@inlined
def _tap(forward: bool, array: Array, at: int, weight: Vector, total: Vector) -> Vector:
    if forward:
        return multiply_add(weight, load(array, at), total)
    add_product(array, at, weight, total)
    return total


@inlined
def _resample(
    to_sums: bool,
    lines: Array,
    line: int,
    height: int,
    top: Vector,
    step: Vector,
    tall: Vector,
    gain: Vector,
    slices: int,
    sums: Array,
) -> None:
    """Add a block's rows to its sums, or the sums to the rows, with tents `tall` voxels high."""
    narrower = divide(splat(1.0), tall)
    for z in range(slices):
        total = load(sums, z * LANES)
        for row in range(height):
            distance = add(multiply_add(step, splat(row), top), splat(-z))
            total = _tap(to_sums, lines, line + row * LANES, multiply(gain, tent(multiply(distance, narrower))), total)
        store(sums, z * LANES, total)


@inlined
def _whole_spacings(spacing: Vector) -> Vector:
    return multiply(spacing, clamp(floor(add(divide(splat(1.0), spacing), splat(0.5))), splat(1.0), splat(1e30)))


@inlined
def _smearing_tents(wide: Vector, growth: Vector, planes: int, middle: float, narrowing: Array) -> float:
    """Store 1 / width for each plane, and return by how much the widest tent exceeds one voxel."""
    margin = 0.0
    for plane in range(planes):
        width = multiply(wide, clamp(multiply_add(growth, splat(plane - middle), splat(1.0)), splat(0.5), splat(2.0)))
        store(narrowing, plane * LANES, divide(splat(1.0), width))
        if plane in (0, planes - 1):
            margin = max(margin, largest(width) - 1)
    return margin


@serial
def _sweep(
    mode: int,
    volume: Array,
    planes: int,
    levels: tuple[int, ...],
    breadth: int,
    lines: Array,
    height: int,
    blocks: Array,
    group: int,
    thread: np.int64,
    threads: int,
    starts: Places,
    distances: Array,
    narrowing: Array,
    sums: Array,
) -> None:
    """One thread's share."""
    slices, count, forward = len(levels), len(blocks) // (FIELDS * LANES), mode == FORWARD
    groups, runs, length = turns(forward, thread, threads, planes, group, count, _BLOCKS_PER_TURN)

    for first in groups:
        slab = min(group, planes - first), slices, breadth
        middle = splat(first + (group - 1) / 2)
        base = first * slices * (breadth + 2 * LANES) + LANES
        for run in runs:
            for block in range(run, min(run + length, count)):
                fans, line = block * FIELDS * LANES, block * height * LANES
                slope = load(blocks, fans + SLOPE * LANES)
                enters = multiply_add(slope, splat(first), load(blocks, fans + ACROSS * LANES))
                top = multiply_add(middle, load(blocks, fans + FALL * LANES), load(blocks, fans + TOP * LANES))
                spread = load(blocks, fans + SPREAD * LANES)
                step = multiply_add(middle, spread, load(blocks, fans + STEP * LANES))
                gain = clamp(multiply(step, splat(1e30)), splat(0.0), splat(1.0))  # zero behind the source
                tall, margin = splat(1.0), 0.0
                if mode == SMEAR:
                    step = clamp(step, splat(1e-6), splat(1e30))
                    wide, tall = (
                        _whole_spacings(multiply(step, load(blocks, fans + ASPECT * LANES))),
                        _whole_spacings(step),
                    )
                    margin = _smearing_tents(wide, divide(spread, step), slab[0], (group - 1) / 2, narrowing)
                    gain = multiply(gain, divide(wide, tall))
                shifts = _cross(enters, slope, margin, slab[0], breadth, starts, distances)
                if shifts == 0:
                    continue
                for z in range(MOST_SLICES):
                    store(sums, z * LANES, splat(0.0))
                group_of_planes = volume, base, slab, shifts, starts, distances, narrowing, sums
                if forward:  # a constant mode gives each its own compiled loop
                    _exchange(FORWARD, *group_of_planes)
                _resample(not forward, lines, line, height, top, step, tall, gain, slices, sums)
                if mode == BACK:
                    _exchange(BACK, *group_of_planes)
                elif mode == SMEAR:
                    _exchange(SMEAR, *group_of_planes)


@parallel
def trace(
    mode: int,
    volume: Array,
    planes: int,
    levels: tuple[int, ...],
    breadth: int,
    lines: Array,
    height: int,
    blocks: Array,
    group: int,
    starts: Places,
    distances: Array,
    narrowing: Array,
    sums: Array,
) -> None:
    """Add the volume to the lines or the lines to the volume. The last four hold a scratch row for each thread.

    `levels` numbers the slices. A tuple's length is part of its type, so each count compiles to its own loops.
    """
    threads = len(starts)
    for thread in prange(threads):
        scratch = starts[thread], distances[thread], narrowing[thread], sums[thread]
        _sweep(mode, volume, planes, levels, breadth, lines, height, blocks, group, np.int64(thread), threads, *scratch)
