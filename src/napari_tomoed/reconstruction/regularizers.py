"""Priors J(x). Each is an immutable value; a problem multiplies it by α."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from . import fused
from .differences import Scales, add_adjoint, norm_squared, normals_of

Linear = Callable[[Tensor], Tensor]


class Regularizer(Protocol):
    @property
    def degree(self) -> float:
        """J(c·x) ≈ c^degree · J(x), which gives α its unit."""

    @property
    def lipschitz(self) -> float:
        """Of the gradient; zero where it is unknown, and solvers then measure it."""

    def value(self, x: Tensor) -> Tensor: ...

    def gradient(self, x: Tensor) -> Tensor: ...

    def hessian(self, x: Tensor) -> tuple[Linear, Tensor]:
        """Its product with a vector, and roughly its diagonal."""


@dataclass(frozen=True)
class Tikhonov:
    """½ ‖x‖²"""

    degree = 2.0
    lipschitz = 1.0

    def value(self, x: Tensor) -> Tensor:
        return x.square().sum() / 2

    def gradient(self, x: Tensor) -> Tensor:
        return x.clone()

    def hessian(self, x: Tensor) -> tuple[Linear, Tensor]:
        return torch.clone, x.new_ones(())


@dataclass(frozen=True)
class SmoothedTV:
    """Σ √(‖∇x‖² + η²), less its value for a flat volume."""

    scales: Scales
    smoothing: float  # η, in the units of x; a smaller one gives sharper edges and slower solves
    degree = 1.0

    @property
    def lipschitz(self) -> float:
        return norm_squared(self.scales) / self.smoothing

    def value(self, x: Tensor) -> Tensor:
        return fused.variation(x, self.scales, self.smoothing)

    def gradient(self, x: Tensor) -> Tensor:
        return fused.variation_gradient(x, self.scales, self.smoothing)

    def hessian(self, x: Tensor) -> tuple[Linear, Tensor]:
        normals, stiffness = normals_of(x, self.scales, self.smoothing)
        diagonal = torch.zeros_like(x)
        for axis, scale in enumerate(self.scales):
            inner = x.shape[axis] - 1
            along = ((1 - normals[axis].square()) * stiffness).narrow(axis, 0, inner)
            for side in (0, 1):
                diagonal.narrow(axis, side, inner).add_(along, alpha=scale**2)
        return lambda v: fused.bend(v, normals, stiffness, self.scales), diagonal

    def smoothing_derivative(self, x: Tensor) -> Tensor:
        """Of the gradient, with respect to log η."""
        normals, stiffness = normals_of(x, self.scales, self.smoothing)
        return add_adjoint(torch.zeros_like(x), normals * -(self.smoothing * stiffness).square(), self.scales)


class TV(SmoothedTV):
    """Σ ‖∇x‖. It has no derivatives, so those that implicit differentiation needs are the smoothed ones."""

    def value(self, x: Tensor) -> Tensor:
        return fused.variation(x, self.scales, 0.0)


@dataclass(frozen=True)
class Prior:
    """A user's smooth function from a (z, y, x) tensor to a scalar, differentiated by autograd."""

    function: Callable[[Tensor], Tensor]
    degree: float
    lipschitz = 0.0

    @classmethod
    def probed(cls, function: Callable[[Tensor], Tensor], typical: Tensor) -> "Prior":
        """Check the function on a volume like the solution, and measure its degree there."""
        x = typical.clone().requires_grad_()
        with torch.enable_grad():
            value = function(x)
        if not isinstance(value, Tensor) or value.numel() != 1 or not value.requires_grad:
            raise ValueError("the regularizer must compute one number from its tensor, with torch operations")
        prior = cls(function, 2.0)
        once, twice = (prior.gradient(factor * typical).norm() for factor in (1, 2))
        if not (twice / once).isfinite() or not prior.gradient(0 * typical).isfinite().all():
            raise ValueError("the regularizer's gradient is zero or not finite: smooth it, as in sqrt(s**2 + 1e-8)")
        return cls(function, 1 + float((twice / once).log2()))

    def value(self, x: Tensor) -> Tensor:
        return self.function(x).detach().sum()

    def gradient(self, x: Tensor) -> Tensor:
        return self._slope(x.detach().requires_grad_(), False)

    def hessian(self, x: Tensor) -> tuple[Linear, Tensor]:
        slope = self._slope(x := x.detach().requires_grad_(), True)

        def product(v: Tensor) -> Tensor:
            if not slope.requires_grad:  # the function is linear
                return torch.zeros_like(v)
            return torch.autograd.grad(slope, x, v, retain_graph=True, materialize_grads=True)[0]

        return product, x.new_zeros(())

    def _slope(self, x: Tensor, differentiable: bool) -> Tensor:
        """Not by torch.func: it imports Triton, which crashes beside Mesa; see `load_triton`."""
        with torch.enable_grad():
            return torch.autograd.grad(self.function(x).sum(), x, create_graph=differentiable)[0].contiguous()
