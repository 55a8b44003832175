"""Poses from which a search sets out."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.grid import Floats
from ...geometry.pose import Pose
from .body import Body
from .level import Level
from .placements import Placements

_ANY_WAY = 1200  # rotations, which leave none farther than 17° from the nearest
_TURNS_ON_A_FACE, _TURNS_OF_A_SLICE = 24, 120
_FACES = [(0, 0), (0, 180), (0, 90), (0, -90), (90, 0), (-90, 0)]  # tilts that stand a part on each side of its grid


def starts(level: Level, place: Floats, guess: Pose) -> Placements:
    """The guess, and rotations of every kind with the part's centre of mass at `place`."""
    guessed = Placements.of(guess, level.body.pivot)
    if level.body.flat:
        faces, turns = _FACES[: 2 if level.body.part.grid.shape[0] == 1 else 1], _TURNS_OF_A_SLICE
    else:
        faces, turns = _FACES, _TURNS_ON_A_FACE
    standing = np.array([Pose(tilt=tilt).rotation for tilt in faces]) @ guess.rotation
    turning = np.array([Pose(360 * step / turns).rotation for step in range(turns)])
    rotations = (turning[:, None] @ standing).reshape(-1, 3, 3)
    if not level.body.flat:
        rotations = np.r_[rotations, _spiral(_ANY_WAY)]
    return guessed + Placements(rotations, np.tile(place, (len(rotations), 1)))


def places(level: Level, body: Body, guess: Pose, cut_off: bool) -> list[Floats]:
    """Where the part's centre of mass may be. The shadows tell, unless they are `cut_off`."""
    guessed = Placements.of(guess, body.pivot).places[0]
    points, directions = level.rays[:, :3], level.rays[:, 3:]
    # Each ray pulls the point towards itself, by as much as it is attenuated.
    weights = np.maximum(level.powers[:, 1], 0) / np.maximum(level.powers[:, 1], 0).sum()
    across = np.eye(3) - directions[:, :, None] * directions[:, None]
    stiffness = np.tensordot(weights, across, 1) + 1e-3 * np.eye(3)
    place = guessed + np.linalg.solve(stiffness, np.einsum("n,nij,nj->i", weights, across, points - guessed))
    return [place]


def _spiral(count: int) -> Floats:
    """Evenly spread rotations: Alexa's super-Fibonacci spiral."""
    steps = np.arange(count) + 0.5
    inner, outer = np.sqrt(steps / count), np.sqrt(1 - steps / count)
    first, second = 2 * math.pi * steps / math.sqrt(2), 2 * math.pi * steps / 1.533751168755204
    quaternions = np.c_[inner * np.sin(first), inner * np.cos(first), outer * np.sin(second), outer * np.cos(second)]
    return np.asarray(Rotation.from_quat(quaternions).as_matrix())
