"""How well a volume explains its scan."""

import math
from dataclasses import dataclass

import numpy as np

from ..data import Scan, Volume
from ..grid import Grid
from ..progress import Steps
from ..projection.operator import Projector
from .coarse import Outside
from .estimates import NoiseProfile, spread_views
from .surroundings import surroundings

_VIEWS, _VIEWS_FOR_FDK = 12, 3  # that are compared
_NOISE_SLACK = 1.3  # for the error of the noise's estimate
_MOST_EXCESS = 0.1  # `benchmarks/residual.py` shows right and wrong scans on either side of this


@dataclass(frozen=True)
class Residual:
    """The rms of the scan less the volume's projections, and that of the scan's noise, as shares of the scan's rms."""

    size: float
    noise: float
    smooth: float  # the share of its energy that lies in each view's level
    setting_at_fault: str = ""  # where one of the user's choices would account for a large residual

    @property
    def excess(self) -> float:
        """What the noise does not account for."""
        return math.sqrt(max(0, self.size**2 - (_NOISE_SLACK * self.noise) ** 2))

    @property
    def explained(self) -> bool:
        return self.excess <= _MOST_EXCESS

    @property
    def cause(self) -> str:
        """The likely one, where the scan is not explained."""
        if self.explained or self.setting_at_fault:
            return "" if self.explained else self.setting_at_fault
        if self.smooth > 0.3:
            return "the views disagree in level, as with a wrong flat field, a hard beam or transposed images"
        return "the geometry is wrong (axis, direction, angles, distances or transposed images), or the part moved"

    def __str__(self) -> str:
        sizes = f"residual {self.size:.1%} of the scan, noise {self.noise:.1%}"
        return sizes if self.explained else f"does not explain its scan ({sizes}); likely cause: {self.cause}"


def residual(scan: Scan, volume: Volume, outside: Outside | None, backend: str, views: int = _VIEWS) -> Residual:
    """Over some of the views, and the rays that meet the volume."""
    scan = scan.select(spread_views(scan, views + 1)[:views])  # the last may repeat the first
    scan = scan.cropped(*scan.geometry.vectors().shadow(volume.grid)).loaded()
    left = scan.data - Projector(scan.geometry, volume.grid, backend)(volume.data)
    if outside:
        left -= outside.projected(scan.geometry)
    energy, signal = (max(float(np.square(values).mean()), 1e-30) for values in (left, scan.data))
    noise = NoiseProfile(scan, 2**16).mean_square()
    levels = float(np.square(left.mean(axis=(1, 2))).mean())
    return Residual(math.sqrt(energy / signal) if left.any() else 0, math.sqrt(noise / signal), levels / energy)


def residual_of_fdk(scan: Scan, volume: Volume, backend: str) -> Steps[Residual]:
    """FDK needs no model of what lies outside its grid, so one is made only if the residual calls for it."""
    scan = scan.cropped(_rows_within(scan, volume.grid), slice(None))
    if (found := residual(scan, volume, None, backend, _VIEWS_FOR_FDK)).explained:
        return found
    around = yield from surroundings(scan.select(spread_views(scan, 4 * _VIEWS)), volume.grid, backend, may_grow=False)
    return residual(scan, volume, around.outside, backend, _VIEWS_FOR_FDK) if around.outside else found


def _rows_within(scan: Scan, grid: Grid) -> slice:
    """Those whose rays never pass above or below the grid; all, if that leaves less than half of its shadow."""
    vectors = scan.geometry.vectors()
    outermost = grid.corners() + np.repeat([[1], [-1]], 4, axis=0) * (grid.voxel_size[0], 0, 0)  # voxel centres
    bottom, top = np.split(vectors.project(outermost)[0], 2, axis=1)
    rows, _ = vectors.shadow(grid)
    first, end = max(rows.start, math.ceil(top.max())), min(rows.stop, math.floor(bottom.min()) + 1)
    return slice(first, end) if 2 * (end - first) >= rows.stop - rows.start else slice(None)
