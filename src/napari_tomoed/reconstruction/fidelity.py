"""Data terms: how far projections z = Ax lie from the measured line integrals b, ray by ray."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Fidelity(ABC):
    measured: Tensor
    kept: Tensor | float = 1.0  # each ray's share in the sum; zero for those that are held out

    counts_photons: ClassVar[bool]  # it trusts a ray by its transmission, exp(−b)
    quadratic: ClassVar[bool]

    @abstractmethod
    def value(self, z: Tensor) -> Tensor: ...

    @abstractmethod
    def gradient(self, z: Tensor) -> Tensor: ...

    @abstractmethod
    def curvature(self, z: Tensor) -> Tensor: ...

    @abstractmethod
    def prox(self, point: Tensor, step: Tensor, guess: Tensor) -> Tensor:
        """The z that minimises step · value(z) + ½ (z − point)². It may overwrite `point`."""

    @cached_property
    def weights(self) -> Tensor:
        """The curvature at z = b."""
        return (
            (-self.measured).exp_().mul_(self.kept) if self.counts_photons else self.measured.new_ones(()) * self.kept
        )

    @property
    def steepest(self) -> Tensor:
        """The largest curvature that solvers will meet."""
        return self.weights if self.quadratic else self.weights.clamp(min=1).clamp_(min=self.kept)

    def behind(self, outside: Tensor) -> Self:
        """The same data term, for z without these line integrals."""
        kept = (-outside).exp_().mul_(self.kept) if self.counts_photons else self.kept
        return replace(self, measured=self.measured - outside, kept=kept)

    def select(self, views: Tensor) -> Self:
        by_view = isinstance(self.kept, Tensor) and self.kept.shape == self.measured.shape
        kept = torch.as_tensor(self.kept)[views] if by_view else self.kept
        return replace(self, measured=self.measured[views], kept=kept)


class _Quadratic(Fidelity):
    """½ weights · (z − b)²"""

    quadratic = True

    def value(self, z: Tensor) -> Tensor:
        return (z - self.measured).square_().mul_(self.weights / 2)

    def gradient(self, z: Tensor) -> Tensor:
        return (z - self.measured).mul_(self.weights)

    def curvature(self, z: Tensor) -> Tensor:
        return self.weights

    def prox(self, point: Tensor, step: Tensor, guess: Tensor) -> Tensor:
        pull = step * self.weights
        return point.lerp_(self.measured, pull / (1 + pull))


class Gaussian(_Quadratic):
    """½ (z − b)²"""

    counts_photons = False


class Weighted(_Quadratic):
    """½ exp(−b) (z − b)², the quadratic approximation of `Poisson`."""

    counts_photons = True


class Poisson(Fidelity):
    """exp(−b) z + exp(−z), less its minimum: the negative log-likelihood of counts, per incident photon."""

    counts_photons = True
    quadratic = False

    def value(self, z: Tensor) -> Tensor:
        excess = z - self.measured
        return torch.expm1(-excess).add_(excess).mul_(self.weights)

    def gradient(self, z: Tensor) -> Tensor:
        return self.weights - self.curvature(z)

    def curvature(self, z: Tensor) -> Tensor:
        return (-z).exp_().mul_(self.kept)

    def prox(self, point: Tensor, step: Tensor, guess: Tensor) -> Tensor:
        z = guess
        for _ in range(2):  # Newton's method, which is exact once the solver's guess has settled
            curvature = self.curvature(z).mul_(step)
            z = z - ((z - point + step * self.weights - curvature) / (1 + curvature)).clamp_(max=1)
        return z


FIDELITIES: dict[str, type[Fidelity]] = {"gaussian": Gaussian, "weighted": Weighted, "poisson": Poisson}
