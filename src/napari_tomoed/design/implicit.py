"""Implicit differentiation. It needs a problem's minimiser x̂ and the loss's gradient there, not the path to x̂.

With H the problem's Hessian on the voxels that no bound holds, solve H q = ∇loss(x̂). The loss's derivative by any
parameter is then −⟨q, the derivative by that parameter of the problem's gradient⟩.
"""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..geometry.grid import Floats
from ..reconstruction.coupling import column_norm_squared
from ..reconstruction.kernels.fused import inner
from ..reconstruction.measurement import Measurement
from ..reconstruction.problem import Problem
from ..reconstruction.solvers.conjugate_gradients import ConjugateGradients

_DATA_DIAGONAL = 4  # times the true one in the preconditioner, since rays tie many voxels together


@dataclass(frozen=True, eq=False)
class Hypergradient:
    view_weights: Floats  # for every candidate, used or not
    log_alpha: float
    log_smoothing: float

    @classmethod
    def mean(cls, several: list["Hypergradient"]) -> "Hypergradient":
        return cls(
            np.mean([one.view_weights for one in several], axis=0),
            float(np.mean([one.log_alpha for one in several])),
            float(np.mean([one.log_smoothing for one in several])),
        )


def adjoint(problem: Problem, x: Tensor, loss_gradient: Tensor, start: Tensor | None = None) -> ConjugateGradients:
    """The solver for q, before its first step."""
    free = ((x > problem.bounds[0]) & (x < problem.bounds[1])).to(x)
    curvature = problem.weights * problem.fidelity.curvature(problem.forward(x))
    bend, prior_diagonal = problem.regularizer.hessian(x)

    def hessian(v: Tensor) -> Tensor:
        product = problem.back(problem.forward(v).mul_(curvature))
        return product.add_(bend(v), alpha=problem.alpha).add_(v, alpha=problem.l2).mul_(free)

    data_diagonal = column_norm_squared(problem.A.geometry, problem.A.grid) * curvature.mean()
    inverse_diagonal = free / (problem.alpha * prior_diagonal + _DATA_DIAGONAL * data_diagonal + problem.l2)
    start = None if start is None else start * free
    return ConjugateGradients(hessian, loss_gradient * free, inverse_diagonal, start, problem.capturable)


def hypergradient(problem: Problem, x: Tensor, q: Tensor, candidates: Measurement) -> Hypergradient:
    """`candidates` holds all the views, of which `problem` weighs some."""
    project, regularizer = candidates.A.kernels.forward, problem.regularizer
    by_view = candidates.fidelity.gradient(project(x)).mul_(project(q)).sum(dim=(1, 2))
    by_alpha = float(inner(q, regularizer.gradient(x)))
    by_smoothing = float(inner(q, regularizer.smoothing_derivative(x))) if regularizer.tunable else 0.0
    return Hypergradient(-by_view.double().cpu().numpy(), -problem.alpha * by_alpha, -problem.alpha * by_smoothing)
