"""A guess at the shadow of a part beyond the sides of the detector."""

import numpy as np

from ...data import Array, Scan
from ...geometry.grid import Floats

_LONGEST = 1.5  # detector widths, by which a shadow is continued at most
_USUAL = 0.8  # detector widths, for a shadow that shows no end; from `benchmarks/beyond.py fit`
_TYPICAL = 0.55  # the quantile of the views' masses that is believed; from the same
_SPARE_MASS = 1.05  # times the mass of a row's typical view; perspective makes views differ


def continued(scan: Scan) -> Scan:
    """On a wider detector, where each row's shadow goes on as that of a uniform ellipse.

    The shadow of a flat face seems never to end. All views see the same mass, so those that claim more are shortened.
    """
    rows, columns = scan.geometry.detector_shape
    count = round(_LONGEST * columns)
    sides = scan.data[..., ::-1], scan.data
    ends = [_ellipse_end(side, count) for side in sides]
    measured = scan.data.sum(axis=2, keepdims=True)
    guessed = sum(_beyond(side, count, *end).sum(axis=2, keepdims=True) for side, end in zip(sides, ends, strict=True))
    mass = _SPARE_MASS * np.maximum(np.quantile(measured + guessed, _TYPICAL, axis=0), measured.max(axis=0))
    shorter = np.clip((mass - measured) / np.maximum(guessed, 1e-30), 1e-3, 1)
    left, right = (
        _beyond(side, count, shorter * length, bend) for side, (length, bend) in zip(sides, ends, strict=True)
    )
    images = np.concatenate([left[..., ::-1], scan.data, right], axis=2)
    return scan.with_images(images, scan.geometry.changed(detector_shape=(rows, columns + 2 * count)))


def _ellipse_end(images: Array, most: int) -> tuple[Floats, Floats]:
    """The square of an ellipse's chord is a parabola. Of the one fitted to the right half of each row:
    the columns from the edge to its root, and its bend, from −1 for a centred ellipse to 1 for a wedge."""
    fitted = images[..., images.shape[2] // 2 :]
    places = np.arange(1 - fitted.shape[2], 1)
    coefficients = np.square(fitted, dtype=float) @ np.linalg.pinv(np.vander(places, 3)).T
    bend, slope, height = np.moveaxis(coefficients[..., None], 2, 0)
    height = np.maximum(height, 1e-30)
    steepness = np.sqrt(np.maximum(slope**2 - 4 * bend * height, 0)) - slope
    length = np.maximum(2 * height / np.maximum(steepness, 1e-30), 1)
    length = np.where(length > most, _USUAL * images.shape[2], length)
    return length, np.clip(bend / height * length**2, -1, 1)


def _beyond(images: Array, count: int, length: Floats, bend: Floats) -> Array:
    along = np.minimum(np.arange(1, count + 1) / length, 1).astype(np.float32)
    return np.maximum(images[..., -1:], 0) * np.sqrt((1 - along) * (1 - bend.astype(np.float32) * along))
