"""Priors J(x). Each is an immutable value that declares what it offers; a problem multiplies it by α.

A new one is a class here, an entry in `REGULARIZERS`, and its name in `choices.RegularizerName`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor

from ..geometry.grid import Grid
from .kernels import fused
from .kernels.differences import Scales, add_adjoint, axis_scales, norm_squared, normals_of
from .nominal import Nominal
from .recipe import UNBOUNDED, Bounds, Function

type Linear = Callable[[Tensor], Tensor]
_SMOOTHING = 0.02  # of the typical attenuation, where none is given


@dataclass(frozen=True)
class Regularizer(ABC):
    """For volumes on `grid` whose material has about this `attenuation`."""

    grid: Grid
    attenuation: float
    device: torch.device
    smoothing: float | None = None  # η, in the units of x, for those that have one

    usual_bounds: ClassVar[Bounds] = UNBOUNDED
    smooth: ClassVar[bool] = True  # gradient methods can minimise it; otherwise the primal-dual method must
    ridge: ClassVar[bool] = False  # it is ½‖x‖², which conjugate gradients take in closed form
    fades: ClassVar[bool] = True  # it prefers small values where rays are missing
    portable: ClassVar[bool] = True  # it takes a grid of any shape, and can run inside a CUDA graph
    tunable: ClassVar[bool] = False  # its minimiser depends on η

    @abstractmethod
    def value(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def gradient(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def hessian(self, x: Tensor) -> tuple[Linear, Tensor]:
        """Its product with a vector, and roughly its diagonal."""

    def smoothing_derivative(self, x: Tensor) -> Tensor:
        """Of the gradient, with respect to log η."""
        return torch.zeros_like(x)

    @property
    def start(self) -> Tensor | None:
        """Where solvers begin, if not at zero."""
        return None

    @property
    def lipschitz(self) -> float:
        """Of the gradient; zero where it is unknown, and solvers then measure it."""
        return 0.0

    @cached_property
    def degree(self) -> float:
        """J(c·x) ≈ c^degree · J(x), which gives α its unit."""
        once, twice = (self.gradient(factor * self._typical()).norm() for factor in (1, 2))
        return 1 + float((twice / once).log2())

    @cached_property
    def weakness(self) -> float:
        """How many times larger α must be than TV's, to pull on a volume as hard."""
        variation, typical = SmoothedTV(self.grid, self.attenuation, self.device), self._typical()
        return float(variation.gradient(typical).norm() / self.gradient(typical).norm())

    def _typical(self) -> Tensor:
        """Random values of the part's size."""
        values = torch.rand(self.grid.shape, generator=torch.Generator().manual_seed(0))
        return self.attenuation * values.to(self.device)


class Tikhonov(Regularizer):
    """½ ‖x‖²"""

    ridge = True
    degree = 2.0
    lipschitz = 1.0

    def value(self, x: Tensor) -> Tensor:
        return x.square().sum() / 2

    def gradient(self, x: Tensor) -> Tensor:
        return x.clone()

    def hessian(self, x: Tensor) -> tuple[Linear, Tensor]:
        return torch.clone, x.new_ones(())


class _Variation(Regularizer):
    """The derivatives of Σ √(‖∇x‖² + η²). A smaller η gives sharper edges and slower solves."""

    usual_bounds = (0.0, math.inf)
    fades = False
    degree = 1.0
    weakness = 1.0

    @cached_property
    def _scales(self) -> Scales:
        return axis_scales(self.grid)

    @property
    def _eta(self) -> float:
        return self.smoothing or _SMOOTHING * self.attenuation

    @property
    def lipschitz(self) -> float:
        return norm_squared(self._scales) / self._eta

    def gradient(self, x: Tensor) -> Tensor:
        return fused.variation_gradient(x, self._scales, self._eta)

    def hessian(self, x: Tensor) -> tuple[Linear, Tensor]:
        normals, stiffness = normals_of(x, self._scales, self._eta)
        diagonal = torch.zeros_like(x)
        for axis, scale in enumerate(self._scales):
            inner = x.shape[axis] - 1
            along = ((1 - normals[axis].square()) * stiffness).narrow(axis, 0, inner)
            for side in (0, 1):
                diagonal.narrow(axis, side, inner).add_(along, alpha=scale**2)
        return lambda v: fused.bend(v, normals, stiffness, self._scales), diagonal


class SmoothedTV(_Variation):
    """Σ √(‖∇x‖² + η²), less its value for a flat volume."""

    tunable = True

    def value(self, x: Tensor) -> Tensor:
        return fused.variation(x, self._scales, self._eta)

    def smoothing_derivative(self, x: Tensor) -> Tensor:
        normals, stiffness = normals_of(x, self._scales, self._eta)
        return add_adjoint(torch.zeros_like(x), normals * -(self._eta * stiffness).square(), self._scales)


@dataclass(frozen=True, kw_only=True, eq=False)
class NearNominal(SmoothedTV):
    """Smoothed TV of the difference from the `nominal` volume."""

    nominal: Tensor

    @property
    def start(self) -> Tensor:
        return self.nominal

    def value(self, x: Tensor) -> Tensor:
        return super().value(x - self.nominal)

    def gradient(self, x: Tensor) -> Tensor:
        return super().gradient(x - self.nominal)

    def hessian(self, x: Tensor) -> tuple[Linear, Tensor]:
        return super().hessian(x - self.nominal)

    def smoothing_derivative(self, x: Tensor) -> Tensor:
        return super().smoothing_derivative(x - self.nominal)


class TV(_Variation):
    """Σ ‖∇x‖. It has no derivatives, so those that implicit differentiation needs are the smoothed ones."""

    smooth = False

    def value(self, x: Tensor) -> Tensor:
        return fused.variation(x, self._scales, 0.0)


@dataclass(frozen=True, kw_only=True)
class Custom(Regularizer):
    """A user's smooth function from a (z, y, x) tensor to a scalar, differentiated by autograd."""

    function: Function
    portable = False

    def checked(self) -> "Custom":
        """Tried on a volume like the solution."""
        typical = self._typical()
        with torch.enable_grad():
            value = self.function(typical.clone().requires_grad_())
        if not isinstance(value, Tensor) or value.numel() != 1 or not value.requires_grad:
            raise ValueError("the regularizer must compute one number from its tensor, with torch operations")
        if not math.isfinite(self.degree) or not self.gradient(0 * typical).isfinite().all():
            raise ValueError("the regularizer's gradient is zero or not finite: smooth it, as in sqrt(s**2 + 1e-8)")
        return self

    def value(self, x: Tensor) -> Tensor:
        return self.function(x).detach().sum()

    def gradient(self, x: Tensor) -> Tensor:
        return self._slope(x.detach().requires_grad_(), False)

    def hessian(self, x: Tensor) -> tuple[Linear, Tensor]:
        x = x.detach().requires_grad_()
        slope = self._slope(x, True)

        def product(v: Tensor) -> Tensor:
            if not slope.requires_grad:  # the function is linear
                return torch.zeros_like(v)
            return torch.autograd.grad(slope, x, v, retain_graph=True, materialize_grads=True)[0]

        return product, x.new_zeros(())

    def _slope(self, x: Tensor, differentiable: bool) -> Tensor:
        """Not by torch.func: it imports Triton, which crashes beside Mesa; see `load_triton`."""
        with torch.enable_grad():
            return torch.autograd.grad(self.function(x).sum(), x, create_graph=differentiable)[0].contiguous()


REGULARIZERS: dict[str, type[Regularizer]] = {"tv": TV, "smoothed-tv": SmoothedTV, "tikhonov": Tikhonov}


def kind_of(regularizer: str | Function) -> type[Regularizer]:
    """The class for a name or a user's function."""
    if isinstance(regularizer, Nominal):
        return NearNominal
    return Custom if callable(regularizer) else REGULARIZERS[regularizer]
