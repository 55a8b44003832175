"""From no idea of the pose to a fraction of a pixel: many rivals on blurred images, and ever fewer on sharper ones."""

from typing import NamedTuple

import numpy as np

from ...data import Array, Scan
from ...geometry.grid import Floats
from ...geometry.pose import Pose
from ...progress import Progress, Steps
from .body import Body
from .level import Level
from .placements import Placements
from .starts import starts
from .symmetry import Likeness, lookalikes


class Round(NamedTuple):
    voxels: int  # along the part
    rays: int
    survivors: tuple[int, ...]  # at most, after each step
    slack: float  # times the least squared error that a survivor may have


# Tuned on the heat sink, the block and the flange of benchmarks/locate.py.
_ROUGH = Round(14, 700, (800, 400, 250, 150, 120, 80), np.inf)
_COARSE = Round(28, 2000, (80, 60, 40, 24), 30)
_MEDIUM = Round(56, 8000, (40, 24, 16), 2)
_SHARP = Round(112, 30000, (10, 6), 1.4)
_FINER_IF_FLAT = 2.5  # a slice is cheap
_LOOKALIKE = 2  # times the leader's squared error on coarse images, after a step
_MOST_KINDS, _FINALISTS = 4, 2  # that are offered before and after calibration
_SAME = 0.5  # voxels between rivals that have become one


class Search:
    def __init__(self, body: Body, scan: Scan, guess: Pose) -> None:
        row = int(scan.data.sum(axis=(0, 2)).argmax())
        self._rows = slice(row, row + 1) if body.slice else slice(None)
        self._body, self._scan, self._guess = body, scan.cropped(self._rows, slice(None)), guess
        self._likeness = Likeness(body.at(max(self._spacing(_MEDIUM), 2 * body.voxel)), body.pivot)  # hides its steps

    def likeliest(self) -> Steps[tuple[list[Pose], Placements]]:
        """The best poses of different kinds, and all rivals that only a calibrated beam can rule out."""
        rough, coarse, medium = (self._level(rules) for rules in (_ROUGH, _COARSE, _MEDIUM))
        yield Progress("Looking for the part", 0.1)
        rivals = _contest(starts(rough, self._guess), rough, _ROUGH)
        yield Progress("Looking for the part", 0.5)
        rivals = _contest(_contest(rivals, coarse, _COARSE), medium, _MEDIUM)

        # Blurred images hide the small feature that tells a nearly symmetric part's poses apart.
        yield Progress("Comparing poses that look alike", 0.7)
        alike, costs = coarse.stepped(rivals[:1] + lookalikes(self._body, rivals[:1], self._guess.rotation))
        alike, costs = medium.stepped(rivals + alike[costs <= _LOOKALIKE * costs[0]])
        alike = alike[np.argsort(costs)[: np.count_nonzero(costs <= _MEDIUM.slack * costs.min())]]
        leaders = _contest(alike[: _MEDIUM.survivors[0]], medium, _MEDIUM)
        return [self._nearest(kind, alike) for kind in self._likeness.distinct(leaders, _MOST_KINDS)], alike

    def challengers(self, pose: Pose, rivals: Placements, errors: Array, weights: Floats) -> list[Pose]:
        """The `rivals` that best explain the `errors` of the paths in a fitted `pose`. Each ray has its weight."""
        placed = Placements.of(pose, self._body.pivot)
        medium, sharp = (
            self._level(rules).around(placed, errors[:, self._rows], weights[:, self._rows])
            for rules in (_MEDIUM, _SHARP)
        )
        leaders = _contest(_contest(placed + rivals, medium, _MEDIUM._replace(slack=np.inf)), sharp, _SHARP)
        kinds = self._likeness.distinct(leaders, _FINALISTS)
        return [self._nearest(kind, rivals) for kind in kinds if not self._likeness.akin(placed, kind)]

    def _spacing(self, rules: Round) -> float:
        body, geometry = self._body, self._scan.geometry
        wanted = body.size / rules.voxels / (_FINER_IF_FLAT if body.flat else 1)
        return max(wanted, body.voxel, min(geometry.pixel_size) / geometry.magnification)

    def _level(self, rules: Round) -> Level:
        return Level.of(self._body, self._scan, self._spacing(rules), rules.rays)

    def _nearest(self, placed: Placements, alike: Placements) -> Pose:
        towards = self._guess.rotation
        others = lookalikes(self._body, placed, towards) + alike
        return self._likeness.nearest(placed, others, towards).pose(self._body.pivot)


def _contest(rivals: Placements, level: Level, rules: Round) -> Placements:
    for most in rules.survivors:
        rivals = _leaders(*level.stepped(rivals), level, most, rules.slack)
    return rivals


def _leaders(rivals: Placements, costs: Floats, level: Level, most: int, slack: float) -> Placements:
    """In order, and without those that have run into a better one."""
    order = np.argsort(costs)[: 2 * most]
    rivals = rivals[order[costs[order] / slack <= costs.min()]]
    marks = np.c_[rivals.rotations.reshape(-1, 9) * level.body.size / 3, rivals.places] / level.spacing
    squares = np.sum(marks**2, axis=1)
    near = squares[:, None] + squares - 2 * marks @ marks.T < _SAME**2
    return rivals[~np.tril(near, -1).any(axis=1)][:most]
