"""The loss from solves that stop early, and how far the true loss can lie from it.

ε bounds the distance from x to the minimiser x̂, and δ is the residual of the adjoint's conjugate gradients. Both are
in the paper's unit, in which the part's largest value is 1. The ε that is asked for only tells a solver when to stop:
every bound uses the one that was reached.
"""

import math
from enum import Enum

import numpy as np

from ...progress import Progress, Steps
from ...reconstruction.solvers.conjugate_gradients import ConjugateGradients
from ...reconstruction.solvers.solver import Repeated, Solver
from ..bilevel import Bilevel
from ..evaluate import Evaluation, Starts

# From the paper, and from MAID's authors.
_DELTA_PER_EPSILON = math.exp(-3)  # δ₀ / ε₀ for TV
_MOST_ITERATIONS = 500  # of one solve
_TIGHTEN, _LOOSEN = 0.5, 1.05
# Our own.
_ROUND = 10  # iterations between two measurements of ε
_CAP = 60  # iterations for the sake of ε, whose bound for TV falls too slowly to be worth more
_PROLONGATION = 3  # rounds beyond the cap, at a time
_ROUNDING = 1e-5  # of ‖x‖; in float32, the bound for conjugate gradients stalls at about a tenth of this


class Limit(Enum):
    """Why ε is not tightened."""

    CAP = "the iteration cap"
    ROUNDING = "rounding"


class Solve:
    """One pair's reconstruction, with a bound on its `distance` to the minimiser."""

    def __init__(self, bilevel: Bilevel, solver: Solver) -> None:
        self.bilevel, self.solver = bilevel, solver
        self.distance = math.inf
        self.limit: Limit | None = None
        self.losses: list[float] = []  # after each round

    def measure(self) -> None:
        bound, rounding = self.solver.distance_bound(), _ROUNDING * float(self.solver.x.norm())
        self.distance = max(bound, rounding)
        self.losses.append(float(self.bilevel.loss.value(self.solver.x)))
        if bound <= rounding:
            self.limit = Limit.ROUNDING
        elif self.solver.iterations >= _CAP:
            self.limit = Limit.CAP

    def loss_bounds(self) -> tuple[float, float]:
        """The loss is convex, so at x̂ it lies above its tangent at x, and below a parabola on that tangent."""
        loss, value = self.bilevel.loss, self.losses[-1]
        swing = self.distance * float(loss.gradient(self.solver.x).norm())
        return value - swing, value + swing + loss.lipschitz * self.distance**2 / 2

    def outlook(self) -> float:
        """An estimate: the loss after as many rounds again, at the pace of the last."""
        recent = self.losses[-2:]
        return recent[-1] + len(self.losses) * (recent[-1] - recent[0])


class InexactLoss:
    """The mean loss of an `evaluation`, as far as its solvers have come."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.solves = list(map(Solve, evaluation.batch, evaluation.solvers))

    @property
    def value(self) -> float:
        return float(np.mean([solve.losses[-1] for solve in self.solves]))

    @property
    def outlook(self) -> float:
        return float(np.mean([solve.outlook() for solve in self.solves]))

    @property
    def limit(self) -> Limit | None:
        """None while any of the solves can be tightened."""
        limits = {solve.limit for solve in self.solves}
        if None in limits:
            return None
        return Limit.CAP if Limit.CAP in limits else Limit.ROUNDING

    def bounds(self) -> tuple[float, float]:
        """On the loss of the minimisers."""
        lower, upper = np.mean([solve.loss_bounds() for solve in self.solves], axis=0).tolist()
        return lower, upper

    def certainly_below(self, other: "InexactLoss", margin: float) -> bool:
        return self.bounds()[1] <= other.bounds()[0] - margin


class Accuracy:
    """Runs the solvers towards the ε that is `asked` for, and counts their iterations against a `budget`.

    A solve that is under way when the budget ends may finish.
    """

    def __init__(self, unit: float, asked: float, budget: float) -> None:
        self.unit, self.asked, self.budget, self.spent = unit, asked, budget, 0
        self._starts: Starts = {}

    @property
    def exhausted(self) -> bool:
        return self.spent >= self.budget

    def reached(self, solves: list[Solve]) -> float:
        """The ε of the worst."""
        return max(solve.distance for solve in solves) / self.unit

    def solve(self, loss: InexactLoss) -> Steps[None]:
        yield from self._approach(loss.solves, len(loss.solves))

    def loosen(self) -> None:
        self.asked *= _LOOSEN

    def tighten(self, *losses: InexactLoss) -> Steps[bool]:
        """Iterate towards half the ε that was reached. Where a limit or the budget forbids that, return False."""
        solves = [solve for loss in losses for solve in loss.solves if not solve.limit]
        if not solves or self.exhausted:
            return False
        self.asked = _TIGHTEN * self.reached(solves)
        yield from self._approach([solve for solve in solves if not self._meets(solve)], len(losses[0].solves))
        return True

    def prolong(self, *losses: InexactLoss) -> Steps[bool]:
        """Give the solves at the cap some more rounds. Where none may have them, return False."""
        capped = [solve for loss in losses for solve in loss.solves if solve.limit is Limit.CAP]
        solves = [solve for solve in capped if solve.solver.iterations + _PROLONGATION * _ROUND <= _MOST_ITERATIONS]
        if not solves or self.exhausted:
            return False
        for solve in solves * _PROLONGATION:
            yield from self._round(solve.solver, len(losses[0].solves))
            solve.measure()
        self.asked = self.reached(solves)
        return True

    def adjoints(self, loss: InexactLoss) -> Steps[list[ConjugateGradients]]:
        """To a δ in proportion to the ε that was reached, or to the loss's gradient if that is smaller."""
        adjoints = loss.evaluation.adjoints(self._starts)
        for solve, adjoint in zip(loss.solves, adjoints, strict=True):
            target_error = solve.bilevel.loss.lipschitz * solve.distance
            enough = _DELTA_PER_EPSILON * min(target_error, float(adjoint.target_norm))
            while float(adjoint.residual.norm()) > enough and adjoint.iterations < _CAP and not self.exhausted:
                yield from self._round(adjoint, len(adjoints))
        return adjoints

    def _meets(self, solve: Solve) -> bool:
        return self.reached([solve]) <= self.asked

    def _approach(self, solves: list[Solve], pairs: int) -> Steps[None]:
        """At least one round each. An ε that proves out of reach is no longer asked for."""
        for solve in solves:
            while True:
                yield from self._round(solve.solver, pairs)
                solve.measure()
                if solve.limit or self._meets(solve):
                    break
        self.asked = max(self.asked, self.reached(solves))

    def _round(self, solver: Repeated, pairs: int) -> Steps[None]:
        """The budget is for each of a batch's `pairs`."""
        yield Progress("MAID", min(1, self.spent / self.budget))
        solver.advance(_ROUND)
        self.spent += _ROUND // pairs or 1
