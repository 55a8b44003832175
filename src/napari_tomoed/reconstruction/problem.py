"""What every iterative method solves."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ..data import Volume
from ..projection.operator import Projector
from .fidelity import Gaussian
from .regularizers import Regularizer
from .request import UNBOUNDED

Window = tuple[slice, ...]
WHOLE: Window = (slice(None),) * 3


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise Σᵢ cᵢ · fidelity(Aᵢx) + α J(x) + ½ l2 ‖x‖² within `bounds`, where i counts the views."""

    A: Projector
    fidelity: Gaussian
    regularizer: Regularizer
    alpha: float
    attenuation: float  # a typical value of x, from which solvers take their step sizes
    bounds: tuple[float, float] = UNBOUNDED
    l2: float = 0.0
    view_weights: tuple[float, ...] | None = None  # c; all 1 if not given
    window: Window = WHOLE  # the voxels that were asked for; the others are a margin
    noise_pull: float = 0.0  # on a voxel, in α's unit; for step sizes, where it is known

    @cached_property
    def weights(self) -> Tensor:
        """c, shaped to multiply projections."""
        values = self.view_weights or [1.0] * self.A.range_shape[0]
        return torch.tensor(values, dtype=self.fidelity.measured.dtype).to(self.A.device)[:, None, None]

    def zeros(self) -> Tensor:
        """The feasible volume nearest to zero."""
        return self.fidelity.measured.new_zeros(self.A.domain_shape).clamp_(*self.bounds)

    def volume(self, x: Tensor) -> Volume:
        """Without the margin."""
        spans = [range(length)[part] for length, part in zip(x.shape, self.window, strict=True)]
        margin = [(-span.start, span.stop - length) for span, length in zip(spans, x.shape, strict=True)]
        return Volume.on(self.A.grid.padded(margin), x[self.window])

    def error(self, x: Tensor, reference: Tensor) -> Tensor:
        """The mean squared error, without the margin."""
        return (x[self.window] - reference).square_().mean()

    def forward(self, x: Tensor) -> Tensor:
        return self.A.kernels.forward(x)

    def back(self, y: Tensor) -> Tensor:
        return self.A.kernels.back(y.contiguous())

    def residual(self, x: Tensor) -> Tensor:
        """Ax − b; zero for rays that are held out."""
        return self.forward(x).sub_(self.fidelity.measured).mul_(self.fidelity.kept != 0)

    def residual_energy(self, x: Tensor) -> float:
        """The residual's mean square."""
        return float(self.residual(x).square_().mean())

    def terms(self, x: Tensor, projected: Tensor | None = None) -> Tensor:
        """The objective, the data term and J, as one tensor."""
        projected = self.forward(x) if projected is None else projected
        misfit, prior = self.fidelity.value(projected).mul_(self.weights).sum(), self.regularizer.value(x)
        objective = misfit + self.alpha * prior + (self.l2 / 2 * x.square().sum() if self.l2 else 0)
        return torch.stack([objective, misfit, prior])

    @cached_property
    def empty_objective(self) -> Tensor:
        """Of a volume with nothing in it, plus the prior of one with noise: the scale for judging others."""
        rough = self.zeros()
        rough.view(-1)[::7] += self.attenuation
        return self.terms(self.zeros())[0].abs() + self.alpha * self.regularizer.value(rough).abs()

    def gradient(self, x: Tensor) -> Tensor:
        gradient = self.back(self.fidelity.gradient(self.forward(x)).mul_(self.weights))
        if self.alpha:
            gradient.add_(self.regularizer.gradient(x), alpha=self.alpha)
        return gradient.add_(x, alpha=self.l2) if self.l2 else gradient
