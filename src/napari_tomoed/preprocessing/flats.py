"""From counts to line integrals, by a flat field that may change in the course of the scan."""

import functools
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..data.lazy import Array, Lazy
from ..geometry.grid import Floats
from .corrections import filled

_LEAST_TRANSMISSION = 1e-4
_MOST_FRAMES, _FEWEST_FRAMES = 32, 4  # averaged into one field
_READ_VALUES, _KEPT_VALUES = 2**27, 2**24  # of flat fields: in all, and in memory


def mean_of(frames: Lazy, most: int = _MOST_FRAMES) -> Array:
    chosen = np.unique(np.linspace(0, len(frames) - 1, most).astype(int))
    total = np.zeros(frames.shape[1:], np.float32)
    for index in chosen.tolist():
        total += frames[index]
    return total / np.float32(len(chosen))


@dataclass(frozen=True, eq=False)
class OpenBeam:
    """Flat less dark, for each view. Frames of one time are averaged, and between times each pixel is interpolated."""

    frames: Lazy
    dark: Array
    times: Floats  # of each frame, counted in views: −0.5 is just before the first
    _means: dict[float, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, frames: Lazy, dark: ArrayLike, times: ArrayLike | None = None) -> "OpenBeam":
        darks = np.broadcast_to(np.asarray(dark, np.float32), frames.shape[1:])
        beam = cls(frames, darks, np.zeros(len(frames)) if times is None else np.asarray(times, float))
        if not (beam.at(0, slice(None)) > 0).any():
            raise ValueError("the flat field is nowhere brighter than the dark field: are the two swapped?")
        return beam

    def at(self, view: int, rows: slice) -> Array:
        earlier, later = self.moments[self.moments <= view], self.moments[self.moments > view]
        if not len(earlier) or not len(later):
            return self._mean(earlier[-1] if len(earlier) else later[0])[rows]
        before, after = self._mean(earlier[-1])[rows], self._mean(later[0])[rows]
        return before + np.float32((view - earlier[-1]) / (later[0] - earlier[-1])) * (after - before)

    @functools.cached_property
    def moments(self) -> Floats:
        return np.unique(self.times)

    def _mean(self, time: float) -> Array:
        mean = self._means.get(time)
        if mean is None:
            most = np.clip(_READ_VALUES // (self.dark.size * len(self.moments)), _FEWEST_FRAMES, _MOST_FRAMES)
            mean = mean_of(self.frames.picked(self.times == time), int(most)) - self.dark
            mean[~(mean > 0)] = np.nan  # a pixel that is dead at either end has nothing to interpolate
            for stale in list(self._means)[: -max(3, _KEPT_VALUES // mean.size)]:
                self._means.pop(stale, None)
            self._means[time] = mean
        return mean


def line_integrals(counts: Lazy, beam: OpenBeam, repaired: dict[int, int]) -> Lazy:
    """−log((counts − dark) / (flat − dark)). `repaired` gets the number of unusable pixels in each image read."""

    def correct(block: Array, index: int, rows: slice) -> Array:
        with np.errstate(all="ignore"):
            open_beam = beam.at(index, rows)
            transmission = (block - beam.dark[rows]) / open_beam
            unusable = ~((transmission > 0) & (transmission < np.inf))
            values = -np.log(np.maximum(transmission, _LEAST_TRANSMISSION))
        repaired[index] = int(np.count_nonzero(unusable))
        if not repaired[index]:
            return values
        # With no usable neighbour, a pixel that counted nothing lies behind thick material; one with no flat is dead.
        return filled(values, unusable, np.where(open_beam > 0, -np.log(np.float32(_LEAST_TRANSMISSION)), 0))

    return counts.mapped(correct, halo=1)
