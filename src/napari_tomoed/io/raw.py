"""What a scanner's files hold, and how it becomes a scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..data import Scan
from ..data.lazy import Array, Lazy
from ..geometry import Geometry
from ..geometry.grid import Floats
from ..preprocessing import corrections
from ..preprocessing.alignment import Correction
from ..preprocessing.counts import are_counts
from ..preprocessing.flats import OpenBeam, line_integrals, mean_of
from ..preprocessing.missing_flat import flat_from_air
from ..preprocessing.normalising import normalised

type Field = float | Array | Lazy  # a number for all pixels, an image, or a stack

UNSTATED = (1, 1)  # the detector shape of a file that does not give one
_ALIGNED_ON_OPENING = 2**26  # values


@dataclass(frozen=True, eq=False)
class Images:
    """Without a flat, the air around the part stands in for one."""

    stack: Lazy
    flat: Field | None = None
    dark: Field | None = None
    counts: bool | None = True  # False for line integrals; None to judge by their look
    flat_times: Floats | None = None  # of each flat, counted in views: −0.5 is just before the first
    files: Sequence[Path] = ()  # where the images have files of their own: these, so that no output replaces one
    notes: tuple[str, ...] = ()

    def judged(self) -> tuple["Images", list[str]]:
        """With `counts` told by their look, and notes on that."""
        return replace(self, counts=are_counts(self.stack)), []


@dataclass(frozen=True, eq=False)
class Raw:
    """A geometry, known without the images, and a function that opens those."""

    geometry: Geometry
    images: Callable[[], Images]
    notes: tuple[str, ...] = ()

    def noted(self, *notes: str) -> "Raw":
        """With these notes after its own."""
        return replace(self, notes=(*self.notes, *notes))


def scan_from(raw: Raw, align: bool = True) -> Scan:
    """Line integrals from raw images. With `align` the geometry is checked against them, for a large scan later."""
    images = raw.images()
    stack, geometry, notes = _matched(images.stack, raw.geometry)
    if images.counts is None:
        images, judgement = replace(images, stack=stack).judged()
        stack, notes = images.stack, notes + judgement
    repaired: dict[int, int] = {}
    if images.counts:
        beam, beam_notes = _open_beam(images, stack)
        values, air_notes = normalised(line_integrals(stack, beam, repaired).loaded_if_small(), geometry)
        notes += beam_notes + air_notes
    else:
        values = corrections.finite(stack, repaired).loaded_if_small()
        notes.append("the images were taken as line integrals")
    scan = Scan(values, geometry).noted(*raw.notes, *images.notes, *notes)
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


def _open_beam(images: Images, stack: Lazy) -> tuple[OpenBeam, list[str]]:
    dark = 0.0 if images.dark is None else mean_of(_frames("dark", images.dark, stack))
    if images.flat is None:
        flat, note = flat_from_air(stack, dark, stated=bool(images.counts))
        return OpenBeam.of(_frames("flat", flat, stack), dark), [note]
    beam = OpenBeam.of(_frames("flat", images.flat, stack), dark, images.flat_times)
    times = len(beam.moments)
    return beam, [f"flat fields of {times} times were interpolated"] * (times > 1)


def _frames(name: str, field: Field, stack: Lazy) -> Lazy:
    if np.shape(field)[-2:] not in ((), stack.shape[1:]):
        raise ValueError(f"the {name} field has shape {np.shape(field)[-2:]}, but the images have {stack.shape[1:]}")
    return field if isinstance(field, Lazy) else Lazy.over(np.broadcast_to(field, (1, *stack.shape[1:])))
