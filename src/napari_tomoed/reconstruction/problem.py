"""What every iterative method solves."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..data import Volume
from ..geometry.grid import Floats
from ..projection.operator import Projector
from .fidelity import Fidelity
from .recipe import UNBOUNDED, Bounds
from .regularizers import Regularizer

type Window = tuple[slice, ...]
WHOLE: Window = (slice(None),) * 3


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise Σᵢ cᵢ · fidelity(Aᵢx) + α J(x) + ½ l2 ‖x‖² within `bounds`, where i counts the views."""

    A: Projector
    fidelity: Fidelity
    regularizer: Regularizer
    alpha: float
    attenuation: float  # a typical value of x, from which solvers take their step sizes
    bounds: Bounds = UNBOUNDED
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

    def start(self) -> Tensor:
        """Where a solver begins without a warm start."""
        given = self.regularizer.start
        return self.zeros() if given is None else given.clamp(*self.bounds)

    def volume(self, x: Tensor) -> Volume:
        """Without the margin."""
        return Volume.on(self.A.grid.cropped(*self.window), x[self.window])

    def weighted(self, view_weights: Floats) -> "Problem":
        """With these c. Views without weight are left out."""
        used = np.flatnonzero(view_weights)
        return replace(
            self,
            A=Projector(self.A.geometry.select(used), self.A.grid, self.A.backend, self.A.blur),
            fidelity=self.fidelity.select(torch.from_numpy(used)),
            view_weights=tuple(view_weights[used].tolist()),
            noise_pull=0.0,
        )

    @property
    def capturable(self) -> bool:
        """Whether a solver's step can be recorded as a CUDA graph."""
        return self.A.backend == "cuda" and self.regularizer.portable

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
