"""Poses from which a search sets out."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.grid import Floats
from ...geometry.pose import Pose
from .body import Body
from .level import Level
from .placements import Placements

_ANY_WAY = 2000  # rotations, evenly spread
_TURNS_ON_A_FACE, _TURNS_OF_A_SLICE = 24, 120
_FACES = [(0, 0), (0, 180), (0, 90), (0, -90), (90, 0), (-90, 0)]  # tilts that stand a part on each side of its grid
_ASIDE = 0.2  # of the part's size: how far from the middle of a shadow that is cut off it is also looked for


def starts(level: Level, guess: Pose) -> Placements:
    """The guess, and rotations of every kind wherever the part may be."""
    guessed = Placements.of(guess, level.body.pivot)
    rotations, places = _rotations(level.body, guess), _places(level, guessed.places[0])
    everywhere = Placements(np.tile(rotations, (len(places), 1, 1)), np.repeat(places, len(rotations), axis=0))
    if level.body.flat:
        guessed.places[:, 0] = places[0, 0]
    return guessed + everywhere


def _rotations(body: Body, guess: Pose) -> Floats:
    faces = _FACES[: 2 if body.slice else 1] if body.flat else _FACES
    turns = _TURNS_OF_A_SLICE if body.flat else _TURNS_ON_A_FACE
    standing = np.array([Pose(tilt=tilt).rotation for tilt in faces]) @ guess.rotation
    turning = np.array([Pose(360 * step / turns).rotation for step in range(turns)])
    upright = (turning[:, None] @ standing).reshape(-1, 3, 3)
    return upright if body.flat else np.concatenate([upright, _spiral(_ANY_WAY)])


def _places(level: Level, guessed: Floats) -> Floats:
    """Of the centre of mass. Each ray pulls that point towards itself, by as much as it is attenuated."""
    body, points, directions = level.body, level.rays[:, :3], level.rays[:, 3:]
    weights = np.maximum(level.terms[:, 1], 0)
    across = (np.eye(3) - directions[:, :, None] * directions[:, None]) * (weights / weights.sum())[:, None, None]
    pull = np.einsum("nij,nj->i", across, points - guessed)
    place = guessed + np.linalg.lstsq(across.sum(axis=0), pull, rcond=0.02)[0]
    if body.flat and not (body.slice and abs(place[0] - guessed[0]) > body.part.grid.voxel_size[0] / 2):
        place[0] = guessed[0]

    rows, columns = level.cut_off
    aside = _ASIDE * body.size * np.eye(3)[[rows and not body.flat, columns, columns]]
    return place + np.concatenate([np.zeros((1, 3)), aside, -aside])


def _spiral(count: int) -> Floats:
    """Evenly spread rotations: the super-Fibonacci spiral, whose constants are √2 and the root of ψ⁴ = ψ + 4."""
    steps = np.arange(count) + 0.5
    inner, outer = np.sqrt(steps / count), np.sqrt(1 - steps / count)
    first, second = 2 * math.pi * steps / math.sqrt(2), 2 * math.pi * steps / 1.533751168755204
    quaternions = np.c_[inner * np.sin(first), inner * np.cos(first), outer * np.sin(second), outer * np.cos(second)]
    return np.asarray(Rotation.from_quat(quaternions).as_matrix())
