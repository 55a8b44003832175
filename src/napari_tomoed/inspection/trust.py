"""How far each ray can be trusted: its noise, and the model's error, which gathers at edges and in broad shades."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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
_LONG = 40  # the same, for a band
_MAD_TO_DEVIATION = 1.4826


def smoothed(images: Array, blur: Floats) -> Array:
    """Nothing lies beyond the detector. A mirror there would count the noise of its outer pixels twice."""
    return ndimage.gaussian_filter(images, blur, mode="constant", truncate=3)


def usual(values: Array) -> float:
    """The deviation of values around zero, whatever a few of them are."""
    return _MAD_TO_DEVIATION * float(np.median(np.abs(values)))


def shades_of(images: Array, blur: Floats) -> Array:
    return smoothed(images, _BROAD * blur)


def bands_of(images: Array, blur: Floats) -> Array:
    """Errors along rows meet the same slice in every view, and add up there."""
    return ndimage.uniform_filter1d(images, 2 * round(_LONG * blur[2] / 2) + 1, axis=2)


@dataclass(frozen=True, eq=False)
class Trust:
    weights: Array  # the inverse variance of each ray
    shading: float = 0.0  # the share of the broad shades in a residual that is error of the model, and not noise
    banding: float = 0.0  # and that of the bands along rows which is left then

    def detail(self, images: Array, blur: Floats) -> Array:
        """Without the error in shades and bands that are much wider than a bell of this `blur`."""
        for share, part_of in ((self.shading, shades_of), (self.banding, bands_of)):
            if share:
                images = images - share * part_of(images * self.weights, blur) / part_of(self.weights, blur)
        return images


class Errors:
    """A ray's variance is a sum of causes, whose strengths are fitted to the scan's own residual.

    The residual is first smoothed to the size of a flaw, so errors that neighbouring pixels share count in full.
    """

    def __init__(self, model: Model) -> None:
        expected, self._blur = model.expected, model.image_blur(model.smallest)
        reach = np.ceil(_LONG * self._blur).astype(int)
        self._point = np.pad(np.ones((1, 1, 1), np.float32), np.column_stack([reach, reach]))
        self._floor = (_FLOOR * float(expected.max())) ** 2
        shaded = np.flatnonzero(smoothed(expected, self._blur) > _FLOOR * expected.max())
        self._rays = shaded[:: 1 + len(shaded) // _SAMPLE]
        counting = (1 / model.scan.photon_weights(expected)).astype(np.float32)
        self.noise = model.match.noise**2 * counting + self._floor  # the variance of each ray, were the model perfect

        edges = sum(np.gradient(expected, axis=axis) ** 2 for axis in (1, 2) if expected.shape[axis] > 1)
        ridges = sum(ndimage.correlate1d(expected, [1, -2, 1], axis) ** 2 for axis in (1, 2))
        roughness = model.A(model.steepness**2).clip(min=0)
        inner = ndimage.minimum_filter(np.ones(expected.shape, bool), np.where(self._blur, 3, 1), mode="constant")
        self._rim = edges * ~inner  # an edge in the outermost pixels is blurred with what lies beyond them
        self._causes = np.array([np.ones_like(expected), counting, counting**2, edges, edges**2, ridges, roughness])
        self._felt = np.transpose([self._sampled(cause, 0.5**0.5) for cause in self._causes]).astype(float)

    def trust(self, residual: Array, shadows: Array, earlier: Trust) -> Trust:
        """`shadows` are those of the flaws found so far."""
        detail = self._sampled(earlier.detail(residual, self._blur)) / self._gain(earlier)
        squares = detail.astype(float) ** 2
        variances = np.full_like(squares, squares.mean() + self._floor)
        for _ in range(_ROUNDS):
            strengths, _ = optimize.nnls(self._felt / variances[:, None], np.minimum(squares / variances, _OUTLIER**2))
            variances = self._felt @ strengths + self._floor
        fitted = np.tensordot(strengths.astype(np.float32), self._causes, 1) + self._floor + self._rim
        weights = 1 / (fitted + smoothed((_SHADOW_ERROR * shadows) ** 2, self._blur) / self._gain() ** 2)
        shading = self._excess(residual * np.sqrt(weights), lambda images: shades_of(images, self._blur))
        if residual.shape[1] == 1:
            return Trust(weights, shading)
        left = Trust(weights, shading).detail(residual, self._blur) * np.sqrt(weights)
        return Trust(
            weights, shading, self._excess(left, lambda images: smoothed(bands_of(images, self._blur), self._blur))
        )

    def misfit(self, trust: Trust) -> float:
        """The usual error of a ray through the part, over its noise."""
        return float(np.median((trust.weights * self.noise).ravel()[self._rays]) ** -0.5)

    def _sampled(self, images: Array, widths: float = 1) -> Array:
        return smoothed(images, widths * self._blur).ravel()[self._rays]

    def _excess(self, scores: Array, part_of: Callable[[Array], Array]) -> float:
        """The share of the variance in this part of the scores that white noise does not explain."""
        ratio = usual(part_of(scores).ravel()[self._rays]) / float(np.linalg.norm(part_of(self._point)))
        return 1 - 1 / max(1, ratio) ** 2

    def _gain(self, trust: Trust | None = None) -> float:
        """The deviation of white noise after smoothing."""
        detail = (
            replace(trust, weights=np.ones_like(self._point)).detail(self._point, self._blur) if trust else self._point
        )
        return float(np.linalg.norm(smoothed(detail, self._blur)))
