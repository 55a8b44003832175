"""The one route from a scan and a user's choices to a problem for the solvers."""

import math
from dataclasses import replace
from functools import cached_property
from typing import get_args

import numpy as np
from torch import Tensor

from ..data import Array, Scan
from ..geometry.grid import Floats, Grid
from ..parameters import checks, choices
from ..projection import backends
from ..projection.operator import Projector, as_tensor
from .coupling import column_norm_squared
from .estimates import NoiseProfile, typical_attenuation
from .fidelity import FIDELITIES
from .nominal import Nominal
from .problem import WHOLE, Problem, Window
from .recipe import Function, Recipe, tidy_bounds
from .regularizers import Custom, NearNominal, Regularizer, Tikhonov, kind_of

NOISE_FLOOR = 2e-3  # of the scan's rms: no model of a scanner fits better
INCONSISTENT = 2  # times the noise: a residual above this is an error of the model
_OPAQUE = 30  # a line integral beyond which no detector counts a photon
_VOLUMES, _SCANS = 14, 8  # copies that a solver and its search for α hold at most


def checked_recipe(
    regularizer: str | Function,
    bounds: choices.Bounds,
    fidelity: choices.Fidelity,
    natural_fidelity: choices.FidelityName | None,
    backend: choices.BackendName,
    smoothing: float | None = None,
    l2: float = 0.0,
) -> Recipe:
    """`natural_fidelity` is the data term that the noise calls for, where that is known."""
    if not callable(regularizer):
        checks.choice("regularizer", regularizer, get_args(choices.RegularizerName))
    checks.choice("fidelity", fidelity, ("auto", *FIDELITIES))
    return Recipe(
        regularizer,
        tidy_bounds(bounds, kind_of(regularizer).usual_bounds),
        (natural_fidelity or "gaussian") if fidelity == "auto" else fidelity,
        backends.choose(backend),
        None if smoothing is None else checks.number("smoothing", smoothing, positive=True),
        checks.non_negative("l2", l2),
    )


class Measurement:
    """A scan on a back end's device, cropped to the rays that meet the grid, with what it says about itself.

    `outside` holds the line integrals of material beyond the grid, and `window` the voxels that were asked for.
    Where some rays are guesses, `trust` weighs each column and `measured` holds the real ones.
    """

    def __init__(
        self,
        scan: Scan,
        grid: Grid,
        recipe: Recipe,
        *,
        outside: Array | None = None,
        window: Window = WHOLE,
        trust: Floats | None = None,
        measured: Scan | None = None,
    ) -> None:
        self.grid, self.recipe, self.window, self._measured = grid, recipe, window, measured
        backend, fidelity = backends.choose(recipe.backend), FIDELITIES[recipe.fidelity]
        rows, columns = scan.geometry.vectors().shadow(grid)
        rays = len(scan.data) * (rows.stop - rows.start) * (columns.stop - columns.start)
        backends.require_memory(backend, _VOLUMES * grid.size + _SCANS * rays, f"reconstructing a {grid.shape} volume")
        self.scan = scan.cropped(rows, columns).loaded()
        if fidelity.counts_photons:
            _refuse_opaque(self.scan, recipe.fidelity)
        self.A = Projector.of(self.scan, grid, backend)
        self.fidelity = fidelity(as_tensor(self.scan.data, self.A.device))
        if fidelity.counts_photons and scan.hardening and scan.linear:  # exp(−b) no longer tells how many were counted
            factors = [self.scan.photon_weights(view) * np.exp(view) for view in self.scan.data]
            self.fidelity = replace(self.fidelity, kept=as_tensor(factors, self.A.device))
        if trust is not None:
            self.fidelity = replace(self.fidelity, kept=self.fidelity.kept * as_tensor(trust[columns], self.A.device))
        if outside is not None:
            self.fidelity = self.fidelity.behind(as_tensor(outside[:, rows, columns], self.A.device))
            self.scan = self.scan.changed(self.fidelity.measured)

    def problem(self, alpha: float) -> Problem:
        prior = self.regularizer if alpha else Tikhonov(self.grid, self.attenuation, self.A.device)
        in_air = 0 if prior.smooth else self.noise.deviations[0] * self.level_weights.mean()
        return Problem(
            A=self.A,
            fidelity=self.fidelity,
            regularizer=prior,
            alpha=alpha,
            attenuation=self.attenuation,
            bounds=self.recipe.bounds,
            l2=self.recipe.l2,
            window=self.window,
            noise_pull=float(in_air) * math.sqrt(self.views * self.reach_squared),
        )

    @cached_property
    def regularizer(self) -> Regularizer:
        chosen, part = self.recipe.regularizer, (self.grid, self.attenuation, self.A.device)
        if isinstance(chosen, Nominal):
            return NearNominal(*part, self.recipe.smoothing, nominal=self._scaled(chosen))
        if callable(chosen):
            return Custom(*part, function=chosen).checked()
        return kind_of(chosen)(*part, self.recipe.smoothing)

    def _scaled(self, nominal: Nominal) -> Tensor:
        """On the grid, times the factor that fits the scan best."""
        values = as_tensor(nominal.on(self.grid), self.A.device)
        projected = self.A.kernels.forward(values)
        weighted = projected * self.fidelity.weights
        if not weighted.any():
            raise ValueError(f"the nominal part lies outside {self.grid}: give it the pose in which it was scanned")
        return values * ((weighted * self.fidelity.measured).sum() / (weighted * projected).sum())

    @property
    def views(self) -> int:
        return len(self.scan.data)

    @cached_property
    def noise(self) -> NoiseProfile:
        return NoiseProfile(self._measured or self.scan)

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
        return energy**0.5 / (self.rms or 1) if energy > INCONSISTENT**2 * self.noise_energy else 0.0

    @cached_property
    def reach_squared(self) -> float:
        """A typical diagonal entry of AᵀA, for one view."""
        return column_norm_squared(self.scan.geometry, self.grid) / self.views

    @property
    def level_weights(self) -> Floats:
        """The data term's curvature at each level of the noise profile."""
        levels = self.noise.levels
        return self.scan.photon_weights(levels) if self.fidelity.counts_photons else np.ones_like(levels)


def _refuse_opaque(scan: Scan, fidelity: str) -> None:
    longest = np.abs(scan.data).max()
    if longest > _OPAQUE:
        raise ValueError(
            f"fidelity {fidelity!r} needs line integrals −log(I/I₀), and this scan's reach {longest:.3g}: "
            "give attenuation in 1/mm, or use fidelity 'gaussian'"
        )
