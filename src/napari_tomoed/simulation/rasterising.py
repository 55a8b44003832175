"""Partial volumes of a closed mesh: exact along z, and from 4 × 4 rays across each voxel."""

import math

import numpy as np

from ..data import Array
from ..geometry.grid import Floats
from ..projection.cpu.threads import serial

_RAYS = 4
_NUDGE = (0.5 + 1e-6 * math.sqrt(2), 0.5 + 1e-6 * math.e)  # keeps rays off the edges that triangles share


def enclosed_share(triangles: Floats, shape: tuple[int, int, int]) -> Array:
    """`triangles` is (triangle, corner, zyx), in voxels from the grid's first corner."""
    crossings = np.zeros((shape[0] + 1, *shape[1:]), np.float32)
    _add_crossings(np.ascontiguousarray(triangles), crossings)
    share = np.cumsum(crossings, axis=0, out=crossings)
    touched = np.count_nonzero(np.abs(share).max(axis=0) > 1e-3)
    leaking = np.count_nonzero(np.abs(share[-1]) > 1e-3)
    if not touched or leaking > 1e-3 * touched:
        raise ValueError("the mesh is not closed, so it has no inside: repair its holes first")
    share = np.abs(share[:-1]).clip(max=1)
    share[share < 1e-4] = 0
    return share


@serial
def _add_crossings(triangles: Floats, crossings: Array) -> None:
    """Where a ray along z enters or leaves, add the step in the enclosed share to the two voxels that take it."""
    for n in range(len(triangles)):
        (z0, y0, x0), (z1, y1, x1), (z2, y2, x2) = triangles[n, 0], triangles[n, 1], triangles[n, 2]
        area = (y1 - y0) * (x2 - x0) - (y2 - y0) * (x1 - x0)
        if area == 0:
            continue
        step = math.copysign(1 / _RAYS**2, area)
        for j in range(int(min(y0, y1, y2) * _RAYS), int(max(y0, y1, y2) * _RAYS) + 1):
            y = (j + _NUDGE[0]) / _RAYS - y0
            for i in range(int(min(x0, x1, x2) * _RAYS), int(max(x0, x1, x2) * _RAYS) + 1):
                x = (i + _NUDGE[1]) / _RAYS - x0
                a = (y * (x2 - x0) - (y2 - y0) * x) / area
                b = ((y1 - y0) * x - y * (x1 - x0)) / area
                if a >= 0 and b >= 0 and a + b <= 1:
                    z = z0 + a * (z1 - z0) + b * (z2 - z0)
                    crossings[int(z), j // _RAYS, i // _RAYS] += step * (1 - z % 1)
                    crossings[int(z) + 1, j // _RAYS, i // _RAYS] += step * (z % 1)
