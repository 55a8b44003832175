"""The part as a search sees it: without the air around it, and at any coarseness."""

import functools
import math

import numpy as np
from scipy import ndimage

from ...data import Volume
from ...geometry.grid import Floats
from .smoothing import bells, smoothed

SOFTNESS = 0.5  # the deviation by which a coarse copy is smoothed, in its own voxels
_OUTLINE_VOXELS = 48  # along the grid's longest side, in the copy on which the part is told from air
_FAINTEST = 0.04  # of that copy's largest value: what counts as part


class Body:
    """`flat` is for one slice, or for a detector whose `rows` are one. The part then stays in its plane."""

    def __init__(self, part: Volume, rows: int) -> None:
        self.slice = part.grid.shape[0] == 1
        self.flat = self.slice or rows == 1
        self.part = _trimmed(part)
        self._axes = slice(1 if self.flat else 0, 3)
        self.size = float(self.part.grid.extent[self._axes].max())
        self.voxel = float(np.array(self.part.grid.voxel_size)[self._axes].min())
        self.at = functools.cache(self._at)

        coarse = self.at(max(self.voxel, self.size / 32))
        masses = np.maximum(coarse.data.ravel(), 0, dtype=float)
        points = np.stack(np.broadcast_arrays(*coarse.grid.coordinates())).reshape(3, -1)
        self.pivot: Floats = np.average(points, axis=1, weights=masses)  # the centre of mass
        self.spread: Floats = np.cov(points, aweights=masses, bias=True)

    def _at(self, spacing: float) -> Volume:
        """Smoothed, on voxels of this size or on its own if those are larger, and with a rim of air."""
        grid = self.part.grid
        steps = np.maximum(spacing / np.array(grid.voxel_size), 1)
        steps[: self._axes.start] = 1
        matrices = [_thinning(count, step) for count, step in zip(grid.shape, steps, strict=True)]
        return Volume(np.pad(smoothed(self.part.data, matrices), 1), steps * grid.voxel_size, grid.offset)


def _thinning(count: int, step: float) -> np.ndarray:
    """Beyond the voxels there is air."""
    if step < 1.01:
        return np.eye(count, dtype=np.float32)
    rim, kept = math.ceil(4 * step), math.ceil(count / step) + 2
    places = rim + (count - 1) / 2 + step * (np.arange(kept) - (kept - 1) / 2)
    return bells(places, count + 2 * rim, SOFTNESS * step)[:, rim:-rim]


def _trimmed(part: Volume) -> Volume:
    grid = part.grid
    factors = np.clip(grid.extent.max() / _OUTLINE_VOXELS // np.array(grid.voxel_size), 1, grid.shape).astype(int)
    coarse = Volume.on(grid, part.data).binned(factors).data
    if coarse.max() <= 0:
        raise ValueError("part is empty: none of its voxels is above zero")
    (box,) = ndimage.find_objects((coarse > _FAINTEST * coarse.max()).astype(np.int8))
    spans = [slice(max(0, span.start - 1) * n, (span.stop + 1) * n) for span, n in zip(box, factors, strict=True)]
    values = part.data[tuple(spans)]
    (tight,) = ndimage.find_objects((values > _FAINTEST * coarse.max()).astype(np.int8))
    return Volume.on(grid.cropped(*spans).cropped(*tight), values[tight])
