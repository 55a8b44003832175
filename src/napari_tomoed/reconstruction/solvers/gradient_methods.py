"""Solvers for smooth problems."""

import torch
from torch import Tensor

from ..kernels.fused import inner
from ..problem import Problem
from .solver import Solver, quotient

_ROUNDING = 1e-14  # of the first gradient's squared size; past this, float32 steps are noise
_UNSEEN = 1e-3  # of the largest sum: a ray or a voxel with less is left alone
_LEAST_BOUND = 1e-2  # of the largest, so that voxels that few rays meet take no huge steps
_MEASURABLE = 1e-5  # of the attenuation: a shorter move shows rounding, not curvature
_HEADROOM = 1.5  # over a curvature that exceeded the bound


class CGLS(Solver):
    """Minimises ½ (Ax − b)ᵀ W (Ax − b) + ½ (α + l2) ‖x‖², with no bounds, by conjugate gradients on the normal
    equations (Hestenes and Stiefel 1952). W holds the weights of the views and of a quadratic data term."""

    most_iterations = 500
    records_each_step = True

    def __init__(self, problem: Problem, warm: Solver | None = None, caution: float = 1.0) -> None:
        super().__init__(problem, warm)
        self._penalty = problem.alpha + problem.l2
        self._curvature = problem.weights * problem.fidelity.weights
        self._residual = problem.fidelity.measured - problem.forward(self.x)
        self._direction = self._descent()
        self._descent_size = inner(self._direction, self._direction)
        self._rounding = _ROUNDING * self._descent_size

    def _descent(self) -> Tensor:
        return self.problem.back(self._curvature * self._residual).sub_(self.x, alpha=self._penalty)

    def step(self) -> None:
        direction, image = self._direction, self.problem.forward(self._direction)
        curvature = inner(image, self._curvature * image) + self._penalty * inner(direction, direction)
        # An exact line search: the objective falls even where the back projection is not the transpose.
        slope = inner(self._curvature * self._residual, image) - self._penalty * inner(self.x, direction)
        length = quotient(slope, curvature) * (self._descent_size > self._rounding)
        self.x.addcmul_(direction, length)
        self._residual.addcmul_(image, -length)
        descent = self._descent()
        size = inner(descent, descent)
        direction.mul_(quotient(size, self._descent_size)).add_(descent)
        self._descent_size.copy_(size)

    def projected(self) -> Tensor:
        return self.problem.fidelity.measured - self._residual


class SIRT(Solver):
    """Minimises ½ (Ax − b)ᵀ R (Ax − b) within the bounds, where R is 1 over the sums of A's rows.

    Each gradient step is divided by the sums of A's columns, and projected onto the bounds.
    """

    most_iterations = 200

    def __init__(self, problem: Problem, warm: Solver | None = None, caution: float = 1.0) -> None:
        super().__init__(problem, warm)
        chords = problem.forward(torch.ones_like(self.x))
        self._ray_steps = _inverse(chords)
        self._voxel_steps = _inverse(problem.back(torch.ones_like(chords))) / caution

    def step(self) -> None:
        residual = self.problem.fidelity.measured - self.problem.forward(self.x)
        self.x.addcmul_(self._voxel_steps, self.problem.back(residual.mul_(self._ray_steps)))
        self.x.clamp_(*self.problem.bounds)


def _inverse(sums: Tensor) -> Tensor:
    return torch.where(sums > _UNSEEN * sums.max(), 1 / sums, 0)


class Nesterov(Solver):
    """Minimises any `Problem` with a smooth regularizer, by accelerated projected gradient descent (Nesterov 1983).
    It restarts when momentum turns uphill.

    Each voxel's step comes from a diagonal bound on the Hessian. Where successive gradients show the bound to be
    too low, as for a prior of unknown Lipschitz constant, all steps shrink to match.
    """

    tolerance = 0.005
    most_iterations = 3000
    pace = 3

    def __init__(self, problem: Problem, warm: Solver | None = None, caution: float = 1.0) -> None:
        super().__init__(problem, warm)
        chords = problem.forward(torch.ones_like(self.x))
        bound = problem.back(chords * problem.weights * problem.fidelity.steepest)
        bound.clamp_(min=_LEAST_BOUND * bound.max())
        self._bound = bound.add_(problem.alpha * problem.regularizer.lipschitz + problem.l2)
        self._excess, self._age = self.x.new_tensor(caution), self.x.new_zeros(())
        self._ahead = self.x.clone()
        self._moved = torch.zeros_like(self.x)
        self._gradient = torch.zeros_like(self.x)
        self._noise_floor = (_MEASURABLE * problem.attenuation) ** 2 * self._bound.sum()

    def step(self) -> None:
        """Volumes that are no longer needed serve as scratch: a fresh one costs more than a pass over it."""
        x, ahead, moved = self.x, self._ahead, self._moved
        gradient = self.problem.gradient(ahead)
        bend = -inner(self._gradient.sub_(gradient), moved)
        distance = inner(moved.square_(), self._bound)
        curvature = quotient(bend, distance) * (distance > self._noise_floor)
        overshot = curvature > self._excess
        self._excess.copy_(torch.where(overshot, _HEADROOM * curvature, self._excess))
        self._gradient.copy_(gradient)
        new = gradient.div_(self._bound).mul_(-1 / self._excess).add_(ahead).clamp_(*self.problem.bounds)
        change, descent = torch.sub(new, x, out=x), torch.sub(new, ahead, out=moved)
        uphill = inner(torch.mul(descent, self._bound, out=ahead), change) < 0
        self._age.add_(1).mul_(~(uphill | overshot))
        momentum = change.mul_(self._age / (self._age + 3))
        torch.add(new, momentum, out=ahead)
        moved.add_(momentum)
        x.copy_(new)
