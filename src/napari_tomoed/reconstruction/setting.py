"""From a scan and the user's choices to a problem for the solvers."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import checks
from ..data import Scan
from ..geometry import Floats, Grid
from ..projection import Projector, as_tensor, backends
from .coupling import column_norm_squared
from .differences import axis_scales
from .estimates import NoiseProfile, typical_attenuation
from .fidelity import FIDELITIES
from .problem import UNBOUNDED, Problem
from .regularizers import TV, Prior, Regularizer, SmoothedTV, Tikhonov

Function = Callable[[Tensor], Tensor]
_SMOOTHING = 0.02  # of the typical attenuation, where none is given
_OPAQUE = 30  # a line integral beyond which no detector counts a photon


def tidy_bounds(bounds: Any, method: str | Function) -> tuple[float, float]:
    if isinstance(bounds, str) and bounds == "auto":
        bounds = (0, None) if method in ("tv", "smoothed-tv") else None
    if bounds is None:
        return UNBOUNDED
    try:
        low, high = (widest if given is None else float(given) for given, widest in zip(bounds, UNBOUNDED, strict=True))
    except (TypeError, ValueError):
        raise ValueError(f"bounds must be (low, high) with None for an open end, None or 'auto'; got {bounds!r}") from None
    if not low < high:
        raise ValueError(f"bounds must have low below high, got {bounds!r}")
    return low, high


class Setting:
    """A scan on a back end's device, cropped to the rays that meet the grid."""

    def __init__(self, scan: Scan, grid: Grid, backend: str, fidelity: str = "gaussian") -> None:
        checks.choice("fidelity", fidelity, FIDELITIES)
        self.grid, self.backend, self.counted = grid, backends.choose(backend), fidelity != "gaussian"
        rows, columns = scan.geometry.vectors().shadow(grid)
        rays = len(scan.data) * (rows.stop - rows.start) * (columns.stop - columns.start)
        backends.require_memory(self.backend, 14 * grid.size + 8 * rays, f"reconstructing a {grid.shape} volume")
        self.scan = scan.cropped(rows, columns)
        if self.counted and (longest := np.abs(self.scan.data).max()) > _OPAQUE:
            raise ValueError(
                f"fidelity {fidelity!r} needs line integrals −log(I/I₀), and this scan's reach {longest:.3g}: "
                "give attenuation in 1/mm, or use fidelity 'gaussian'"
            )
        self.A = Projector(self.scan.geometry, grid, self.backend)
        self.fidelity = FIDELITIES[fidelity](as_tensor(self.scan.data, self.A.device))

    @cached_property
    def noise(self) -> NoiseProfile:
        return NoiseProfile(self.scan)

    @cached_property
    def attenuation(self) -> float:
        return typical_attenuation(self.scan)

    @cached_property
    def rms(self) -> float:
        return float(self.fidelity.measured.square().mean().sqrt())

    @cached_property
    def reach_squared(self) -> float:
        """A typical diagonal entry of AᵀA, for one view."""
        return column_norm_squared(self.scan.geometry, self.grid) / len(self.scan.data)

    @property
    def level_weights(self) -> Floats:
        """The data term's curvature at each level of the noise profile."""
        return np.exp(-self.noise.levels * self.counted)

    def rough_volume(self) -> Tensor:
        """Random values of the part's size, on which priors can be compared."""
        return self.attenuation * torch.rand(self.grid.shape, generator=torch.Generator().manual_seed(0)).to(self.A.device)

    def regularizer(self, method: str | Function, smoothing: float | None = None) -> Regularizer:
        if callable(method):
            return Prior.probed(method, self.rough_volume())
        if method in ("tv", "smoothed-tv"):
            kind = TV if method == "tv" else SmoothedTV
            return kind(axis_scales(self.grid), smoothing or _SMOOTHING * self.attenuation)
        return Tikhonov()

    def problem(self, regularizer: Regularizer, alpha: float, bounds: tuple[float, float], l2: float = 0.0) -> Problem:
        return Problem(self.A, self.fidelity, regularizer if alpha else Tikhonov(), alpha, self.attenuation, bounds, l2)
