"""The set of allowed view weights."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..geometry.grid import Floats

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class CappedSimplex:
    """Weights that add up to `views`, each between its `low` and `high`: 0 and 1, or equal for a view that is
    required or excluded."""

    views: int
    low: Floats
    high: Floats

    @property
    def free(self) -> NDArray[np.bool_]:
        return self.low < self.high

    def project(self, weights: Floats) -> Floats:
        """The nearest allowed weights: all shifted by one amount, then clipped."""
        shifts = np.sort(np.r_[self.low - weights, self.high - weights])
        totals = np.clip(weights + shifts[:, None], self.low, self.high).sum(axis=1)  # linear between these shifts
        return np.clip(weights + np.interp(self.views, totals, shifts), self.low, self.high)

    def centre(self) -> Floats:
        return self.project(np.zeros(len(self.low)))

    def largest(self, weights: Floats, count: int | None = None) -> Indices:
        """The required views, and then the allowed ones of most weight."""
        priority = np.where(self.free, weights, np.where(self.low > 0, np.inf, -np.inf))
        return np.sort(np.argsort(-priority, kind="stable")[: count or self.views])

    def among_ties(self, weights: Floats, share: float) -> "CappedSimplex":
        """Only the weights within `share` of the last one to be kept stay free."""
        kept = weights[self.free & (self.indicator(self.largest(weights)) > 0)]
        cut = kept.min(initial=np.inf)
        low = np.where(self.free, weights > (1 + share) * cut, self.low)
        return CappedSimplex(self.views, low, np.where(self.free, weights >= (1 - share) * cut, self.high))

    def indicator(self, indices: Indices) -> Floats:
        return np.isin(np.arange(len(self.low)), indices).astype(float)
