"""The loss's derivatives by implicit differentiation. They need the minimiser x̂ alone, not the path to it.

With H the lower level's Hessian on the voxels that no bound holds, solve H q = ∇loss(x̂).
The derivative by any parameter is then −⟨q, the derivative by that parameter of the lower level's gradient⟩.
"""

from dataclasses import astuple, dataclass

import numpy as np
import torch
from torch import Tensor

from ..grid import Floats
from ..reconstruction.coupling import column_norm_squared
from ..reconstruction.fused import inner
from ..reconstruction.problem import Problem
from ..reconstruction.regularizers import SmoothedTV
from ..reconstruction.solver import Repeated, quotient
from .lower_level import Example, Fit


@dataclass(frozen=True, eq=False)
class Hypergradient:
    emphasis: Floats  # for every candidate, used or not
    log_alpha: float
    log_smoothing: float


class Adjoint(Repeated):
    """Conjugate gradients for q, with the Hessian's diagonal as preconditioner. `shift` is added to that Hessian."""

    def __init__(
        self, example: Example, problem: Problem, x: Tensor, start: Tensor | None = None, shift: float = 0
    ) -> None:
        super().__init__(problem)
        self._example, self._x, self._shift = example, x, problem.l2 + shift
        self._free = ((x > problem.bounds[0]) & (x < problem.bounds[1])).to(x)
        self._curvature = problem.weights * problem.fidelity.curvature(problem.forward(x))
        self._bend, diagonal = problem.regularizer.hessian(x)
        data = column_norm_squared(problem.A.geometry, problem.A.grid) * self._curvature.mean()
        self._inverse_diagonal = self._free / (problem.alpha * diagonal + 4 * data + self._shift)

        self.residual = 2 * example.region * (x - example.truth) * self._free
        self.target = self.residual.norm()
        # Past this size, steps are rounding noise.
        self._rounding = 1e-13 * inner(self._inverse_diagonal * self.residual, self.residual)
        self.q = torch.zeros_like(x)
        if start is not None:  # scaled to fit, since the Hessian has changed
            image = self._hessian(start := start * self._free)
            scale = quotient(inner(start, self.residual), inner(start, image))
            self.q.addcmul_(start, scale)
            self.residual.addcmul_(image, -scale)
        self._direction = self._inverse_diagonal * self.residual
        self._size = inner(self._direction, self.residual)

    def _hessian(self, v: Tensor) -> Tensor:
        problem = self.problem
        product = problem.back(problem.forward(v).mul_(self._curvature)).add_(self._bend(v), alpha=problem.alpha)
        return product.add_(v, alpha=self._shift).mul_(self._free)

    def step(self) -> None:
        image = self._hessian(self._direction)
        length = quotient(self._size, inner(self._direction, image)) * (self._size > self._rounding)
        self.q.addcmul_(self._direction, length)
        self.residual.addcmul_(image, -length)
        scaled = self._inverse_diagonal * self.residual
        size = inner(scaled, self.residual)
        torch.addcmul(scaled, self._direction, quotient(size, self._size), out=self._direction)
        self._size.copy_(size)

    def hypergradient(self) -> Hypergradient:
        setting, regularizer, alpha = self._example.setting, self.problem.regularizer, self.problem.alpha
        project = setting.A.kernels.forward
        by_view = setting.fidelity.gradient(project(self._x)).mul_(project(self.q)).sum(dim=(1, 2))
        by_alpha = inner(self.q, regularizer.gradient(self._x))
        by_smoothing: Tensor | float = 0.0
        if type(regularizer) is SmoothedTV:  # plain TV's smoothing is not a parameter of its minimiser
            by_smoothing = inner(self.q, regularizer.smoothing_derivative(self._x))
        return Hypergradient(-by_view.double().cpu().numpy(), -alpha * float(by_alpha), -alpha * float(by_smoothing))


def adjoints(fit: Fit, starts: dict[Example, Tensor], shift: float = 0) -> list[Adjoint]:
    """One for each example of `fit`. `starts` keeps each example's q for the next call."""
    pairs = zip(fit.examples, fit.solvers, strict=True)
    found = [Adjoint(example, solver.problem, solver.x, starts.get(example), shift) for example, solver in pairs]
    starts.update(zip(fit.examples, (adjoint.q for adjoint in found), strict=True))
    return found


def mean_hypergradient(solved: list[Adjoint]) -> Hypergradient:
    each = [astuple(adjoint.hypergradient()) for adjoint in solved]
    return Hypergradient(*(np.mean(values, axis=0) for values in zip(*each, strict=True)))


def view_slopes(fit: Fit, starts: dict[Example, Tensor], iterations: int) -> Floats:
    """The derivative by each view's emphasis, after so many conjugate gradients."""
    solved = adjoints(fit, starts)
    for adjoint in solved:
        adjoint.advance(iterations)
    return np.nan_to_num(mean_hypergradient(solved).emphasis)
