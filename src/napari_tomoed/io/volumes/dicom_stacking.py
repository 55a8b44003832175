"""Where the slices of a DICOM series lie, and how they become evenly spaced."""

from dataclasses import dataclass

import numpy as np

from ...data.lazy import Lazy
from ...geometry.grid import Floats
from .dicom_frames import Frame

_EVEN = 0.2  # of a step: a slice may lie so far off its place, since positions are rounded
_GAP = 1.5  # a step that is so much longer than those beside it has lost a slice


@dataclass(frozen=True, eq=False)
class Stacking:
    """Slices in order, with their places in mm."""

    frames: list[Frame]
    places: Floats  # (slice, xyz)
    notes: tuple[str, ...] = ()


def directions(frame: Frame) -> Floats:
    """As rows: to the next column, to the next row, and across both."""
    stated = frame.numbers("ImageOrientationPatient", 6)
    if stated is None or not stated.any():
        return np.eye(3)
    return np.array([stated[:3], stated[3:], np.cross(stated[:3], stated[3:])])


def pixel_size(frame: Frame) -> Floats | None:
    """The width and the height."""
    stated = (
        frame.numbers(keyword, 2) for keyword in ("PixelSpacing", "NominalScannedPixelSpacing", "ImagerPixelSpacing")
    )
    return next((size[::-1] for size in stated if size is not None and size.all()), None)


def positions(frames: list[Frame]) -> Floats | None:
    """None unless each slice has one, and they differ: some programs write zeros for all."""
    stated = [frame.numbers("ImagePositionPatient", 3) for frame in frames]
    if any(position is None for position in stated):
        return None
    places = np.array(stated)
    return places if np.ptp(places, axis=0).any() else None


def stacked(frames: list[Frame]) -> Stacking:
    """By position, or else by slice location, or else by number."""
    normal = directions(frames[0])[2]
    places, notes = positions(frames), []
    if places is None:
        heights, how = _heights(frames)
        places = np.outer(heights, normal)
        notes = [f"its slices have no positions, so they were stacked {how}"] * (len(frames) > 1)
    order = np.argsort(places @ normal)
    return Stacking([frames[index] for index in order], places[order], tuple(notes))


def evenly_spaced(images: Lazy, stacking: Stacking) -> tuple[Lazy, Floats, tuple[str, ...]]:
    """The images, the step between them in (x, y, z), and notes. Sections of different spacing are interpolated."""
    first, places = stacking.frames[0], stacking.places - stacking.places[0]
    if len(places) == 1:
        return images, directions(first)[2] * _thickness(first)[0], ()
    step = places[-1] / (len(places) - 1)
    slack = _EVEN * np.linalg.norm(step)
    if np.linalg.norm(places - np.outer(range(len(places)), step), axis=1).max() <= slack:
        return images, step, ()

    along = step / np.linalg.norm(step)
    heights = places @ along
    if np.linalg.norm(places - np.outer(heights, along), axis=1).max() > slack:
        raise ValueError("its slices do not lie in one line, so they make no volume")
    gaps = np.diff(heights)
    uneven = f"its slices are unevenly spaced, from {gaps.min():g} to {gaps.max():g} mm"
    beside = np.maximum(np.r_[0, gaps[:-1]], np.r_[gaps[1:], 0])
    if (gaps > _GAP * beside).any():
        after = stacking.frames[np.argmax(gaps / beside)].file.name
        raise ValueError(f"{uneven}: is one missing after {after}?")
    count = min(round(heights[-1] / np.quantile(gaps, 0.1, method="higher")), 10 * len(gaps)) + 1
    wanted = np.interp(np.linspace(0, heights[-1], count), heights, range(len(heights)))
    return _between(images, wanted), places[-1] / (count - 1), (f"{uneven}, and were interpolated to even steps",)


def _between(images: Lazy, wanted: Floats) -> Lazy:
    """The images at fractional indices."""

    def read(index: int, rows: slice) -> np.ndarray:
        below = min(int(wanted[index]), len(images) - 2)
        share = wanted[index] - below
        return (1 - share) * images.read(below, rows) + share * images.read(below + 1, rows)

    return Lazy((len(wanted), *images.shape[1:]), read)


def _heights(frames: list[Frame]) -> tuple[Floats, str]:
    """For slices with no positions, and how that was found. A gap in their numbers stays one."""
    locations = np.array([frame.number("SliceLocation") for frame in frames])
    if len(set(locations)) == len(frames):
        return locations, "by their slice locations"
    thickness, source = _thickness(frames[0])
    numbers = np.array([frame.number("InstanceNumber") for frame in frames])
    if len(set(numbers)) == len(frames):
        return numbers / np.diff(np.sort(numbers)).min() * thickness, f"by their numbers, {source} apart"
    return np.arange(len(frames), dtype=float) * thickness, f"in the order of their files and frames, {source} apart"


def _thickness(frame: Frame) -> tuple[float, str]:
    """The step that a slice itself suggests, and its source."""
    for keyword, source in (("SpacingBetweenSlices", "the stated spacing"), ("SliceThickness", "their thickness")):
        if frame.number(keyword):
            return abs(frame.number(keyword)), source
    size = pixel_size(frame)
    return 1.0 if size is None else float(size.min()), "one pixel"
