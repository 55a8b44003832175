"""From a study to its design: the rival, the search, and the errors of both."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..cluster import spread
from ..parameters.choices import BackendName
from ..progress import Improving, keeping, offering, stages
from .bilevel import Bilevel
from .flaws.plan import selected, tested
from .poses import testing_poses, training_poses
from .results import Design
from .score import LEAST_GAIN, Score
from .scoring import scored
from .search import fast, maid
from .search.coarsening import COARSE, FINE, levels
from .search.judge import best_equidistant
from .search.task import Selection, Task
from .simplex import CappedSimplex, Indices
from .standing import standing
from .study import Study
from .training import TESTING, TRAINING, Pair, scanned

if TYPE_CHECKING:
    from distributed import Client

_SEARCHES = {"fast": fast.search, "maid": maid.search}


def design(
    study: Study, allowed: CappedSimplex, binned_backend: BackendName, client: "Client | None"
) -> Improving[Design, Design]:
    """For the parts in the study's pose."""

    def as_asked(found: Design) -> Design:
        return replace(found, study=replace(study, recipe=replace(study.recipe, smoothing=found.recipe.smoothing)))

    stood = standing(study)
    steps = _for_flaws(stood, allowed, client) if study.goal else _designed(stood, allowed, binned_backend, client)
    return as_asked((yield from offering(lambda best: best and as_asked(best), steps)))


def _designed(
    study: Study, allowed: CappedSimplex, binned_backend: BackendName, client: "Client | None"
) -> Improving[Design, Design]:
    stage = stages(scanning=3, rival=6, search=55, scoring=36)
    search, binned = study.search, replace(study.recipe, backend=binned_backend)

    poses = training_poses(study)
    shrink = partial(_levels, backend=binned_backend, whole=search.method == "maid")
    by_part = yield from stage["scanning"].run(scanned(study, poses, TRAINING, shrink, study.sorted_parts))
    coarse, fine, finest = (list(level) for level in zip(*(each for part in by_part for each in part), strict=True))

    evens = yield from stage["rival"].run(best_equidistant(coarse, binned, allowed))
    rival, even = next(iter(evens.items()))

    task = Task(search, 0, coarse, fine, binned, allowed, even)
    if search.method == "maid":  # as in the paper, at full resolution
        task = replace(task, coarse=fine, fine=finest, recipe=study.recipe)
    unfinished = partial(_unfinished, study, allowed, Bilevel(finest[0].select(even), binned).predicted_alpha())
    jobs = [partial(_SEARCHES[search.method], replace(task, start=start)) for start in range(search.starts)]
    selections = yield from offering(_leader(unfinished), stage["search"].run(spread(jobs, client)))
    found = unfinished(min(selections, key=lambda selection: selection.loss))

    found = yield from stage["scoring"].run(_with_scores(found, rival, even, client))
    is_uncertain = study.tolerance or study.grid.shape[0] == 1  # as a mean over some poses is, or over one slice
    least = LEAST_GAIN if is_uncertain else 1
    return found.as_equidistant() if search.method == "fast" and found.gain < least else found


def _for_flaws(study: Study, allowed: CappedSimplex, client: "Client | None") -> Improving[Design, Design]:
    """Its α and its errors are those of ordinary reconstructions from its views."""
    stage = stages(search=2, testing=1, scoring=9)
    selection, rival, even = yield from keeping(None, stage["search"].run(selected(study, allowed)))
    misses = yield from keeping(None, stage["testing"].run(tested(study)))
    unscored = _unfinished(study, allowed, math.nan, selection)
    found = yield from keeping(None, stage["scoring"].run(_with_scores(unscored, rival, even, client)))
    assert found.equidistant
    ours, theirs = (
        replace(one, misses=misses(allowed.indicator(one.indices))) for one in (found.score, found.equidistant)
    )
    return replace(found, score=ours, equidistant=theirs)


def _levels(pair: Pair, backend: BackendName, whole: bool) -> tuple[Pair, Pair, Pair]:
    """Coarse, fine, and the finest that the search needs."""
    coarse, fine = levels(pair, backend, COARSE, FINE)
    return coarse, fine, pair if whole else fine


def _with_scores(found: Design, rival: str, even: Indices, client: "Client | None") -> Improving[Design, Design]:
    """At full resolution, on noise and in poses that the search did not meet."""
    study, stage = found.study, stages(scanning=1, ours=6, theirs=6)
    poses, views = testing_poses(study), np.union1d(found.indices, even)
    pairs = yield from keeping(found, stage["scanning"].run(scanned(study, poses, TESTING, lambda p: p.select(views))))
    ours, _ = yield from keeping(
        found, stage["ours"].run(scored("designed", found.indices, pairs, study.recipe, client))
    )
    found = replace(found, score=ours)
    if np.array_equal(found.indices, even):
        return replace(found, equidistant=replace(ours, name=rival))
    theirs, _ = yield from keeping(found, stage["theirs"].run(scored(rival, even, pairs, study.recipe, client)))
    return replace(found, equidistant=theirs)


def _unfinished(study: Study, allowed: CappedSimplex, alpha: float, found: Selection) -> Design:
    learnt = replace(study, recipe=replace(study.recipe, smoothing=found.smoothing))
    score = Score("designed", found.indices, alpha)
    return Design(learnt, allowed, found.weights, score, None, found.losses, found.work, found.accuracies)


def _leader(as_design: Callable[[Selection], Design]) -> Callable[[Selection | None], Design | None]:
    """Progress shows the best design of any start so far."""
    best: Selection | None = None

    def shown(found: Selection | None) -> Design | None:
        nonlocal best
        if found and (not best or found.start == best.start or found.loss < best.loss):
            best = found
        return as_design(best) if best else None

    return shown
