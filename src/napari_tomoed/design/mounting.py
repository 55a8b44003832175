"""Chooses how to stand the part. Rough designs rank the mountings, and whole designs decide among the first."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import ConvexHull

from ..cluster import spread
from ..data import Volume
from ..data.placement import applied
from ..geometry.grid import Floats
from ..geometry.pose import Pose
from ..parameters.choices import BackendName
from ..progress import Improving, Steps, keeping, stages
from ..simulation.noise import counted
from .allowed import equidistant
from .fixture import DRAWN, Fixture, Mounting
from .poses import training_poses
from .results import Design
from .score import LEAST_GAIN, gain_of
from .search.fast import sketch
from .search.task import Task
from .simplex import CappedSimplex
from .standing import standing
from .study import Study
from .training import TRAINING, scanned

if TYPE_CHECKING:
    from distributed import Client

Estimate = Callable[[Study], Steps[float]]
_FEWEST, _MOST = 2**15, 4e5  # voxels of a part in a rough design; between these, it is binned by 2
_AIR = 0.02  # of the largest value; a fainter voxel may leave the detector


def best_mounted(
    study: Study,
    fixture: Fixture,
    estimate: Estimate,
    design: Callable[[Study], Improving[Design, Design]],
    client: "Client | None" = None,
) -> Improving[Design, Design]:
    """The `design` of least cost. It and the cheap `estimate` of that cost get the study in each pose."""
    if fixture.poses == (DRAWN,) and not fixture.max_tilt:
        return (yield from design(study))
    if any(part.scan for part in study.parts):
        raise ValueError("a scan shows its part in one mounting only: to choose another, give a volume and its noise")

    stage = stages(sides=1, tilts=8 * bool(fixture.max_tilt), finalists=5)
    sides = yield from stage["sides"].run(_estimated(study, fixture.poses, estimate, client), "Trying mountings")
    leaning = fixture.tilted(_ranked(sides)[0]) if _ranked(sides) else []
    tilts = yield from stage["tilts"].run(_estimated(study, leaning, estimate, client), "Trying tilts")

    costs: dict[Pose, float] = {}
    best = None
    for pose, share in stage["finalists"].among(_finalists(sides, tilts)):
        steps = share.run(design(replace(study, pose=pose)))
        found = yield from keeping(best, steps) if best else steps
        costs[pose] = found.cost
        if not best or gain_of(costs[pose], costs[best.pose]) >= LEAST_GAIN:
            best = found
    assert best
    return replace(best, mountings=_with_costs(sides + tilts, costs, best.pose))


def _with_costs(mountings: list[Mounting], costs: dict[Pose, float], chosen: Pose) -> tuple[Mounting, ...]:
    """The finalists get their own `costs`. The other estimates are scaled as the `chosen` one's was."""
    scale = gain_of(next(one.cost for one in mountings if one.pose == chosen), costs[chosen])
    return tuple(
        replace(one, cost=costs.get(one.pose, scale * one.cost), rough=one.pose not in costs) for one in mountings
    )


def _ranked(mountings: list[Mounting]) -> list[Pose]:
    return [one.pose for one in sorted((one for one in mountings if not one.obstacle), key=attrgetter("cost"))]


def _finalists(sides: list[Mounting], tilts: list[Mounting]) -> list[Pose]:
    """The best side, one rival, and the best tilt if that seems better still. The simplest comes first.

    The rival is the part as drawn, so that a choice is never worse; or else the second side.
    """
    ranked = _ranked(sides)
    if not ranked and DRAWN not in [side.pose for side in sides]:
        raise ValueError(f"no mounting will do. {'; '.join(map(str, sides))}")
    if not ranked:
        return [DRAWN]
    two = ranked[:1] + sorted(ranked[1:], key=lambda pose: pose != DRAWN)[:1]
    return list(dict.fromkeys([*sorted(two, key=lambda pose: pose != DRAWN), _ranked(sides + tilts)[0]]))


def _estimated(
    study: Study, poses: Sequence[Pose], estimate: Estimate, client: "Client | None"
) -> Steps[list[Mounting]]:
    corners = np.concatenate([_hull(part.truth) for part in study.parts if part.truth])
    return spread([partial(_mounting, replace(study, pose=pose), corners, estimate) for pose in poses], client)


def _mounting(study: Study, corners: Floats, estimate: Estimate) -> Steps[Mounting]:
    try:
        _require_room(study, corners)
        return Mounting(study.pose, (yield from estimate(study)))
    except ValueError as error:  # also where too few photons get through
        return Mounting(study.pose, obstacle=str(error))


def _require_room(study: Study, corners: Floats) -> None:
    """For the part with these corners, in every view and anywhere within the fixture's tolerance."""
    vectors = study.geometry.vectors()
    for pose in training_poses(study):
        rows, columns, depths = vectors.project(applied(pose.matrix @ study.pose.matrix, corners))
        if depths.min() <= 0 or depths.max() > 1:
            raise ValueError("the part would hit the source or the detector")
        for places, count in zip((rows, columns), vectors.detector_shape, strict=True):
            if places.min() < -0.5 or places.max() > count - 0.5:
                raise ValueError("the part does not fit the detector")


def _hull(part: Volume) -> Floats:
    """The centres of the voxels that span its convex hull."""
    solid = part.data > _AIR * part.data.max()
    z, y = np.nonzero(solid.any(axis=2))
    first, last = solid.argmax(axis=2), solid.shape[2] - 1 - solid[..., ::-1].argmax(axis=2)
    ends = np.r_[np.c_[z, y, first[z, y]], np.c_[z, y, last[z, y]]]
    return applied(part.grid.matrix, ends[ConvexHull(ends, qhull_options="QJ").vertices] if len(ends) > 4 else ends)


def rough_error(study: Study, allowed: CappedSimplex, backend: BackendName) -> Steps[float]:
    """That of a rough design for the parts on wider voxels, which are the same in every mounting."""
    small, stage = standing(_miniature(study, backend)), stages(scanning=1, search=9)
    by_part = yield from stage["scanning"].run(scanned(small, training_poses(small), TRAINING, lambda pair: pair))
    pairs = [pair for part in by_part for pair in part]
    even = equidistant(small.geometry.angles, allowed, 180)[0]
    searching = sketch(Task(small.search, 0, pairs, pairs, small.recipe, allowed, even))
    return (yield from keeping(None, stage["search"].run(searching))).loss


def _miniature(study: Study, backend: BackendName) -> Study:
    """Its wider pixels are as noisy as the real ones, so that a voxel stands out from the noise much as before."""
    grid = max((part.grid for part in study.parts), key=attrgetter("size"))
    side = (math.prod(grid.extent) / np.clip(grid.size / 8, _FEWEST, _MOST)) ** (1 / 3)

    def binned(volume: Volume) -> Volume:
        return volume.binned(np.round(side / np.array(volume.grid.voxel_size)).clip(1, volume.grid.shape).astype(int))

    truths = [binned(part.truth) for part in study.parts if part.truth]
    return replace(
        study,
        parts=tuple(
            replace(part, truth=truth, grid=truth.grid) for part, truth in zip(study.parts, truths, strict=True)
        ),
        geometry=study.geometry.binned(*study.geometry.vectors().pixels_per_voxel(truths[0].grid)),
        region=study.region and binned(study.region),
        noise=counted(study.noise, study.beam, study.geometry),
        recipe=replace(study.recipe, backend=backend),
    )
