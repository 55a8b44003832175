"""The curve from measured line integrals to ones that grow in proportion to the path through one material."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..drawable import Drawable
from ..geometry.grid import Floats
from ..parameters import checks
from .lazy import Array, Lazy

SPREAD = 1 / 6  # of the detector's longer side: how far scatter usually spreads
_ANCHORS = 13  # each way, at which the scatter field is worked out
_REACH = 3.5  # deviations of a blur
_DIMMEST = 0.1  # of the scatter: a weaker direct beam is mostly noise, and its logarithm goes on as a straight line


@dataclass(frozen=True, repr=False)
class Hardening(Drawable):
    """Once scatter is taken off, a line integral of `measured[i]` becomes `linear[i]`. Both rise from zero.

    The material then reconstructs as `attenuation`, in 1/mm. That is its value at `energy` keV where the beam is known,
    and otherwise its mean over `thickness` mm.
    """

    measured: tuple[float, ...]
    linear: tuple[float, ...]
    attenuation: float
    energy: float | None = None
    thickness: float | None = None
    scatter: float = 0.0  # its share of the open beam's signal
    fading: float = 0.0  # the share of the scatter that a wide, opaque part removes
    spread: float = SPREAD  # of the scatter, as a share of the detector's longer side
    blur: tuple[float, float] = (0.0, 0.0)  # the detector's deviations in mm, down and across, where they are known
    gains: tuple[float, ...] = ()  # at each knot, the variance over that of as much signal in the open beam's photons

    def __post_init__(self) -> None:
        count = np.size(self.measured)
        knots = {name: checks.numbers(name, getattr(self, name), count) for name in ("measured", "linear")}
        if count < 2 or any(values[0] != 0 or np.diff(values).min() <= 0 for values in knots.values()):
            raise ValueError("a hardening curve must rise from zero, in both its measured and its linear values")
        if not 0 <= checks.number("scatter", self.scatter) < 1:
            raise ValueError(f"scatter must be a share from 0 to below 1, got {self.scatter}")
        checks.number("spread", self.spread, positive=True)
        gains = checks.numbers("gains", self.gains or 1, count, positive=True)
        checks.assign(self, **knots, gains=gains, blur=checks.numbers("blur", self.blur, 2))

    def applied(self, views: Array) -> Array:
        """Whole images as (view, row, column), linearised."""
        return self.applied_lazily(Lazy.over(views))[:]

    def applied_lazily(self, images: Lazy) -> Lazy:
        """A range of rows needs the broad shadow of its whole image, which is kept for the next."""
        shadows: dict[int, Array] = {}

        def correct(block: Array, index: int, rows: slice) -> Array:
            if not self.scatter * self.fading:
                return self._linearised(block, self.scatter)
            if index not in shadows:
                whole = block if len(block) == images.shape[1] else images[index]
                shadows[index] = _broad_shadow(np.exp(-whole), self.spread)
            at_anchors = self.scatter * (1 - self.fading * shadows[index])
            return self._linearised(block, _between_anchors(at_anchors, images.shape[1:], self.spread, rows))

        return images.mapped(correct)

    def undone(self, linear: Array) -> Array:
        """The line integrals that linearised values came from, without their scatter."""
        return _continued(linear, self.linear, self.measured).astype(np.float32)

    def weights(self, linear: ArrayLike) -> Floats:
        """The inverse variance of counting noise at these linearised values, where that of air is 1."""
        values, slopes = np.asarray(linear), np.gradient(self.linear, self.measured)
        direct = (1 - self.scatter) * np.exp(-_continued(values, self.linear, self.measured))
        direct = np.maximum(direct, _DIMMEST * self.scatter)
        scattered = self.scatter * (1 - self.fading / 2 * (1 - direct))
        variance = direct * np.interp(values, self.linear, self.gains) + scattered
        response = direct / (1 - self.scatter) * slopes[0] / np.interp(values, self.linear, slopes)
        return response**2 / variance

    def _linearised(self, measured: Array, scattered: Array | float) -> Array:
        if self.scatter:
            direct = (np.exp(-measured) - scattered) / np.float32(1 - self.scatter)
            floored = np.maximum(direct, np.float32(_DIMMEST * self.scatter))
            measured = np.asarray(1 - direct / floored - np.log(floored), np.float32)
        return _continued(measured, self.measured, self.linear).astype(np.float32)

    def describe(self) -> str:
        """What the linearised values mean."""
        stated = f"at {self.energy:.0f} keV" if self.energy else f"over {self.thickness or 0:.3g} mm"
        return f"the material reads {self.attenuation:.3g} /mm, its attenuation {stated}; {self.scatter:.1%} scatter"

    def __repr__(self) -> str:
        return f"Hardening({self.describe()})"


def blur_taps(deviation: float) -> Array:
    """The weights of a Gaussian of so many pixels."""
    reach = math.ceil(_REACH * deviation)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (deviation or 1)) ** 2)
    return (bell / bell.sum()).astype(np.float32)


def scatter_field(transmission: Array, scatter: float, fading: float, spread: float = SPREAD) -> Array:
    """The scattered signal in each pixel of whole images: `scatter` in the open beam, and less in a broad shadow."""
    at_anchors = scatter * (1 - fading * _broad_shadow(transmission, spread))
    return _between_anchors(at_anchors, transmission.shape[-2:], spread)


def _broad_shadow(transmission: Array, spread: float) -> Array:
    """The share of the beam that is stopped around each anchor."""
    (to_rows, _), (to_columns, _) = _spreading(transmission.shape[-2:], spread)
    return np.asarray(1 - to_rows @ (transmission @ to_columns.T), np.float32)


def _between_anchors(values: np.ndarray, shape: tuple[int, ...], spread: float, rows: slice = slice(None)) -> Array:
    (_, from_rows), (_, from_columns) = _spreading(shape, spread)
    return np.asarray(from_rows[rows] @ values @ from_columns.T, np.float32)


@functools.lru_cache(maxsize=8)
def _spreading(shape: tuple[int, ...], spread: float) -> list[tuple[Array, Array]]:
    """For the rows and for the columns, a Gaussian blur in two halves: from the pixels to a few anchors, and back."""
    halves = []
    for pixels in shape:
        apart = np.linspace(0, pixels - 1, min(pixels, _ANCHORS))[:, None] - np.arange(pixels)
        bells = np.exp(-((apart / (spread * max(shape))) ** 2)).astype(np.float32)
        halves.append((bells / bells.sum(axis=1, keepdims=True), (bells / bells.sum(axis=0)).T))
    return halves


def _continued(values: np.ndarray, knots: ArrayLike, results: ArrayLike) -> Floats:
    """Linear interpolation that goes on straight beyond both ends, so that noise in air keeps its mean."""
    knots, results = np.asarray(knots), np.asarray(results)
    first, last = (np.diff(results) / np.diff(knots))[[0, -1]]
    beyond = first * np.minimum(values - knots[0], 0) + last * np.maximum(values - knots[-1], 0)
    return np.interp(values, knots, results) + beyond
