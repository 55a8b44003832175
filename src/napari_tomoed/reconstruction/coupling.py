"""What the geometry says about A Aᵀ, without projecting."""

import math

import numpy as np
from scipy import fft

from ..geometry import Geometry
from ..grid import Floats, Grid


def ray_density(geometry: Geometry, grid: Grid) -> float:
    """The length of ray, in mm, that one view puts through a voxel on the axis."""
    return math.prod(grid.voxel_size) * geometry.magnification**2 / math.prod(geometry.pixel_size)


def column_norm_squared(geometry: Geometry, grid: Grid) -> float:
    """A typical diagonal entry of AᵀA. Linear interpolation spreads a ray over about 9/4 voxels of each plane."""
    rays = np.prod([max(1.0, size) for size in geometry.vectors().footprint(grid)])  # that a wide pixel averages
    return len(geometry.angles) * ray_density(geometry, grid) * min(grid.voxel_size[1:]) * 4 / 9 / float(rays)


def view_norm(geometry: Geometry, grid: Grid) -> float:
    """A bound on ‖Aᵢ‖² for one view: the longest chord, weighted by the density of rays along it."""
    chord, vectors = float(np.hypot(*grid.extent[1:])), geometry.vectors()
    depths = vectors.project(grid.corners())[2] * geometry.magnification
    crowding = 1 / (depths.min(axis=1) * depths.max(axis=1)).min()  # rays lie closer near the source
    # A single row stays in its slice however far that is from the source, so its density is per unit area.
    share = max(1.0, vectors.footprint(grid)[0]) if geometry.detector_shape[0] == 1 else 1.0
    return chord * ray_density(geometry, grid) * max(1.0, crowding) * share


def view_coupling(geometry: Geometry, grid: Grid, weights: Floats, length: int) -> Floats:
    """How many weighted views measure what each view does, as (view, frequency) for an FFT of `length` columns.

    Two views agree up to a frequency that falls with the angle between them. For many even views the inverse is the
    ramp filter; for few or clustered ones it levels off where each view stands alone.
    """
    cycles = fft.rfftfreq(length, geometry.pixel_size[1] / geometry.magnification) * np.hypot(*grid.extent[1:])
    angles = np.deg2rad(geometry.angles)
    bins = max(360, length)
    nearest = np.round(angles % np.pi / np.pi * bins).astype(int) % bins
    directions, direction_of = np.unique(nearest, return_inverse=True)
    apart = 2 * np.sin((directions[:, None] - directions) * np.pi / bins)
    totals = np.bincount(direction_of, weights)
    knots = np.r_[0, np.geomspace(0.1, max(cycles[-1], 1), 31)]  # the sum is smooth in the frequency
    shared = np.stack([1 / (1 + (knot * apart) ** 2) @ totals for knot in knots], axis=1)
    return np.array([np.interp(cycles, knots, values) for values in shared])[direction_of]
