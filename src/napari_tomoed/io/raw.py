"""What a scanner's files hold, and how it becomes a scan."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import Scan
from ..geometry import Geometry
from ..lazy import Lazy
from ..preprocessing import corrections
from ..preprocessing.alignment import Correction

UNSTATED = (1, 1)  # the detector shape of a file that does not give one
_ALIGNED_ON_OPENING = 2**26  # values


@dataclass(frozen=True, eq=False)
class Images:
    """`flat` and `dark` are numbers, images or stacks. Without a flat, the brightest area is taken for air."""

    stack: Lazy
    flat: Any = None
    dark: Any = None
    counts: bool | None = True  # False for line integrals; None to judge by their look


@dataclass(frozen=True, eq=False)
class Raw:
    """A geometry, known without the images, and a function that opens those."""

    geometry: Geometry
    images: Callable[[], Images]
    notes: tuple[str, ...] = ()


def as_scan(raw: Raw, align: bool = True) -> Scan:
    images = raw.images()
    stack, geometry, notes = _matched(images.stack, raw.geometry)
    repaired: dict[int, int] = {}
    if images.counts or (images.counts is None and corrections.look_like_counts(stack)):
        dark = 0.0 if images.dark is None else _field("dark", images.dark, stack)
        if images.flat is None:
            flat: Any = corrections.air_level(stack)
            notes.append(f"there is no flat field, so air was taken to count {flat:g}")
        else:
            flat = _field("flat", images.flat, stack)
        values = corrections.line_integrals(stack, flat, dark, repaired)
    else:
        values = corrections.finite(stack, repaired)
        notes.append("the images were taken as line integrals")
    scan = Scan(values.loaded_if_small(), geometry).noted(*raw.notes, *notes)
    if not isinstance(scan.data, Lazy):
        scan.repaired = sum(repaired.values())
        scan = scan.noted(f"{scan.repaired} unusable pixels were repaired") if scan.repaired else scan
    scan.correction = Correction(scan.noted()) if align else None
    return scan.settled() if values.size <= _ALIGNED_ON_OPENING else scan


def _matched(stack: Lazy, geometry: Geometry) -> tuple[Lazy, Geometry, list[str]]:
    """Hold the geometry against the images. Many scanners add a closing view, and published scans are often binned."""
    views, stated, found = len(geometry.angles), np.array(geometry.detector_shape), np.array(stack.shape[1:])
    if len(stack) not in (views, views + 1):
        raise ValueError(f"there are {len(stack)} images for {views} angles")
    notes = ["the closing image, which has no angle, was left out"] * (len(stack) > views)
    factors = np.round(stated / found)
    if geometry.detector_shape == UNSTATED:
        geometry = geometry.changed(detector_shape=stack.shape[1:])
    elif factors[0] == factors[1] > 1 and (stated // factors == found).all():
        geometry = geometry.binned(*factors.astype(int).tolist())
        notes.append(f"the images are binned by {factors[0]:g} against the stated detector")
    elif (stated != found).any():
        raise ValueError(
            f"the images have shape {stack.shape[1:]}, but the detector is stated as {geometry.detector_shape}"
        )
    return stack.picked(slice(views)), geometry, notes


def _field(name: str, field: Any, stack: Lazy) -> Any:
    if not np.shape(field):
        return float(field)
    if np.shape(field)[-2:] != stack.shape[1:]:
        raise ValueError(f"the {name} field has shape {np.shape(field)[-2:]}, but the images have {stack.shape[1:]}")
    if len(np.shape(field)) == 2:
        return np.asarray(field, np.float32)
    chosen = np.unique(np.linspace(0, len(field) - 1, 32).astype(int))
    return sum(np.asarray(field[int(index)], np.float32) for index in chosen) / np.float32(len(chosen))
