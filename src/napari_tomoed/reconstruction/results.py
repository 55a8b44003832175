"""What reconstruction returns. These need no torch, so readers and figures can know them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..data import Array, Volume
from ..drawable import Drawable
from ..geometry.grid import Floats, Grid
from .metrics import Quality

_MOST_EXCESS = 0.1  # `benchmarks/residual.py` shows right and wrong scans on either side of this
_LEVELS_DISAGREE = 0.25  # of the residual's energy


@dataclass(frozen=True, eq=False)
class History:
    """One entry for each recorded iteration."""

    iteration: Floats
    objective: Floats
    misfit: Floats  # the data term
    prior: Floats  # J, without α
    mse: Floats  # against the reference; NaN without one


@dataclass(frozen=True)
class Residual:
    """The rms of the scan less the volume's projections, and that of the scan's noise, as shares of the scan's rms."""

    size: float
    noise: float
    excess: float  # what is left beyond the noise, on the scale that the volume can resolve
    level: float  # the share of the residual's energy that lies in each view's mean
    setting_at_fault: str = ""  # where one of the user's choices would account for a large residual

    @property
    def explained(self) -> bool:
        return self.excess <= max(_MOST_EXCESS, self.noise)

    @property
    def cause(self) -> str:
        """The likely one, where the scan is not explained."""
        if self.explained or self.setting_at_fault:
            return "" if self.explained else self.setting_at_fault
        if self.level > _LEVELS_DISAGREE:
            return "the views disagree in level, as with a wrong flat field, a hard beam or scatter"
        return "the geometry is wrong (axis, direction, angles, distances or transposed images), or the part moved"

    def __str__(self) -> str:
        sizes = f"residual {self.size:.1%} of the scan, noise {self.noise:.1%}"
        return sizes if self.explained else f"does not explain its scan ({sizes}); likely cause: {self.cause}"


@dataclass(frozen=True, eq=False)
class Spectrum(Drawable):
    """A = Σ σᵢ uᵢ vᵢᵀ, largest first, with the scan's coefficients uᵢᵀb."""

    singular_values: Floats
    coefficients: Floats
    noise: float  # the estimated deviation of a coefficient
    how: str  # "exact", or for the Krylov method "converged" or "iteration limit"
    _combine: Callable[[Floats], Volume]  # Σ cᵢ vᵢ

    def truncation_factors(self, rank: int) -> Floats:
        return (np.arange(len(self.singular_values)) < rank).astype(float)

    def tikhonov_factors(self, alpha: float) -> Floats:
        return self.singular_values**2 / (self.singular_values**2 + alpha)

    def solution(self, factors: Floats) -> Volume:
        """Σ factorᵢ · uᵢᵀb / σᵢ · vᵢ"""
        return self._combine(factors * self.coefficients / self.singular_values)

    def picard_rank(self) -> int:
        """The rank of least estimated error: a component pays while its signal exceeds its noise."""
        gains = (self.coefficients**2 - 3 * self.noise**2) / np.maximum(
            self.singular_values, 1e-2 * self.singular_values[0]
        )
        return int(np.argmax(np.cumsum(gains))) + 1

    def __repr__(self) -> str:
        values = self.singular_values
        return f"Spectrum({len(values)} singular values from {values[0]:.3g} to {values[-1]:.3g}, {self.how})"


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(Drawable):
    volume: Volume
    method: str
    backend: str
    stopped: str  # "converged", "iteration limit", "discrepancy not met", or "direct" where nothing iterates
    residual: Residual
    alpha: float | None = None
    history: History | None = None
    rank: int | None = None
    spectrum: Spectrum | None = None
    quality: Quality | None = None  # against the reference, if there was one

    @property
    def iterations(self) -> int:
        return int(self.history.iteration[-1]) if self.history else 0

    def __repr__(self) -> str:
        ending = "stopped" if self.stopped == "converged" and not self.residual.explained else self.stopped
        facts = [
            f"{self.method} on {self.backend}",
            self.alpha and f"α = {self.alpha:.3g}",
            self.rank and f"rank {self.rank}",
            self.history and f"{ending} after {self.iterations} iterations",
            self.quality,
            self.residual,
        ]
        return f"Reconstruction({', '.join(str(fact) for fact in facts if fact)})"


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Drawable):
    """One reconstruction for each α, in rising order."""

    method: str
    alphas: Floats
    volumes: Array  # (α, z, y, x)
    grid: Grid
    misfits: Floats
    priors: Floats
    mse: Floats  # NaN without a reference
    corner: float  # the α at the L-curve's corner
    residuals: list[Residual]

    @property
    def residual(self) -> Residual:
        """Of the volume that fits best."""
        return min(self.residuals, key=lambda one: one.size)

    def __repr__(self) -> str:
        span = f"{len(self.alphas)} values of α from {self.alphas[0]:.3g} to {self.alphas[-1]:.3g}"
        return f"Sweep({self.method}, {span}, corner at {self.corner:.3g}; the closest fit: {self.residual})"
