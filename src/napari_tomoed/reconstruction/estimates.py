"""What a scan says about its own noise and its part's attenuation."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..data import Array, Scan

_SAMPLE = 2**20  # pixels that an estimate looks at, roughly
_LEVELS = 6
_BAND = 16  # rows
_MAD_TO_DEVIATION = 1.4826


def spread_views(scan: Scan, most: int) -> NDArray[np.intp]:
    """The indices of up to so many views, from the first angle to the last, whatever their order."""
    order = np.argsort(scan.geometry.angles, kind="stable")
    return order[np.linspace(0, len(order) - 1, min(most, len(order))).round().astype(int)]


def _some_views(scan: Scan, pixels: int = _SAMPLE) -> Array:
    """About so many pixels: some of the views, and if even two are too many, bands of their rows."""
    order = np.argsort(scan.geometry.angles % 360, kind="stable")
    views = scan.data[order[:: min(-(-scan.data.size // pixels), max(1, len(order) // 2))]]
    stride = views.size // pixels
    if stride < 2 or views.shape[1] < 2 * _BAND:
        return views
    return views[:, : views.shape[1] // _BAND * _BAND].reshape(-1, _BAND, views.shape[2])[::stride]


def smoothed(views: Array) -> Array:
    return ndimage.uniform_filter(views, (1, 3, 3))


def _detail(views: Array) -> Array:
    """High-order differences, which remove the image. Their median ignores its edges, and is the noise's deviation."""
    rows, columns = views.shape[1:]
    down, across = min(4, rows // 6 * 2), min(4, columns - 1)
    gain = math.sqrt(math.comb(2 * down, down) * math.comb(2 * across, across))
    return np.abs(np.diff(np.diff(views, down, axis=1), across, axis=2)) * np.float32(_MAD_TO_DEVIATION / gain)


def noise_deviation(views: Array) -> float:
    """In a typical pixel."""
    detail = _detail(views).ravel()
    return float(np.median(detail[:: 1 + len(detail) // 2**14]))


class NoiseProfile:
    """The noise's deviation at several levels of the line integral: counted photons get noisier with thickness."""

    def __init__(self, scan: Scan, pixels: int = _SAMPLE) -> None:
        views = _some_views(scan, pixels)
        detail = _detail(views)
        down, across = np.subtract(views.shape, detail.shape)[1:]
        level = smoothed(views)[:, down // 2 :, across // 2 :][:, : detail.shape[1], : detail.shape[2]]
        top = max(float(np.quantile(level, 0.999)), 1e-30)
        band = np.clip(level * (_LEVELS / top), 0, _LEVELS - 1).astype(np.int8)
        members = [inside for index in range(_LEVELS) if (inside := band == index).any()]
        self.levels = np.array([level[inside].mean() for inside in members], float)
        self.counts = np.array([np.count_nonzero(inside) for inside in members])
        self.deviations = np.array([np.median(detail[inside]) for inside in members], float)
        self._weights = scan.photon_weights(np.minimum(self.levels, self.levels[0] + 50))

    def through_part(self, weights: NDArray[np.float64] | float = 1.0) -> float:
        """The rms of weights · noise over rays, each counted by how much of the part it crosses."""
        share = self.counts * np.maximum(np.abs(self.levels), 1e-30)
        return float(np.sqrt(np.average((weights * self.deviations) ** 2, weights=share)))

    def true_deviations(self, least: float) -> NDArray[np.float64]:
        """Fine detail passes for noise too, but real noise grows from the air's, which is taken to be at least `least`,
        no faster than that of counted photons."""
        counted = max(self.deviations[0], least) * np.sqrt(self._weights[0] / self._weights)
        return np.minimum(self.deviations, counted)

    def true_share(self, least: float) -> float:
        """Of the noise through the part."""
        shares = self.true_deviations(least) / np.maximum(self.deviations, 1e-30)
        return self.through_part(shares) / (self.through_part() or 1)

    def mean_square(self, weights: NDArray[np.float64] | float = 1.0) -> float:
        """The mean of weights · noise² over all rays."""
        return float(np.average(weights * self.deviations**2, weights=self.counts))


def typical_attenuation(scan: Scan) -> float:
    """The longest line integral over the part's width: within a small factor of its material's attenuation."""
    profiles = np.abs(smoothed(_some_views(scan))).max(axis=1)
    longest = float(np.quantile(profiles, 0.995)) or float(profiles.max())
    columns = max(1, np.count_nonzero(profiles > 0.2 * longest, axis=1).max())
    return longest / (columns * scan.geometry.pixel_size[1] / scan.geometry.magnification) or 1.0
