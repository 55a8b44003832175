"""What a detector reads behind known paths, for a beam of which nothing is known."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ...data import Array
from ...data.hardening import blur_taps, scatter_field
from ...geometry.grid import Floats
from ...projection.blurring import blurred
from .smoothing import broadly

_BENDS = (1.0, 5.0, 25.0)  # how early each part of the curve bends, for paths up to 1
_HALOS = (1 / 14, 1 / 40)  # deviations of narrow scatter and glare, as shares of the detector's longer side
CURVES, HALOS = len(_BENDS) + 2, len(_HALOS) + 3
SHARPEST = 0.25  # pixels; less blur is none


@dataclass(frozen=True, eq=False)
class Response:
    """signal = gain · (direct + Σ scatter · halo), where direct = blur(exp(−Σ curve · shape(path))).

    The path is the nominal part's, plus so much of each of a list of changes to it. Its unit is about the longest one.
    """

    changes: Floats
    curve: Floats
    scatter: Floats
    blur: Floats  # one deviation, in pixels
    gain: Floats  # one

    @property
    def vector(self) -> Floats:
        return np.concatenate([getattr(self, field.name) for field in fields(self)])

    def holding(self, vector: Floats) -> Self:
        """With the values of another's `vector`."""
        ends = np.cumsum([len(getattr(self, field.name)) for field in fields(self)])
        return type(self)(*np.split(vector, ends[:-1]))

    def depths(self, paths: ArrayLike) -> Array:
        """The line integrals, without blur and scatter."""
        return _sum(self.curve, shapes(np.asarray(paths, np.float32)))

    def signal(self, paths: Array, changes: Array) -> Array:
        direct = self._blurred(_passed(self.depths(paths + _sum(self.changes, changes))))
        return np.float32(self.gain[0]) * (direct + _sum(self.scatter, _halos(direct)))

    def derivatives(self, paths: Array, changes: Array) -> Array:
        """Of the signal by each entry of `vector`. What halos add to the others is left out."""
        paths = paths + _sum(self.changes, changes)
        curves = shapes(paths)
        sharp = _passed(_sum(self.curve, curves))
        slopes = _sum(self.curve, _slopes(paths))
        direct = self._blurred(sharp)
        halos = _halos(direct)
        kept = np.float32(1 - self.scatter[0])
        by_paths = self._blurred(changes * (-kept * sharp * slopes))
        by_curve = self._blurred(curves * (-kept * sharp))
        by_blur = (self._blurred(sharp, 0.05) - direct) * (kept / np.float32(0.05))
        return np.concatenate([by_paths, by_curve, halos, [by_blur], [direct + _sum(self.scatter, halos)]])

    def _blurred(self, images: Array, more: float = 0.0) -> Array:
        taps = blur_taps(self.blur[0] + more)
        return blurred(images, taps, taps)


def shapes(paths: Array) -> Array:
    """All rise from 0 to 1. With positive weights the sum rises too. Only the square bends upwards, as no beam does."""
    inside, below = np.maximum(paths, 0), np.minimum(paths, 0)
    bent = [(np.log1p(rate * inside) + rate * below) / np.float32(np.log1p(rate)) for rate in _BENDS]
    return np.stack([paths, *bent, inside**2])


def _passed(depths: Array) -> Array:
    return np.exp(-np.maximum(depths, -1))  # a wild step of a fit must not overflow


def _slopes(paths: Array) -> Array:
    inside = np.maximum(paths, 0)
    bent = [np.float32(rate / np.log1p(rate)) / (1 + rate * inside) for rate in _BENDS]
    return np.stack([np.ones_like(paths), *bent, 2 * inside])


def _halos(direct: Array) -> Array:
    """Even scatter, what broad and narrow shadows take from it, and scatter that arises where the part is thin."""
    side = max(direct.shape[1:])
    narrow = [broadly(direct, width * side) - direct for width in _HALOS]
    arising = broadly(-direct * np.log(np.maximum(direct, np.float32(1e-9))), _HALOS[0] * side)
    return np.stack([1 - direct, scatter_field(direct, 1, 1) - 1, *narrow, arising])


def _sum(weights: Floats, images: Array) -> Array:
    return np.tensordot(weights.astype(np.float32), images, 1)
