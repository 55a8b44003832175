"""Material outside the requested grid. A solver that ignored it would pile it up at the grid's faces.

Where it is affordable, the grid simply grows until it holds all that the rays cross. Otherwise it gets a thin margin,
and the rest is reconstructed on coarse voxels and subtracted from the scan. The margin takes up their error.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...data import Array, Scan
from ...geometry import Geometry
from ...geometry.grid import Grid
from ...geometry.trajectory import Trajectory
from ...parameters.choices import BackendName
from ...progress import Steps
from ...projection.operator import Projector
from ..measurement import Measurement
from ..problem import Window
from ..recipe import Recipe
from .coarse import Outside, coarse_volume
from .outline import Outline, outline

_GROWTH, _SMALL = 3, 2**18  # a grid may grow by this factor, or to this many voxels
_MARGIN = 4  # voxels


@dataclass(frozen=True, eq=False)
class Surroundings:
    measured: Scan  # the rays that meet `grid`
    completed: Scan  # the same, with estimates for rays that miss the detector
    grid: Grid  # the requested one with its margin
    window: Window  # the requested voxels, among those
    outside: Outside | None = None  # what lies beyond the margin
    truncated: bool = False  # the part is wider than the detector

    @property
    def notes(self) -> tuple[str, ...]:
        if self.truncated:
            return ("the part is wider than the detector, so the grey values rest on a guess at the rest of it",)
        return ("material outside the grid was reconstructed on coarse voxels and allowed for",) if self.outside else ()

    def measurement(self, recipe: Recipe) -> Measurement:
        outside = self.outside.projected(self.completed.geometry) if self.outside else None
        measured = self.measured if self.outside or self.completed is not self.measured else None
        return Measurement(self.completed, self.grid, recipe, outside=outside, window=self.window, measured=measured)


def surroundings(
    scan: Scan, grid: Grid, backend: BackendName, *, may_grow: bool = True, fades: bool = False, detailed: bool = True
) -> Steps[Surroundings]:
    """A method `fades` if it prefers small values where rays are missing, as all but the TV methods do.
    Unless `detailed`, the coarse model stays small however large the grid is."""
    rows, _ = scan.geometry.vectors().shadow(grid)
    measured = completed = scan.cropped(rows, slice(None))
    found = outline(measured, grid, backend)
    if fades and found.overhang[0].any() and not isinstance(scan.geometry, Trajectory):
        cut_off = np.array([rows.start == 0, rows.stop == scan.geometry.detector_shape[0]])
        extra = np.ceil(1.5 * found.overhang[0, ::-1] / scan.geometry.vectors().footprint(grid)[0]) * cut_off
        completed = _with_repeated_rows(measured, *extra.astype(int).tolist())
        found = outline(completed, grid, backend)

    margin = _margin(grid, found) * may_grow
    grown = grid.padded(margin)
    window = tuple(slice(first, first + length) for first, length in zip(margin[:, 0], grid.shape, strict=True))
    if (margin == found.overhang).all():
        return Surroundings(measured, completed, grown, window)
    whole = yield from coarse_volume(
        completed, grid.padded(found.overhang), found.truncated, max(grid.size * detailed, _SMALL), backend
    )
    outside = Outside.of(whole, grown, backend)
    if found.truncated:
        wide = _widened(completed.geometry, grown)
        completed = _set_into(Projector(wide, whole.grid, backend)(whole.data), wide, completed)
    measured, completed = (one.cropped(*one.geometry.vectors().shadow(grown)) for one in (measured, completed))
    return Surroundings(measured, completed, grown, window, outside, found.truncated)


def _margin(grid: Grid, found: Outline) -> NDArray[np.intp]:
    if not found.truncated and grid.padded(found.overhang).size <= max(_GROWTH * grid.size, _SMALL):
        return found.overhang
    return np.minimum(found.overhang, [[max(2, grid.shape[0] // 2)], [_MARGIN], [_MARGIN]])


def _with_repeated_rows(scan: Scan, above: int, below: int) -> Scan:
    """As if the part went on unchanged beyond the detector's top and bottom."""
    rows, columns = scan.geometry.detector_shape
    spare = max(above, below)
    geometry = scan.geometry.changed(detector_shape=(rows + 2 * spare, columns))
    images = np.pad(scan.loaded().data, [(0, 0), (above, below), (0, 0)], "edge")
    return scan.with_images(images, geometry.cropped(slice(spare - above, spare + rows + below), slice(None)))


def _widened(geometry: Geometry, grid: Grid) -> Geometry:
    """With as many more columns on either side as it takes to see all of `grid`."""
    rows, columns = geometry.detector_shape
    reach = max(abs(end[1] - (columns - 1) / 2) for end in geometry.vectors().outline(grid))
    return geometry.changed(detector_shape=(rows, columns + 2 * int(np.clip(reach - columns / 2, 0, 2 * columns))))


def _set_into(images: Array, wide: Geometry, scan: Scan) -> Scan:
    """`images` with the scan in their middle. Each side is scaled to meet it without a step."""
    added = (images.shape[2] - scan.data.shape[2]) // 2
    left, middle, right = np.split(images, [added, images.shape[2] - added], axis=2)
    steps = np.clip(scan.data[..., [0, -1]] / np.maximum(middle[..., [0, -1]], 1e-30), 0, 2)
    return scan.with_images(np.concatenate([left * steps[..., :1], scan.data, right * steps[..., 1:]], axis=2), wide)
