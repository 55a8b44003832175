"""From no idea of the pose to a fraction of a pixel: many rivals on blurred images, and ever fewer on sharper ones."""

from typing import NamedTuple

import numpy as np

from ...data import Scan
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
_SHARP = Round(112, 30000, (10, 8), 1.4)
_FINER_IF_FLAT = 2.5  # a slice is cheap
_LOOKALIKE = 2  # times the leader's squared error on coarse images, after a step
_MOST_KINDS = 3
_SAME = 0.5  # voxels between rivals that have become one


def searched(body: Body, scan: Scan, guess: Pose) -> Steps[list[Pose]]:
    """The likeliest pose, and any others that only a calibrated beam can rule out."""
    finest = max(body.voxel, min(scan.geometry.pixel_size) / scan.geometry.magnification)
    size = body.size / (_FINER_IF_FLAT if body.flat else 1)
    rough, coarse, medium, sharp = (
        Level.of(body, scan, max(finest, size / each.voxels)).thinned(each.rays)
        for each in (_ROUGH, _COARSE, _MEDIUM, _SHARP)
    )
    yield Progress("Looking for the part", 0.1)
    rivals = _contest(starts(rough, guess), rough, _ROUGH)
    yield Progress("Looking for the part", 0.5)
    rivals = _contest(_contest(rivals, coarse, _COARSE), medium, _MEDIUM)

    # Blurred images hide the small feature that tells a nearly symmetric part's poses apart.
    yield Progress("Comparing poses that look alike", 0.7)
    alike, costs = coarse.stepped(rivals[:1] + lookalikes(body, rivals[:1], guess.rotation))
    alike = rivals + alike[costs <= _LOOKALIKE * costs[0]]
    alike, costs = medium.stepped(alike)
    rivals = _contest(_contest(_leaders(alike, costs, medium, 48, _MEDIUM.slack), medium, _MEDIUM), sharp, _SHARP)

    likeness = Likeness(medium.part, body.pivot)
    kinds = likeness.distinct(rivals)[:_MOST_KINDS]
    nearest = (likeness.nearest(one, lookalikes(body, one, guess.rotation) + alike, guess.rotation) for one in kinds)
    return [placed.pose(body.pivot) for placed in nearest]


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
