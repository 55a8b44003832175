"""Two ways to read the level of a view's air from its tiles. Both give NaN for a view that has none."""

from dataclasses import dataclass

import numpy as np

from ..data.lazy import Array
from ..geometry.grid import Floats
from .air import Air, Mask, find_air, floor_of

_FLICKER, _FADING = 0.08, 0.3  # that is expected of a source at most: from view to view, and over the scan
_OF_SHADOW = 0.25  # nor is a view believed to be dimmed by more than this share of its shadow's depth
_FRINGE = 0.1  # of the air may be brighter than the beam, where refraction or sharpening rings the outline
_OF_MASS = 0.75  # magnification and a hard beam change a shadow's sum by less than this


@dataclass(frozen=True, eq=False)
class FixedMeter:
    """For air that was in the same tiles in all surveyed views. Any level is believed."""

    mask: Mask
    tolerance: float

    @classmethod
    def fitted(cls, images: Array, air: Air) -> "FixedMeter":
        values = images[:, air.mask]
        scatter = 1.483 * np.median(np.abs(values - np.median(values, axis=1, keepdims=True)))
        return cls(air.mask, max(air.tolerance, 3 * float(scatter)))

    def read(self, image: Array, expected: float) -> float:
        ordered = np.sort(image[self.mask])
        level, count = floor_of(ordered, self.tolerance, _FRINGE)
        brighter = np.count_nonzero(image < level - 2 * self.tolerance)
        return level if 4 * count > len(ordered) and count > 2 * brighter else np.nan


@dataclass(frozen=True, eq=False)
class SearchingMeter:
    """For air that comes and goes. A level floor may then be a plate instead, which two signs give away.

    It is darker than the source is likely to get; or the shadow above it sums to less than in other views,
    though a shadow's sum does not depend on the angle.
    """

    least_mass: float
    swings: bool  # all views have air, and the part leaves the detector by one side at a time

    @classmethod
    def fitted(cls, images: Array, times: Floats) -> tuple["SearchingMeter", list[Air | None]]:
        """Also gives the air of each image, where it is believed. `times` run from 0 to 1."""
        found = [find_air(image) for image in images]
        floors = np.quantile(images, 0.02, axis=(1, 2))
        trend = np.zeros(len(times))
        if all(found) and len(times) > 3:
            trend = times * np.clip(np.polyfit(times, floors, 1)[0], -_FADING, _FADING)
        for index, air in enumerate(found):
            if air:
                allowed = np.minimum(_FLICKER + _FADING * np.abs(times - times[index]), _OF_SHADOW * air.depth)
                likely = (floors - trend + allowed).min() + trend[index] + air.tolerance
                found[index] = air if air.level <= likely else None
        if not any(found):
            return cls(np.inf, False), found
        levels = np.interp(times, times[[air is not None for air in found]], [air.level for air in found if air])
        meter = cls(_OF_MASS * float((images.mean(axis=(1, 2)) - levels).max()), all(found))
        return meter, [
            air if air and meter._is_whole(image, air) else None for image, air in zip(images, found, strict=True)
        ]

    def read(self, image: Array, expected: float) -> float:
        air = find_air(image)
        if air is None or not self._is_whole(image, air):
            return np.nan
        return air.level if air.level <= expected + min(_FLICKER, _OF_SHADOW * air.depth) else np.nan

    def _is_whole(self, image: Array, air: Air) -> bool:
        leaves = self.swings and image[:, [0, -1]].mean(axis=0).max() > air.level + 2 * air.tolerance
        return bool(leaves or image.mean() - air.level >= self.least_mass)
