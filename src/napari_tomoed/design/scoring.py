"""The α that suits some views, and their error with it, at full resolution."""

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..cluster import spread
from ..progress import Steps, stages
from ..reconstruction.alpha.prediction import generous_alpha
from ..reconstruction.alpha.trials import Trials, least_score
from ..reconstruction.recipe import Recipe
from ..reconstruction.solvers.driver import Stopping
from .bilevel import Bilevel, Parameters
from .evaluate import Evaluation
from .results import Score
from .search.judge import SMALL
from .simplex import Indices
from .training import Pair

if TYPE_CHECKING:
    from distributed import Client


def tuned(name: str, indices: Indices, pairs: list[Pair], recipe: Recipe, client: "Client | None") -> Steps[Score]:
    """One α for all the pairs."""
    stage = stages(tuning=3, converging=0 if len(pairs) == 1 else 2)
    jobs = [partial(_tune, name, indices, pair, recipe) for pair in pairs]
    alphas, errors = np.transpose((yield from stage["tuning"].run(spread(jobs, client))))
    found = Score(name, indices, math.exp(np.average(np.log(alphas), weights=errors + 1e-300)), float(errors.mean()))
    return found if len(pairs) == 1 else (yield from stage["converging"].run(settled(found, pairs, recipe, client)))


def settled(views: Score, pairs: list[Pair], recipe: Recipe, client: "Client | None") -> Steps[Score]:
    """With the error measured again at its α, by solves that run until they converge."""
    jobs = [partial(_converged_error, views, pair, recipe) for pair in pairs]
    return replace(views, mse=float(np.mean((yield from spread(jobs, client)))))


def _bilevel_of(indices: Indices, pair: Pair, recipe: Recipe) -> tuple[Bilevel, int]:
    """The pair with only these views, and how many times the usual iterations its solves may take."""
    bilevel = Bilevel(replace(pair, scan=pair.scan.select(indices)), recipe)
    return bilevel, 3 if pair.truth.grid.size <= SMALL or bilevel.model_error else 1


def _tune(name: str, indices: Indices, pair: Pair, recipe: Recipe) -> Steps[tuple[float, float]]:
    """The best α for one pair, and the error there. Without noise there is no best, and the walk ends at
    a share of its start; that is alike for all sets of views, so they end at the same α."""
    bilevel, pace = _bilevel_of(indices, pair, recipe)
    pace *= 3 if bilevel.measurement.regularizer.smooth else 1
    trials = Trials(
        bilevel.problem(Parameters(np.ones(len(indices)), 1.0)),
        f"Trying the views, {name}",
        lambda solver: float(bilevel.loss.value(solver.x)),
        Stopping(pace * 50, 0.01),
        hasty=not bilevel.model_error,
    )
    start, lowest = generous_alpha(bilevel.measurement), bilevel.predicted_alpha() / 500
    if not bilevel.is_noisy:
        start = 2 * bilevel.predicted_alpha()
        lowest = start / 2 ** (5 * pace - 1)
    alpha, _ = yield from least_score(trials, start, lowest)
    return alpha, min(trials.scores.values())


def _converged_error(views: Score, pair: Pair, recipe: Recipe) -> Steps[float]:
    bilevel, pace = _bilevel_of(views.indices, pair, recipe)
    parameters = Parameters(np.ones(len(views.indices)), views.alpha)
    return (yield from Evaluation.converged(bilevel, parameters, pace * 50, f"Converging, {views.name}")).error
