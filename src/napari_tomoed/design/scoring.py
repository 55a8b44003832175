"""The α that suits some views, and their error with it, at full resolution."""

import math
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..cluster import spread
from ..data import Volume
from ..progress import Steps, stages
from ..reconstruction.alpha.prediction import generous_alpha
from ..reconstruction.alpha.trials import Trials, least_score
from ..reconstruction.recipe import Recipe, name_of
from ..reconstruction.residual import residual
from ..reconstruction.results import Reconstruction
from ..reconstruction.solvers.driver import Stopping, solver_for
from .bilevel import Bilevel, Parameters
from .evaluate import Evaluation
from .score import Conditions, Score
from .search.judge import SMALL
from .short_scan import conditions_of
from .simplex import Indices
from .training import Pair

if TYPE_CHECKING:
    from distributed import Client

_TUNED_POSES = 3  # of each part
_TRIAL_ITERATIONS = 50
_PATIENCE = 3  # times as many, where they cost little or settle slowly
_DEPTH = 500  # the walk goes no further below the predicted α
_CLEAN = 1 / 8  # without noise, α is this share of the one for the quietest real scanner


@dataclass(frozen=True, eq=False)
class Outcome:
    """Of one pair."""

    error: float
    conditions: Conditions
    converged: bool
    reconstruction: Reconstruction | None


def scored(
    name: str, indices: Indices, pairs: list[list[Pair]], recipe: Recipe, client: "Client | None" = None
) -> Steps[tuple[Score, Reconstruction]]:
    """One α for each part in each pose. The reconstruction is that of the first pair."""
    stage = stages(tuning=3, converging=2 * math.ceil(len(pairs[0]) / _TUNED_POSES))
    some = [pair for poses in pairs for pair in poses[:: math.ceil(len(poses) / _TUNED_POSES)]]
    jobs = [partial(_best_alpha, name, pair.select(indices), recipe) for pair in some]
    alphas, errors = np.transpose((yield from stage["tuning"].run(spread(jobs, client))))
    alpha = math.exp(np.average(np.log(alphas), weights=errors + 1e-300))
    return (yield from stage["converging"].run(rescored(Score(name, indices, alpha), pairs, recipe, client)))


def rescored(
    views: Score, pairs: list[list[Pair]], recipe: Recipe, client: "Client | None" = None
) -> Steps[tuple[Score, Reconstruction]]:
    """The same views and α on these pairs."""
    flat = [pair.select(views.indices) for poses in pairs for pair in poses]
    outcomes = yield from spread([partial(_outcome, views, pair, recipe, pair is flat[0]) for pair in flat], client)
    by_pose = np.reshape([one.error for one in outcomes], (len(pairs), -1)).mean(axis=0)
    typical = np.exp(np.log([astuple(one.conditions) for one in outcomes]).mean(axis=0))
    score = replace(
        views,
        mse=float(by_pose.mean()),
        worst_mse=float(by_pose.max()),
        conditions=Conditions(*typical.tolist()),
        converged=all(one.converged for one in outcomes),
    )
    assert outcomes[0].reconstruction
    return score, outcomes[0].reconstruction


def _best_alpha(name: str, pair: Pair, recipe: Recipe) -> Steps[tuple[float, float]]:
    """With the error there. Without noise the error falls with α for ever, while solves take ever longer."""
    bilevel = Bilevel(pair, recipe)
    if not bilevel.is_noisy:
        return _CLEAN * bilevel.predicted_alpha(), 0.0
    problem = bilevel.problem(Parameters(np.ones(len(pair.scan.data)), 1.0))
    patience = _PATIENCE if pair.truth.grid.size <= SMALL or bilevel.model_error else 1
    trials = Trials(
        problem,
        f"Trying the views, {name}",
        lambda solver: float(bilevel.loss.value(solver.x)),
        Stopping(_TRIAL_ITERATIONS * patience * solver_for(problem).pace, 0.01),
        hasty=not bilevel.model_error,
    )
    alpha, _ = yield from least_score(trials, generous_alpha(bilevel.measurement), bilevel.predicted_alpha() / _DEPTH)
    return alpha, min(trials.scores.values())


def _outcome(views: Score, pair: Pair, recipe: Recipe, with_volume: bool) -> Steps[Outcome]:
    bilevel, parameters = Bilevel(pair, recipe), Parameters(np.ones(len(pair.scan.data)), views.alpha)
    evaluation, solution = yield from Evaluation.converged(bilevel, parameters, f"Reconstructing, {views.name}")
    volume, backend = Volume.on(pair.truth.grid, solution.solver.x), bilevel.measurement.A.backend
    left = residual(pair.scan, volume, None, backend)
    method = name_of(recipe.regularizer)
    result = Reconstruction(volume, method, backend, solution.stopped, left, views.alpha, solution.history)
    conditions, converged = conditions_of(bilevel.measurement, left), solution.stopped == "converged"
    return Outcome(evaluation.error, conditions, converged, result if with_volume else None)
