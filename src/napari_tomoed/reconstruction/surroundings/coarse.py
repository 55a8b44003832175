"""The whole of a part on coarse voxels, and its share outside a grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...data import Array, Scan, Volume
from ...geometry import Geometry
from ...geometry.grid import Grid
from ...parameters.choices import BackendName
from ...progress import Steps
from ...projection.operator import Projector
from ..alpha.prediction import predicted_alpha
from ..estimates import spread_views
from ..measurement import Measurement
from ..recipe import Recipe
from ..solvers.driver import Stopping, solve
from .continuation import continued
from .outline import distances_from_axis

# The first two are from `benchmarks/beyond.py fit`.
_GUESS_WEIGHT = 0.01  # of a continued shadow in the data term, against a measured one
_LEAST_ERROR = 0.03  # of the scan's rms, for α: coarse voxels explain no scan better
_ITERATIONS = 100


@dataclass(frozen=True, eq=False)
class Outside:
    """Interpolation spreads the `coarse` voxels at a grid's boundary into it; `spill` is that share, on the grid."""

    coarse: Volume
    spill: Volume
    backend: BackendName

    @classmethod
    def of(cls, whole: Volume, grid: Grid, backend: BackendName) -> "Outside":
        inside = np.ones(whole.grid.shape, bool)
        for axis, centres in enumerate(whole.grid.coordinates()):
            clearance = grid.extent[axis] / 2 - np.abs(centres - grid.offset[axis])
            inside &= (clearance > whole.grid.voxel_size[axis]) | (whole.grid.shape[axis] == 1)
        coarse = np.where(inside, np.float32(0), whole.data)
        scale = np.divide(grid.voxel_size, whole.grid.voxel_size)
        shift = (grid.origin - whole.grid.origin) / whole.grid.voxel_size
        spill = ndimage.affine_transform(coarse, scale, shift, grid.shape, order=1, mode="grid-constant")
        return cls(Volume.on(whole.grid, coarse), Volume.on(grid, spill), backend)

    def projected(self, geometry: Geometry) -> Array:
        coarse, spill = (Projector(geometry, one.grid, self.backend)(one.data) for one in (self.coarse, self.spill))
        return coarse - spill


def coarse_volume(scan: Scan, grid: Grid, truncated: bool, most_voxels: int, backend: BackendName) -> Steps[Volume]:
    """TV on `grid`, binned to at most so many voxels."""
    factor = next(factor for factor in range(1, max(grid.shape) + 1) if _binned(grid, factor).size <= most_voxels)
    grid = _binned(grid, factor)
    scan = scan.select(spread_views(scan, max(grid.shape[1:])))
    scan = scan.binned(*scan.geometry.vectors().pixels_per_voxel(grid)).loaded()
    measurement = Measurement(scan, grid, Recipe(backend=backend))
    alpha = predicted_alpha(measurement, _LEAST_ERROR)
    if truncated:
        measurement = _with_continued_shadows(scan, grid, measurement.recipe)
    solution = yield from solve(measurement.problem(alpha), Stopping(_ITERATIONS), "Reconstructing the surroundings")
    return Volume.on(grid, solution.solver.x)


def _binned(grid: Grid, factor: int) -> Grid:
    """A spare slice at either end keeps rays between the voxel centres."""
    if factor == 1 or grid.shape[0] == 1:
        return grid.binned((1, factor, factor))
    return grid.binned(factor).padded([(1, 1), (0, 0), (0, 0)])


def _with_continued_shadows(scan: Scan, grid: Grid, recipe: Recipe) -> Measurement:
    """Truncated views leave the level of the interior open. The guessed rays settle it, and yield to measured ones."""
    wide = continued(scan)
    added = (wide.data.shape[2] - scan.data.shape[2]) // 2
    distances = distances_from_axis(wide.geometry.vectors())
    unseen = distances > distances[added:-added].max()  # opposite views measure the nearer rays
    weights = np.where(unseen, _GUESS_WEIGHT, 0.0)
    weights[added:-added] = 1
    return Measurement(wide, grid, recipe, trust=weights)
