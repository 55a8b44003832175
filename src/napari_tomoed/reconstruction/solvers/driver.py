"""The one loop that runs a solver, records its history, and decides when to stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ...data import Volume
from ...parameters import checks
from ...progress import Progress, Steps
from ..losses import Loss
from ..problem import Problem
from ..recipe import UNBOUNDED
from ..results import History
from .gradient_methods import CGLS, Nesterov
from .primal_dual import PrimalDual
from .solver import Solver

_CHECK_EVERY = 10  # iterations; only a check waits for the device
_CAUTIONS = (1.0, 3.0, 10.0)  # a solver that diverges starts again with steps this much shorter


class DivergenceError(ValueError):
    pass


@dataclass(frozen=True)
class Stopping:
    """A solver has converged when, at its present pace, as many iterations again would move x by less than
    `tolerance` times its norm. That has no unit, and means the same for every solver.

    With neither value given, the solver's own apply. `iterations` alone runs exactly that many.
    A solver also stops at a check where it is `good_enough`, which is also told that share of x.
    """

    iterations: int | None = None
    tolerance: float | None = None
    good_enough: Callable[[Solver, float], bool] | None = None

    @classmethod
    def checked(cls, iterations: int | None, tolerance: float | None) -> "Stopping":
        return cls(
            None if iterations is None else checks.whole("iterations", iterations),
            None if tolerance is None else checks.number("tolerance", tolerance, positive=True),
        )


@dataclass(frozen=True, eq=False)
class Solution:
    solver: Solver
    history: History
    stopped: str  # "converged" or "iteration limit"


def solver_for(problem: Problem) -> type[Solver]:
    if not problem.regularizer.smooth:
        return PrimalDual
    quadratic = problem.regularizer.ridge and problem.fidelity.quadratic
    return CGLS if quadratic and problem.bounds == UNBOUNDED else Nesterov


def solve(
    problem: Problem,
    stopping: Stopping,
    label: str,
    warm: Solver | None = None,
    loss: Loss | None = None,
    kind: type[Solver] | None = None,
) -> Steps[Solution]:
    """`loss` fills the history's errors, and `kind` overrides the solver that suits the problem."""
    for caution in _CAUTIONS:
        solver = (kind or solver_for(problem))(problem, warm, caution)
        solution = yield from _iterate(solver, stopping, label, loss)
        if solution:
            solver.retire()
            return solution
    raise DivergenceError(
        f"the solver diverged on backend {problem.A.backend!r}, even with shorter steps: "
        "use a larger alpha, or a back end with an exact transpose ('cpu' or 'cuda')"
    )


def _iterate(solver: Solver, stopping: Stopping, label: str, loss: Loss | None) -> Steps[Solution | None]:
    """None if the solver diverges."""
    problem, limit = solver.problem, stopping.iterations or solver.most_iterations
    tolerance = stopping.tolerance or (0 if stopping.iterations else solver.tolerance)
    records, counts, objectives = [], [], []

    def record() -> None:
        error = loss.value(solver.x[problem.window]) if loss else solver.x.new_full((), math.nan)
        records.append(torch.cat([problem.terms(solver.x, solver.projected()), error[None]]))
        counts.append(solver.iterations)

    def preview() -> Volume:
        return problem.volume(solver.x.nan_to_num(0, 0, 0))

    record()
    earlier, fraction, drift = solver.x.clone(), 0.0, math.inf
    while solver.iterations < limit and not drift < tolerance:
        yield Progress(label, max(fraction, solver.iterations / limit), preview=preview)
        solver.advance()
        checking = solver.iterations % _CHECK_EVERY == 0 or solver.iterations == limit
        if checking or solver.records_each_step:
            record()
        if not checking:
            continue
        objectives.append(float(records[-1][0]))
        if _diverging(objectives, float(problem.empty_objective)):
            return None
        moved = float(earlier.sub_(solver.x).norm() / solver.x.norm().clamp(min=1e-30))
        earlier.copy_(solver.x)
        if solver.iterations % _CHECK_EVERY == 0:
            drift = moved * max(solver.iterations, 5 * _CHECK_EVERY) / _CHECK_EVERY
        fraction = max(fraction, min(1.0, math.sqrt(tolerance / max(drift, 1e-30))))
        if stopping.good_enough and stopping.good_enough(solver, drift):
            break
    history = History(np.array(counts), *torch.stack(records).T.double().cpu().numpy())
    return Solution(solver, history, "converged" if drift < tolerance else "iteration limit")


def _diverging(objectives: list[float], empty: float) -> bool:
    """Primal-dual and accelerated methods rise now and then, but not far and not for long."""
    last = objectives[-6:]
    if not math.isfinite(last[-1]) or last[-1] > 100 * empty:
        return True
    settled = min(objectives) + 1e-3 * empty  # below this, a small α makes the objective swing for long
    stays_high = len(last) == 6 and min(last[1:]) > 1.5 * settled and last[-1] > last[0]
    return stays_high or (len(last) > 1 and last[-1] > max(2 * empty, last[-2]))
