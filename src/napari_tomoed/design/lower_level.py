"""Reconstructions of the training parts from weighted views, and their error."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..choices import BackendName
from ..data import Scan, Volume
from ..grid import Floats
from ..projection.operator import Projector, as_tensor
from ..reconstruction.alpha import noise_matched_alpha, predicted_alpha
from ..reconstruction.driver import solver_for
from ..reconstruction.fidelity import FIDELITIES
from ..reconstruction.problem import Problem
from ..reconstruction.regularizers import SmoothedTV
from ..reconstruction.request import Function
from ..reconstruction.residual import Residual
from ..reconstruction.setting import NOISE_FLOOR, Setting
from ..reconstruction.solver import Solver
from ..reconstruction.trials import pace


@dataclass(frozen=True, eq=False)
class Pair:
    """A part, and its scan from every candidate angle. `region` weighs each voxel's error."""

    truth: Volume
    scan: Scan
    region: Volume | None = None
    hidden_noise: float = 1.0  # binning lowered the noise by this factor more than it lowered the α that will be used
    residual: Residual | None = None  # of a truth that was reconstructed from the scan


@dataclass(frozen=True)
class Recipe:
    """How scans will be reconstructed."""

    regularizer: str | Function
    bounds: tuple[float, float]
    fidelity: str
    backend: BackendName
    smoothing: float | None = None

    def arguments(self) -> dict[str, Any]:
        """For `reconstruct`, on whatever back end it finds."""
        return {
            "method": self.regularizer,
            "bounds": self.bounds,
            "fidelity": self.fidelity,
            "smoothing": self.smoothing,
        }


@dataclass(frozen=True, eq=False)
class Parameters:
    """What the upper level moves. A view's data term is multiplied by its entry of `emphasis`."""

    emphasis: Floats
    alpha: float
    smoothing: float | None = None
    l2: float = 0.0


class Example:
    """A training pair on the device."""

    def __init__(self, pair: Pair, recipe: Recipe) -> None:
        self.pair, self.recipe = pair, recipe
        self.setting = Setting(pair.scan, pair.truth.grid, recipe.backend, recipe.fidelity)
        self.truth = as_tensor(pair.truth.data, self.setting.A.device)
        region = self.truth.new_ones(()) if pair.region is None else as_tensor(pair.region.data, self.truth.device)
        self.region = region / region.expand_as(self.truth).sum()
        self._regularizer: Any = self.setting.regularizer(recipe.regularizer, recipe.smoothing)

    def problem(self, parameters: Parameters) -> Problem:
        """Views without weight are left out."""
        setting, used = self.setting, np.flatnonzero(parameters.emphasis)
        smooths = parameters.smoothing and isinstance(self._regularizer, SmoothedTV)
        smoothing = {"smoothing": parameters.smoothing} if smooths else {}
        return Problem(
            Projector(setting.A.geometry.select(used), setting.grid, setting.backend),
            FIDELITIES[self.recipe.fidelity](setting.fidelity.measured[torch.from_numpy(used)]),
            replace(self._regularizer, **smoothing),
            parameters.alpha,
            setting.attenuation,
            self.recipe.bounds,
            parameters.l2,
            tuple(parameters.emphasis[used].tolist()),
        )

    @cached_property
    def _misfit(self) -> float:
        """The mean square of the scan less the truth's projections."""
        return float(self.setting.A.kernels.forward(self.truth).sub_(self.setting.fidelity.measured).square_().mean())

    @property
    def is_noisy(self) -> bool:
        return self._misfit**0.5 > 1e-4 * self.setting.rms

    @property
    def model_error(self) -> float:
        """That of a measured scan, whose rays disagree by more than their noise; otherwise zero."""
        return self.setting.model_error(self._misfit)

    def natural_alpha(self, views: int, least_noise: float, hidden_noise: float = 1.0) -> float:
        """The scale of α for so many views, taking the noise to be at least this share of the scan's rms.
        Binning hides noise, but neither that least amount nor the model's error."""
        least = max(least_noise, self.model_error) / hidden_noise
        return noise_matched_alpha(self.setting, self._regularizer, views, least)

    def predicted_alpha(self) -> float:
        """For all of its views."""
        least = max(NOISE_FLOOR, self.model_error)
        return predicted_alpha(self.setting, self._regularizer, len(self.pair.scan.data), least)

    def loss(self, x: Tensor) -> Tensor:
        """The mean squared error over the region."""
        return (x - self.truth).square_().mul_(self.region).sum()


class Fit:
    """The examples' reconstructions at some parameters. They improve with each `advance`."""

    def __init__(self, examples: list[Example], parameters: Parameters, warm: "Fit | None" = None) -> None:
        self.examples, self.parameters = examples, parameters
        self._latest: dict[Example, Solver] = dict(warm._latest) if warm else {}  # outlives a mini-batch
        for example in examples:
            problem = example.problem(parameters)
            self._latest[example] = solver_for(problem)(problem, self._latest.get(example))
        self.solvers = [self._latest[example] for example in examples]

    def advance(self, iterations: int) -> "Fit":
        for solver in self.solvers:
            solver.advance(iterations * pace(solver.problem))
        return self

    def loss(self) -> float:
        pairs = zip(self.examples, self.solvers, strict=True)
        return float(sum(example.loss(solver.x) for example, solver in pairs)) / len(self.solvers)
