"""Poses in which a part looks the same, or nearly so."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ...data import Volume
from ...geometry.grid import Floats
from .body import Body
from .placements import Placements

_TURNS, _TURNS_OF_A_SLICE = 180, 720  # about each axis
_ALIKE = 0.15  # of the largest value: the most by which a symmetric part, smoothed, differs from itself anywhere
_NEARER = 0.01  # radians by which another pose must be nearer, so that it is not the same one less well fitted
_APART = 0.06  # radians
_FIRST_LOOK = 300  # points, on which most poses fail


def lookalikes(body: Body, placed: Placements, towards: Floats) -> Placements:
    """Every turn of the one `placed` about its principal axes, also upside down, and those that keep its grid's axes.

    An axis of symmetry is a principal one. The turns about each include the one nearest to the rotation `towards`.
    """
    rotation = placed.rotations[0]
    if body.flat:
        flips = [np.eye(3), np.diag([-1.0, -1, 1])][: 1 + body.slice]
        rotations = [_turns(np.eye(3)[0], flip @ rotation, towards, _TURNS_OF_A_SLICE) for flip in flips]
    else:
        axes = (rotation @ np.linalg.eigh(body.spread)[1]).T
        rotations = [rotation @ Rotation.create_group("O").as_matrix()]
        for axis, other in zip(axes, np.roll(axes, 1, axis=0), strict=True):
            flipped = Rotation.from_rotvec(np.pi * other).as_matrix() @ rotation
            rotations += [_turns(axis, start, towards, _TURNS) for start in (rotation, flipped)]
    every = np.concatenate(rotations)
    return Placements(every, np.repeat(placed.places, len(every), axis=0))


class Likeness:
    """Which poses make a smoothed `part` fill the same space."""

    def __init__(self, part: Volume, pivot: Floats) -> None:
        self._part, self._pivot, self._most = part, pivot, _ALIKE * float(part.data.max())
        indices = np.random.default_rng(0).permutation(np.argwhere(part.data > self._most))
        self._values = part.data[tuple(indices.T)]
        self._points = part.grid.origin + indices * part.grid.voxel_size - pivot

    def same(self, one: Placements, other: Placements) -> bool:
        return self._agree(one, other, slice(_FIRST_LOOK)) and self._agree(one, other, slice(None))

    def akin(self, one: Placements, other: Placements) -> bool:
        """The same, or so close that a fit would make them so."""
        return bool(one.angles_to(other.rotations[0])[0] < _APART) or self.same(one, other)

    def distinct(self, rivals: Placements, most: int) -> list[Placements]:
        """The first of each kind."""
        kinds: list[Placements] = []
        for index in range(len(rivals)):
            if len(kinds) < most and not any(self.akin(kind, rivals[[index]]) for kind in kinds):
                kinds.append(rivals[[index]])
        return kinds

    def nearest(self, placed: Placements, others: Placements, towards: Floats) -> Placements:
        """Of the one `placed` and the `others` that are the same, that nearest to the rotation `towards`."""
        angles = others.angles_to(towards)
        nearer = np.argsort(angles)[: np.count_nonzero(angles < placed.angles_to(towards) - _NEARER)]
        return next((others[[index]] for index in nearer if self.same(placed, others[[index]])), placed)

    def _agree(self, one: Placements, other: Placements, points: slice) -> bool:
        in_scanner = self._points[points] @ one.rotations[0].T + one.places[0]
        in_part = (in_scanner - other.places[0]) @ other.rotations[0] + self._pivot
        indices = (in_part - self._part.grid.origin) / self._part.grid.voxel_size
        found = ndimage.map_coordinates(self._part.data, indices.T, order=1)
        return bool(np.abs(found - self._values[points]).max() < self._most)


def _turns(axis: Floats, rotation: Floats, towards: Floats, count: int) -> Floats:
    *vector, real = Rotation.from_matrix(towards @ rotation.T).as_quat()
    angles = 2 * np.arctan2(axis @ vector, real) + 2 * np.pi * np.arange(count) / count
    return np.asarray(Rotation.from_rotvec(np.outer(angles, axis)).as_matrix() @ rotation)
