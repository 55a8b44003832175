"""From a scan and the user's choices to a problem for the solvers."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .. import checks
from ..data import Array, Scan
from ..grid import Floats, Grid
from ..projection import backends
from ..projection.operator import Projector, as_tensor
from .coupling import column_norm_squared
from .differences import axis_scales
from .estimates import NoiseProfile, typical_attenuation
from .fidelity import FIDELITIES
from .problem import WHOLE, Problem, Window
from .regularizers import TV, Prior, Regularizer, SmoothedTV, Tikhonov
from .request import Function

NOISE_FLOOR = 2e-3  # of the scan's rms: no model of a scanner fits better
_INCONSISTENT = 2  # times the noise: a residual above this is an error of the model
_SMOOTHING = 0.02  # of the typical attenuation, where none is given
_OPAQUE = 30  # a line integral beyond which no detector counts a photon


class Setting:
    """A scan on a back end's device, cropped to the rays that meet the grid.

    `outside` holds the line integrals of material beyond the grid, and `window` the voxels that were asked for.
    """

    def __init__(
        self,
        scan: Scan,
        grid: Grid,
        backend: str,
        fidelity: str = "gaussian",
        outside: Array | None = None,
        window: Window = WHOLE,
    ) -> None:
        checks.choice("fidelity", fidelity, FIDELITIES)
        self.grid, self.backend, self.counted = grid, backends.choose(backend), fidelity != "gaussian"
        rows, columns = scan.geometry.vectors().shadow(grid)
        rays = len(scan.data) * (rows.stop - rows.start) * (columns.stop - columns.start)
        backends.require_memory(self.backend, 14 * grid.size + 8 * rays, f"reconstructing a {grid.shape} volume")
        self.scan = scan.cropped(rows, columns).loaded()
        if self.counted and (longest := np.abs(self.scan.data).max()) > _OPAQUE:
            raise ValueError(
                f"fidelity {fidelity!r} needs line integrals −log(I/I₀), and this scan's reach {longest:.3g}: "
                "give attenuation in 1/mm, or use fidelity 'gaussian'"
            )
        self.A = Projector(self.scan.geometry, grid, self.backend)
        self.fidelity = FIDELITIES[fidelity](as_tensor(self.scan.data, self.A.device))
        if outside is not None:
            self.fidelity = self.fidelity.behind(as_tensor(outside[:, rows, columns], self.A.device))
            self.scan = self.scan.changed(self.fidelity.measured)
        self.window = window

    @cached_property
    def noise(self) -> NoiseProfile:
        return NoiseProfile(self.scan)

    @cached_property
    def attenuation(self) -> float:
        return typical_attenuation(self.scan)

    @cached_property
    def rms(self) -> float:
        return float(self.fidelity.measured.square().mean().sqrt())

    @property
    def noise_energy(self) -> float:
        """The mean square of the noise, and at least that of the floor."""
        return max(self.noise.mean_square(), (NOISE_FLOOR * self.rms) ** 2, 1e-30)

    def model_error(self, energy: float) -> float:
        """The rms of a residual of this mean square, as a share of the scan's; zero unless far above the noise."""
        return energy**0.5 / (self.rms or 1) if energy > _INCONSISTENT**2 * self.noise_energy else 0.0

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
        return self.attenuation * torch.rand(self.grid.shape, generator=torch.Generator().manual_seed(0)).to(
            self.A.device
        )

    def regularizer(self, method: str | Function, smoothing: float | None = None) -> Regularizer:
        if callable(method):
            return Prior.probed(method, self.rough_volume())
        if method in ("tv", "smoothed-tv"):
            kind = TV if method == "tv" else SmoothedTV
            return kind(axis_scales(self.grid), smoothing or _SMOOTHING * self.attenuation)
        return Tikhonov()

    def problem(self, regularizer: Regularizer, alpha: float, bounds: tuple[float, float], l2: float = 0.0) -> Problem:
        prior = regularizer if alpha else Tikhonov()
        in_air = self.noise.deviations[0] * self.level_weights.mean() if isinstance(prior, TV) else 0
        pull = float(in_air) * math.sqrt(len(self.scan.data) * self.reach_squared)
        return Problem(self.A, self.fidelity, prior, alpha, self.attenuation, bounds, l2, None, self.window, pull)
