"""The bi-level problem for flaws. Below, an inspection fits a pore to the rays; above, the loss is the misses.

The fit θ̂ of a pore's contrast and place makes Jᵀ W (b − model(θ̂)) zero, where W holds the views' weights. By implicit
differentiation, noise n moves it by H⁻¹ Jᵀ W n, with H = Jᵀ W J. So its covariance is H⁻¹, which tells how often the
pore scores too low or is listed elsewhere. A view's weight changes H⁻¹ by −H⁻¹ (its own share of H) H⁻¹.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from ...geometry.grid import Floats
from ..goals import Defects
from .sightings import Sightings

_REACH = 0.55  # of the diameter, within which a pore must be placed; short of the whole, as streaks mislead the fit too
_LOST = 1e-6  # 1/mm², so that one view alone gives a place some variance


class Misses:
    """The share of pores that is missed, for any weights of the views. A weight of 1 is one usual exposure."""

    def __init__(self, sightings: Sequence[Sightings], goal: Defects) -> None:
        self._fits = [_Fit(one, goal) for one in sightings]

    def __call__(self, weights: Floats) -> float:
        return float(np.mean([fit.misses(weights) for fit in self._fits]))

    def gradient(self, weights: Floats) -> Floats:
        """For every candidate, used or not."""
        return np.asarray(np.mean([fit.gradient(weights) for fit in self._fits], axis=0))


class _Fit:
    """H falls apart into the contrast's entry, which is the squared score, and a block for the place."""

    def __init__(self, sightings: Sightings, goal: Defects) -> None:
        self._clarity, self._energy = sightings.clarity, sightings.energy(goal.diameter)
        self._threshold = sightings.threshold(goal.diameter, goal.false_calls)
        self._reach = _REACH * goal.diameter
        rays, self._identity = sightings.directions, np.eye(sightings.dimensions)
        self._across = (self._identity - rays[:, :, None] * rays[:, None]) / (2 * sightings.spread(goal.diameter))

    def misses(self, weights: Floats) -> float:
        scores, _, margins = self._solved(weights)
        return float(np.mean(1 - special.ndtr(scores - self._threshold) * _within(margins)))

    def gradient(self, weights: Floats) -> Floats:
        scores, covariances, margins = self._solved(weights)
        by_square = _bell(scores - self._threshold) * _within(margins) / (2 * scores)
        by_variance = special.ndtr(scores - self._threshold) * _bell(margins) * margins**3 / self._reach**2
        adjoints = by_variance[:, None, None] * covariances @ covariances
        by_place = np.einsum("vij,vij->v", np.tensordot(self._clarity, adjoints, 1), self._across)
        return np.asarray(-self._energy * (self._clarity @ by_square + by_place) / len(scores))

    def _solved(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Each pore's usual score, the covariance of its place, and the reach in deviations of that."""
        used = np.flatnonzero(weights)
        information = self._energy * weights[used] * self._clarity[used].T
        covariances = np.linalg.inv(np.tensordot(information, self._across[used], 1) + _LOST * self._identity)
        deviations = np.sqrt(np.trace(covariances, axis1=1, axis2=2))
        return np.sqrt(information.sum(axis=1) + _LOST), covariances, self._reach / deviations


def _within(margins: Floats) -> Floats:
    return np.asarray(special.erf(margins / math.sqrt(2)))


def _bell(values: Floats) -> Floats:
    return np.exp(-(values**2) / 2) / math.sqrt(2 * math.pi)
