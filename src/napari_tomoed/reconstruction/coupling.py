"""What the geometry says about A Aᵀ, without projecting."""

import math

import numpy as np
from scipy import fft

from ..geometry import Geometry
from ..geometry.grid import Floats, Grid
from ..geometry.vectors import ViewVectors
from ..projection.detector import rays_per_pixel


def beam_density(geometry: Geometry, grid: Grid) -> float:
    """The length of ray, in mm, that one view puts through a voxel on the axis, if rows cover the voxel."""
    return math.prod(grid.voxel_size) * geometry.magnification**2 / math.prod(geometry.pixel_size)


def ray_density(geometry: Geometry, grid: Grid) -> float:
    """The same for any detector. A single row is a flat fan, whatever the height of its pixels."""
    if geometry.detector_shape[0] > 1:
        return beam_density(geometry, grid)
    return math.prod(grid.voxel_size[1:]) * geometry.magnification / geometry.pixel_size[1]


def column_norm_squared(geometry: Geometry, grid: Grid) -> float:
    """A typical diagonal entry of AᵀA. Linear interpolation spreads a ray over about 9/4 voxels of each plane."""
    height, width = geometry.vectors().footprint(grid)
    rays = max(1.0, width) * (max(1.0, height) if geometry.detector_shape[0] > 1 else 1.0)  # that a pixel averages
    return len(geometry.angles) * ray_density(geometry, grid) * min(grid.voxel_size[1:]) * 4 / 9 / rays


def view_norm(geometry: Geometry, grid: Grid) -> float:
    """A bound on ‖Aᵢ‖² for one view: the longest chord, weighted by the density of rays along it."""
    vectors = geometry.vectors()
    chords, (nearest, farthest) = _longest_chords(vectors, grid), vectors.depths(grid)
    farthest = np.minimum(farthest, nearest + chords / np.linalg.norm(vectors.directions(vectors.centre), axis=1))
    crowding = 1 / (nearest * farthest * geometry.magnification**2)  # rays lie closer near the source
    normals = np.cross(vectors.row, vectors.column)
    slant = np.linalg.norm(normals, axis=1) / np.abs(np.sum(normals * _unit_rays(vectors, vectors.centre), axis=1))
    return float(np.max(chords * crowding.clip(min=1) * slant)) * ray_density(geometry, grid)


def _longest_chords(vectors: ViewVectors, grid: Grid) -> Floats:
    """For each view. A tilted ray leaves through the grid's side or through its top, whichever comes first."""
    rows, columns = vectors.detector_shape
    rises = _unit_rays(vectors, vectors.pixels([0, rows - 1], [0, columns - 1]))[..., 0]
    least_rise = np.maximum(rises.min(axis=(0, 1)), -rises.max(axis=(0, 1))).clip(min=1e-9)
    run = np.linalg.norm(_unit_rays(vectors, vectors.centre)[:, 1:], axis=1).clip(min=1e-9)
    wide, tall = np.hypot(*grid.extent[1:]), grid.extent[0]
    return np.minimum(wide / run, tall / least_rise).clip(max=np.hypot(wide, tall))


def _unit_rays(vectors: ViewVectors, pixels: Floats) -> Floats:
    rays = vectors.directions(pixels)
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def aliasing(geometry: Geometry, grid: Grid) -> Floats:
    """For each view, by how much more than other views it responds to the finest patterns of the volume.

    Along a diagonal, rays stay in step with a chequerboard: the more so, the further apart and nearer to parallel
    they are. The factors are from power iteration on the primal-dual step condition.
    """
    vectors = geometry.vectors()
    spacing = vectors.footprint(grid)[1] / rays_per_pixel(vectors, grid)[1]
    nearest, farthest = vectors.depths(grid)
    most = max(1, spacing) * np.where(farthest < 1.25 * nearest, 2.2, 1.0)
    return 1 + (most - 1) * np.sin(np.deg2rad(2 * geometry.angles)) ** 8


def view_coupling(geometry: Geometry, grid: Grid, weights: Floats, length: int) -> Floats:
    """How many weighted views measure what each view does, as (view, frequency) for an FFT of `length` columns.

    Two views agree up to a frequency that falls with the angle between them. For many even views the inverse is the
    ramp filter; for few or clustered ones it levels off where each view stands alone.
    """
    vectors = geometry.vectors()
    # How far along the rows the ends of a chord draw apart as the part turns; less at a tilt or a roll.
    drift = np.cross(_unit_rays(vectors, vectors.centre), vectors.column)[:, 0] / geometry.pixel_size[1]
    spans = _longest_chords(vectors, grid) * np.abs(drift)
    cycles = np.outer(spans, fft.rfftfreq(length, geometry.pixel_size[1] / geometry.magnification))
    angles = np.deg2rad(geometry.angles)
    bins = max(360, length)
    nearest = np.round(angles % np.pi / np.pi * bins).astype(int) % bins
    directions, direction_of = np.unique(nearest, return_inverse=True)
    apart = 2 * np.sin((directions[:, None] - directions) * np.pi / bins)
    totals = np.bincount(direction_of, weights)
    knots = np.r_[0, np.geomspace(0.1, max(cycles.max(), 1), 31)]  # the sum is smooth in the frequency
    shared = np.stack([1 / (1 + (knot * apart) ** 2) @ totals for knot in knots], axis=1)
    return np.array([np.interp(own, knots, shared[each]) for own, each in zip(cycles, direction_of, strict=True)])
