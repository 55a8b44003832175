"""How a modelled signal differs from the measured one."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...data import Array
from ...data.hardening import blur_taps
from ...projection.blurring import blurred
from .readings import Readings
from .response import Response
from .shadows import Paths

_IN_SHADOW = 0.02  # of the longest path
_OUTLIER = 4.0  # usual errors at which a ray's weight has fallen to a quarter
_PATCH = 2.0  # pixels: the deviation of the blur under which a faint, wide flaw stands out
_EDGE_DOUBT = 0.05  # pixels by which the model may misplace any edge
_NUDGE = 0.01  # of the longest path
_NOISIEST = 0.2  # of the usual path, in a patch: under more noise a shadow is none
_LEAST_NOISE = 1e-4  # of the signal's range, for scans that have none


class Agreement:
    def __init__(self, readings: Readings, response: Response, paths: Paths) -> None:
        self._readings, self._response, self._paths = readings, response, paths
        self._signal, self._shaded = response.signal(paths.sharp, paths.changes), in_shadow(paths.sharp)
        self.errors: Array = readings.signal - self._signal

    @cached_property
    def noise(self) -> float:
        """In the open beam, judging by the errors in the shadow."""
        scores = (self.errors / self._readings.deviations(self._signal))[self._shaded]
        return max(usual(scores), _LEAST_NOISE * float(np.ptp(self._readings.signal)))

    def trust(self) -> Array:
        """For each ray, one over its deviation; and next to nothing where it or its surroundings disagree."""
        deviations = self._deviations(self.noise)
        scores = self.errors / deviations
        patches = _patches(scores)
        patches /= max(usual(patches[self._shaded]), 0.1)
        return np.asarray(1 / (deviations * (1 + (scores**2 + patches**2) / np.float32(_OUTLIER**2))))

    def loss(self, noise: float) -> float:
        """By which rival poses are compared. Each ray adds 1 at most, so that no large flaw outweighs all else."""
        squares = (self.errors / (self._readings.deviations(self._readings.signal) * np.float32(noise * _OUTLIER))) ** 2
        return float(np.sum(squares / (1 + squares), dtype=float))

    @cached_property
    def unexplained(self) -> float:
        """The median error of a path in the shadow beyond its noise, over the usual path. Infinite if noise is all."""
        paths = self._paths.sharp
        longer = self._response.signal(np.where(self._shaded, paths + _NUDGE, paths), self._paths.changes)
        slopes = np.maximum(_patches(self._signal - longer)[self._shaded] / _NUDGE, 1e-12)
        usual_path = np.sqrt(np.mean(paths[self._shaded] ** 2))
        error, noise = (
            float(np.median(np.abs(_patches(each)[self._shaded]) / slopes) / usual_path)
            for each in (self.errors, _checkered(self.errors))
        )
        return math.sqrt(max(error**2 - noise**2, 0)) if noise < _NOISIEST else math.inf

    def _deviations(self, noise: float) -> Array:
        signal = self._signal
        edges = sum(np.gradient(signal, axis=axis) ** 2 for axis in (1, 2) if signal.shape[axis] > 1)
        return np.sqrt((noise * self._readings.deviations(signal)) ** 2 + np.float32(_EDGE_DOUBT**2) * edges)


def usual(errors: Array) -> float:
    """The deviation of normal errors, whatever a minority does."""
    return 1.4826 * float(np.median(np.abs(errors))) if errors.size else 0.0


def in_shadow(paths: Array) -> NDArray[np.bool_]:
    """For paths whose unit is about the longest."""
    return paths > _IN_SHADOW


def _patches(images: Array) -> Array:
    return blurred(images, blur_taps(_PATCH), blur_taps(_PATCH))


def _checkered(images: Array) -> Array:
    """With signs that change every other column. A blur then keeps as much of the noise, and nothing that is smooth."""
    return images * np.resize(np.array([1, 1, -1, -1], np.float32), images.shape[2])
