"""How far a part reaches beyond a grid, judged by its shadows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...data import Scan
from ...geometry.grid import Floats, Grid
from ...geometry.vectors import ViewVectors
from ...parameters.choices import BackendName
from ...projection.operator import Projector
from ..coupling import ray_density
from ..estimates import noise_deviation, smoothed, spread_views
from .continuation import continued

type Mask = NDArray[np.bool_]

_VIEWS = 16  # that are looked at
_FAINTEST = 0.03  # of the longest line integral; air in measured scans reads up to 0.02
_BETWEEN_VIEWS = 1.03  # a corner may lie this much further out than any of the views shows
_SLACK = 0.1  # voxels by which rays may pass the outermost voxel centres
_BLIND = 0.25  # the sine of the angle within which rays must lie to a plane, to locate material across it


@dataclass(frozen=True, eq=False)
class Outline:
    """`overhang` counts the voxels to add before and after each axis, as (3, 2), to hold all that the rays cross."""

    overhang: NDArray[np.intp]
    truncated: bool = False  # the part is wider than the detector, so its extent is a guess


INSIDE = Outline(np.zeros((3, 2), np.intp))


def outline(scan: Scan, grid: Grid, backend: BackendName, negligible: float = 0.0) -> Outline:
    """Of all that `scan` shows. The part counts as inside if the grid can cast all but a `negligible` share of it."""
    if scan.part and grid.contains(scan.part.grid):
        return INSIDE
    scan = scan.select(spread_views(scan, _VIEWS)).loaded()
    vectors, images = scan.geometry.vectors(), smoothed(scan.data)
    material = images > max(_FAINTEST * float(images.max()), 1.5 * noise_deviation(scan.data))
    solid = ndimage.minimum_filter(material, (1, 3, 3))  # which undoes the smoothing's spread
    if not solid.any():
        return INSIDE

    rim = solid & ~ndimage.minimum_filter(solid, (1, 3, 3), mode="constant")
    nearest, directions = _rays(vectors, *np.nonzero(rim))
    radius = _BETWEEN_VIEWS * float(_distance(nearest).max())
    truncated = _is_truncated(solid, vectors)
    if truncated:
        radius = max(radius, _continued_radius(scan, solid))
    if not vectors.parallel:  # the corners of a grid must clear the source
        radius = min(radius, 0.65 * _distance(vectors.source).min())
    overhang = _overhang(grid, radius, _heights(nearest, directions, radius), vectors)
    if truncated:  # as for a plate that was only seen from one side: the grid is all that tells where it lies
        overhang[np.abs(directions).min(axis=0) > _BLIND] = 0

    touches = solid[..., [0, -1]].any() or (solid.shape[1] > 1 and solid[:, [0, -1]].any())
    if overhang.any() and (touches or _uncast(scan, grid, backend, material, solid) > negligible):
        return Outline(overhang, truncated)
    return INSIDE


def distances_from_axis(vectors: ViewVectors) -> Floats:
    """Of each column's middle ray in the first view, in mm."""
    rows, columns = vectors.detector_shape
    return _distance(_rays(vectors, np.zeros(columns, int), np.full(columns, rows // 2), np.arange(columns))[0])


def _is_truncated(solid: Mask, vectors: ViewVectors) -> bool:
    """The near edge of a displaced detector does not count: the opposite views see beyond it."""
    edges = distances_from_axis(vectors)[[0, -1]]
    return solid.shape[2] >= 8 and bool((solid[..., [0, -1]].any(axis=(0, 1)) & (edges > 0.8 * edges.max())).any())


def _continued_radius(scan: Scan, solid: Mask) -> float:
    """The longest tenth of the shadows is left out: noise or a pore near the edge makes a few run on."""
    wide = continued(scan)
    shadow = wide.data[solid[..., [0, -1]].any(axis=2)] > 0
    distances = distances_from_axis(wide.geometry.vectors())
    return 1.2 * float(np.quantile((shadow * distances).max(axis=1), 0.9))


def _rays(vectors: ViewVectors, views: NDArray, rows: NDArray, columns: NDArray) -> tuple[Floats, Floats]:
    """Where these pixels' rays pass closest to the axis, and their unit directions."""
    pixels = vectors.first_pixel[views] + rows[:, None] * vectors.row[views] + columns[:, None] * vectors.column[views]
    directions = -vectors.source[views] if vectors.parallel else pixels - vectors.source[views]
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    ahead = -np.sum(pixels[:, 1:] * directions[:, 1:], axis=1) / np.maximum(_distance(directions) ** 2, 1e-6)
    return pixels + ahead[:, None] * directions, directions


def _distance(points: Floats) -> Floats:
    return np.hypot(points[:, 1], points[:, 2])


def _heights(nearest: Floats, directions: Floats, radius: float) -> tuple[float, float]:
    """The lowest and highest z of these rays within a cylinder about the axis."""
    half_chords = np.sqrt(np.maximum(radius**2 - _distance(nearest) ** 2, 0))
    rises = half_chords * np.minimum(np.abs(directions[:, 0]) / np.maximum(_distance(directions), 1e-6), 2)
    return (nearest[:, 0] - rises).min(), (nearest[:, 0] + rises).max()


def _overhang(grid: Grid, radius: float, heights: tuple[float, float], vectors: ViewVectors) -> NDArray[np.intp]:
    ends = np.array([heights, (-radius, radius), (-radius, radius)])
    beyond = (ends - np.c_[grid.origin, grid.origin + grid.extent - grid.voxel_size]) * (-1, 1)
    voxels = beyond / np.array(grid.voxel_size)[:, None]
    if vectors.detector_shape[0] > 1:  # a pixel taller than the voxels averages several rays
        voxels[0] += max(0, vectors.footprint(grid)[0] - 1) / 2
    return np.ceil(np.maximum(voxels - _SLACK, 0)).astype(np.intp)


def _uncast(scan: Scan, grid: Grid, backend: BackendName, material: Mask, solid: Mask) -> float:
    """The share of the shadows that the voxels which no view shows as air cannot cast."""
    A = Projector(scan.geometry, grid, backend)
    hull = A.T(~material) < 0.9 * ray_density(scan.geometry, grid)
    return float(np.average((A(hull) <= 0)[solid], weights=np.abs(scan.data[solid]) + 1e-30))
