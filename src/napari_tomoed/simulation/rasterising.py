"""Partial volumes of a mesh's shells: exact along z, and from 4 × 4 rays across each voxel."""

import math

import numpy as np

from ..data import Array
from ..data.mesh import Indices
from ..geometry.grid import Floats
from ..projection.cpu.threads import serial
from .nesting import signs_of
from .rays import Crossings, cast
from .shells import Shells

_RAYS = 4
_NUDGE = 0.5 + 1e-6 * np.array([math.pi, math.sqrt(2), math.e])  # keeps rays off faces at round coordinates
_RAYS_BEYOND = 256  # across the mesh, to tell how shells nest where they leave the grid
_ROUNDING = 1e-4


def enclosed_share(shells: Shells, points: Floats, shape: tuple[int, int, int]) -> tuple[Array, list[str]]:
    """And notes on what was assumed. `points` are the shells' vertices, in voxels from the grid's first corner."""
    lines = [(np.arange(_RAYS * length) + nudge) / _RAYS for length, nudge in zip(shape, _NUDGE, strict=True)]
    signs, notes = signs_of(shells, points, [_across(*pair) for pair in zip(points.T, lines, strict=True)])
    share = np.zeros(shape, np.float32)
    for first, found in cast(shells, points, lines[1], lines[2]):
        _add_steps(found, first, signs, shells.body, np.zeros(shells.body.max() + 1, np.intp), share)
    running = np.zeros(shape[1:])
    for layer in share:
        running += layer
        layer[:] = running
        layer[layer < _ROUNDING] = 0
        layer[layer > 1 - _ROUNDING] = 1
    solids = np.count_nonzero((signs > 0) & (np.bincount(shells.shell) >= 4))  # fewer facets enclose nothing
    return share, [*notes, f"the part is the union of the mesh's {solids} solids"] if solids > 1 else notes


def _across(coordinates: Floats, line: Floats) -> Floats:
    """The grid's `line` of rays, continued more thinly as far as the coordinates reach."""
    low, high = coordinates.min(), coordinates.max()
    thin = low + (np.arange(_RAYS_BEYOND) + _NUDGE[0]) / _RAYS_BEYOND * (high - low)
    return np.r_[thin[thin < line[0]], line[(low < line) & (line < high)], thin[thin > line[-1]]]


@serial
def _add_steps(found: Crossings, first: int, signs: Indices, body: Indices, material: Indices, steps: Array) -> None:
    """Where a ray enters or leaves the bodies' union, add the step in the share to the two voxels that take it."""
    layers, columns = steps.shape[0], steps.shape[2] * _RAYS
    for ray in range(len(found.starts) - 1):
        j, i = (first + ray // columns) // _RAYS, ray % columns // _RAYS
        bodies = 0  # that the ray is in
        for k in range(found.starts[ray], found.starts[ray + 1]):
            shell, was_inside = found.shell[k], bodies > 0
            bodies -= material[body[shell]] > 0
            material[body[shell]] += signs[shell] * found.step[k]
            bodies += material[body[shell]] > 0
            z = max(found.depth[k], 0.0)
            if was_inside != (bodies > 0) and z < layers:
                step, layer = (-1 if was_inside else 1) / _RAYS**2, int(z)
                steps[layer, j, i] += step * (1 + layer - z)
                if layer + 1 < layers:
                    steps[layer + 1, j, i] += step * (z - layer)
