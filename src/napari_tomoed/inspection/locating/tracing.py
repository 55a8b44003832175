"""Line integrals along loose rays, with their derivatives by the part's pose, for many poses in one call.

A projector takes milliseconds to set up for each pose, and a search tries thousands. The model is the same: Joseph's.
"""

import numba
import numpy as np

from ...data import Array, Volume
from ...geometry.grid import Floats
from ...geometry.vectors import ViewVectors
from ...projection.cpu.threads import LOCK, inlined, parallel
from .placements import Placements

MOVES, STRETCH, PATH = slice(0, 6), 6, 7  # what is traced: derivatives by a move and by the scale, and the integral
type Vector = tuple[float, float, float]
_RUN = 64  # rays that a thread takes at a time


def rays_to(vectors: ViewVectors, rows: Floats, columns: Floats) -> Floats:
    """As (view, row, column, 6): a point on each ray, and its unit direction."""
    pixels = vectors.pixels(rows, columns)
    directions = vectors.directions(pixels)
    directions = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
    return np.moveaxis(np.concatenate([pixels, directions], axis=-1), 2, 0)


def traced(part: Volume, pivot: Floats, placements: Placements, rays: Floats) -> Array:
    """As (placement, 8, ray). The outermost voxels of `part` must be air."""
    to_indices = placements.rotations.transpose(0, 2, 1) / np.array(part.grid.voxel_size)[:, None]
    pivot_index = (pivot - part.grid.origin) / part.grid.voxel_size
    to_indices, places, rays = (np.ascontiguousarray(each) for each in (to_indices, placements.places, rays))
    results = np.zeros((len(placements), 8, len(rays)), np.float32)
    with LOCK:
        _trace_all(np.ascontiguousarray(part.data), pivot_index, to_indices, places, rays, results)
    return results


@parallel
def _trace_all(values: Array, pivot: Floats, to_indices: Floats, places: Floats, rays: Floats, results: Array) -> None:
    flat, runs = values.ravel(), -(-len(rays) // _RUN)
    for job in numba.prange(len(places) * runs):
        pose, first = job // runs, job % runs * _RUN
        matrix, place, result = to_indices[pose], places[pose], results[pose]
        for ray in range(first, min(first + _RUN, len(rays))):
            point = (rays[ray, 0] - place[0], rays[ray, 1] - place[1], rays[ray, 2] - place[2])
            _trace(flat, values.shape, pivot, matrix, point, (rays[ray, 3], rays[ray, 4], rays[ray, 5]), result, ray)


@inlined
def _trace(
    flat: Array,
    shape: tuple[int, int, int],
    pivot: Floats,
    matrix: Floats,
    point: Vector,
    direction: Vector,
    result: Array,
    ray: int,
) -> None:
    """The ray crosses the planes of axis a, in which it lies at (u, w). `point` counts from the pivot."""
    speeds = (_dot(matrix, 0, direction), _dot(matrix, 1, direction), _dot(matrix, 2, direction))
    a = 1 if abs(speeds[1]) > abs(speeds[0]) else 0
    a = 2 if abs(speeds[2]) > abs(speeds[a]) else a
    u, w = (1 if a == 0 else 0), (1 if a == 2 else 2)
    pace = 1 / speeds[a]
    start = _along(point, direction, -(_dot(matrix, a, point) + pivot[a]) * pace)
    start_u, start_w = _dot(matrix, u, start) + pivot[u], _dot(matrix, w, start) + pivot[w]
    slope_u, slope_w = speeds[u] * pace, speeds[w] * pace
    low, high = _inside(start_u, slope_u, shape[u], 1.0, shape[a] - 2.0)
    low, high = _inside(start_w, slope_w, shape[w], low, high)
    if low > high:
        return

    strides = (shape[1] * shape[2], shape[2], 1)
    next_a, next_u, next_w = np.uint64(strides[a]), np.uint64(strides[u]), np.uint64(strides[w])
    total = rise_u = rise_w = moment_u = moment_w = 0.0
    for plane in range(int(np.ceil(low)), int(high) + 1):
        at_u, at_w = start_u + plane * slope_u, start_w + plane * slope_w
        whole_u, whole_w = np.int64(at_u), np.int64(at_w)
        index = np.uint64(plane) * next_a + np.uint64(whole_u) * next_u + np.uint64(whole_w) * next_w
        near, far = flat[index], flat[index + next_u]
        near_rise, far_rise = flat[index + next_w] - near, flat[index + next_u + next_w] - far
        by_w = near_rise + (at_u - whole_u) * (far_rise - near_rise)
        by_u = far - near + (at_w - whole_w) * (far_rise - near_rise)
        total += near + (at_w - whole_w) * near_rise + (at_u - whole_u) * by_u
        rise_u, moment_u = rise_u + by_u, moment_u + plane * by_u
        rise_w, moment_w = rise_w + by_w, moment_w + plane * by_w

    # The gradient along the ray is not sampled: it sums to zero, and its moment to minus the integral.
    force = _gradient(matrix, a, u, w, -slope_u * rise_u - slope_w * rise_w, rise_u, rise_w)
    moment = _gradient(matrix, a, u, w, -slope_u * moment_u - slope_w * moment_w - total, moment_u, moment_w)
    torque = _along(_cross(start, force), _cross(direction, moment), pace)
    for axis in range(3):
        result[axis, ray], result[3 + axis, ray] = -abs(pace) * torque[axis], -abs(pace) * force[axis]
    result[STRETCH, ray] = abs(pace) * (total - start[0] * force[0] - start[1] * force[1] - start[2] * force[2])
    result[PATH, ray] = abs(pace) * total


@inlined
def _inside(start: float, slope: float, count: int, low: float, high: float) -> tuple[float, float]:
    """Of the planes from `low` to `high`, those in which the ray lies between the first and the last voxel."""
    per_slope = 1 / (slope if abs(slope) > 1e-12 else 1e-12)
    enters, leaves = (1e-4 - start) * per_slope, (count - 1.0001 - start) * per_slope
    return max(low, min(enters, leaves)), min(high, max(enters, leaves))


@inlined
def _gradient(matrix: Floats, a: int, u: int, w: int, by_a: float, by_u: float, by_w: float) -> Vector:
    """From the voxels' axes to the scanner's."""
    return (
        matrix[a, 0] * by_a + matrix[u, 0] * by_u + matrix[w, 0] * by_w,
        matrix[a, 1] * by_a + matrix[u, 1] * by_u + matrix[w, 1] * by_w,
        matrix[a, 2] * by_a + matrix[u, 2] * by_u + matrix[w, 2] * by_w,
    )


@inlined
def _dot(matrix: Floats, row: int, vector: Vector) -> float:
    return float(matrix[row, 0] * vector[0] + matrix[row, 1] * vector[1] + matrix[row, 2] * vector[2])


@inlined
def _along(point: Vector, direction: Vector, distance: float) -> Vector:
    return point[0] + distance * direction[0], point[1] + distance * direction[1], point[2] + distance * direction[2]


@inlined
def _cross(one: Vector, other: Vector) -> Vector:
    return (
        one[1] * other[2] - one[2] * other[1],
        one[2] * other[0] - one[0] * other[2],
        one[0] * other[1] - one[1] * other[0],
    )
