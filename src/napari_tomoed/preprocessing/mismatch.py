"""How the two ends of the rays differ, if the axis were at a trial place."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data.lazy import Array
from ..geometry.grid import Floats
from .opposite_rays import OppositeRays, sampled

_NEIGHBOURS = (3, 9, 1)  # cells, over which the local size of the difference is judged
_BEST_CELL = 0.1  # no cell is taken to be more exact than this share of the mean squared difference


class Axis(NamedTuple):
    """The line side = shift + roll · height, against the stated axis."""

    shift: float  # mm
    roll: float = 0.0  # radians


class Mismatch:
    """Rays are blurred sideways into cells. Arrays of cells end in (height, side, direction)."""

    def __init__(self, rays: OppositeRays, axis: Axis, blur: float) -> None:
        self._rays, self._axis, self._views = rays, axis, rays.views
        room = min(axis.shift - self._views.sides[0], self._views.sides[-1] - axis.shift)
        half = max(2, round(room / self._views.pitch))
        self._sides = (np.arange(-half, half) + 0.5) * self._views.pitch
        self._heights = self._views.heights[:, None, None].astype(np.float32)
        self._ends = self._mirrored(rays.values)
        self._slopes = np.gradient(self._ends, np.float32(self._views.pitch), axis=2)
        self._known = np.isfinite(self._ends + self._slopes).all(axis=0)
        self._kernel = _gaussians(2 * half, blur)
        self._cover = self._kernel @ self._known.astype(np.float32)
        self.trust, self.in_cone = rays.trust, bool(self._views.curvature)
        self.difference = self._cells(self._ends[0] - self._ends[1])

    @cached_property
    def weights(self) -> Array:
        """Small where the ends differ nearby, as where detail moves fast or lies far from the source's plane."""
        from scipy import ndimage

        squares = np.square(self.difference)
        local, cover = (ndimage.uniform_filter(part, _NEIGHBOURS) for part in (squares, self._cover))
        mean = self.power(self.difference).sum() / max(float((self._cover * self.trust).sum()), 1e-9)
        return self.trust / (np.abs(local) / np.maximum(cover, 1e-3) / max(mean, 1e-30) + _BEST_CELL)

    @cached_property
    def by_side(self) -> Array:
        """What each end adds to the difference, per mm of shift."""
        return self._cells(self._slopes)

    @cached_property
    def by_roll(self) -> tuple[Array, Array]:
        """What each end adds to the difference per radian of roll, by moving sideways and by moving up."""
        return self._heights * self.by_side, self._cells(-self._sides[:, None].astype(np.float32) * self._rises)

    @cached_property
    def motion(self) -> Array:
        """What interpolating between views did to each end."""
        return self._cells(np.nan_to_num(self._mirrored(self._rays.motion)))

    @cached_property
    def divergence(self) -> Array:
        """What the cone does to each end, for detail at a depth of a sixth of the detector's width."""
        depth = len(self._views.sides) / 6 * self._views.pitch
        return self._cells(self._rises) * self._heights * (depth * self._views.curvature)

    @cached_property
    def signal(self) -> Floats:
        return self.power(self._cells(self._ends))

    @cached_property
    def noise(self) -> Floats:
        """The power that white noise gives the difference, judged by its roughness."""
        bends = np.diff(self._ends[0] - self._ends[1], 2, axis=1)
        roughness = np.nansum(np.square(bends), axis=(0, 1)) / np.maximum(np.isfinite(bends).sum(axis=(0, 1)), 1) / 6
        return (np.square(self._kernel).sum(axis=0) @ self._known * roughness) @ self.trust

    @property
    def breadth(self) -> float:
        """The share of the detector's width that was compared, summed over the directions."""
        return float(self._known.sum(axis=1).max(axis=0) @ self.trust) / len(self._views.sides)

    def power(self, cells: Array) -> Floats:
        """For each row."""
        return (np.square(cells) @ self.trust).sum(axis=-1, dtype=float).reshape(-1, len(self._heights)).sum(axis=0)

    @cached_property
    def _rises(self) -> Array:
        if len(self._heights) < 2:
            return np.zeros_like(self._ends)
        return np.nan_to_num(np.gradient(self._ends, np.float32(np.diff(self._views.heights)[0]), axis=1))

    def _mirrored(self, stacks: Array) -> Array:
        """Both ends about the trial axis, the second from right to left."""
        views, (shift, roll) = self._views, self._axis
        heights, step = views.heights[:, None], np.diff(views.heights)[0] if roll else 1
        ends = []
        for stack, sides in zip(stacks, (self._sides, -self._sides), strict=True):
            columns = (shift + sides * math.cos(roll) + heights * math.sin(roll) - views.sides[0]) / views.pitch
            risen = heights * (math.cos(roll) - 1) - sides * math.sin(roll)
            ends.append(sampled(stack, np.arange(len(heights), dtype=float)[:, None] + risen / step, columns))
        return np.array(ends)

    def _cells(self, rays: Array) -> Array:
        """Blurred, and without each direction's mean, which a flickering source changes."""
        cells = self._kernel @ np.where(self._known, rays, np.float32(0))
        means = cells.sum(axis=(-3, -2), keepdims=True) / np.maximum(self._cover.sum(axis=(0, 1)), 1e-6)
        return cells - np.multiply(means, self._cover)


def _gaussians(count: int, blur: float) -> Array:
    """One in each row, so far apart that they see nearly independent noise."""
    centres = np.linspace(0, count - 1, math.ceil(count / (1.5 * blur)) + 1)
    apart = (centres[:, None] - np.arange(count)) / blur
    return np.where(np.abs(apart) < 5, np.exp(-0.5 * apart**2) / (blur * math.sqrt(2 * math.pi)), 0).astype(np.float32)
