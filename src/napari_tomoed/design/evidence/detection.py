"""The share of pores that an inspection is predicted to find, against their size."""

from dataclasses import replace
from functools import partial

from ...geometry.grid import Floats
from ...inspection.voxels import side_of
from ...progress import Progress, Steps
from ..flaws.misses import Misses
from ..flaws.search import best_even
from ..flaws.sightings import sighted
from ..goals import Defects
from ..poses import testing_poses
from ..results import Design
from ..score import cost_of
from ..simplex import CappedSimplex
from ..study import Study
from ..training import TESTING
from .savings import equal_views

_USUAL = 3  # voxels across a pore, for a design that has no such goal
_SIZES = [2 ** (step / 10) for step in range(-13, 11)]  # times the goal's diameter


def detection_curve(study: Study, seed: int) -> Steps[dict[float, Misses]]:
    """By diameter in mm. It is empty without noise."""
    if not study.is_noisy:
        return {}
    goal = study.goal or Defects(_USUAL * side_of(study.grid))
    sightings = yield from sighted(study, testing_poses(study), TESTING + seed, goal.diameter)
    sizes = [goal.diameter * factor for factor in _SIZES]
    return {size: Misses(sightings, replace(goal, diameter=size)) for size in sizes}


def found_at(curve: dict[float, Misses], weights: Floats) -> tuple[float, ...]:
    return tuple(1 - misses(weights) for misses in curve.values())


def views_for_flaws(design: Design, misses: Misses) -> Steps[float]:
    """The number of equidistant views that miss as few as the design."""
    cost = partial(_even_cost, misses, design.geometry.angles)
    ours = cost_of(misses(design.allowed.indicator(design.indices)))
    return (yield from equal_views(cost, design.allowed, ours, (yield from cost(design.allowed))))


def _even_cost(misses: Misses, angles: Floats, allowed: CappedSimplex) -> Steps[float]:
    yield Progress(f"Trying {allowed.views} equidistant views", 0)
    return cost_of(misses(allowed.indicator(best_even(misses, angles, allowed)[1])))
