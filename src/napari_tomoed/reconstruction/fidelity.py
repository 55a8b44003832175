"""Data terms: how far projections z = Ax lie from the measured line integrals b, ray by ray."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Gaussian:
    """½ (z − b)²"""

    measured: Tensor
    kept: Tensor | float = 1.0  # each ray's share in the sum; zero for those that are held out

    def behind(self, outside: Tensor) -> Self:
        """The same data term, for z without these line integrals."""
        return replace(self, measured=self.measured - outside)

    @cached_property
    def weights(self) -> Tensor:
        """The curvature at z = b."""
        return self.measured.new_ones(()) * self.kept

    @property
    def steepest(self) -> Tensor:
        """The largest curvature that solvers will meet."""
        return self.weights

    def value(self, z: Tensor) -> Tensor:
        return (z - self.measured).square_().mul_(self.weights / 2)

    def gradient(self, z: Tensor) -> Tensor:
        return (z - self.measured).mul_(self.weights)

    def curvature(self, z: Tensor) -> Tensor:
        return self.weights

    def prox(self, point: Tensor, step: Tensor, guess: Tensor) -> Tensor:
        """The z that minimises step · value(z) + ½ (z − point)². It may overwrite `point`."""
        pull = step * self.weights
        return point.lerp_(self.measured, pull / (1 + pull))


class Weighted(Gaussian):
    """½ exp(−b) (z − b)², the quadratic approximation of `Poisson`."""

    def behind(self, outside: Tensor) -> Self:
        return replace(super().behind(outside), kept=(-outside).exp_().mul_(self.kept))

    @cached_property
    def weights(self) -> Tensor:
        return (-self.measured).exp_().mul_(self.kept)


class Poisson(Weighted):
    """exp(−b) z + exp(−z), less its minimum: the negative log-likelihood of counts, per incident photon."""

    @property
    def steepest(self) -> Tensor:
        return self.weights.clamp(min=1)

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


FIDELITIES = {"gaussian": Gaussian, "weighted": Weighted, "poisson": Poisson}
