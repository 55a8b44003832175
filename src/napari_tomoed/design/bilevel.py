"""The bi-level problem of one training pair: a reconstruction below, and its loss above."""

from dataclasses import dataclass, replace
from functools import cached_property

from ..geometry.grid import Floats
from ..parameters import checks
from ..reconstruction.alpha.prediction import noise_matched_alpha, predicted_alpha
from ..reconstruction.losses import LOSSES
from ..reconstruction.measurement import NOISE_FLOOR, Measurement
from ..reconstruction.problem import Problem
from ..reconstruction.recipe import Recipe
from .training import Pair

_ROUNDING = 1e-4  # of the scan's rms: a smaller misfit is not noise


@dataclass(frozen=True, eq=False)
class Parameters:
    """What the upper level moves. A view's data term is multiplied by its entry of `view_weights`."""

    view_weights: Floats
    alpha: float
    smoothing: float | None = None
    l2: float = 0.0


class Bilevel:
    """Minimise loss(x̂) over the parameters, where x̂ solves `problem(parameters)`. It lives on the recipe's device."""

    def __init__(self, pair: Pair, recipe: Recipe) -> None:
        self.pair, self.measurement = pair, Measurement(pair.scan, pair.truth.grid, recipe)
        self.loss = LOSSES[checks.choice("loss", pair.loss, LOSSES)](pair.truth, pair.region, self.measurement.A.device)

    def problem(self, parameters: Parameters) -> Problem:
        problem = self.measurement.problem(parameters.alpha).weighted(parameters.view_weights)
        regularizer = replace(problem.regularizer, smoothing=parameters.smoothing or problem.regularizer.smoothing)
        return replace(problem, regularizer=regularizer, l2=parameters.l2)

    @cached_property
    def _misfit(self) -> float:
        """The mean square of the scan less the truth's projections."""
        projected = self.measurement.A.kernels.forward(self.loss.truth)
        return float(projected.sub_(self.measurement.fidelity.measured).square_().mean())

    @property
    def is_noisy(self) -> bool:
        return self._misfit**0.5 > _ROUNDING * self.measurement.rms

    @property
    def model_error(self) -> float:
        """That of a measured scan, whose rays disagree by more than their noise; otherwise zero."""
        return self.measurement.model_error(self._misfit)

    def natural_alpha(self, views: int, least_noise: float, hidden_noise: float = 1.0) -> float:
        """The scale of α for so many views, taking the noise to be at least this share of the scan's rms.
        Binning hides noise, but neither that least amount nor the model's error."""
        return noise_matched_alpha(self.measurement, views, max(least_noise, self.model_error) / hidden_noise)

    def predicted_alpha(self) -> float:
        """For all of its views."""
        return predicted_alpha(self.measurement, max(NOISE_FLOOR, self.model_error))
