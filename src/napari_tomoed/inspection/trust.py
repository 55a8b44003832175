"""How far each ray can be trusted: its noise, and the model's error, which gathers at edges and in broad shades."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize

from ..data import Array
from ..geometry.grid import Floats
from .model import Model

_SAMPLE = 30_000  # rays that the fit looks at, roughly
_OUTLIER = 3.5  # deviations, beyond which a ray counts no more, so that flaws do not pass for noise
_ROUNDS = 6
_FLOOR = 1e-3  # of the longest path: no model of a scanner fits better
_SHADOW_ERROR = 0.1  # of a flaw's own shadow, since its shape and its hardening are known only roughly
_BROAD = 5  # times the width of a flaw's shadow
_MAD_TO_DEVIATION = 1.4826


def smoothed(images: Array, blur: Floats) -> Array:
    return ndimage.gaussian_filter(images, blur, truncate=3)


def usual(values: Array) -> float:
    """The deviation of values around zero, whatever a few of them are."""
    return _MAD_TO_DEVIATION * float(np.median(np.abs(values)))


@dataclass(frozen=True, eq=False)
class Trust:
    weights: Array  # the inverse variance of each ray
    shading: float = 0.0  # the share of the broad shades in a residual that is error of the model, and not noise

    def detail(self, images: Array, blur: Floats) -> Array:
        """Without the error in shades that are much broader than a bell of this `blur`."""
        if not self.shading:
            return images
        shades = smoothed(images * self.weights, _BROAD * blur) / smoothed(self.weights, _BROAD * blur)
        return images - self.shading * shades


class Errors:
    """A ray's variance is a sum of causes, whose strengths are fitted to the scan's own residual.

    The residual is first smoothed to the size of a flaw, so errors that neighbouring pixels share count in full.
    """

    def __init__(self, model: Model) -> None:
        expected, self._blur = model.expected, model.image_blur(model.smallest)
        self._floor = (_FLOOR * float(expected.max())) ** 2
        shaded = np.flatnonzero(smoothed(expected, self._blur) > _FLOOR * expected.max())
        self._rays = shaded[:: 1 + len(shaded) // _SAMPLE]
        counting = (1 / model.scan.photon_weights(expected)).astype(np.float32)
        self.noise = model.match.noise**2 * counting + self._floor  # the variance of each ray, were the model perfect

        edges = sum(np.gradient(expected, axis=axis) ** 2 for axis in (1, 2) if expected.shape[axis] > 1)
        ridges = sum(ndimage.correlate1d(expected, [1, -2, 1], axis) ** 2 for axis in (1, 2))
        roughness = model.A(model.steepness**2).clip(min=0)
        self._causes = np.array([np.ones_like(expected), counting, counting**2, edges, ridges, roughness])
        self._felt = np.transpose([self._sampled(cause, 0.5**0.5) for cause in self._causes]).astype(float)

    def trust(self, residual: Array, shadows: Array, earlier: Trust) -> Trust:
        """`shadows` are those of the flaws found so far."""
        detail = self._sampled(earlier.detail(residual, self._blur)) / self._gain(1, earlier.shading)
        squares = detail.astype(float) ** 2
        variances = np.full_like(squares, squares.mean() + self._floor)
        for _ in range(_ROUNDS):
            strengths, _ = optimize.nnls(self._felt / variances[:, None], np.minimum(squares / variances, _OUTLIER**2))
            variances = self._felt @ strengths + self._floor
        fitted = np.tensordot(strengths.astype(np.float32), self._causes, 1) + self._floor
        weights = 1 / (fitted + smoothed((_SHADOW_ERROR * shadows) ** 2, self._blur) / self._gain(1) ** 2)
        shades = usual(self._sampled(residual * np.sqrt(weights), _BROAD)) / self._gain(_BROAD)
        return Trust(weights, 1 - 1 / max(1, shades) ** 2)

    def misfit(self, trust: Trust) -> float:
        """The usual error of a ray through the part, over its noise."""
        return float(np.median((trust.weights * self.noise).ravel()[self._rays]) ** -0.5)

    def _sampled(self, images: Array, widths: float = 1) -> Array:
        return smoothed(images, widths * self._blur).ravel()[self._rays]

    def _gain(self, widths: float, shading: float = 0) -> float:
        """The deviation of white noise after smoothing."""
        reach = np.ceil(4 * _BROAD * self._blur).astype(int)
        point = np.pad(np.ones((1, 1, 1), np.float32), np.column_stack([reach, reach]))
        detail = Trust(np.ones_like(point), shading).detail(point, self._blur)
        return float(np.linalg.norm(smoothed(detail, widths * self._blur)))
