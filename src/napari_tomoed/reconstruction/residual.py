"""How well a volume explains its scan."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..data import Array, Scan, Volume
from ..grid import Grid
from ..progress import Steps
from ..projection.operator import Projector
from . import blame
from .coarse import Outside
from .estimates import NoiseProfile, spread_views
from .surroundings import surroundings

_VIEWS, _VIEWS_OF_FDK = 12, 3  # that are compared
_PIXELS = 2**14  # from which the noise is estimated
_BLUR_OF_FDK = 3  # voxels; it interpolates twice
_NOISE_SLACK = 1.3  # for the error of the noise's estimate
_MOST_EXCESS = 0.1  # `benchmarks/residual.py` shows right and wrong scans on either side of this


@dataclass(frozen=True)
class Residual:
    """The rms of the scan less the volume's projections, and that of the scan's noise, as shares of the scan's rms."""

    size: float
    noise: float
    excess: float  # what is left beyond the noise, on the scale that the volume can resolve
    level: float  # the share of the residual's energy that lies in each view's mean
    setting_at_fault: str = ""  # where one of the user's choices would account for a large residual

    @property
    def explained(self) -> bool:
        return self.excess <= max(_MOST_EXCESS, self.noise)

    @property
    def cause(self) -> str:
        """The likely one, where the scan is not explained."""
        if self.explained or self.setting_at_fault:
            return "" if self.explained else self.setting_at_fault
        if self.level > 0.25:
            return "the views disagree in level, as with a wrong flat field, a hard beam or scatter"
        return "the geometry is wrong (axis, direction, angles, distances or transposed images), or the part moved"

    def __str__(self) -> str:
        sizes = f"residual {self.size:.1%} of the scan, noise {self.noise:.1%}"
        return sizes if self.explained else f"does not explain its scan ({sizes}); likely cause: {self.cause}"


def residual(scan: Scan, volume: Volume, outside: Outside | None, backend: str, blur: int = 1) -> Residual:
    """Over some of the views, and the rays that meet the volume, which resolves `blur` voxels."""
    scan = _some_views(scan, _VIEWS)
    scan = scan.cropped(*scan.geometry.vectors().shadow(volume.grid)).loaded()
    projected = Projector(scan.geometry, volume.grid, backend)(volume.data)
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


def residual_of_fdk(scan: Scan, volume: Volume, backend: str) -> Steps[Residual]:
    """FDK needs no model of what lies outside its grid, so one is made only for a residual with no other cause."""
    rows, fault = _rows_within(scan, volume.grid), blame.for_fdk(scan, volume.grid)
    few = _some_views(scan, _VIEWS_OF_FDK).cropped(rows, slice(None))
    found = residual(few, volume, None, backend, _BLUR_OF_FDK)
    if found.explained or fault:
        return replace(found, setting_at_fault=fault)
    some = _some_views(scan, 4 * _VIEWS).cropped(rows, slice(None))
    around = yield from surroundings(some, volume.grid, backend, may_grow=False, detailed=False)
    return residual(few, volume, around.outside, backend, _BLUR_OF_FDK) if around.outside else found


def _some_views(scan: Scan, most: int) -> Scan:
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
