"""MRC volumes, and tilt series where a `.tlt` or `.rawtlt` file lies beside them."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from ...data import Volume
from ...data.lazy import Lazy
from ...geometry import ParallelBeam
from ...geometry.grid import Floats
from ...parameters.units import NO_SPACING
from ..angle_lists import read_angles
from ..raw import UNSTATED, Images, Raw
from ..several import Several
from ..text import beside
from .mrc_header import Header, header_of
from .tilt_series import TiltImages, unsigned_offset

TILT_SUFFIXES = (".tlt", ".rawtlt")
_SERIES_SUFFIXES = (".st", ".ali")
_VOLUME_SUFFIXES = (".rec", ".map")
_FEW_LOST = 0.1  # of the tilts; a count of sections so near to theirs is that of a series that lost some


def recognises(path: Path) -> bool:
    """Whether the file lists tilts or has a valid header."""
    return path.suffix.lower() in TILT_SUFFIXES or bool(header_of(path))


def read(path: Path) -> Raw | Volume | Several:
    """A tilt series, from either of its two files, or else a volume."""
    if path.suffix.lower() in TILT_SUFFIXES:
        return _from_tilts(path)
    header = header_of(path)
    if header.volumes > 1:
        return Several("volumes", {f"volume {n + 1}": partial(_volume, header, n) for n in range(header.volumes)})
    if _is_reconstructed(header):
        return _volume(header)
    stem = re.escape(path.stem)
    stems = stem, re.sub("_(pre)?ali$", "", stem)  # IMOD aligns a.mrc into a_ali.mrc
    tilts = beside(path, *(name + re.escape(suffix) for name in stems for suffix in TILT_SUFFIXES))
    if tilts is None:
        lacking = f"there is no {path.stem}.tlt with tilt angles, so the images were taken as a volume's slices"
        return _volume(header).noted(lacking) if path.suffix.lower() in _SERIES_SUFFIXES else _volume(header)
    angles = read_angles(tilts)
    if _is_series(header, angles):
        return _series(header, tilts, angles)
    return _volume(header).noted(f"it was taken as a volume, since the {len(angles)} angles of {tilts.name} do not fit")


def _from_tilts(tilts: Path) -> Raw:
    """Refined angles go with the aligned images, and raw ones with the raw."""
    angles = read_angles(tilts)
    aligned, raw = [r"\.ali", r"_ali\.mrc"], [r"\.st", r"\.mrcs?"]
    for ending in aligned + raw if tilts.suffix.lower() == ".tlt" else raw + aligned:
        stack = beside(tilts, re.escape(tilts.stem) + ending)
        header = header_of(stack) if stack else None
        if header and _is_series(header, angles):
            return _series(header, tilts, angles)

    def missing() -> Images:
        raise ValueError(f"its {len(angles)} images, {tilts.stem}.mrc, are missing from {tilts.parent}")

    return Raw(ParallelBeam(detector_shape=UNSTATED, pixel_size=1, angles=angles), missing)


def _is_reconstructed(header: Header) -> bool:
    by_imod = (
        "tomographic reconstruction" in header.labels and "xyzproj" not in header.labels
    )  # which projects it again
    return by_imod or header.path.suffix.lower() in _VOLUME_SUFFIXES


def _is_series(header: Header, angles: Floats) -> bool:
    """The space group is no evidence of a volume: mrcfile gives that of volumes to any array with three axes."""
    stated = header.image_stack or header.path.suffix.lower() in _SERIES_SUFFIXES
    fits = abs(header.shape[0] - len(angles)) <= max(1, _FEW_LOST * len(angles))
    return (stated or fits) and not _is_reconstructed(header)


def _series(header: Header, tilts: Path, angles: Floats) -> Raw:
    if header.shape[0] != len(angles):
        raise ValueError(
            f"{header.path.name} has {header.shape[0]} images for the {len(angles)} angles of {tilts.name}: "
            "list one angle for each image or, if these are a volume's slices, give it the suffix .rec"
        )
    known = header.spacing[1:].all()
    geometry = ParallelBeam(
        detector_shape=header.shape[1:], pixel_size=header.spacing[1:] if known else 1, angles=angles
    )
    stored = Lazy.reopening(header.mapped).upside_down()
    offset = unsigned_offset(stored, header.kind)
    frames = stored.mapped(lambda block, index, rows: block + offset) if offset else stored
    notes = [*header.notes, *[NO_SPACING] * (not known)]
    if offset:
        notes.append(f"the values were taken as unsigned ones stored with a sign, so {offset} was added")
    images = TiltImages(frames, counts=None, files=(header.path, tilts), tilts=angles)
    return Raw(geometry, lambda: images, tuple(notes))


def _volume(header: Header, index: int = 0) -> Volume:
    depth, spacing = header.shape[0] // header.volumes, header.spacing
    sections = slice(index * depth, (index + 1) * depth)
    slices = Lazy.reopening(lambda: header.mapped()[sections].transpose(header.order)).loaded_if_small()
    if not spacing[1:].all():
        return Volume(slices).noted(NO_SPACING, *header.notes)
    return Volume(slices, np.where(spacing > 0, spacing, spacing[2])).noted(*header.notes)
