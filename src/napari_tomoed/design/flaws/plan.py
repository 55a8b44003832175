"""From a study whose goal is to find flaws to its views."""

from ...progress import Steps, stages
from ..poses import testing_poses, training_poses
from ..search.task import Selection
from ..simplex import CappedSimplex, Indices
from ..standing import standing
from ..study import Study
from ..training import TESTING, TRAINING
from .misses import Misses
from .search import best_even, search
from .sightings import sighted


def selected(study: Study, allowed: CappedSimplex) -> Steps[tuple[Selection, str, Indices]]:
    """With the name and the views of the best equidistant design."""
    assert study.goal
    stage = stages(scanning=2, search=1)
    sightings = yield from stage["scanning"].run(sighted(study, training_poses(study), TRAINING, study.goal.diameter))
    if not any(one.clarity.any() for one in sightings):
        raise ValueError("no view shows a place for a pore: is there material in the region, and in the beam?")
    misses = Misses(sightings, study.goal)
    rival, even = best_even(misses, study.geometry.angles, allowed)
    return (yield from stage["search"].run(search(misses, allowed, even))), rival, even


def least_cost(study: Study, allowed: CappedSimplex) -> Steps[float]:
    """By which mountings are ranked."""
    selection, *_ = yield from selected(standing(study), allowed)
    return selection.loss


def tested(study: Study) -> Steps[Misses]:
    """At places and in poses that the search did not meet."""
    assert study.goal
    return Misses((yield from sighted(study, testing_poses(study), TESTING, study.goal.diameter)), study.goal)
