"""What widgets, figures and pages all show of an inspection."""

import math
from collections.abc import Iterable

import numpy as np

from ..data import Array
from ..geometry.pose import Pose
from ..inspection.results import Defect, Inspection

OUTCOME_COLOURS = {"pass": "#2e9e55", "fail": "#e5534b", "undecided": "#cc8a00"}
KIND_COLOURS = {"missing": "#00c8ff", "extra": "#ffb000"}
_SURE = 0.999  # a higher confidence is not worth its digits


def flaw_table(found: Inspection) -> list[list[str]]:
    """A heading, and a row for each flaw. Positions are x, y, z, as CAD programs give them."""
    rows = [_row(number, flaw) for number, flaw in enumerate(found.defects, 1)]
    return [["No.", "Material", "Size", "x", "y", "z", "Confidence"], *rows]


def table_caption(found: Inspection) -> str:
    frame = "the part's grid" if found.volume.to_cad is None else "the CAD file"
    return f"Flaws, in mm and in the coordinates of {frame}:"


def pose_lines(pose: Pose) -> list[str]:
    (about_y, about_x), (z, y, x) = pose.tilt, pose.shift
    return [
        f"Turn: {pose.turn:z.2f}°",
        f"Tilt: {about_x:z.2f}° about x, {about_y:z.2f}° about y",
        f"Shift: x {x:z.2f}, y {y:z.2f}, z {z:z.2f} mm",
    ]


def angles_line(angles: Iterable[float]) -> str:
    return f"Angles for the part as it sits: {', '.join(f'{angle:z.2f}°' for angle in angles)}"


def projections(found: Inspection) -> dict[str, Array]:
    """Three stacks of images, by their titles. The views of a single row make one image, the sinogram."""
    measured, expected = np.asarray(found.measured.data), np.asarray(found.expected.data)
    if measured.shape[1] == 1:
        measured, expected = measured.swapaxes(0, 1), expected.swapaxes(0, 1)
    return {"measured": measured, "expected": expected, "measured − expected": measured - expected}


def about_zero(values: Array) -> tuple[float, float]:
    """The limits of a diverging colour map: round numbers, so that a colour bar labels its ends."""
    largest = float(np.abs(values).max()) or 1.0
    decade = 10 ** math.floor(math.log10(largest))
    reach = next(step * decade for step in (1, 2, 5, 10) if step * decade >= largest)
    return -reach, reach


def _row(number: int, flaw: Defect) -> list[str]:
    position = (f"{value:z.1f}" for value in reversed(flaw.cad_position or flaw.position))
    confidence = f"> {_SURE:.1%}" if flaw.confidence > _SURE else f"{flaw.confidence:.1%}"
    return [str(number), flaw.kind, f"{flaw.diameter:.1f}", *position, confidence]
