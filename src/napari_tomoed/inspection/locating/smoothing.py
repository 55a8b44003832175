"""Smoothing and thinning in one step, as a small matrix for each axis."""

from collections.abc import Sequence

import numpy as np

from ...data import Array
from ...geometry.grid import Floats

_SHARPEST = 0.01  # of a sample: with less, a place between two samples would get no weight


def bells(places: Floats, count: int, deviation: float) -> Array:
    """For each of `places`, Gaussian weights for `count` samples that lie 1 apart. Each row sums to 1."""
    squares = (places[:, None] - np.arange(count)) ** 2
    exponents = (squares - squares.min(axis=1, keepdims=True)) / (2 * max(deviation, _SHARPEST) ** 2)
    weights = np.where(exponents < 12, np.exp(-exponents), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def spaced(count: int, step: float) -> Floats:
    """Places `step` apart among `count` samples, about their middle."""
    steps = int((count - 1) / step + 1e-6)
    return (count - 1) / 2 + step * (np.arange(steps + 1) - steps / 2)


def smoothed(values: Array, matrices: Sequence[Array]) -> Array:
    """With one matrix for each of the last two or three axes."""
    *first, down, across = matrices
    result = down @ (values @ across.T)
    return np.tensordot(first[0], result, 1) if first else result


def broadly(images: Array, deviation: float) -> Array:
    """A wide Gaussian blur, by way of a few samples."""
    counts, half = images.shape[-2:], deviation / np.sqrt(2)
    inwards = [bells(np.linspace(0, count - 1, min(count, 2 + int(count / half))), count, half) for count in counts]
    return smoothed(smoothed(images, inwards), [(matrix / matrix.sum(axis=0)).T for matrix in inwards])
