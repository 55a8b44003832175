"""What reconstruction returns."""

from dataclasses import dataclass

from ..data import Array, Volume
from ..drawable import Drawable
from ..grid import Floats, Grid
from .driver import History
from .metrics import Quality
from .residual import Residual
from .spectral import Spectrum


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(Drawable):
    volume: Volume
    method: str
    backend: str
    stopped: (
        str  # "converged", "iteration limit", "discrepancy not met", or "direct" for a method that does not iterate
    )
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
