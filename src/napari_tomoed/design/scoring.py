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
from ..reconstruction.solvers.solver import Solver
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
_CLEAN_IF_SMALL = 1 / 8  # of the α for the quietest real scanner, which a larger part gets if it has no noise


@dataclass(frozen=True, eq=False)
class _Outcome:
    """Of one pair."""

    error: float
    conditions: Conditions
    converged: bool
    reconstruction: Reconstruction | None


def scored(
    name: str, indices: Indices, pairs: list[list[Pair]], recipe: Recipe, client: "Client | None" = None
) -> Steps[tuple[Score, Reconstruction]]:
    """With one α for all parts and poses. The reconstruction is that of the first pair."""
    if len(pairs) == len(pairs[0]) == 1:
        outcomes = yield from spread([partial(_tuned_outcome, name, pairs[0][0].select(indices), recipe)], client)
        return _summed(name, indices, outcomes, 1)
    stage = stages(tuning=3, converging=2 * math.ceil(len(pairs[0]) / _TUNED_POSES))
    some = [pair for poses in pairs for pair in poses[:: math.ceil(len(poses) / _TUNED_POSES)]]
    jobs = [partial(_alpha_and_error, name, pair.select(indices), recipe) for pair in some]
    alphas, errors = np.transpose((yield from stage["tuning"].run(spread(jobs, client))))
    alpha = math.exp(np.average(np.log(alphas), weights=errors + 1e-300))
    return (yield from stage["converging"].run(rescored(Score(name, indices, alpha), pairs, recipe, client)))


def rescored(
    views: Score, pairs: list[list[Pair]], recipe: Recipe, client: "Client | None" = None
) -> Steps[tuple[Score, Reconstruction]]:
    """The same views and α on these pairs."""
    flat = [pair.select(views.indices) for poses in pairs for pair in poses]
    jobs = [partial(_outcome_at, views, pair, recipe, with_volume=pair is flat[0]) for pair in flat]
    return _summed(views.name, views.indices, (yield from spread(jobs, client)), len(pairs))


def _summed(name: str, indices: Indices, outcomes: list[_Outcome], parts: int) -> tuple[Score, Reconstruction]:
    first = outcomes[0].reconstruction
    assert first
    assert first.alpha
    by_pose = np.reshape([one.error for one in outcomes], (parts, -1)).mean(axis=0)
    typical = np.exp(np.log([astuple(one.conditions) for one in outcomes]).mean(axis=0))
    errors, converged = (float(by_pose.mean()), float(by_pose.max())), all(one.converged for one in outcomes)
    return Score(name, indices, first.alpha, *errors, Conditions(*typical.tolist()), converged), first


# The jobs, each for one pair that holds only the views in question


def _tuned_outcome(name: str, pair: Pair, recipe: Recipe) -> Steps[_Outcome]:
    bilevel, stage = Bilevel(pair, recipe), stages(tuning=3, converging=1)
    alpha, last = yield from stage["tuning"].run(_best_alpha(name, bilevel))
    return (yield from stage["converging"].run(_outcome(name, bilevel, alpha, last)))


def _alpha_and_error(name: str, pair: Pair, recipe: Recipe) -> Steps[tuple[float, float]]:
    """The error is rough; it says how much this pair's α matters."""
    bilevel = Bilevel(pair, recipe)
    alpha, last = yield from _best_alpha(name, bilevel)
    return alpha, float(bilevel.loss.value(last.x)) if last else 0.0


def _outcome_at(views: Score, pair: Pair, recipe: Recipe, with_volume: bool) -> Steps[_Outcome]:
    outcome = yield from _outcome(views.name, Bilevel(pair, recipe), views.alpha, None)
    return outcome if with_volume else replace(outcome, reconstruction=None)


def _best_alpha(name: str, bilevel: Bilevel) -> Steps[tuple[float, Solver | None]]:
    """With the last solver that it took. Without noise the error falls with α for ever, and solves take ever longer."""
    small = bilevel.measurement.grid.size <= SMALL
    if not bilevel.is_noisy:
        return bilevel.predicted_alpha() * (_CLEAN_IF_SMALL if small else 1), None
    problem = bilevel.problem(Parameters(np.ones(bilevel.measurement.views), 1.0))
    patience = _PATIENCE if small or bilevel.model_error else 1
    trials = Trials(
        problem,
        f"Trying the views, {name}",
        lambda solver: float(bilevel.loss.value(solver.x)),
        Stopping(_TRIAL_ITERATIONS * patience * solver_for(problem).pace, 0.01),
        hasty=not bilevel.model_error,
    )
    return (yield from least_score(trials, generous_alpha(bilevel.measurement), bilevel.predicted_alpha() / _DEPTH))


def _outcome(name: str, bilevel: Bilevel, alpha: float, warm: Solver | None) -> Steps[_Outcome]:
    measurement = bilevel.measurement
    parameters = Parameters(np.ones(measurement.views), alpha)
    evaluation, solution = yield from Evaluation.converged(bilevel, parameters, f"Reconstructing, {name}", warm)
    volume, backend = Volume.on(measurement.grid, solution.solver.x), measurement.A.backend
    left, method = residual(bilevel.pair.scan, volume, None, backend), name_of(measurement.recipe.regularizer)
    result = Reconstruction(volume, method, backend, solution.stopped, left, alpha, solution.history)
    return _Outcome(evaluation.error, conditions_of(measurement, left), solution.stopped == "converged", result)
