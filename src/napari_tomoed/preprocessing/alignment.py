"""The check of a scan's stated axis, direction of rotation and detector roll against its images.

A stated value is replaced only where the rays that were measured from both ends clearly contradict it.
"""

import copy
import functools
import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..data import Scan
from ..geometry import ConeBeam, Geometry
from ..trajectory import Trajectory
from .axis_fit import Estimate, Fit, fit
from .opposite_rays import is_level_circle, opposite_rays, pixels_at, reduced, upright_views

Direction = Literal["as stated", "opposite", "unknown"]

_NEGLIGIBLE = 0.2  # pixels
_TIGHT_AXIS, _TIGHT_ROLL = 1.0, 0.5  # pixels and degrees, to which a value must be known to count as confirmed
_MODEL_ERROR = 1e-3  # the mismatch from scatter, hardening and drift; the measured castings have 0.3e-3 and 3e-3
_EXPLAINED, _UNEXPLAINED = 4, 12  # times the expected mismatch; 95% and 99.5% of correct scans stay below
_BROAD = 6  # directions; with fewer, a large mismatch may come from the gaps between the views
_SHORT = 120  # degrees without a view, that make a scan a short one
_UNKNOWN = Estimate(0.0, math.inf)


@dataclass(frozen=True)
class Alignment:
    """What the images say of the stated geometry."""

    column: float | None = None  # of the axis, at best guess
    axis: Estimate = _UNKNOWN  # pixels
    roll: Estimate = _UNKNOWN  # degrees
    rolled: bool = False  # the stated roll is contradicted
    direction: Direction = "unknown"
    explained: bool = False  # the best geometry makes the opposite rays agree as well as can be expected
    trouble: str = ""  # why there is no estimate, or why it is not to be relied on


def checked(scan: Scan) -> Scan:
    """With its geometry checked, unless it has been."""
    if not scan.checked and not scan.correction:
        scan = copy.copy(scan)
        scan.correction = Correction(scan.noted())
    return scan.settled()


class Correction:
    """Examines a scan once, when first asked."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan

    @functools.cached_property
    def _found(self) -> Alignment:
        return align(self._scan)

    def __call__(self, geometry: Geometry) -> tuple[Geometry, tuple[str, ...]]:
        """`geometry` with what was found, and notes on that. It may be a binned or cropped version of the scan's."""
        found, scale = self._found, self._scan.geometry.pixel_size[1] / geometry.pixel_size[1]
        if found.axis.exceeds(_NEGLIGIBLE):
            geometry = geometry.with_axis_at(geometry.axis_column + scale * found.axis.change)
        if found.rolled:
            geometry = _rolled(geometry, found.roll.change)
        if found.direction == "opposite":
            geometry = geometry.reversed()
        return geometry, _notes(found, geometry, scale)

    def __deepcopy__(self, memo: dict) -> "Correction":
        return self


def align(scan: Scan) -> Alignment:
    geometry = scan.geometry
    if not is_level_circle(geometry):
        return Alignment(trouble="the axis could not be checked: that needs a circular orbit and an upright detector")
    small = reduced(scan)
    angles = np.sort(geometry.angles % 360)
    short = bool(np.diff(angles, append=angles[0] + 360).max() > _SHORT)
    best, direction = _best_fit(small, short) if small else (None, "unknown")
    if not small or not best:
        return Alignment(trouble="the axis could not be checked: the scan has no opposite rays")
    if _fits_better_transposed(small, best):
        return Alignment(trouble="no geometry explains the scan: its images seem to be transposed or turned by 90°")

    surprise, trouble = best.mismatch / (best.expected + _MODEL_ERROR), ""
    if surprise > _UNEXPLAINED and best.breadth >= _BROAD:
        trouble = (
            "no geometry explains the scan: opposite rays disagree. "
            "The images may be transposed, the angles or distances wrong, or the part may have moved"
        )
    if not best.matches:
        return Alignment(trouble=trouble or "the axis could not be checked: the scan has no opposite rays that agree")
    stated, column = pixels_at(geometry.select(0), np.zeros(1), np.array([0, best.shift.change]))[1]
    per_mm = geometry.magnification / geometry.pixel_size[1]
    return Alignment(
        column=float(geometry.axis_column + column - stated),
        axis=Estimate(float(column - stated), best.shift.margin * per_mm),
        roll=Estimate(*np.rad2deg(best.roll).tolist()),
        rolled=bool(best.axis.roll),
        direction=direction,
        explained=surprise < _EXPLAINED,
        trouble=trouble,
    )


def _best_fit(scan: Scan, short: bool) -> tuple[Fit | None, Direction]:
    """For the stated direction of rotation, unless the other is clearly better."""
    views = upright_views(scan)
    rays = opposite_rays(views)
    stated = fit(rays) if rays else None
    rays = opposite_rays(replace(views, angles=-views.angles)) if _may_be_reversed(scan.geometry) else None
    if not stated or not rays:
        return stated, "unknown"
    opposite = fit(rays)
    if opposite.beats(stated, short):
        return opposite, "opposite"
    if opposite.matches and opposite.mismatch < stated.mismatch:  # the axis must hold for either direction
        margin = math.hypot(stated.shift.margin, 2 * (stated.shift.change - opposite.shift.change))
        return replace(stated, shift=Estimate(stated.shift.change, margin)), "unknown"
    return stated, "as stated" if stated.beats(opposite, short) else "unknown"


def _may_be_reversed(geometry: Geometry) -> bool:
    """In a parallel beam the other direction only mirrors the part, and a measured trajectory leaves no choice."""
    return isinstance(geometry, ConeBeam) and not isinstance(geometry, Trajectory)


def _fits_better_transposed(scan: Scan, best: Fit) -> bool:
    if best.mismatch < 2 * best.expected + _MODEL_ERROR:
        return False
    geometry = scan.geometry
    swapped = geometry.changed(detector_shape=geometry.detector_shape[::-1], pixel_size=geometry.pixel_size[::-1])
    transposed = reduced(Scan(scan.data.transpose(0, 2, 1), swapped))
    rival = transposed and _best_fit(transposed, short=False)[0]
    return bool(rival and rival.beats(best, short=False) and rival.mismatch < best.mismatch / 4)


def _rolled(geometry: Geometry, degrees: float) -> Geometry:
    geometry = geometry.changed(detector_roll=geometry.detector_roll + degrees)
    if not isinstance(geometry, Trajectory):
        return geometry
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    frames = geometry.frames.copy()
    frames[:, 2:] = np.array([[cos, sin], [-sin, cos]]) @ frames[:, 2:]
    return geometry.changed(frames=frames)


def _notes(found: Alignment, geometry: Geometry, scale: float) -> tuple[str, ...]:
    """`geometry` is the corrected one, and `scale` its pixels in one of those examined."""
    if found.column is None:
        return (found.trouble,)
    axis, place = Estimate(scale * found.axis.change, scale * found.axis.margin), geometry.describe_axis()
    if found.axis.exceeds(_NEGLIGIBLE):
        notes = [f"the images move the axis by {axis.change:+.2f} ± {axis.margin:.2f} px, to {place}"]
    elif found.explained and found.axis.bound <= _TIGHT_AXIS:
        notes = [f"the images confirm the axis at {place}, to within {max(axis.bound, 0.1):.1f} px"]
    elif found.explained:
        notes = [f"the axis could not be checked closer than {axis.bound:.1f} px, and stays at {place}"]
    else:
        notes = [f"the axis could not be checked, since opposite rays agree poorly, and stays at {place}"]

    if found.direction == "opposite":
        notes.append("the images show the opposite direction of rotation, so the angles were negated")
    elif found.direction == "unknown" and _may_be_reversed(geometry):
        notes.append("the direction of rotation could not be checked")
    if found.rolled:
        change = f"{found.roll.change:+.2f} ± {found.roll.margin:.2f}°"
        notes.append(f"the images change the detector's roll by {change}, to {geometry.detector_roll:.2f}°")
    elif found.roll.bound > _TIGHT_ROLL and geometry.detector_shape[0] > 1:
        closer = f" closer than {found.roll.bound:.1f}°" if found.roll.bound < 10 else ""
        notes.append(f"the detector's roll could not be checked{closer}")
    return (*notes, found.trouble) if found.trouble else tuple(notes)
