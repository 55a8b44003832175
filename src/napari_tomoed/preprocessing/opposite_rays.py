"""The rays of a scan that were measured from both ends, sorted into parallel bundles.

A ray is named by its direction, and by the height and the side at which it passes the stated axis. If that axis is
right, the ray at (direction, height, side) is the one at (direction + 180°, height, −side). In a cone beam this is
exact only at the height of the source.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data import Scan
from ..data.lazy import Array, Lazy
from ..geometry import ConeBeam, Geometry
from ..geometry.grid import Floats
from ..geometry.trajectory import Trajectory

_MOST_VIEWS, _MOST_ROWS, _MOST_COLUMNS, _MOST_RAYS = 256, 64, 512, 2**16  # these bound the time
_SPREAD_VIEWS = 16  # from all round, for the moments
_DIRECTIONS = (8, 48)  # at least and at most, where the scan has them
_FEWEST_VIEWS, _FEWEST_COLUMNS = 4, 16
_WIDEST_GAP = 70  # degrees, between views that are interpolated
_LEAST_BLUR = 1.5  # pixels; with less, interpolation smooths the noise unevenly and draws the axis to half pixels
_CIRCULAR = 0.01  # of its distance, by which the source may leave a level circle


@dataclass(frozen=True, eq=False)
class Views:
    """Images as (height, side, view) on an upright detector through the axis, with NaN beyond the real one."""

    values: Array
    heights: Floats  # mm above the source, falling
    sides: Floats  # mm to the right of the axis, along an arc about the source
    angles: Floats  # of the source
    curvature: float  # 1 / the source's distance from the axis; 0 for a parallel beam

    @property
    def pitch(self) -> float:
        return float(self.sides[1] - self.sides[0])


@dataclass(frozen=True, eq=False)
class OppositeRays:
    """Arrays are (end, height, side, direction), with NaN where no view is near."""

    views: Views
    values: Array  # interpolated between views
    motion: Array  # by how much that changed them from the nearest view
    directions: Floats  # degrees
    reach: Floats  # degrees, over which each direction's rays were interpolated

    @property
    def travel(self) -> Floats:
        """Pixels, by which detail a third of the detector from the axis moves within each direction's reach."""
        return len(self.views.sides) / 3 * np.deg2rad(self.reach)

    @property
    def trust(self) -> Array:
        """From 1 down to 0, for directions that were interpolated much further than the best quarter."""
        usual = max(np.quantile(self.travel, 0.25), 0.5)
        return (1 / (1 + (self.travel / (1.5 * usual)) ** 4)).astype(np.float32)

    @property
    def slip(self) -> float:
        """Pixels, by which such detail would move the axis if the nearest views were taken for opposite ones."""
        apart = np.abs((self.directions[:, None] - self.views.angles + 90) % 180 - 90).min(axis=1)
        slips = len(self.views.sides) / 3 * np.deg2rad(np.minimum(apart, self.reach))
        return float(np.average(slips, weights=self.trust))

    def blur(self, share: float) -> float:
        """Pixels, that hide this share of the usual travel."""
        wanted = share * np.average(self.travel, weights=self.trust)
        return float(max(_LEAST_BLUR, min(wanted, len(self.views.sides) / 12)))


class _Stencil(NamedTuple):
    """Two neighbouring views, and where an angle lies from the first to the second."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    share: Floats
    reach: Floats  # the geometric mean of its distances from them; NaN if too far


def is_level_circle(geometry: Geometry) -> bool:
    """With detector rows that run across the axis, more or less."""
    vectors = geometry.vectors()
    height, distance = vectors.source[:, 0], np.hypot(*vectors.source.T[1:])
    steady = max(np.ptp(height), np.ptp(distance)) < _CIRCULAR * distance.mean()
    return bool(steady and np.abs(vectors.row[:, 0]).min() > math.sqrt(0.5) * geometry.pixel_size[0])


def reduced(scan: Scan) -> Scan | None:
    """The views that tell most of the axis, binned and loaded. None if there are too few."""
    chosen, (rows, columns) = _telling_views(scan.geometry), scan.geometry.detector_shape
    if len(chosen) < _FEWEST_VIEWS or columns < _FEWEST_COLUMNS:
        return None
    lazy = Scan(Lazy.over(scan.data), scan.geometry).select(chosen)
    return lazy.binned(math.ceil(rows / _MOST_ROWS), math.ceil(columns / _MOST_COLUMNS)).loaded()


def upright_views(scan: Scan) -> Views:
    geometry, images = scan.geometry, np.ascontiguousarray(np.moveaxis(scan.data, 0, -1))
    heights, sides = _seen(geometry)
    if isinstance(geometry, Trajectory):
        places = (pixels_at(geometry.select(view), heights[:, None], sides) for view in range(len(scan.data)))
        values = np.dstack([sampled(images[..., view, None], *place) for view, place in enumerate(places)])
    else:
        values = sampled(images, *pixels_at(geometry.select(0), heights[:, None], sides))
    return Views(values, heights, sides, _source_angles(geometry), _curvature(geometry))


def opposite_rays(views: Views) -> OppositeRays | None:
    """None if no ray was measured from both ends, or nearly so."""
    directions = _directions(views.angles)
    fan = np.rad2deg(views.sides * views.curvature)[:, None]
    stencil = _stencil(views.angles, np.array([directions + fan, directions + fan + 180]))
    mirrored = np.abs(views.sides[:, None] + views.sides).argmin(axis=1)
    reach = np.maximum(stencil.reach[0], stencil.reach[1, mirrored])
    usable = np.flatnonzero(np.isfinite(reach).sum(axis=0) >= _FEWEST_COLUMNS / 2)
    if not len(usable):
        return None
    reach = np.sqrt(np.nanmean(reach[:, usable] ** 2, axis=0))
    best = _best_of_each_sector(reach, int(np.clip(_MOST_RAYS // views.values[..., 0].size, *_DIRECTIONS)))
    chosen, side = usable[best], np.arange(len(fan))[:, None]
    before, after = (
        np.moveaxis(views.values[:, side, view[..., chosen]], 0, 1) for view in (stencil.first, stencil.second)
    )
    share = np.where(np.isnan(stencil.reach), np.nan, stencil.share).astype(np.float32)[:, None, :, chosen]
    values, motion = before + share * (after - before), (share - share.round().clip(0, 1)) * (after - before)
    return OppositeRays(views, values, motion, directions[chosen], reach[best])


def pixels_at(geometry: Geometry, heights: Floats, sides: Floats) -> Floats:
    """The rows and the columns that rays meet, in a geometry of one view."""
    vectors, curvature = geometry.vectors(), _curvature(geometry)
    level = vectors.source[0, 0] if curvature else 0
    direction = np.deg2rad(_source_angles(geometry)[0]) - sides * curvature
    distance = sides * np.sinc(sides * curvature / np.pi)
    points = np.broadcast_arrays(heights + level, distance * np.sin(direction), distance * np.cos(direction))
    rows, columns, _ = vectors.project(np.reshape(points, (3, -1)).T)
    return np.reshape([rows, columns], (2, *points[0].shape))


def sampled(stack: Array, rows: Floats, columns: Floats) -> Array:
    """Bilinear values of all images in a (row, column, image) stack, and NaN beyond them."""
    height, width = stack.shape[:2]
    inside = (np.abs(rows - (height - 1) / 2) <= height / 2) & (np.abs(columns - (width - 1) / 2) < width / 2 - 0.49)
    rows = rows.clip(0, height - 1)
    top, left = rows.astype(int), columns.astype(int).clip(0, width - 2)
    down, right = (
        part.astype(np.float32)[..., None] for part in (rows - top, np.where(inside, columns - left, np.nan))
    )

    def along(row: NDArray[np.intp]) -> Array:
        first = stack[row, left]
        return first + right * (stack[row, left + 1] - first)

    upper = along(top)
    return upper + down * (along(np.minimum(top + 1, height - 1)) - upper) if down.any() else upper


def _source_angles(geometry: Geometry) -> Floats:
    _, y, x = geometry.vectors().source.T
    return np.rad2deg(np.arctan2(x, -y))


def _curvature(geometry: Geometry) -> float:
    return float(1 / np.hypot(*geometry.vectors().source.T[1:]).mean()) if isinstance(geometry, ConeBeam) else 0.0


def _seen(geometry: Geometry) -> tuple[Floats, Floats]:
    """The heights and sides that the detector sees, a pixel apart."""
    steps = np.divide(geometry.pixel_size, geometry.magnification)
    vectors, (rows, columns) = geometry.select(0).vectors(), geometry.detector_shape
    ray = vectors.directions(vectors.centre)[0]
    to_axis = -np.dot(vectors.centre[0, 1:], ray[1:]) / np.dot(ray[1:], ray[1:])
    z, y, x = vectors.centre[0] + to_axis * ray
    angle = np.deg2rad(_source_angles(geometry)[0])
    height, side = z - (0 if vectors.parallel else vectors.source[0, 0]), x * np.cos(angle) + y * np.sin(angle)
    return height - steps[0] * (np.arange(rows) - (rows - 1) / 2), side + steps[1] * (
        np.arange(columns) - (columns - 1) / 2
    )


def _telling_views(geometry: Geometry) -> NDArray[np.intp]:
    """One view for each angle. Of very many, some from all round, and more of those that have another across from
    them, give or take the fan."""
    angles, views = np.unique(geometry.angles.round(3) % 360, return_index=True)
    if len(angles) < _FEWEST_VIEWS:
        return views
    distance = geometry.source_detector if isinstance(geometry, ConeBeam) else np.inf
    half_fan = geometry.detector_shape[1] * geometry.pixel_size[1] / 2 / distance
    reach = 2 * np.rad2deg(np.arctan(half_fan)) + 8 * np.median(np.diff(angles))
    turns = np.r_[angles - 360, angles, angles + 360, angles + 720]
    opposed = np.searchsorted(turns, angles + 180 + reach) > np.searchsorted(turns, angles + 180 - reach)
    others = _thinned(views[~opposed], math.ceil(_SPREAD_VIEWS * np.mean(~opposed)))
    return np.union1d(_thinned(views[opposed], _MOST_VIEWS), others)


def _thinned(views: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    return views[np.linspace(0, len(views) - 1, min(len(views), most)).round().astype(int)]


def _directions(angles: Floats) -> Floats:
    """Midway between each view and the one most nearly opposite. Both ends are then interpolated equally far, and
    most of the error of that cancels."""
    beyond = (angles - angles[:, None]) % 360 - 180
    midway = angles + beyond[np.arange(len(angles)), np.abs(beyond).argmin(axis=1)] / 2
    midway = np.sort(midway % 180)
    return midway[np.diff(midway, prepend=midway[-1] - 180) > 1e-3]


def _best_of_each_sector(reach: Floats, count: int) -> NDArray[np.intp]:
    sectors = np.arange(len(reach)) * count // len(reach)
    order = np.lexsort((reach.round(1), sectors))
    return order[np.unique(sectors[order], return_index=True)[1]]


def _stencil(angles: Floats, wanted: Floats) -> _Stencil:
    """The views on either side, or across a gap the last two, for at most one step beyond them."""
    views, wanted = np.argsort(angles % 360), wanted % 360
    ring = np.concatenate([angles[views] % 360 + turn for turn in (-360, 0, 360)])
    candidates = np.searchsorted(ring, wanted, "right") - 1 + np.array([0, -1, 1])[:, None, None, None]
    behind, ahead = wanted - ring[candidates], ring[candidates + 1] - wanted
    share = behind / np.maximum(behind + ahead, 1e-9)
    bridged = (behind + ahead <= _WIDEST_GAP) | (np.minimum(np.abs(behind), np.abs(ahead)) < 0.01)
    reach = np.where(bridged & (np.abs(share - 0.5) < 1.55), np.sqrt(np.abs(behind * ahead)), np.inf)
    best = np.where(reach[0] < 1.5 * reach.min(axis=0) + 1e-3, 0, reach.argmin(axis=0))[None]
    left, share, reach = (np.take_along_axis(part, best, axis=0)[0] for part in (candidates, share, reach))
    gaps = np.diff(ring)
    steps = gaps[gaps <= max(_WIDEST_GAP, gaps.min())]
    reach[reach > min(_WIDEST_GAP / 2, 1.5 * np.quantile(steps, 0.7))] = np.nan
    return _Stencil(views[left % len(views)], views[(left + 1) % len(views)], share, reach)
