"""The check of a scan's stated axis, direction of rotation and detector roll against its images.

A stated value is replaced only where two witnesses together clearly contradict it: the rays that were measured from
both ends (`axis_fit`), and the centres of mass of all views (`moments`).
"""

import copy
import functools
import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..data import Scan
from ..geometry import ConeBeam, Geometry
from ..geometry.trajectory import Trajectory
from .axis_fit import MODEL_ERROR, NEGLIGIBLE, Fit, fit
from .estimate import Estimate
from .moments import moments
from .opposite_rays import Views, is_level_circle, opposite_rays, pixels_at, reduced, upright_views

type Direction = Literal["as stated", "opposite", "unknown"]

_TIGHT_AXIS, _TIGHT_ROLL = 1.0, 0.5  # pixels and degrees, to which a value must be known to count as confirmed
_EXPLAINED, _UNEXPLAINED = 4, 12  # times the expected mismatch; 95% and 99.5% of correct scans stay below
_BROAD = 6  # directions; with fewer, a large mismatch may come from the gaps between the views
_VAGUE = 0.1  # of the detector's width; a wider margin than this says nothing
_SHORT = 120  # degrees without a view, that make a scan a short one
_UNKNOWN = Estimate()
_NO_RAYS = "the axis could not be checked: the scan has no opposite rays that agree"
_DISAGREEING = (
    "no geometry explains the scan: opposite rays disagree. "
    "The images may be transposed, the angles or distances wrong, or the part may have moved"
)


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
        if found.axis.exceeds(NEGLIGIBLE):
            geometry = geometry.with_axis_at(geometry.axis_column + scale * found.axis.change)
        if found.rolled:
            geometry = geometry.changed(detector_roll=geometry.detector_roll + found.roll.change)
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
    if not small:
        return Alignment(trouble=_NO_RAYS)
    views = upright_views(small)
    centres = moments(views)
    best, direction = _best_fit(views, _may_be_reversed(geometry), _is_short(geometry), centres.reversal)
    if best and _fits_better_transposed(small, best):
        return Alignment(trouble="no geometry explains the scan: its images seem to be transposed or turned by 90°")

    found, shift = Alignment(direction=direction), _UNKNOWN
    unexplained = best is not None and best.surprise > _UNEXPLAINED
    if best and unexplained and best.breadth >= _BROAD:
        found = replace(found, trouble=_DISAGREEING)
    if best and best.matches:
        roll, shift = Estimate(*np.rad2deg(best.roll).tolist()), best.shift
        found = replace(found, roll=roll, rolled=bool(best.axis.roll), explained=best.surprise < _EXPLAINED)
    if not unexplained and not found.rolled:  # the centres take the stated roll and angles on trust
        shift = shift.joined(centres.shift)
    if shift.margin > _VAGUE * np.ptp(views.sides):
        return Alignment(trouble=found.trouble or _NO_RAYS)
    stated, column = pixels_at(geometry.select(0), np.zeros(1), np.array([0, shift.change]))[1]
    axis = Estimate(float(column - stated), shift.margin * geometry.magnification / geometry.pixel_size[1])
    return replace(found, column=geometry.axis_column + axis.change, axis=axis)


def _best_fit(views: Views, reversible: bool, short: bool, reversal: float = 0) -> tuple[Fit | None, Direction]:
    """For the stated direction, unless the rays favour the other and, with the moments' `reversal`, clearly so."""
    rays = opposite_rays(views)
    stated = fit(rays) if rays else None
    rays = opposite_rays(replace(views, angles=-views.angles)) if reversible else None
    if not stated or not rays:
        return stated, "unknown"
    opposite = fit(rays)
    if not opposite.matches or opposite.mismatch >= stated.mismatch:
        return stated, "as stated" if stated.lead(opposite, short) - reversal > 1 else "unknown"
    if opposite.lead(stated, short) + reversal > 1:
        return opposite, "opposite"
    margin = math.hypot(stated.shift.margin, 2 * (stated.shift.change - opposite.shift.change))  # to hold for both
    return replace(stated, shift=Estimate(stated.shift.change, margin)), "unknown"


def _is_short(geometry: Geometry) -> bool:
    angles = np.sort(geometry.angles % 360)
    return bool(np.diff(angles, append=angles[0] + 360).max() > _SHORT)


def _may_be_reversed(geometry: Geometry) -> bool:
    """In a parallel beam the other direction only mirrors the part, and a measured trajectory leaves no choice."""
    return isinstance(geometry, ConeBeam) and not isinstance(geometry, Trajectory)


def _fits_better_transposed(scan: Scan, best: Fit) -> bool:
    if best.mismatch < 2 * best.expected + MODEL_ERROR:
        return False
    geometry = scan.geometry
    swapped = geometry.changed(detector_shape=geometry.detector_shape[::-1], pixel_size=geometry.pixel_size[::-1])
    transposed = reduced(Scan(scan.data.transpose(0, 2, 1), swapped))
    rival = transposed and _best_fit(upright_views(transposed), _may_be_reversed(swapped), short=False)[0]
    return bool(rival and rival.lead(best, short=False) > 1 and rival.mismatch < best.mismatch / 4)


def _notes(found: Alignment, geometry: Geometry, scale: float) -> tuple[str, ...]:
    """`geometry` is the corrected one, and `scale` its pixels in one of those examined."""
    if found.column is None:
        return (found.trouble,)
    axis, place = Estimate(scale * found.axis.change, scale * found.axis.margin), geometry.describe_axis()
    if found.axis.exceeds(NEGLIGIBLE):
        notes = [f"the images move the axis by {axis.change:+.2f} ± {axis.margin:.2f} px, to {place}"]
    elif found.explained and found.axis.bound <= _TIGHT_AXIS:
        notes = [f"the images confirm the axis at {place}, to within {max(axis.bound, 0.1):.1f} px"]
    elif found.explained:
        notes = [f"the axis could not be checked closer than {axis.bound:.1f} px, and stays at {place}"]
    else:
        notes = [f"the axis could not be checked, since opposite rays are few or agree poorly, and stays at {place}"]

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
