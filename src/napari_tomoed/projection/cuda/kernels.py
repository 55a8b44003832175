"""The model of `plan` in Triton. Both directions gather, so no two threads write to one place.

The volume is packed as (y, x, z) with z upwards. Between a direction's two stages lie the *sums*:
one z-column for each fan and group of planes. A weight is the same expression in both directions,
which keeps the pair a transpose to rounding.
"""

import triton
import triton.language as tl

from .. import plan

AXIS, ACROSS, SLOPE, TOP, FALL, STEP, SPREAD, ASPECT, RUN, FIELDS = map(tl.constexpr, range(plan.FIELDS + 1))


@triton.jit
def _tent(distance: tl.tensor) -> tl.tensor:
    return tl.maximum(1 - tl.abs(distance), 0.0)


@triton.jit
def _whole_spacings(spacing: tl.tensor) -> tl.tensor:
    return spacing * tl.maximum(tl.floor(1 / spacing + 0.5), 1.0)


@triton.jit
def _load_path(fan: tl.tensor, ny: int, nx: int) -> tuple:
    """Whether a fan steps along x, its path, and the volume's size along and across that path."""
    along_x = tl.load(fan + AXIS) > 0
    return (along_x, tl.load(fan + ACROSS), tl.load(fan + SLOPE), tl.where(along_x, nx, ny), tl.where(along_x, ny, nx))


@triton.jit
def _meets(
    start: tl.tensor,
    slope: tl.tensor,
    planes: tl.tensor,
    breadth: tl.tensor,
    first: int,
    margin: float,
    GROUP: tl.constexpr,
) -> tl.tensor:
    """Whether a fan comes within `margin` of the volume in a group. Writers of sums take more than readers."""
    reach = margin + tl.abs(slope) * ((GROUP - 1) / 2)
    middle = start + slope * (first + (GROUP - 1) / 2)
    return (first < planes) & (middle > -reach) & (middle < breadth - 1 + reach)


@triton.jit
def _rows_in_group(fan: tl.tensor, first: int, GROUP: tl.constexpr) -> tuple:
    """The downward z of a fan's first row in a group, and the step between its rows."""
    middle = tl.zeros(fan.shape, tl.float32) + (first + (GROUP - 1) / 2)
    top = tl.fma(middle, tl.load(fan + FALL), tl.load(fan + TOP))
    return top, tl.fma(middle, tl.load(fan + SPREAD), tl.load(fan + STEP))


@triton.jit
def _path_length(fan: tl.tensor, row: tl.tensor, voxel_height: float) -> tl.tensor:
    drop, run = tl.load(fan + FALL) + row * tl.load(fan + SPREAD), tl.load(fan + RUN)
    return voxel_height * tl.sqrt(drop * drop + run * run)


@triton.jit
def _fan_block(fans: tl.tensor, count: int, FANS: tl.constexpr) -> tuple:
    """This program's fans as a column: their numbers, which of them exist, and their table rows."""
    number = tl.program_id(0).to(tl.int64) * FANS + tl.arange(0, FANS)[:, None]
    return number, number < count, fans + tl.minimum(number, count - 1) * FIELDS


@triton.jit(do_not_specialize=["count", "ny", "nx"])
def sum_planes(
    volume: tl.tensor, sums: tl.tensor, fans: tl.tensor, count: int, ny: int, nx: int, depth: int,
    GROUP: tl.constexpr, FANS: tl.constexpr, Z: tl.constexpr,
) -> None:  # fmt: skip
    number, exists, fan = _fan_block(fans, count, FANS)
    z = tl.program_id(1) * Z + tl.arange(0, Z)[None, :]
    first = tl.program_id(2) * GROUP
    along_x, start, slope, planes, breadth = _load_path(fan, ny, nx)
    stride = tl.where(along_x, nx, 1)
    total = tl.zeros((FANS, Z), tl.float32)
    for offset in tl.range(GROUP, loop_unroll_factor=8):
        plane = first + offset
        across = tl.fma(tl.zeros_like(slope) + plane, slope, start)
        left = tl.floor(across)
        for side in tl.static_range(2):
            i = left.to(tl.int32) + side
            place = (i * stride + plane * tl.where(along_x, 1, nx)).to(tl.int64) * depth
            inside = (plane < planes) & (i >= 0) & (i < breadth)
            total += _tent(across - (left + side)) * tl.load(volume + place + z, inside & (z < depth), 0.0)
    needed = exists & _meets(start, slope, planes, breadth, first, 1.2, GROUP)
    tl.store(sums + (tl.program_id(2).to(tl.int64) * count + number) * depth + z, total, needed & (z < depth))


@triton.jit(do_not_specialize=["count", "ny", "nx", "nz", "groups", "width", "height"])
def sums_to_images(
    sums: tl.tensor, images: tl.tensor, fans: tl.tensor, count: int, ny: int, nx: int, nz: int, depth: int,
    groups: int, width: int, height: int, view_stride: int, row_stride: int, voxel_height: float,
    GROUP: tl.constexpr, FANS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    number, exists, fan = _fan_block(fans, count, FANS)
    row = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[None, :]
    _, start, slope, planes, breadth = _load_path(fan, ny, nx)
    bottom = sums + number * depth + (nz - 1)
    total = tl.zeros((FANS, ROWS), tl.float32)
    for group in range(groups):
        top, step = _rows_in_group(fan, group * GROUP, GROUP)
        needed = exists & (step > 0) & _meets(start, slope, planes, breadth, group * GROUP, 1.1, GROUP)
        z = tl.fma(row.to(tl.float32), step, top)
        above = tl.floor(z)
        k = above.to(tl.int32)
        upper = tl.load(bottom - k, needed & (k >= 0) & (k < nz), 0.0)
        lower = tl.load(bottom - k - 1, needed & (k >= -1) & (k < nz - 1), 0.0)
        total += upper + (z - above) * (lower - upper)
        bottom += tl.cast(count, tl.int64) * depth
    pixel = images + number // width * view_stride + number % width + row * row_stride
    tl.store(pixel, total * _path_length(fan, row, voxel_height), exists & (row < height))


@triton.jit(do_not_specialize=["count", "width", "height"])
def images_to_lines(
    images: tl.tensor, lines: tl.tensor, fans: tl.tensor, count: int,
    width: int, height: int, view_stride: int, row_stride: int, voxel_height: float,
    FANS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    number, exists, fan = _fan_block(fans, count, FANS)
    row = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[None, :]
    values = tl.load(
        images + number // width * view_stride + number % width + row * row_stride, exists & (row < height)
    )
    tl.store(lines + number * height + row, values * _path_length(fan, row, voxel_height), exists & (row < height))


@triton.jit(do_not_specialize=["count", "ny", "nx", "nz", "depth", "groups", "height"])
def lines_to_sums(
    lines: tl.tensor, sums: tl.tensor, fans: tl.tensor, count: int, ny: int, nx: int, nz: int, depth: int,
    groups: int, height: int,
    GROUP: tl.constexpr, TAPS: tl.constexpr, SMEAR: tl.constexpr, FANS: tl.constexpr, Z: tl.constexpr,
) -> None:  # fmt: skip
    number, exists, fan = _fan_block(fans, count, FANS)
    z = tl.program_id(1) * Z + tl.arange(0, Z)[None, :]
    k = (nz - 1 - z).to(tl.float32)
    _, start, slope, planes, breadth = _load_path(fan, ny, nx)
    line, column = lines + number * height, sums + number * depth + z
    for group in range(tl.program_id(2), groups, tl.num_programs(2)):
        top, step = _rows_in_group(fan, group * GROUP, GROUP)
        tall, margin = 1.0, 1.2
        if SMEAR:
            tall = _whole_spacings(step)
            margin = 0.2 + 2 * _whole_spacings(step * tl.load(fan + ASPECT))
        needed = exists & _meets(start, slope, planes, breadth, group * GROUP, margin, GROUP)
        lowest = tl.maximum(tl.floor((k - (tall + top)) * (1 / step)) + 1, 0.0)
        row = lowest.to(tl.int32)
        total = tl.zeros((FANS, Z), tl.float32)
        for tap in range(TAPS):
            weight = _tent((tl.fma(lowest + tap, step, top) - k) * (1 / tall)) * (1 / tall)
            total += weight * tl.load(line + row + tap, needed & (step > 0) & (row < height - tap), 0.0)
        tl.store(column + tl.cast(count, tl.int64) * depth * group, total, needed & (z < depth))


@triton.jit(do_not_specialize=["views", "width", "ny", "nx"])
def spread_sums(
    sums: tl.tensor, volume: tl.tensor, fans: tl.tensor, locate: tl.tensor, views: int, width: int,
    ny: int, nx: int, depth: int,
    GROUP: tl.constexpr, TAPS: tl.constexpr, SMEAR: tl.constexpr, ADD: tl.constexpr,
    SIDE: tl.constexpr, Z: tl.constexpr,
) -> None:  # fmt: skip
    tile = tl.arange(0, SIDE * SIDE)[:, None]
    x, y = tl.program_id(0) * SIDE + tile % SIDE, tl.program_id(1) * SIDE + tile // SIDE
    z = tl.program_id(2) * Z + tl.arange(0, Z)[None, :]
    exists = (x < nx) & (y < ny)
    xf, yf = x.to(tl.float32), y.to(tl.float32)
    total = tl.zeros((SIDE * SIDE, Z), tl.float32)
    for view in range(views):
        uy = tl.load(locate + 6 * view)
        ux = tl.load(locate + 6 * view + 1)
        u1 = tl.load(locate + 6 * view + 2)
        wy = tl.load(locate + 6 * view + 3)
        wx = tl.load(locate + 6 * view + 4)
        w1 = tl.load(locate + 6 * view + 5)
        w = wy * yf + wx * xf + w1
        u = (uy * yf + ux * xf + u1) / w
        # No fan further from u than this passes within one voxel.
        nearest = w - tl.maximum(tl.abs(wy), tl.abs(wx))
        reach = tl.maximum(tl.abs(uy - u * wy), tl.abs(ux - u * wx)) / nearest
        if SMEAR:
            reach += 1
        # Within a voxel of the source's plane, u is unbounded and any fan may pass.
        lowest = tl.where(nearest > 0, tl.minimum(tl.maximum(tl.ceil(u - reach), 0.0), width), 0.0).to(tl.int32)
        for tap in range(TAPS):
            number = view * width + tl.minimum(lowest + tap, width - 1)
            fan = fans + number * FIELDS
            along_x = tl.load(fan + AXIS) > 0
            group = tl.where(along_x, x // GROUP, y // GROUP)
            across = tl.fma(tl.where(along_x, xf, yf), tl.load(fan + SLOPE), tl.load(fan + ACROSS))
            miss = across - tl.where(along_x, yf, xf)
            if SMEAR:  # the tents grow with the distance from the source, within a group too
                step = tl.maximum(_rows_in_group(fan, group * GROUP, GROUP)[1], 1e-6)
                growth = tl.load(fan + SPREAD) / step * (tl.where(along_x, xf, yf) - group * GROUP - (GROUP - 1) / 2)
                scale = tl.minimum(tl.maximum(1 + growth, 0.5), 2.0)
                wide = _whole_spacings(step * tl.load(fan + ASPECT)) * scale
                weight = _tent(miss / wide) / (wide * scale)
            else:
                weight = _tent(miss)
            needed = exists & (lowest + tap < width) & (weight > 0)
            place = (group * views * width + number).to(tl.int64) * depth
            total += weight * tl.load(sums + place + z, needed & (z < depth), 0.0)
    voxel = volume + (y * nx + x).to(tl.int64) * depth + z
    if ADD:
        total += tl.load(voxel, exists & (z < depth))
    tl.store(voxel, total, exists & (z < depth))
