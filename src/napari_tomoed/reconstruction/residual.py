"""How well a volume explains its scan."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..data import Array, Scan, Volume
from ..geometry.grid import Grid
from ..parameters.choices import BackendName
from ..progress import Steps
from ..projection.operator import Projector
from . import blame
from .estimates import NoiseProfile, spread_views
from .results import Residual
from .surroundings.coarse import Outside
from .surroundings.margin import surroundings

_VIEWS, _VIEWS_OF_FDK = 12, 3  # that are compared
_PIXELS = 2**14  # from which the noise is estimated
_BLUR_OF_FDK = 3  # voxels; it interpolates twice
_NOISE_SLACK = 1.3  # for the error of the noise's estimate


def residual(scan: Scan, volume: Volume, outside: Outside | None, backend: BackendName, blur: int = 1) -> Residual:
    """Over some of the views, and the rays that meet the volume, which resolves `blur` voxels."""
    scan = _spread(scan, _VIEWS)
    scan = scan.cropped(*scan.geometry.vectors().shadow(volume.grid)).loaded()
    projected = Projector.of(scan, volume.grid, backend)(volume.data)
    left = scan.data - projected
    if outside:
        left -= outside.projected(scan.geometry)

    footprint = np.array(scan.geometry.vectors().footprint(volume.grid))
    window = np.clip(np.round(blur / footprint), 1, left.shape[1:]).astype(int)
    # Blur carries some of a thin volume's mass out through its faces.
    most = (blur - 1) / 2 / max(min(volume.grid.shape), blur)
    lost = np.clip(np.vdot(left, projected) / (np.vdot(projected, projected) or 1), 0, most)
    resolved = ndimage.uniform_filter(left - lost * projected, (1, *window))
    noise, signal = NoiseProfile(scan, _PIXELS).mean_square(), _energy(scan.data) or 1
    excess = max(0, _energy(resolved) - _NOISE_SLACK**2 * noise / window.prod())
    level = _energy(left.mean(axis=(1, 2))) / (_energy(left) or 1)
    return Residual(math.sqrt(_energy(left) / signal), math.sqrt(noise / signal), math.sqrt(excess / signal), level)


def residual_of_fdk(scan: Scan, volume: Volume, backend: BackendName) -> Steps[Residual]:
    """FDK needs no model of what lies outside its grid, so one is made only for a residual with no other cause."""
    rows, fault = _rows_within(scan, volume.grid), blame.for_fdk(scan, volume.grid)
    few = _spread(scan, _VIEWS_OF_FDK).cropped(rows, slice(None))
    found = residual(few, volume, None, backend, _BLUR_OF_FDK)
    if found.explained or fault:
        return replace(found, setting_at_fault=fault)
    some = _spread(scan, 4 * _VIEWS).cropped(rows, slice(None))
    around = yield from surroundings(some, volume.grid, backend, may_grow=False, detailed=False)
    return residual(few, volume, around.outside, backend, _BLUR_OF_FDK) if around.outside else found


def _spread(scan: Scan, most: int) -> Scan:
    return scan.select(spread_views(scan, most + 1)[:most])  # the last may repeat the first


def _energy(values: Array) -> float:
    return float(np.square(values).mean())


def _rows_within(scan: Scan, grid: Grid) -> slice:
    """Those whose rays never pass above or below the grid; all, if that leaves less than half of its shadow."""
    vectors = scan.geometry.vectors()
    outermost = grid.corners() + np.repeat([[1], [-1]], 4, axis=0) * (grid.voxel_size[0], 0, 0)  # voxel centres
    bottom, top = np.split(vectors.project(outermost)[0], 2, axis=1)
    rows, _ = vectors.shadow(grid)
    first, end = max(rows.start, math.ceil(top.max())), min(rows.stop, math.floor(bottom.min()) + 1)
    return slice(first, end) if 2 * (end - first) >= rows.stop - rows.start else slice(None)
