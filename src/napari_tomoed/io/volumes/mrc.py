"""MRC maps, and tilt series where a `.tlt` or `.rawtlt` file lies beside them. Spacing is in Å, and may be zero."""

import re
from pathlib import Path

import numpy as np

from ...data import Volume
from ...data.lazy import Lazy
from ...geometry import ParallelBeam
from ...parameters.units import NO_SPACING
from ..angle_lists import read_angles
from ..raw import UNSTATED, Images, Raw
from ..text import beside

TILT_SUFFIXES = (".tlt", ".rawtlt")
_ANGSTROM = 1e-7


def recognises(path: Path) -> bool:
    """Whether the file lists tilts or has a valid header."""
    import mrcfile

    if path.suffix.lower() in TILT_SUFFIXES:
        return True
    with mrcfile.open(path, header_only=True):
        return True


def read(path: Path) -> Raw | Volume:
    """A tilt series, from either of its two files, or else a volume."""
    import mrcfile

    stem = re.escape(path.stem)
    tilts = beside(path, rf"{stem}\.tlt", rf"{stem}\.rawtlt")
    if path.suffix.lower() in TILT_SUFFIXES:
        tilts, stack = path, beside(path, rf"{stem}\.(mrc|st|ali|mrcs)")
        if not stack:
            return Raw(
                ParallelBeam(detector_shape=UNSTATED, pixel_size=1, angles=read_angles(path)), lambda: _missing(path)
            )
        path = stack
    with mrcfile.mmap(path) as file:
        header, spacing = file.header.copy(), np.array(file.voxel_size.item()[::-1]) * _ANGSTROM
        shape = (1, *file.data.shape)[-3:]
        kind = file.data.dtype
        start = 1024 + int(header.nsymbt)
    known = bool((spacing[1:] > 0).all())
    notes = () if known else (NO_SPACING,)

    def mapped() -> np.ndarray:
        return np.memmap(path, kind, "r", start, shape)

    if tilts and (path.suffix.lower() not in (".rec", ".map")):
        geometry = ParallelBeam(
            detector_shape=shape[1:], pixel_size=spacing[1:] if known else 1, angles=read_angles(tilts)
        )
        frames = Lazy.reopening(mapped).upside_down()  # MRC rows count upwards
        return Raw(geometry, lambda: Images(frames, counts=None), notes)
    order = np.argsort([-int(header.maps), -int(header.mapr), -int(header.mapc)])
    slices = Lazy.reopening(lambda: mapped().transpose(order)).loaded_if_small()
    skewed = ("the cell is not rectangular, and was taken as if it were",) * (not np.allclose(header.cellb.item(), 90))
    return Volume(slices, np.where(spacing > 0, spacing, spacing[2]) if known else 1).noted(*notes, *skewed)


def _missing(path: Path) -> Images:
    raise ValueError(f"its images, {path.stem}.mrc, are missing from {path.parent}")
