"""The matched filter: how clearly the rays show a ball at each voxel."""

from functools import cached_property

import numpy as np
from scipy import ndimage, special

from ..data import Array
from .model import Model

_UNSEEN = 1e-3  # of the best voxel's gain
_MAD_TO_DEVIATION = 1.4826


class MatchedFilter:
    """Scores are in deviations of the noise that `weights` describe; negative where material is missing."""

    def __init__(self, model: Model, weights: Array, diameter: float) -> None:
        self.model, self.weights, self._blur = model, weights, model.image_blur(diameter)
        self._information = ndimage.gaussian_filter(weights, self._blur / 2**0.5, truncate=3)
        gain = np.sqrt(np.maximum(model.A.T(self._information) * model.reach, 0))
        self.gain = np.maximum(gain, _UNSEEN * gain.max())  # in step with the score of a ball, and with its noise
        self.seen = (model.views_seeing > 0) & (gain > _UNSEEN * gain.max())

    def __call__(self, images: Array) -> Array:
        return self.model.A.T(self.filtered(images)) / self.deviations * self.seen

    def in_images(self, images: Array) -> Array:
        """The score of each pixel by itself."""
        scores, noise = (self.filtered(values) / np.sqrt(self._information) for values in (images, self.noise))
        return scores / noise.std()

    def filtered(self, images: Array) -> Array:
        return ndimage.gaussian_filter(images * self.weights, self._blur, truncate=3)

    @cached_property
    def noise(self) -> Array:
        """Simulated images of a perfect part, less the expected ones."""
        return np.random.default_rng(0).standard_normal(self.weights.shape, np.float32) / np.sqrt(self.weights)

    @cached_property
    def deviations(self) -> Array:
        """Of the back projection of filtered noise."""
        return self.gain * (self.model.A.T(self.filtered(self.noise)) / self.gain)[self.seen].std()

    def spread(self, scores: Array) -> float:
        """The deviation of the part's scores, where that is more than the weights let one expect."""
        inside = np.abs(scores[self.model.solid & self.seen])
        return max(1.0, _MAD_TO_DEVIATION * float(np.median(inside))) if inside.size else 1.0


def threshold(false_calls: float, model: Model) -> float:
    """The score that noise passes anywhere with at most this chance, by Bonferroni's bound."""
    return -float(special.ndtri(false_calls / _tests(model)))


def confidence(score: float, model: Model) -> float:
    return max(0.0, 1 - _tests(model) * float(special.ndtr(-score)))


def _tests(model: Model) -> int:
    """Material may be extra anywhere, and missing where there is some."""
    return model.grid.size + int(np.count_nonzero(model.solid))
