"""Where rays along the first axis enter and leave each shell of a mesh."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.mesh import Indices
from ..geometry.grid import Floats
from ..projection.cpu.threads import inlined, serial
from .shells import Shells
from .topology import Flags

TOUCH = 1e-3  # in voxels: surfaces that are nearer than this touch
_RAYS_AT_ONCE = 2**19


class Crossings(NamedTuple):
    """Those of ray n are at `starts[n]` up to `starts[n + 1]`, by rising depth. Rays are numbered row by row."""

    starts: Indices
    depth: Floats
    shell: NDArray[np.int32]
    step: NDArray[np.int8]  # 1 into the shell, −1 out of it, 0 within it
    until: Floats  # for a step into a shell, the depth at which the ray leaves it


def cast(shells: Shells, points: Floats, ys: Floats, xs: Floats) -> Iterator[tuple[int, Crossings]]:
    """The first row and the crossings of each band of the rays through the rising `ys` and `xs`.

    `points` are the shells' vertices in the rays' coordinates.
    """
    rows = max(1, _RAYS_AT_ONCE // max(1, len(xs)))
    points, below = np.ascontiguousarray(points), np.searchsorted(ys, points[:, 1])
    for first in range(0, len(ys), rows):
        band = ys[first : first + rows]
        scene = points, shells.faces, shells.shell, (below - first).clip(0, len(band)), band, xs
        counts = np.zeros(len(band) * len(xs), np.intp)
        _cross(*scene, counts, _room(counts[:0]))
        found = _room(counts)
        _cross(*scene, np.zeros_like(counts), found)
        _find_steps(found, shells.unwound, np.zeros((3, len(shells.body)), np.intp))
        yield first, found


def _room(counts: Indices) -> Crossings:
    starts = np.r_[0, counts.cumsum()]
    size = starts[-1]
    return Crossings(starts, np.empty(size), np.empty(size, np.int32), np.empty(size, np.int8), np.zeros(size))


@serial
def _cross(
    points: Floats,
    faces: Indices,
    shell: Indices,
    row: Indices,
    ys: Floats,
    xs: Floats,
    counts: Indices,
    out: Crossings,
) -> None:
    """Count each ray's crossings, and sort them into `out` if that has room. `row` is the first ray past each point.

    Two triangles work out a shared edge from the same end, so no ray slips between them or meets both.
    """
    for n in range(len(faces)):
        a, b, c, turn = faces[n, 0], faces[n, 1], faces[n, 2], 1
        if row[a] == row[b] == row[c]:
            continue
        if points[a, 1] > points[b, 1]:
            a, b, turn = b, a, -turn
        if points[b, 1] > points[c, 1]:
            b, c, turn = c, b, -turn
        if points[a, 1] > points[b, 1]:
            a, b, turn = b, a, -turn
        for j in range(row[a], row[c]):
            z0, x0 = _on_edge(points, a, c, ys[j])
            z1, x1 = _on_edge(points, a if j < row[b] else b, b if j < row[b] else c, ys[j])
            i, right = _first_from(xs, min(x0, x1)), max(x0, x1)
            while i < len(xs) and xs[i] < right:
                ray = j * len(xs) + i
                if len(out.depth):
                    z = z0 + (xs[i] - x0) / (x1 - x0) * (z1 - z0)
                    _insert(out, out.starts[ray], counts[ray], z, shell[n], turn if x0 < x1 else -turn)
                counts[ray] += 1
                i += 1


@inlined
def _on_edge(points: Floats, low: int, high: int, y: float) -> tuple[float, float]:
    along = (y - points[low, 1]) / (points[high, 1] - points[low, 1])
    z = points[low, 0] + along * (points[high, 0] - points[low, 0])
    return z, points[low, 2] + along * (points[high, 2] - points[low, 2])


@inlined
def _first_from(values: Floats, limit: float) -> int:
    low, count = 0, len(values)
    while count > 1:
        half = count // 2
        low += half * (values[low + half - 1] < limit)
        count -= half
    return low + (count == 1 and values[low] < limit)


@inlined
def _insert(out: Crossings, start: int, count: int, depth: float, shell: int, step: int) -> None:
    k = start + count
    while k > start and out.depth[k - 1] > depth:
        out.depth[k], out.shell[k], out.step[k] = out.depth[k - 1], out.shell[k - 1], out.step[k - 1]
        k -= 1
    out.depth[k], out.shell[k], out.step[k] = depth, shell, step


@serial
def _find_steps(found: Crossings, unwound: Flags, scratch: Indices) -> None:
    """Turn each crossing's change in the winding number into its step, and pass over walls of no thickness."""
    winding, entered, left = scratch[0], scratch[1], scratch[2]
    left[:] = -1
    for ray in range(len(found.starts) - 1):
        for k in range(found.starts[ray], found.starts[ray + 1]):
            shell = found.shell[k]
            before = winding[shell]
            winding[shell] = 1 - before if unwound[shell] else before + found.step[k]
            found.step[k] = (winding[shell] != 0) - (before != 0)
            if found.step[k] < 0:
                found.until[entered[shell]], left[shell] = found.depth[k], k
            elif found.step[k] > 0:
                if left[shell] >= found.starts[ray] and found.depth[k] - found.depth[left[shell]] < TOUCH:
                    found.step[k] = found.step[left[shell]] = 0
                else:
                    entered[shell] = k
