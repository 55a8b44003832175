"""The few rays of a scan on which a curve is fitted, and the voxels that they cross."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ...data import Array, Scan
from ...data.hardening import scatter_field
from ...data.lazy import block_means
from ...geometry import ConeBeam, Geometry
from ...geometry.grid import Floats, Grid
from ...geometry.trajectory import Trajectory
from ...parameters.choices import BackendName
from ...progress import Progress, Steps
from ...projection.operator import Projector
from ...reconstruction.coupling import ray_density
from ...reconstruction.estimates import smoothed, spread_views
from ...reconstruction.surroundings.outline import Mask, outline
from .curve import Curve

_FEWEST_VIEWS, _MOST_VIEWS = 20, 60  # that are read; the former of a huge scan
_MOST_READ = 2**27  # pixels
_WIDEST = 512  # pixels
_FAN_VOXELS, _CONE_VOXELS = 128**2, 48**3
_FAN_HEIGHT = 1 / 128  # of the detector's width
_STEADY = 0.1  # rows that differ by this share from those that their rays stray into count half
_MOST_ROLL = 2  # degrees, up to which rows are taken as level
_NEARLY_AIR, _FAINTEST = (
    0.03,
    0.01,
)  # of the longest line integral: air's level may be the former, its spread the latter


@dataclass(frozen=True, eq=False)
class Band:
    """`scan` is finer than `grid` by `binning`, because a curve must be applied before pixels are merged."""

    scan: Scan
    shade: Array  # the share of the light that the part takes from each pixel's wide surroundings
    binning: tuple[int, int]
    grid: Grid
    hull: Mask  # the voxels that no view shows as air
    truncated: bool

    @property
    def geometry(self) -> Geometry:
        return self.scan.geometry.binned(*self.binning)

    def binned(self, values: ArrayLike) -> Floats:
        rows, columns = np.multiply(self.geometry.detector_shape, self.binning)
        return block_means(np.asarray(values, np.float32)[:, :rows, :columns], (1, *self.binning)).astype(float)

    def paths(self, curve: Curve) -> Floats:
        """For each binned pixel, in the curve's unit."""
        return self.binned(curve.paths(np.asarray(self.scan.data), self.shade))


def overview(scan: Scan) -> Steps[Scan]:
    """Some of the views, binned and in memory."""
    shape = scan.geometry.detector_shape
    count = int(np.clip(_MOST_READ // math.prod(shape), _FEWEST_VIEWS, _MOST_VIEWS))
    scan = scan.select(spread_views(scan, count)).binned(math.ceil(max(shape) / _WIDEST))
    images = []
    for first in range(0, len(scan.data), 4):
        yield Progress("Reading views", first / len(scan.data))
        images.append(scan.data[first : first + 4])
    return Scan(np.concatenate(images), scan.geometry, scan.known_grid)


def longest(scan: Scan) -> float:
    """The longest line integral, without its noise."""
    return float(np.quantile(smoothed(np.asarray(scan.data)).max(axis=1), 0.998))


def bands(scan: Scan, spread: float, backend: BackendName) -> list[Band]:
    """Fans at up to three heights, the most telling one first. Where no rows make a fan, the whole cone."""
    shade = 1 - scatter_field(np.exp(-np.asarray(scan.data)), 1, 1, spread)
    fans = [_band(_fan(scan, rows), shade[:, rows].mean(axis=1, keepdims=True), backend) for rows in _fan_rows(scan)]
    return fans or [_band(scan, shade, backend)]


def _fan_rows(scan: Scan) -> list[slice]:
    """Rows with long paths, whose rays stray only into heights at which the part looks the same."""
    geometry, (rows, columns) = scan.geometry, scan.geometry.detector_shape
    if rows == 1:
        return [slice(0, 1)]
    if isinstance(geometry, Trajectory) or abs(geometry.detector_roll) > _MOST_ROLL:
        return []
    height = min(rows, math.ceil(_FAN_HEIGHT * columns))
    coarse = scan.select(spread_views(scan, 8)).binned(height)
    images = ndimage.uniform_filter1d(coarse.data, 5)
    levels, strays = np.arange(images.shape[1]), _strays(coarse.geometry)
    change = np.maximum(
        *(
            np.square(images[:, (levels + side * strays).clip(0, levels[-1])] - images).mean(axis=(0, 2))
            for side in (-1, 1)
        )
    )
    energy = np.square(images).mean(axis=(0, 2)) + 1e-30
    peaks = images.max(axis=2).mean(axis=0)
    merits = peaks / (1 + change / (energy * _STEADY**2))
    if merits.max() < peaks.max() / 4:
        return []
    shaded = np.flatnonzero(peaks > peaks.max() / 10)
    best = [part[merits[part].argmax()] for part in np.array_split(shaded, min(3, len(shaded)))]
    first, *others = sorted(best, key=lambda level: -merits[level])
    steady = [level for level in others if merits[level] > max(peaks[level] / 2, peaks.max() / 4)]
    return [slice(level * height, (level + 1) * height) for level in (first, *steady)]


def _strays(geometry: Geometry) -> np.ndarray:
    """By how many rows each row's rays rise or fall within the part; at least one."""
    (rows, columns), (height, width) = geometry.detector_shape, geometry.pixel_size
    off_centre = np.abs(np.arange(rows) - (rows - 1) / 2 + geometry.detector_offset[0] / height)
    half_fan = columns * width / 2 / geometry.source_detector if isinstance(geometry, ConeBeam) else 0
    rolled = abs(math.radians(geometry.detector_roll)) * columns * width / 2 / height
    return np.ceil(off_centre * half_fan + rolled).astype(int).clip(min=1)


def _fan(scan: Scan, rows: slice) -> Scan:
    """The mean of these rows, as if it lay in the plane of the source."""
    row = scan.cropped(rows, slice(None)).binned(rows.stop - rows.start, 1)
    if isinstance(row.geometry, Trajectory):
        return row
    return Scan(
        row.data, row.geometry.changed(detector_offset=(0.0, row.geometry.detector_offset[1]), detector_roll=0.0)
    )


def _band(scan: Scan, shade: Array, backend: BackendName) -> Band:
    flat = scan.geometry.detector_shape[0] == 1
    rough = scan.binned(math.ceil(scan.geometry.detector_shape[1] / (128 if flat else 64)))
    view = rough.geometry.default_grid()
    found = outline(rough, view, backend)
    view = view.padded([(0, 0) if flat else found.overhang[0], (0, 0), (0, 0)])
    box = view.cropped(*next(iter(ndimage.find_objects(_hull(rough, view, backend).astype(int))), [slice(None)]))

    pixel = np.array(scan.geometry.default_grid().voxel_size)
    across = box.extent / pixel
    factor = math.ceil(
        (across[1:].prod() / _FAN_VOXELS) ** (1 / 2) if flat else (across.prod() / _CONE_VOXELS) ** (1 / 3)
    )
    grid = Grid(np.ceil(across / factor) + (0 if flat else 2, 2, 2), factor * pixel, box.offset)
    rows, columns = scan.geometry.vectors().shadow(grid)
    scan = scan.cropped(rows, columns)
    down, right = np.minimum(factor, scan.geometry.detector_shape).tolist()
    hull = _hull(scan.binned(down, right), grid, backend)
    return Band(scan, shade[:, rows, columns], (down, right), grid, hull, found.truncated)


def _hull(scan: Scan, grid: Grid, backend: BackendName) -> Mask:
    images, top = smoothed(np.asarray(scan.data)), longest(scan)
    faint = images[images < _NEARLY_AIR * top]
    level = np.median(faint) if faint.size else 0
    air = ndimage.maximum_filter(images, (1, 3, 3)) < level + _FAINTEST * top
    rows, columns = scan.geometry.detector_shape
    wide = scan.geometry.changed(detector_shape=(rows, 3 * columns))
    air = np.pad(air, [(0, 0), (0, 0), (columns, columns)], "edge")  # air at the detector's side goes on beyond it
    return Projector(wide, grid, backend).T(air) < ray_density(wide, grid) / 2
