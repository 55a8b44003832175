"""The rules that choose α by trial solves."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from ...geometry.grid import Floats
from ...parameters import checks, choices
from ...progress import WHOLE_JOB, Steps, stages
from ..losses import Loss
from ..measurement import NOISE_FLOOR, Measurement
from ..problem import Problem
from ..solvers.driver import Solution, Stopping, solve, solver_for
from ..solvers.solver import Solver
from .prediction import predicted_alpha
from .trials import MOST_TRIALS, ROUGH, STEP, Trials, search
from .validation import cross_validate

_SWEEP = STEP ** np.arange(-3.0, 6)  # times the α in its middle
_HIDDEN_ERROR = 10  # for a sweep's α: a short solve at too small an α absorbs much of the model's error


@dataclass(frozen=True)
class Choice:
    alpha: float
    warm: Solver | None = None  # the last that the search used
    failure: str = ""  # where the rule could not be met


def chosen_alpha(measurement: Measurement, rule: str, loss: Loss | None) -> Steps[Choice]:
    problem = measurement.problem(predicted_alpha(measurement))
    match checks.choice("alpha, unless a number,", rule, get_args(choices.AlphaRule)):
        case "best":
            return best_alpha(measurement, problem, loss)
        case "l-curve":
            return corner_alpha(measurement)
        case "discrepancy":
            return discrepancy_alpha(measurement, problem)
    return validated_alpha(measurement, problem)


def best_alpha(measurement: Measurement, problem: Problem, loss: Loss | None) -> Steps[Choice]:
    """The α of least error against the reference."""
    if loss is None:
        raise ValueError("alpha 'best' needs a reference volume")

    def error(solver: Solver) -> float:
        return float(loss.value(solver.x[problem.window]))

    alpha, last = yield from search(measurement, problem, "Searching for the best α", error)
    return Choice(alpha, last)


def validated_alpha(measurement: Measurement, problem: Problem) -> Steps[Choice]:
    found = yield from cross_validate(measurement, problem)
    return Choice(found.corrected(), found.solver)


def corner_alpha(measurement: Measurement) -> Steps[Choice]:
    stage = stages(scale=1, solving=9)
    alphas = yield from stage["scale"].run(usual_alphas(measurement))
    (misfits, priors, _), last = yield from stage["solving"].run(sweep(measurement, alphas, ROUGH))
    return Choice(corner(alphas, misfits, priors), last)


def discrepancy_alpha(measurement: Measurement, problem: Problem) -> Steps[Choice]:
    """Morozov's principle: the α at which the residual is as large as the noise. Where none is, cross-validation."""
    measured = problem.fidelity.measured
    floor = NOISE_FLOOR**2 * float((problem.fidelity.weights * measured.square()).mean()) or 1e-24
    expected = measured.numel() * max(measurement.noise.mean_square(measurement.level_weights), floor) / 2

    def excess(solver: Solver) -> float:
        return math.log(max(float(solver.problem.terms(solver.x)[1]) / expected, 1e-30))

    trials = Trials(problem, "Matching the residual to the noise", excess, ROUGH)
    stage = stages(matching=7, validating=3)
    alpha = yield from stage["matching"].run(_root(trials, problem.alpha))
    if alpha:
        return Choice(alpha, trials.last)
    choice = yield from stage["validating"].run(validated_alpha(measurement, problem))
    return replace(choice, failure="discrepancy not met")


def _root(trials: Trials, alpha: float) -> Steps[float | None]:
    """Where a score that rises with α is zero."""
    factor = 1 / 3 if (yield from trials.at(alpha)) > 0 else 3
    while len(trials.scores) < MOST_TRIALS:
        here, ahead = trials.scores[alpha], (yield from trials.at(alpha * factor))
        if here * ahead <= 0:
            middle = alpha * math.sqrt(factor)
            yield from trials.at(middle)
            alphas = np.sort([alpha, middle, alpha * factor])
            return math.exp(np.interp(0, [trials.scores[a] for a in alphas], np.log(alphas)))
        if factor < 1 and ahead > here - 0.005:  # the model's own error keeps the residual above the noise
            break
        alpha *= factor
    return None


def usual_alphas(measurement: Measurement) -> Steps[Floats]:
    """A sweep around the predicted α, or higher if a short solve shows that the rays disagree beyond their noise."""
    problem = measurement.problem(predicted_alpha(measurement))
    solution = yield from solve(problem, Stopping(30 * solver_for(problem).pace), "Measuring the model's error")
    error = measurement.model_error(problem.residual_energy(solution.solver.x))
    return _SWEEP * (_HIDDEN_ERROR * predicted_alpha(measurement, error) if error else problem.alpha)


def sweep(
    measurement: Measurement,
    alphas: Floats,
    stopping: Stopping,
    loss: Loss | None = None,
    keep: Callable[[int, Solution], None] | None = None,
) -> Steps[tuple[Floats, Solver | None]]:
    """The data term, J and the error at each α, as rows. It starts at the largest, which converges soonest."""
    table, warm = np.empty((3, len(alphas))), None
    for index, stage in WHOLE_JOB.among(range(len(alphas))[::-1]):
        alpha = float(alphas[index])
        solution = yield from stage.run(solve(measurement.problem(alpha), stopping, f"α = {alpha:.3g}", warm, loss))
        warm, history = solution.solver, solution.history
        table[:, index] = history.misfit[-1], history.prior[-1], history.mse[-1]
        if keep:
            keep(index, solution)
    return table, warm


def corner(alphas: Floats, misfits: Floats, priors: Floats) -> float:
    """The α at which the L-curve, log J against the log of the data term, bends most."""
    t = np.log(alphas)
    curve = np.log(np.maximum([misfits, priors], 1e-30))
    velocity = np.gradient(curve, t, axis=1)
    acceleration = np.gradient(velocity, t, axis=1)
    speed = np.hypot(*velocity)
    turning = velocity[0] * acceleration[1] - velocity[1] * acceleration[0]
    # Where the curve stands still it has no corner.
    curvature = turning / np.maximum(speed, 0.1 * speed.max() + 1e-30) ** 3
    return float(alphas[1 + np.argmax(curvature[1:-1])])
