"""The rules that choose α by trial solves."""

import math
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from ..grid import Floats
from ..progress import Steps, within
from .alpha import predicted_alpha
from .driver import Stopping, solve
from .problem import Problem
from .setting import NOISE_FLOOR, Setting
from .solver import Solver
from .trials import MOST_TRIALS, ROUGH, Trials, pace, search
from .validation import cross_validate


@dataclass(frozen=True)
class Choice:
    alpha: float
    warm: Solver | None = None  # the last that the search used
    failure: str = ""  # where the rule could not be met


def rough_alpha(setting: Setting, problem: Problem) -> Steps[float]:
    """The predicted α, or a larger one if a short solve shows that the rays disagree by more than their noise."""
    solution = yield from solve(problem, Stopping(30 * pace(problem)), "Measuring the model's error")
    error = setting.model_error(problem.residual_energy(solution.solver.x))
    return (
        10 * predicted_alpha(setting, problem.regularizer, problem.A.range_shape[0], error) if error else problem.alpha
    )


def best_alpha(setting: Setting, problem: Problem, reference: Tensor) -> Steps[Choice]:
    """The α of least mean squared error against `reference`."""

    def error(solver: Solver) -> float:
        return float(problem.error(solver.x, reference))

    return Choice(*(yield from search(setting, problem, "Searching for the best α", error)))


def validated_alpha(setting: Setting, problem: Problem) -> Steps[Choice]:
    found = yield from cross_validate(setting, problem)
    return Choice(found.corrected(), found.solver)


def discrepancy_alpha(setting: Setting, problem: Problem) -> Steps[Choice]:
    """Morozov's principle: the α at which the residual is as large as the noise. Where none is, cross-validation."""
    measured = problem.fidelity.measured
    floor = NOISE_FLOOR**2 * float((problem.fidelity.weights * measured.square()).mean()) or 1e-24
    expected = measured.numel() * max(setting.noise.mean_square(setting.level_weights), floor) / 2

    def excess(solver: Solver) -> float:
        return math.log(max(float(solver.problem.terms(solver.x)[1]) / expected, 1e-30))

    trials = Trials(problem, "Matching the residual to the noise", excess, ROUGH)
    if alpha := (yield from within(_root(trials, problem.alpha), 0, 0.7)):
        return Choice(alpha, trials.last)
    return replace((yield from within(validated_alpha(setting, problem), 0.7, 1)), failure="discrepancy not met")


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
