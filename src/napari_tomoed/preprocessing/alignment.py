"""Where the axis is and which way the part turned, found from rays that were measured from both ends."""

import functools
from dataclasses import dataclass

import numpy as np

from ..data import Scan
from ..geometry import ConeBeam, Geometry
from ..grid import Floats
from ..lazy import Array, Lazy, block_means
from ..trajectory import Trajectory

_MOST_VIEWS, _REFERENCE_VIEWS, _BANDS = 400, 64, 8
_COARSEST = 96  # columns, at least, of the first search
_LEAST_OVERLAP = 0.1  # of the detector's width
_TRUSTED = 0.2  # a mismatch above this says that no column fits
_CLEAR = 0.7  # the other direction must bring the mismatch down to this share
_NEGLIGIBLE = 0.2  # pixels


@dataclass(frozen=True)
class Alignment:
    column: float  # on which the axis projects, counted from the first pixel's centre
    flipped: bool  # the part turned the other way than the angles say
    mismatch: float  # 1 − the correlation between the two ends of the rays


def align(scan: Scan, may_flip: bool = True) -> Alignment | None:
    """None if the scan has no opposite rays or they agree nowhere."""
    geometry, views = scan.geometry, _opposed_views(scan.geometry)
    if not len(views) or geometry.detector_shape[1] < 16:
        return None
    bands, angles = _bands(scan, views), geometry.angles[views]
    spread = geometry.pixel_size[1] / geometry.source_detector if isinstance(geometry, ConeBeam) else 0.0
    signs = (1, -1) if may_flip and spread and not isinstance(geometry, Trajectory) else (1,)
    fits = [_search(bands, sign * angles, spread) for sign in signs]
    flipped = len(fits) > 1 and fits[1][1] < _CLEAR * fits[0][1] - 1e-4
    column, mismatch = fits[flipped]
    return Alignment(column, flipped, mismatch) if mismatch < _TRUSTED else None


def corrected(geometry: Geometry, examined: Geometry, found: Alignment | None) -> tuple[Geometry, tuple[str, ...]]:
    """`geometry` with what was found, and notes on that. It may be a binned or cropped version of the one examined."""
    if not found:
        return geometry, ("the axis could not be checked: the scan has no opposite rays that agree",)
    notes = ["the images show the opposite direction of rotation, so the angles were negated"] if found.flipped else []
    if abs(move := found.column - examined.axis_column) > _NEGLIGIBLE:
        geometry = geometry.with_axis_at(geometry.axis_column + move * examined.pixel_size[1] / geometry.pixel_size[1])
        notes.append(f"the images move the axis by {move:+.2f} px, to {geometry.describe_axis()}")
    return geometry.reversed() if found.flipped else geometry, tuple(notes)


class Correction:
    """Examines a scan once, when first asked."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan

    @functools.cached_property
    def _found(self) -> Alignment | None:
        return align(self._scan)

    def __call__(self, geometry: Geometry) -> tuple[Geometry, tuple[str, ...]]:
        return corrected(geometry, self._scan.geometry, self._found)

    def __deepcopy__(self, memo: dict) -> "Correction":
        return self


def _opposed_views(geometry: Geometry) -> np.ndarray:
    """The views that have another across from them, give or take the fan, thinned to a few hundred."""
    angles, views = np.unique(geometry.angles.round(4) % 360, return_index=True)
    if len(angles) < 4:
        return views[:0]
    half_fan = geometry.detector_shape[1] * geometry.pixel_size[1] / 2 / getattr(geometry, "source_detector", np.inf)
    reach = 2 * np.rad2deg(np.arctan(half_fan)) + 3.5 * np.median(np.diff(angles))
    turns = np.r_[angles - 360, angles, angles + 360, angles + 720]
    views = views[np.searchsorted(turns, angles + 180 + reach) > np.searchsorted(turns, angles + 180 - reach)]
    return views[np.unique(np.linspace(0, len(views) - 1, _MOST_VIEWS).round().astype(int))] if len(views) else views


def _bands(scan: Scan, views: np.ndarray) -> Array:
    """Sinograms of bands of rows, as (view, column, band). Near the source's plane, opposite rays are the same ray,
    so a cone beam uses the rows there, unless they show much less than the others."""
    (rows, _), geometry = scan.geometry.detector_shape, scan.geometry
    height = max(1, rows // (4 * _BANDS))
    bands = np.moveaxis(Lazy.over(scan.data).picked(views).binned(height, 1)[:], 1, 2)
    contrast = bands.var(axis=(0, 1))
    level = ((rows - 1) / 2 - geometry.detector_offset[0] / geometry.pixel_size[0] + 0.5) / height - 0.5
    distance = np.abs(np.arange(len(contrast)) - level) if isinstance(geometry, ConeBeam) else -contrast
    usable = np.flatnonzero(contrast >= 0.1 * contrast.max())
    return np.ascontiguousarray(bands[..., usable[np.argsort(distance[usable])[:_BANDS]]])


def _search(bands: Array, angles: Floats, spread: float) -> tuple[float, float]:
    """The best column, from coarse to fine, and its mismatch at the coarsest level, where noise counts least."""
    width, order = bands.shape[1], np.argsort(angles % 360)
    bands, angles = bands[order], angles[order] % 360
    factor, column, first = 2 ** max(0, int(np.log2(width / _COARSEST))), None, None
    while factor:
        binned = block_means(bands[:, : width // factor * factor], (1, factor, 1))
        count = binned.shape[1]
        sums = np.arange(int(_LEAST_OVERLAP * count), int((2 - _LEAST_OVERLAP) * count) - 1)  # twice the axis column
        if column is not None:
            sums = sums[np.argsort(np.abs(sums - 2 * ((column + 0.5) / factor - 0.5)))[:9]]
            sums.sort()
        scores = np.array([_mismatch(binned, angles, total, spread * factor) for total in sums.tolist()])
        best = int(np.clip(scores.argmin(), 1, len(sums) - 2))
        before, at, after = scores[best - 1 : best + 2]
        vertex = np.clip((before - after) / (2 * max(before - 2 * at + after, 1e-12)), -1, 1)
        column = ((sums[best] + vertex) / 2 + 0.5) * factor - 0.5
        first = at if first is None else first
        factor //= 2
    return float(column or 0), float(first or 0)


def _mismatch(bands: Array, angles: Floats, total: int, spread: float) -> float:
    """Between each ray and its opposite, if columns u and `total` − u mirror each other."""
    width = bands.shape[1]
    columns = np.arange(max(0, total - width + 1), min(width, total + 1))
    views = np.unique(np.linspace(0, len(angles) - 1, _REFERENCE_VIEWS).astype(int))
    opposite = (angles[views, None] + 180 - 2 * np.rad2deg(np.arctan((columns - total / 2) * spread))) % 360

    # Interpolate between neighbouring views, or go up to one step beyond the end of a short scan.
    ring = np.r_[angles[-2:] - 360, angles, angles[:2] + 360]
    gaps, left = np.diff(ring), np.searchsorted(ring, opposite, "right") - 1
    hole = gaps[left] > 3 * np.median(gaps)
    left = np.where(hole, np.where(opposite - ring[left] < gaps[left] / 2, left - 1, left + 1), left)
    share = (opposite - ring[left]) / gaps[left]
    valid = (np.abs(share - 0.5) < 1.55) & (gaps[left] <= 3 * np.median(gaps))
    if valid.sum() < 0.5 * len(columns):
        return 1.0
    view, column = np.nonzero(valid)
    before, after = (bands[(left[valid] + step - 2) % len(angles), total - columns[column]] for step in (0, 1))
    ours = bands[views[view], columns[column]]
    theirs = before + share[valid, None].astype(np.float32) * (after - before)
    ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    # The scan's own variance keeps an overlap of empty air from counting as a match.
    idle = 1e-3 * float(bands[views].var()) * ours.size + 1e-30
    return float((np.square(ours - theirs).sum() + idle) / (np.square(ours).sum() + np.square(theirs).sum() + idle))
