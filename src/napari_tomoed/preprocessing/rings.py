"""A pixel's constant error is a narrow stripe in the sinogram, and a ring in the volume.

The part makes such stripes too, wherever it is round and centred. Those lie on both sides of the axis, and most
have another level on their inner side than on their outer. `benchmarks/intensity.py` checks the constants.
"""

import numpy as np

from ..geometry import Geometry
from ..grid import Floats
from ..lazy import Array, Lazy

_MOST_VIEWS, _SECTORS = 240, 12
_WINDOW = 9  # columns; a stripe may be up to half as wide
_AT_ONCE = 2**17  # pixels
_LONE, _AMONG_MANY = 5.0, 1.0  # standard errors that make a stripe, on a clean detector and on one full of stripes
_MANY = 0.1  # the share of pixels beyond three standard errors, where noise gives 0.01
_OUTSTANDING = 3  # times the usual stripe
_ALIKE = 0.3  # a feature's height over its mirror image's, at least, since the pixels sample the two differently
_STEP = 0.25  # over the height; the thinnest tube steps by 0.3 of its wall's peak


def pixel_errors(values: Lazy, geometry: Geometry | None) -> Array:
    errors, (views, rows, columns) = np.zeros(values.shape[1:], np.float32), values.shape
    if views < 3 or columns < _WINDOW:
        return errors
    axis = np.full(rows, (columns - 1) / 2) if geometry is None else _axis_columns(geometry)
    sectors, height = _sector_means(values, geometry), max(1, _AT_ONCE // columns)
    for first in range(0, rows, height):
        part = slice(first, first + height)
        errors[part] = _errors(sectors[:, part], axis[part])
    return errors


def _axis_columns(geometry: Geometry) -> Floats:
    """Where the axis crosses each row."""
    ends = np.outer([0, geometry.pixel_size[0] / geometry.magnification], [1, 0, 0])
    rows, columns, _ = (np.median(place, axis=0) for place in geometry.vectors().project(ends))
    lean = np.diff(columns)[0] / np.diff(rows)[0] if np.ptp(rows) > 1e-6 else 0
    return columns[0] + lean * (np.arange(geometry.detector_shape[0]) - rows[0])


def _sector_means(values: Lazy, geometry: Geometry | None) -> Array:
    """The mean view of each of a few ranges of angles."""
    order = np.arange(len(values)) if geometry is None else np.argsort(geometry.angles)
    chosen = order[np.unique(np.linspace(0, len(values) - 1, _MOST_VIEWS).astype(int))]
    means = np.zeros((min(_SECTORS, len(chosen)), *values.shape[1:]), np.float32)
    for mean, views in zip(means, np.array_split(chosen, len(means)), strict=True):
        for view in views.tolist():
            mean += values[view]
        mean /= len(views)
    return means


def _errors(sectors: Array, axis: Floats) -> Array:
    heights, errors = _agreed(_peaks(sectors))
    beyond = np.abs(heights) / errors
    threshold = _AMONG_MANY if np.mean(beyond > 3) > _MANY else _LONE
    usual = 1.483 * np.median(np.abs(heights))
    stripes = np.where(beyond > threshold, heights, 0)

    real = _mirrored(heights, axis) | _on_a_step(heights, sectors.mean(axis=0) - heights)
    return np.where(real & (np.abs(heights) > _OUTSTANDING * usual), 0, stripes)


def _peaks(images: Array) -> Array:
    """What stands out from a running median. That would follow a slope, peaks and all, so the slope goes first."""
    level = images - _running_median(_slopes(images)).cumsum(axis=-1)
    return level - _running_median(level)


def _agreed(peaks: Array) -> tuple[Array, Array]:
    """The sectors' trimmed mean and its standard error. An edge that passes a pixel shows in only some sectors."""
    from scipy import ndimage

    count, cut = len(peaks), len(peaks) // 6
    ordered = np.sort(peaks, axis=0)
    clipped = np.clip(ordered, ordered[cut], ordered[count - 1 - cut])
    errors = clipped.std(axis=0, ddof=1) * np.sqrt(count) / (count - 2 * cut)
    errors = np.maximum(errors, ndimage.uniform_filter1d(errors, _WINDOW))  # few sectors may agree by chance
    return ordered[cut : count - cut].mean(axis=0), errors + np.float32(1e-6 * np.abs(peaks).max() + 1e-30)


def _mirrored(heights: Array, axis: Floats) -> np.ndarray:
    """Whether a like peak stands across the axis, give or take a pixel."""
    width = heights.shape[1]
    across = np.round(2 * axis[:, None] - np.arange(width)).astype(int)
    found = np.zeros(heights.shape, bool)
    for columns in (across - 1, across, across + 1):
        other = np.take_along_axis(heights, columns.clip(0, width - 1), axis=1)
        found |= (columns >= 0) & (columns < width) & (other * heights > _ALIKE * heights**2)
    return found


def _on_a_step(heights: Array, ground: Array) -> np.ndarray:
    """Whether the ground under a peak bends by a good part of its height."""
    from scipy import ndimage

    slopes = _slopes(ground)
    bend = ndimage.maximum_filter1d(slopes, 5) - ndimage.minimum_filter1d(slopes, 5)
    return bend > _STEP * np.abs(heights)


def _slopes(images: Array) -> Array:
    steps = np.diff(images)
    return np.concatenate([steps[..., 1:2], steps], axis=-1)


def _running_median(images: Array) -> Array:
    from scipy import ndimage

    reach = _WINDOW // 2
    padded = np.pad(images, [(0, 0)] * (images.ndim - 1) + [(reach, reach)], "reflect")
    # As one long line, for which SciPy has a much faster filter.
    return ndimage.median_filter(padded.ravel(), _WINDOW).reshape(padded.shape)[..., reach:-reach]
