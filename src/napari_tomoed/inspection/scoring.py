"""The matched filter: how clearly the rays show a ball at each voxel."""

import itertools
import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from ..data import Array
from .model import Model
from .trust import Trust, smoothed, usual
from .voxels import axes_of

_UNSEEN = 1e-3  # of the best voxel's gain
EXTRA = 0.9  # discounts the scores of extra material, which leaves most of the false calls to pores and cracks
_LOW = 3.3  # a score that noise reaches often enough to count
_SIMULATED, _DRAWS = 2_000_000, 30  # voxels of noise in which peaks are counted, and the most volumes


class MatchedFilter:
    """Scores are in deviations of the noise that `trust` describes; negative where material is missing."""

    def __init__(self, model: Model, trust: Trust, diameter: float) -> None:
        self.model, self.trust, self._blur = model, trust, model.image_blur(diameter)
        self._information = smoothed(trust.weights, self._blur / 2**0.5)
        gain = np.sqrt(np.maximum(model.straight.T(self._information) * model.reach, 0))
        self.gain = np.maximum(gain, _UNSEEN * gain.max())  # in step with the score of a ball, and with its noise
        lit = gain > _UNSEEN * gain.max()
        whole = lit & model.well_seen
        self.seen = whole if whole.any() else lit

    def __call__(self, images: Array) -> Array:
        return self.model.straight.T(self.filtered(images)) / self.deviations * self.seen

    def in_images(self, images: Array) -> Array:
        """The score of each pixel by itself."""
        scores, noise = (self.filtered(values) / np.sqrt(self._information) for values in (images, self.noise))
        return np.divide(scores, noise.std())

    def filtered(self, images: Array) -> Array:
        return smoothed(self.trust.detail(images, self._blur) * self.trust.weights, self._blur)

    def drawn(self, rng: np.random.Generator) -> Array:
        """Simulated images of a perfect part, less the expected ones."""
        return rng.standard_normal(self.trust.weights.shape, np.float32) * self.trust.weights**-0.5

    @cached_property
    def noise(self) -> Array:
        return self.drawn(np.random.default_rng(0))

    @cached_property
    def deviations(self) -> Array:
        """Of the back projection of filtered noise."""
        return self.gain * (self.model.straight.T(self.filtered(self.noise)) / self.gain)[self.seen].std()

    def spread(self, scores: Array) -> float:
        """The deviation of the part's scores, where that is more than the weights let one expect."""
        inside = scores[self.model.core & self.seen]
        return max(1.0, usual(inside)) if inside.size else 1.0


class Chance:
    """How often noise alone reaches a score somewhere in a part.

    Low peaks are counted in simulated noise. Higher ones get rarer as the local maxima of a Gaussian field on a lattice
    do: by the normal tail, times for each axis the chance that so high a voxel tops its two neighbours.
    """

    def __init__(self, matched: MatchedFilter) -> None:
        model, rng = matched.model, np.random.default_rng(1)
        draws = min(math.ceil(_SIMULATED / model.grid.size), _DRAWS)
        tops = np.concatenate([peaks(np.abs(matched(matched.drawn(rng))), _LOW) for _ in range(draws)])
        within = np.count_nonzero(model.has_material[tuple(tops.T)])
        self._missing, self._extra = (np.array([within, len(tops)]) + 1) / (2 * draws)  # half have either sign

        scores = matched(matched.noise)
        steps = np.array([np.sum(np.diff(scores, axis=axis) ** 2) for axis in axes_of(model.grid)]) / np.sum(scores**2)
        self._roughness = np.sqrt(steps / (4 - steps))

    def of(self, score: float) -> float:
        expected = self._missing * self._rarity(score) + self._extra * self._rarity(score / EXTRA)
        return -math.expm1(-expected / self._rarity(_LOW))

    def threshold(self, chance: float) -> float:
        return _LOW if self.of(_LOW) <= chance else optimize.brentq(lambda score: self.of(score) - chance, _LOW, 40)

    def _rarity(self, score: float) -> float:
        return float(special.ndtr(-score) * np.prod(special.erf(score * self._roughness / math.sqrt(2))))


def strength(scores: Array, model: Model) -> Array:
    """Material may be extra anywhere, but missing only where there is some."""
    return np.maximum(EXTRA * scores, -scores * model.has_material)


def peaks(values: Array, least: float) -> NDArray[np.intp]:
    """The indices of the local maxima that are at least so high."""
    high = np.argwhere(values >= least)
    for step in itertools.product((0, -1, 1), repeat=3):
        neighbours = np.clip(high + step, 0, np.subtract(values.shape, 1))
        high = high[values[tuple(high.T)] >= values[tuple(neighbours.T)]]
    return high
