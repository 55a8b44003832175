"""A pixel's constant error is a narrow stripe in the sinogram, and a ring in the volume.

Stripes are found in the bends, or second differences along a row, on which the views agree. The part makes such
bends too, wherever it is round and centred. Those lie on both sides of the axis, and no stripe explains them wholly.
`benchmarks/intensity.py` checks the constants.
"""

import numpy as np

from ..data.lazy import Array, Lazy
from ..geometry import Geometry
from ..geometry.grid import Floats
from .air import Mask

_VIEWS, _READ_VALUES = (200, 2000), 2**28  # at least and at most; between those, as many as make this
_SECTORS = 12
_AT_ONCE = 2**16  # pixels
_PRICE = 0.6  # of a stripe's pixel; a stripe removes four times its height in bends, so four pixels still pay well
_ROUNDS = 16
_NEAR = 40  # columns
_LONE = 2.5  # a stripe's height over the bends' standard error, at least; noise alone gives 0.4
_STRIPED = 1.1  # the median bend over its standard error, from which all pixels have errors; noise gives 0.67
_FOLLOWED = 0.05  # the share of noise and usual stripe, down to which such a detector's bends are followed
_OUTSTANDING = 3  # times the usual stripe
_ALIKE = 0.3  # a feature over its mirror image, at least, since the pixels sample the two differently
_UNEXPLAINED = 0.3  # the bend that is left beside an edge, over its peak, at least
_STEP = 0.25  # over the peak; the thinnest tube steps by 0.3


def pixel_errors(values: Lazy, geometry: Geometry) -> Array:
    errors, (views, rows, columns) = np.zeros(values.shape[1:], np.float32), values.shape
    if views < 3 or columns < 8:
        return errors
    axis = _axis_columns(geometry)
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


def _sector_means(values: Lazy, geometry: Geometry) -> Array:
    """The mean view of each of a few ranges of angles."""
    order = np.argsort(geometry.angles)
    count = int(np.clip(_READ_VALUES * len(values) // values.size, *_VIEWS))
    chosen = order[np.unique(np.linspace(0, len(values) - 1, count).astype(int))]
    means = np.zeros((min(_SECTORS, len(chosen)), *values.shape[1:]), np.float32)
    for mean, views in zip(means, np.array_split(chosen, len(means)), strict=True):
        for view in views.tolist():
            mean += values[view]
        mean /= len(views)
    return means


def _errors(sectors: Array, axis: Floats) -> Floats:
    bends, noise = _agreed(np.diff(sectors, 2))
    noise += 1e-5 * np.ptp(sectors) + 1e-12
    striped = np.median(np.abs(bends) / noise) > _STRIPED and _alternate(bends)
    # Where every pixel needs a correction, the noise of the mean view may as well go with it.
    usual = _usual_stripe(bends) if striped else np.zeros(sectors.shape[1:])
    heights = _stripes(bends, _FOLLOWED * (noise + usual[:, 1:-1]) if striped else noise, usual)
    sizes, noise = np.abs(heights), _widened(noise)

    left = _around(_widened(np.abs(bends - np.diff(heights, 2))), 2)
    ground = sectors.mean(axis=0) - heights
    real = _paired(heights, left, noise, usual, axis)
    real |= _on_a_lone_step(sizes, ground, left, axis) & (sizes > _OUTSTANDING * usual)
    real = _around(np.where(real, sizes, 0), 2) > sizes / 2  # and the lesser peaks beside them
    return np.where(~real & (striped | (sizes > _LONE * noise)), heights, 0)


def _paired(heights: Floats, left: Floats, noise: Floats, usual: Floats, axis: Floats) -> Mask:
    """Whether a like peak stands across the axis; or on both sides a bend is `left` that no stripe explains."""
    peaks = (_across(heights, axis) * heights > _ALIKE * heights**2) & (np.abs(heights) > _OUTSTANDING * usual)
    edges = (left > np.maximum(_UNEXPLAINED * np.abs(heights) + noise, usual)) & (_across(left, axis) > _ALIKE * left)
    return peaks | edges


def _on_a_lone_step(sizes: Floats, ground: Floats, left: Floats, axis: Floats) -> Mask:
    """Where the other side of the axis cannot tell: whether the ground before and after a peak fails to line up."""
    width = ground.shape[1]
    padded = np.pad(ground, [(0, 0), (8, 8)], "edge")
    far_before, before, after, far_after = (padded[:, 8 + step :][:, :width] for step in (-8, -3, 3, 8))
    slope_before, slope_after = (before - far_before) / 5, (far_after - after) / 5
    miss = np.abs(after - before - 3 * (slope_before + slope_after)) + 3 * np.abs(slope_after - slope_before)
    alone = np.isnan(_across(sizes, axis)) & (left > _UNEXPLAINED / 5 * sizes)
    alone[:, :3] = alone[:, -3:] = True  # what would be left lies beyond the detector
    return alone & (miss > _STEP * sizes)


def _agreed(bends: Array) -> tuple[Floats, Floats]:
    """The sectors' trimmed mean and its standard error. An edge that passes a pixel shows in only some sectors."""
    from scipy import ndimage

    count, cut = len(bends), len(bends) // 4
    ordered = np.sort(bends, axis=0)
    clipped = np.clip(ordered, ordered[cut], ordered[count - 1 - cut])
    kept = count - 2 * cut
    errors = clipped.std(axis=0, ddof=1) * np.sqrt(count) / kept * max(1, _SECTORS / 2 / kept)  # few say little
    errors = np.maximum(errors, ndimage.uniform_filter1d(errors, 9))  # a few sectors may agree by chance
    return ordered[cut : count - cut].mean(axis=0).astype(float), errors.astype(float)


def _alternate(bends: Floats) -> bool:
    """The bends of pixels' errors change sign more often than not, even if blurred. A part's seldom do."""
    products = bends[:, 1:] * bends[:, :-1]
    return bool(np.count_nonzero(products < 0) > np.count_nonzero(products > 0))


def _usual_stripe(bends: Floats) -> Floats:
    """Near each pixel, since errors grow with the thickness. A median bend is 1.2 to 1.7 standard deviations."""
    from scipy import ndimage

    padded = np.pad(np.abs(bends), [(0, 0), (_NEAR + 1, _NEAR + 1)], "reflect")
    # As one long line, for which SciPy has a much faster filter.
    return ndimage.median_filter(padded.ravel(), 2 * _NEAR + 1).reshape(padded.shape)[:, _NEAR:-_NEAR] / 1.3


def _stripes(bends: Floats, noise: Floats, usual: Floats) -> Floats:
    """Minimises Σ |bends − Δ² stripes| + price · Σ |stripes|, by reweighted least squares.

    A ground that bends only one way, however much, gives none. The sums are rounded off below `noise` and `usual`.
    """
    from scipy.linalg import solveh_banded

    stripes, least = np.zeros((len(bends), bends.shape[1] + 2)), _widened(noise) + usual
    weights, prices = np.ones(bends.shape), np.ones(stripes.shape)
    for _ in range(_ROUNDS):
        padded = np.pad(weights, [(0, 0), (2, 2)])
        before, at, after = padded[:, :-2], padded[:, 1:-1], padded[:, 2:]
        bands = np.array([before + 4 * at + after + prices, -2 * (at + after), after]).reshape(3, -1)
        pull = np.diff(np.pad(weights * bends, [(0, 0), (2, 2)]), 2)
        stripes = solveh_banded(bands, pull.ravel(), lower=True, check_finite=False).reshape(stripes.shape)
        weights = 1 / np.sqrt((bends - np.diff(stripes, 2)) ** 2 + noise**2)
        prices = _PRICE / np.sqrt(stripes**2 + least**2)
    return stripes


def _across(heights: Floats, axis: Floats) -> Floats:
    """The highest value of like sign at each pixel's mirror image or next to it; NaN if that is off the detector."""
    columns, signs = np.arange(heights.shape[1]), np.where(heights < 0, -1, 1)
    mirror = np.round(2 * axis[:, None] - columns).astype(int)
    near = mirror + np.array([-1, 0, 1])[:, None, None]
    near = np.where((near == columns) & (np.abs(columns - axis[:, None]) > 0.45), mirror, near)  # not itself
    found = np.take_along_axis(heights[None], near.clip(0, columns[-1]), axis=2)
    return np.where((mirror > 2) & (mirror < columns[-1] - 2), signs * np.max(signs * found, axis=0), np.nan)


def _around(values: Floats, reach: int) -> Floats:
    from scipy import ndimage

    return ndimage.maximum_filter1d(values, 2 * reach + 1)


def _widened(bends: Floats) -> Floats:
    """With a value for the first and last column too."""
    return np.pad(bends, [(0, 0), (1, 1)], "edge")
