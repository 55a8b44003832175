"""How far a hypergradient from inexact solves may lie from the true one."""

import math

import numpy as np
import torch
from torch import Tensor

from ...geometry.grid import Floats
from ...reconstruction.solvers.conjugate_gradients import ConjugateGradients
from ..bilevel import Bilevel
from .inexact import InexactLoss, Solve


class GradientError:
    """MAID's bound ‖H⁻¹‖ (‖B‖ (ε + δ) + L ε (‖∇loss‖ + ε)), at the ε and δ that were reached. B is the derivative by w
    of the lower level's gradient, and L its Lipschitz constant in x.

    The three constants are measured along the way, so this is an estimate. It decides how long to solve for a
    direction, and never whether a step is taken.
    """

    def __init__(self, signs: Floats) -> None:
        self._signs = signs  # one for each candidate view, at random
        self._last: dict[Bilevel, tuple[Tensor, Tensor, float]] = {}  # x, B times the signs, and L

    def estimate(self, loss: InexactLoss, adjoints: list[ConjugateGradients]) -> float:
        view_weights = loss.evaluation.parameters.view_weights
        probe = (2 * np.sqrt(view_weights) * self._signs)[view_weights > 0]
        each = zip(loss.solves, adjoints, strict=True)
        return float(np.mean([self._of_pair(solve, adjoint, probe) for solve, adjoint in each]))

    def _of_pair(self, solve: Solve, adjoint: ConjugateGradients, probe: Floats) -> float:
        mixed, lipschitz = self._mixed_derivative(solve, probe)
        slope, residual = float(adjoint.target_norm), float(adjoint.residual.norm())
        if not slope:
            return 0.0
        inverse = min(1 / solve.solver.problem.l2, float(adjoint.q.norm()) / slope or math.inf)
        slope_error = solve.bilevel.loss.lipschitz * solve.distance
        return inverse * (mixed * (slope_error + residual) + lipschitz * solve.distance * (slope + slope_error))

    def _mixed_derivative(self, solve: Solve, probe: Floats) -> tuple[float, float]:
        """‖B‖ from its product with random signs, and L from how that has changed since the last call."""
        problem, x = solve.solver.problem, solve.solver.x
        by_view = torch.from_numpy(probe).to(x)[:, None, None]
        product = problem.back(problem.fidelity.gradient(problem.forward(x)) * by_view) / math.sqrt(len(probe))
        last_x, last_product, lipschitz = self._last.get(solve.bilevel, (x, product, 0.0))
        moved = float((x - last_x).norm())
        if moved:
            lipschitz = float((product - last_product).norm()) / moved
        self._last[solve.bilevel] = x.clone(), product, lipschitz
        return float(product.norm()), lipschitz
