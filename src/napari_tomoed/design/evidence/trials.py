"""Real inspections of fresh simulated parts with pores."""

from dataclasses import replace

import numpy as np

from ...data import Scan, Volume
from ...data.placement import applied
from ...geometry.grid import Grid
from ...geometry.pose import Pose
from ...inspection.api import inspect
from ...inspection.voxels import pores_apart
from ...progress import WHOLE_JOB, Steps, stages
from ...simulation.flaws import random_flaws, with_flaws
from ...simulation.simulate import simulate
from ..goals import Defects
from ..poses import testing_poses
from ..results import Design
from ..study import Study
from ..training import TESTING, region_on
from .results import Trial

_MISSES = 6  # that the goal's rate allows among all the pores; with fewer, no trial could confirm it
_FEWEST, _MOST = 3, 30  # pores in one part


def tried(design: Design) -> Steps[Trial]:
    """It stops early once the goal's rate is out of reach."""
    study, goal = replace(design.study, geometry=design.geometry.select(design.indices)), design.study.goal
    assert goal
    rng, poses = np.random.default_rng([design.seed, TESTING]), testing_poses(study)
    trial, wanted = Trial(), _MISSES / (1 - goal.rate)
    while trial.pores < wanted and trial.bounds[1] >= goal.rate:
        part, pose = study.parts[trial.parts % len(study.parts)].truth, poses[rng.integers(len(poses))]
        assert part
        inspecting = _inspected(part, pose @ study.pose, study, goal, int(rng.integers(2**31)))
        trial += yield from WHOLE_JOB.round(trial.parts, share=_MOST / 2 / max(wanted, _MOST)).run(inspecting)
    return trial


def _inspected(part: Volume, pose: Pose, study: Study, goal: Defects, seed: int) -> Steps[Trial]:
    """The inspection is told neither the pose nor the beam."""
    stage, backend = stages(scanning=1, inspecting=4), study.recipe.backend
    region = region_on(part.grid, study.region)
    room = part.changed(part.data * region.data) if region else part
    count = np.clip(pores_apart(float(room.data.sum() / room.data.max()), goal.diameter, part.grid), _FEWEST, _MOST)
    pores = random_flaws(room, int(count), flaw_size=goal.diameter, seed=seed)
    porous = with_flaws(_refined(part, study.refine), pores)
    scanning = simulate.steps(
        porous, study.geometry, study.noise, beam=study.beam, pose=pose, seed=seed, backend=backend
    )
    scan = yield from stage["scanning"].run(scanning)
    inspecting = inspect.steps(
        Scan(scan.data, scan.geometry), part, goal.diameter, false_calls=goal.false_calls, backend=backend
    )
    found = yield from stage["inspecting"].run(inspecting)

    # A symmetric part has several right poses, so places are compared in the scanner.
    calls = [flaw.position for flaw in found.defects if flaw.confidence >= 1 - goal.false_calls]
    called = applied(found.pose.matrix, np.reshape(calls, (-1, 3)))
    true = applied(pose.matrix, np.array([pore.position for pore in pores]))
    is_near = np.linalg.norm(called[:, None] - true, axis=2) <= goal.diameter
    return Trial(1, len(pores), int(is_near.any(axis=0).sum()), int((~is_near.any(axis=1)).sum()))


def _refined(part: Volume, factor: int) -> Volume:
    """So that a pore is rounder than the part's own voxels allow."""
    splits = np.where(np.greater(part.grid.shape, 1), factor, 1)

    def split(values: np.ndarray) -> np.ndarray:
        return np.kron(values, np.ones(splits, np.float32))

    fine = part.changed(
        split(part.data), Grid(part.grid.shape * splits, part.grid.voxel_size / splits, part.grid.offset)
    )
    fine.composition = part.composition and part.composition.mapped(split)
    return fine
