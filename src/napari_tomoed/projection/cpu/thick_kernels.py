"""The model of `plan` in Numba. Forward and back run the same loops, so each is the other's transpose.

Arrays are flat. The volume is packed as (y, x, z) with a border of zero columns. A fan's rows lie in a *line*,
with a vector of zeros on either side.
"""

import math

import numpy as np
from numba import prange
from numpy.typing import NDArray

from ...data import Array
from ...geometry.grid import Floats
from ..plan import ACROSS, ASPECT, AXIS, FALL, RUN, SLOPE, SPREAD, STEP, TOP
from .simd import (
    LANES,
    Vector,
    add,
    add_product,
    clamp,
    floor,
    lane_numbers,
    load,
    multiply,
    multiply_add,
    root,
    splat,
    store,
    tent,
    whole_product,
)
from .threads import inlined, parallel, serial, turns

FORWARD, BACK, SMEAR = range(3)
_FRACTION_BITS = 32  # positions advance in fixed point, which leaves the vector units to the weights
_ONE = 1 << _FRACTION_BITS
_FANS_PER_TURN = 64  # at most; going forward, threads take neighbouring fans in turns

type Shape = tuple[int, int, int]
type FourSums = tuple[Vector, Vector, Vector, Vector]
type Places = NDArray[np.int32]


@inlined
def padded(length: int) -> int:
    return (length + LANES - 1) // LANES * LANES


@parallel
def weigh_by_path(lines: Array, fans: Floats, height: int, voxel_height: float) -> None:
    """Multiply each ray by its length between two planes."""
    for n in prange(len(fans)):
        line = LANES + np.int64(n) * (padded(height) + LANES)
        fall = fans[n, FALL] * voxel_height
        spread = fans[n, SPREAD] * voxel_height
        run = fans[n, RUN] * voxel_height
        for row in range(0, height, LANES):
            drop = multiply_add(lane_numbers(), splat(spread), splat(fall + row * spread))
            length = root(multiply_add(drop, drop, splat(run * run)))
            store(lines, line + row, multiply(load(lines, line + row), length))


@inlined
def _resample(
    source: Array, at: int, count: int, target: Array, to: int, length: int, first: float, step: float, width: float
) -> None:
    """target[to + j] += Σₖ tent((first + j·step − k) / width) · source[at + k]

    Steps are near 1, so eight neighbouring outputs read a few shifted vectors and need no gather.
    """
    shifts = math.ceil(2 * width + (LANES - 1) * abs(step - 1))
    rest = source, at, count, target, to, length, first, step, width
    if shifts <= 3:  # a constant gives each of the usual counts its own unrolled loop
        _add_shifted(3, *rest)
    elif shifts == 4:
        _add_shifted(4, *rest)
    elif shifts == 5:
        _add_shifted(5, *rest)
    else:
        _add_shifted(min(shifts, count + LANES), *rest)


@inlined
def _add_shifted(
    shifts: int,
    source: Array,
    at: int,
    count: int,
    target: Array,
    to: int,
    length: int,
    first: float,
    step: float,
    width: float,
) -> None:
    reach = min((LANES - 1) * (step - 1), 0.0) - width
    ramp = multiply_add(lane_numbers(), splat((step - 1) / width), splat(-reach / width))
    next_shift, unit = splat(-1 / width), splat(1 / (width * _ONE))
    start = max(0, math.ceil((-width - first) / step)) & -LANES
    edge, stride = int((first + start * step + reach) * _ONE), int(LANES * step * _ONE)
    for j in range(start, min(length, math.ceil((count - 1 + width - first) / step)), LANES):
        begin = min(max((edge >> _FRACTION_BITS) + 1, -LANES), count + 1 - shifts)
        distance = multiply_add(splat(edge - (begin << _FRACTION_BITS)), unit, ramp)
        total = load(target, to + j)
        if width == 1:  # linear interpolation, as a sum of ramps: one fewer than tents
            below = value = load(source, at + begin)
            for k in range(1, shifts):
                above = load(source, at + begin + k)
                rise = multiply_add(below, splat(-1.0), above)
                value = multiply_add(clamp(distance, splat(0.0), splat(1.0)), rise, value)
                below, distance = above, add(distance, next_shift)
            total = add(total, value)
        else:
            for k in range(shifts):
                total = multiply_add(tent(distance), load(source, at + begin + k), total)
                distance = add(distance, next_shift)
        store(target, to + j, total)
        edge += stride


@inlined
def _add_four(sums: FourSums, weight: Vector, volume: Array, at: int) -> FourSums:
    return (
        multiply_add(weight, load(volume, at), sums[0]),
        multiply_add(weight, load(volume, at + LANES), sums[1]),
        multiply_add(weight, load(volume, at + 2 * LANES), sums[2]),
        multiply_add(weight, load(volume, at + 3 * LANES), sums[3]),
    )


@inlined
def _gather_block(
    vectors: int, volume: Array, base: int, places: Places, weights: Array, taps: int, column: Array, z: int
) -> None:
    """Four or eight vectors from `z` on, whose sums stay in registers."""
    near = far = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    for tap in range(taps):
        weight, at = splat(weights[np.uint64(tap)]), base + z + places[np.uint64(tap)]
        near = _add_four(near, weight, volume, at)
        if vectors == 8:
            far = _add_four(far, weight, volume, at + 4 * LANES)
    for index in range(vectors):
        store(column, z + (index + 1) * LANES, (near + far)[index])


@inlined
def _gather(volume: Array, base: int, places: Places, weights: Array, taps: int, column: Array, depth: int) -> None:
    """column = Σ weight · (the volume's column at its place)"""
    eights, blocked = depth & -(8 * LANES), depth & -(4 * LANES)
    for z in range(0, eights, 8 * LANES):
        _gather_block(8, volume, base, places, weights, taps, column, z)
    if eights < blocked:
        _gather_block(4, volume, base, places, weights, taps, column, eights)
    for z in range(blocked, depth, LANES):
        a = b = splat(0.0)  # two sums hide each other's latency; taps come in pairs
        for tap in range(0, taps, 2):
            a = multiply_add(splat(weights[np.uint64(tap)]), load(volume, base + z + places[np.uint64(tap)]), a)
            b = multiply_add(splat(weights[np.uint64(tap + 1)]), load(volume, base + z + places[np.uint64(tap + 1)]), b)
        store(column, z + LANES, add(a, b))


@inlined
def _scatter(volume: Array, base: int, places: Places, weights: Array, taps: int, column: Array, depth: int) -> None:
    """The transpose of `_gather`, added to the volume."""
    blocked = depth & -(4 * LANES)
    for z in range(0, blocked, 4 * LANES):
        a, b = load(column, z + LANES), load(column, z + 2 * LANES)
        c, d = load(column, z + 3 * LANES), load(column, z + 4 * LANES)
        for tap in range(taps):
            weight, at = splat(weights[np.uint64(tap)]), base + z + places[np.uint64(tap)]
            add_product(volume, at, weight, a)
            add_product(volume, at + LANES, weight, b)
            add_product(volume, at + 2 * LANES, weight, c)
            add_product(volume, at + 3 * LANES, weight, d)
    for z in range(blocked, depth, LANES):
        a = load(column, z + LANES)
        for tap in range(taps):
            add_product(volume, base + z + places[np.uint64(tap)], splat(weights[np.uint64(tap)]), a)


@inlined
def _whole_spacings(spacing: float) -> float:
    """The multiple of `spacing` nearest to one voxel: tents this wide sum to a constant."""
    return spacing * max(1, math.floor(1 / spacing + 0.5))


@inlined
def _joseph_taps(
    across: float,
    slope: float,
    planes: int,
    low: int,
    high: int,
    cells: tuple[int, int, int],
    places: Places,
    weights: Array,
) -> int:
    """Two columns in each of `planes`, eight planes at a time. A fan beyond `low` or `high` meets the border there.

    `cells` holds the columns from one plane to the next, from one index across to the next, and a column's length.
    """
    for side in (0, 1):
        for plane in range(0, planes, LANES):
            numbers = add(lane_numbers(), splat(plane))
            position = multiply_add(numbers, splat(slope), splat(across))
            i = add(floor(position), splat(side))
            store(weights, side * planes + plane, tent(multiply_add(i, splat(-1.0), position)))
            cell = multiply_add(clamp(i, splat(low), splat(high)), splat(cells[1]), multiply(numbers, splat(cells[0])))
            store(places, side * planes + plane, whole_product(cell, splat(cells[2])))
    return 2 * planes


@inlined
def _smearing_taps(
    across: float,
    slope: float,
    planes: int,
    low: int,
    high: int,
    cells: tuple[int, int, int],
    places: Places,
    weights: Array,
    wide: float,
    tall: float,
    growth: float,
    middle: float,
) -> int:
    """As `_joseph_taps`, for tents `wide` and `tall` in the `middle` plane, which grow by a share in each plane."""
    taps = 0
    for plane in range(planes):
        position, scale = across + plane * slope, min(max(1 + growth * (plane - middle), 0.5), 2.0)
        reach, height = wide * scale, 1 / (wide * tall * scale * scale)
        for i in range(max(low + 1, math.ceil(position - reach)), min(high, math.ceil(position + reach))):
            places[np.uint64(taps)] = (plane * cells[0] + i * cells[1]) * cells[2]
            weights[np.uint64(taps)] = (1 - abs(position - i) / reach) * height
            taps += 1
    return taps


@serial
def _sweep(
    mode: int,
    volume: Array,
    shape: Shape,
    lines: Array,
    height: int,
    fans: Floats,
    group: int,
    axis: int,
    thread: np.int64,
    threads: int,
    column: Array,
    places: Places,
    weights: Array,
) -> None:
    """One thread's share of the fans that step along `axis`."""
    slices, depth = shape[0], padded(shape[0])
    planes, breadth = (shape[2], shape[1]) if axis else (shape[1], shape[2])
    cells = (1, shape[2] + 2, depth) if axis else (shape[2] + 2, 1, depth)
    groups, runs, length = turns(mode == FORWARD, thread, threads, planes, group, len(fans), _FANS_PER_TURN)

    for first in groups:
        count = min(group, planes - first)
        middle = first + (group - 1) / 2
        for run in runs:
            for n in range(run, min(run + length, len(fans))):
                fan = np.uint64(n)
                if fans[fan, AXIS] != axis:
                    continue
                step, slope = fans[fan, STEP] + middle * fans[fan, SPREAD], fans[fan, SLOPE]
                if step <= 0:
                    continue
                wide = tall = reach = 1.0
                if mode == SMEAR:
                    wide, tall = _whole_spacings(step * fans[fan, ASPECT]), _whole_spacings(step)
                    reach = 2 * wide
                enters = fans[fan, ACROSS] + first * slope
                leaves = enters + (count - 1) * slope
                if max(enters, leaves) <= -reach or min(enters, leaves) >= breadth - 1 + reach:
                    continue
                i = math.floor(enters)  # taps count from here, which keeps float32 exact enough
                base = ((first + 1) * cells[0] + (i + 1) * cells[1]) * depth
                if mode == SMEAR:
                    taps = _smearing_taps(
                        enters - i,
                        slope,
                        count,
                        -1 - i,
                        breadth - i,
                        cells,
                        places,
                        weights,
                        wide,
                        tall,
                        fans[fan, SPREAD] / step,
                        middle - first,
                    )
                else:
                    taps = _joseph_taps(enters - i, slope, count, -1 - i, breadth - i, cells, places, weights)
                top = fans[fan, TOP] + middle * fans[fan, FALL]
                line = LANES + n * (padded(height) + LANES)
                if mode == FORWARD:
                    _gather(volume, base, places, weights, taps, column, depth)
                    _resample(column, LANES, slices, lines, line, height, top, step, 1.0)
                else:
                    for z in range(0, depth, LANES):
                        store(column, z + LANES, splat(0.0))
                    _resample(lines, line, height, column, LANES, slices, -top / step, 1 / step, tall / step)
                    _scatter(volume, base, places, weights, taps, column, depth)


@parallel
def trace(
    mode: int,
    volume: Array,
    shape: Shape,
    lines: Array,
    height: int,
    fans: Floats,
    group: int,
    columns: Array,
    places: Places,
    weights: Array,
) -> None:
    """Add the volume to the lines or the lines to the volume. The last three hold a scratch row for each thread."""
    threads = len(columns)
    for axis in (0, 1):
        for thread in prange(threads):
            scratch = columns[thread], places[thread], weights[thread]
            _sweep(mode, volume, shape, lines, height, fans, group, axis, np.int64(thread), threads, *scratch)
