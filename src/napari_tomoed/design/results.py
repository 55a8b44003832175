"""A design, and how to use it on the next scan."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data import Scan, as_scan
from ..drawable import Drawable
from ..geometry import Geometry
from ..geometry.grid import Floats, Grid
from ..parameters.choices import BackendName
from ..progress import Steps, finish
from ..reconstruction.api import reconstruct
from ..reconstruction.recipe import Recipe, unused
from ..reconstruction.results import Reconstruction, Residual
from .allowed import apart
from .simplex import CappedSimplex, Indices

_SAME_VIEW = 0.05  # degrees by which a scanner may miss an angle


@dataclass(frozen=True)
class Search:
    """How to search; `design_angles` describes each."""

    method: str
    seed: int
    starts: int
    batch: int
    effort: float
    accuracy: float
    backend: BackendName  # for the binned problems


@dataclass(frozen=True, eq=False)
class Score:
    """Some views, the α that suits them, and the mean squared error that they give."""

    name: str
    indices: Indices
    alpha: float
    mse: float


@dataclass(frozen=True, eq=False, repr=False)
class Design(Drawable):
    """`indices` pick from `geometry.angles`, and `weights` has an entry for each of those.

    `mse` is the error on the training parts, and `equidistant` the best even design on them. A design that was
    cancelled has neither, and its `alpha` is an estimate.
    """

    geometry: Geometry
    grid: Grid
    allowed: CappedSimplex
    indices: Indices
    weights: Floats
    alpha: float
    recipe: Recipe
    method: str
    seed: int
    losses: tuple[float, ...] = ()  # as the search went, on the problem it worked on
    work: tuple[int, ...] = ()  # for `maid`, the solver iterations up to each of `losses`
    mse: float = math.nan
    equidistant: Score | None = None
    accuracies: tuple[float, ...] = ()  # for `maid`, the ε that each of `losses` really had
    residual: Residual | None = None  # the worst of the measured scans that it was trained on; files do not keep it

    @property
    def angles(self) -> Floats:
        return self.geometry.angles[self.indices]

    @property
    def gain(self) -> float:
        """How many times lower the training error is than with equidistant views."""
        return self.equidistant.mse / max(self.mse, 1e-300) if self.equidistant else math.nan

    def reconstruct(self, scan: Scan, **changes: Any) -> Reconstruction:
        """Reconstruct as the design assumed, from the designed views of `scan`. `changes` go to `ted.reconstruct`."""
        return finish(self.reconstruction_steps(scan, **changes))

    def reconstruction_steps(self, scan: Scan, **changes: Any) -> Steps[Reconstruction]:
        scan = as_scan(scan).settled()
        distances = apart(self.angles[:, None], scan.geometry.angles)
        if (missing := distances.min(axis=1) > _SAME_VIEW).any():
            raise ValueError(f"scan has no view at the designed angles {self.angles[missing].round(3).tolist()}")
        recipe, grid = self.recipe, changes.pop("grid", None) or self.grid
        # The data term grows with the rays through a voxel, and α with it.
        alpha = self.alpha * _rays_per_area(scan.geometry) / _rays_per_area(self.geometry)
        if recipe.regularizer == "custom" and "method" not in changes:
            raise ValueError("this design used a regularizer of your own: pass it again as method")
        ours: dict[str, Any] = arguments(recipe) | {"grid": grid, "alpha": alpha}
        needless = unused(reconstruct, changes.get("method", recipe.regularizer))
        settings = {name: value for name, value in ours.items() if name not in needless} | changes
        return reconstruct.steps(scan.select(distances.argmin(axis=1)), **settings)

    def as_equidistant(self) -> "Design":
        """The even design that this one was compared with."""
        if not (even := self.equidistant):
            raise ValueError("this design was cancelled before its comparison with equidistant views")
        weights = self.allowed.indicator(even.indices)
        return replace(self, indices=even.indices, weights=weights, alpha=even.alpha, mse=even.mse, losses=(), work=())

    def __repr__(self) -> str:
        angles = ", ".join(f"{angle:g}" for angle in np.sort(self.angles))
        text = f"Design of {len(self.indices)} of {len(self.weights)} views at {angles}°, α = {self.alpha:.3g}"
        if self.residual and not self.residual.explained:
            return f"{text}, which cannot be trusted: the full scan's volume {self.residual}"
        if not self.equidistant:
            return f"{text} (unfinished)"
        verdict = f"{self.gain:.2g} times lower than" if self.gain > 1.05 else "no gain over"
        return f"{text}: MSE {self.mse:.3g}, {verdict} {self.equidistant.name} ({self.equidistant.mse:.3g})"


def arguments(recipe: Recipe) -> dict[str, Any]:
    return {
        "method": recipe.regularizer,
        "bounds": recipe.bounds,
        "fidelity": recipe.fidelity,
        "smoothing": recipe.smoothing,
    }


def _rays_per_area(geometry: Geometry) -> float:
    return geometry.magnification**2 / math.prod(geometry.pixel_size)
