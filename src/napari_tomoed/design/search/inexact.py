"""The loss and the hypergradient from solves that stop early, with bounds on their errors.

ε bounds the distance from x to the minimiser x̂, and δ the residual of the adjoint's conjugate gradients. All are in the
paper's units: the part's largest value is 1, and the loss is ½‖x − x_true‖².
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...geometry.grid import Floats
from ...progress import Progress, Steps
from ...reconstruction.solvers.conjugate_gradients import ConjugateGradients
from ...reconstruction.solvers.solver import Repeated, Solver
from ..bilevel import Bilevel
from ..evaluate import Evaluation, Starts

_DELTA_PER_EPSILON = math.exp(-3)  # the paper's δ₀ / ε₀ for TV
_CG_SHIFT = 0.1  # of μ; the paper adds a small shift too
_SOLVER_CAP, _CHECK_EVERY = 60, 10  # the paper caps at 500, for solvers without our preconditioning
_FINEST = 1e-6  # the least ε


@dataclass(frozen=True)
class InexactLoss:
    value: float
    slope: float  # the norm of its gradient by x
    error: float  # the bound on the distance to x̂ that was reached

    def bounds(self, epsilon: float) -> tuple[float, float]:
        """On the true loss. A solver that met its cap before reaching ε is trusted to ε."""
        error = min(self.error, epsilon)
        return self.value - error * self.slope, self.value + error * self.slope + error**2 / 2

    def below(self, other: "InexactLoss", margin: float, epsilon: float) -> bool:
        return self.bounds(epsilon)[1] <= other.bounds(epsilon)[0] - margin


class Inexact:
    """Runs the solvers to the accuracy `epsilon`, and counts their iterations against a `budget`."""

    def __init__(self, unit: float, epsilon: float, budget: float, signs: Floats) -> None:
        self.unit, self.epsilon, self.budget, self.spent = unit, epsilon, budget, 0
        self._signs = signs  # one for each candidate view, at random
        self._starts: Starts = {}
        self._mixed: dict[Bilevel, tuple[Tensor, Tensor, float]] = {}

    @property
    def exhausted(self) -> bool:
        return self.spent >= self.budget or self.epsilon <= _FINEST

    def loss(self, evaluation: Evaluation) -> Steps[InexactLoss]:
        losses, errors = [], []
        for bilevel, solver in zip(evaluation.batch, evaluation.solvers, strict=True):
            error = solver.distance_bound() / self.unit
            while error > self.epsilon and solver.iterations < _SOLVER_CAP:
                yield from self._iterate(solver, len(evaluation.batch))
                error = solver.distance_bound() / self.unit
            losses.append(self._scale(bilevel) * float(bilevel.loss.value(solver.x)))
            errors.append(error)
        return InexactLoss(float(np.mean(losses)), float(np.sqrt(2 * np.array(losses)).mean()), max(errors))

    def gradient(self, evaluation: Evaluation, weights: Floats) -> Steps[tuple[InexactLoss, Floats, Floats]]:
        """By w and by the logarithms. Both accuracies are halved until its error bound lies below its norm."""
        while True:
            loss = yield from self.loss(evaluation)
            adjoints = evaluation.adjoints(self._starts, _CG_SHIFT * evaluation.parameters.l2)
            errors = []
            for bilevel, solver, adjoint in zip(evaluation.batch, evaluation.solvers, adjoints, strict=True):
                yield from self._solve_adjoint(bilevel, adjoint, len(adjoints))
                errors.append(self._gradient_error(bilevel, solver, adjoint, weights, min(loss.error, self.epsilon)))
            found = evaluation.hypergradient(adjoints)
            scale = np.mean([self._scale(bilevel) for bilevel in evaluation.batch])
            by_weights = 2 * weights * scale * found.view_weights
            by_logs = scale * np.array([found.log_alpha, found.log_smoothing])
            descends = np.mean(errors) < math.hypot(np.linalg.norm(by_weights), np.linalg.norm(by_logs))
            capped = any(one.iterations >= _SOLVER_CAP for one in (*evaluation.solvers, *adjoints))
            if descends or capped or self.exhausted:
                return loss, by_weights, by_logs
            self.epsilon /= 2

    def _scale(self, bilevel: Bilevel) -> float:
        """From a pair's mean squared error to the paper's loss."""
        return 1 / bilevel.loss.lipschitz / self.unit**2

    def _iterate(self, solver: Repeated, pairs: int) -> Steps[None]:
        yield Progress(f"MAID, ε = {self.epsilon:.3g}", min(1, self.spent / self.budget))
        solver.advance(_CHECK_EVERY)
        self.spent += _CHECK_EVERY // pairs or 1

    def _delta(self, bilevel: Bilevel, adjoint: ConjugateGradients) -> float:
        return self._scale(bilevel) * self.unit * float(adjoint.residual.norm())

    def _solve_adjoint(self, bilevel: Bilevel, adjoint: ConjugateGradients, pairs: int) -> Steps[None]:
        while self._delta(bilevel, adjoint) > self.epsilon * _DELTA_PER_EPSILON:
            if adjoint.iterations >= _SOLVER_CAP or self.spent >= self.budget:
                break
            yield from self._iterate(adjoint, pairs)

    def _gradient_error(
        self, bilevel: Bilevel, solver: Solver, adjoint: ConjugateGradients, weights: Floats, epsilon: float
    ) -> float:
        """(‖B‖ (ε + δ) + L ε (‖∇loss‖ + ε)) ‖H⁻¹‖. ‖H⁻¹‖ is estimated from q, and is at most 1/μ."""
        mixed, lipschitz = self._mixed_derivative(bilevel, solver, weights)
        slope = self._scale(bilevel) * self.unit * float(adjoint.target_norm)
        if not slope:
            return 0.0
        inverse = min(1 / solver.problem.l2, float(adjoint.q.norm() / adjoint.target_norm) or math.inf)
        return inverse * (mixed * (epsilon + self._delta(bilevel, adjoint)) + lipschitz * epsilon * (slope + epsilon))

    def _mixed_derivative(self, bilevel: Bilevel, solver: Solver, weights: Floats) -> tuple[float, float]:
        """‖B‖ and its Lipschitz constant L in x, where B is the derivative by w of the lower level's gradient.
        Random signs probe B, and L is the change since the last probe."""
        problem, x = solver.problem, solver.x
        probe = torch.from_numpy((2 * weights * self._signs)[weights > 1e-4]).to(x)[:, None, None]
        mixed = problem.back(problem.fidelity.gradient(problem.forward(x)) * probe) / math.sqrt(len(probe))
        x_before, mixed_before, lipschitz = self._mixed.get(bilevel, (x, mixed, 0.0))
        moved = float((x - x_before).norm())
        if moved:
            lipschitz = float((mixed - mixed_before).norm()) / moved
        self._mixed[bilevel] = x.clone(), mixed, lipschitz
        return float(mixed.norm()) / self.unit, lipschitz
