"""Zeiss Xradia: a scan in a `.txrm`, or in one `.xrm` for each view. The signs are those of mbirjax's reader."""

import re
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from ...data import Volume
from ...data.lazy import Array, Lazy
from ...geometry import ConeBeam, Geometry, ParallelBeam
from ...geometry.grid import Floats
from ...preprocessing.corrections import filled
from ...preprocessing.flats import OpenBeam
from ...preprocessing.missing_flat import brightest
from ..raw import Images, Raw
from ..several import Several
from . import txm
from .xradia import Container

_SINGLE, _MULTIPLE = "ReferenceData", "MultiReferenceData"
_NUMBER = re.compile(r"(?:(?<![^_ ])[-+])?\d+(?:\.\d+)?")  # in a file's name; an angle may have a sign
_NO_REFERENCE = "the file has no reference image, so its brightest area stands in for the flat field"


def recognises(path: Path) -> bool:
    """Whether the file is an OLE container."""
    import olefile

    return olefile.isOleFile(str(path))


def read(path: Path) -> Raw | Volume | Several:
    """A scan, or the volume of a `.txm`. An `.xrm` stands for all that differ from it only in their names' numbers."""
    if path.suffix.lower() == ".txm":
        return txm.read(path)
    alike = [file for file in sorted(path.parent.iterdir()) if _without_numbers(file) == _without_numbers(path)]
    if path.suffix.lower() == ".xrm" and len(alike) > 1:
        return Several("readings", {"series": partial(_series, alike), path.name: partial(_scan, path)})
    return _scan(path)


def _without_numbers(file: Path) -> str:
    return _NUMBER.sub("#", file.name.lower())


def _scan(path: Path) -> Raw:
    file = Container(path)
    planned = file.count("ImageInfo/NoOfImages")
    views = min(file.integer("ImageInfo/ImagesTaken", 0) or planned, planned)
    raw = Raw(_geometry(file, views), lambda: _images(file, _steadied(file, views)), _flat_notes(file, views))
    return raw.noted(f"the scan was stopped after {views} of its {planned} views") if views < planned else raw


def _series(paths: list[Path]) -> Raw:
    """In the order of their names' numbers. Each file is open only while it is read, since there may be thousands."""
    paths = sorted(paths, key=lambda path: [float(number) for number in _NUMBER.findall(path.name)])
    scanners = [_single_view(path) for path in paths]
    angles = [float(scanner.angles[0]) for scanner in scanners]
    detectors = {(scanner.detector_shape, scanner.pixel_size) for scanner in scanners}
    if len(set(angles)) < len(paths) or len(detectors) > 1:
        raise ValueError(
            f"the {len(paths)} .xrm files that are named alike repeat an angle or differ in their pixels, so they are "
            "not one scan: move a scan's files to a folder of their own, or give item 2 to read this one alone"
        )
    geometry, first = replace(scanners[0], angles=np.array(angles)), Container(paths[0])
    stack = Lazy(geometry.shape, lambda view, rows: _steadied(Container(paths[view]), 1).read(0, rows))
    return Raw(geometry, lambda: replace(_images(first, stack), files=paths), _flat_notes(first, 1))


def _single_view(path: Path) -> Geometry:
    try:
        file = Container(path)
        if file.count("ImageInfo/NoOfImages") > 1:
            raise ValueError("it holds several images, and each file of a series should hold one")
        return _geometry(file, 1)
    except Exception as error:  # olefile fails in many ways
        raise ValueError(f"cannot read {path.name}: {error}") from error


def _geometry(file: Container, views: int) -> Geometry:
    voxel = file.number("ImageInfo/PixelSize") / 1000
    angles = file.numbers("ImageInfo/Angles", views)
    near, behind = (abs(file.number(f"ImageInfo/{end}toRADistance", 1)) for end in "SD")
    shift = file.number("AutoRecon/CenterShift", file.number("ReconSettings/CenterShift", 0))  # in pixels
    if file.integer("ImageInfo/XrayGeometry", 1) != 1 or (near, behind) == (1, 1):
        # Here the other direction would only mirror the part, so the angles stay as they are.
        return ParallelBeam(
            pixel_size=voxel, detector_shape=file.image_shape, angles=angles, detector_offset=(0, shift * voxel)
        )
    pitch = voxel * (near + behind) / (near or 1)
    return ConeBeam(
        source_origin=near,
        source_detector=near + behind,
        pixel_size=pitch,
        detector_shape=file.image_shape,
        angles=0.0 - angles,
        detector_offset=(0, shift * pitch),
    )


def _images(file: Container, stack: Lazy) -> Images:
    return Images(stack, 1.0 if _references(file) else brightest(stack))


def _steadied(file: Container, views: int) -> Lazy:
    """The views over their references, which belong to the detector, and only then moved against the drift."""
    from scipy import ndimage

    counts, beam = file.images(views), _open_beam(file, views)
    shifts = np.transpose([file.numbers(f"Alignment/{axis}-Shifts", views, 0) for axis in "YX"]).round()

    def read_view(index: int, rows: slice) -> Array:
        image = counts.read(index, slice(None)).astype(np.float32)
        if beam:
            flat = beam.at(index, slice(None))
            image /= flat
            if np.isnan(flat).any():  # dead pixels, which the shift would spread along the edges
                image = filled(image, np.isnan(flat), np.ones_like(image))
        if shifts[index].any():
            image = ndimage.shift(image, shifts[index], order=0, mode="nearest")
        return image[rows]

    return Lazy(counts.shape, read_view)


def _references(file: Container) -> list[str]:
    """The streams of the flat fields: the single one, or else those that were taken in the course of the scan."""
    if file.has(f"{_SINGLE}/Image"):
        return [f"{_SINGLE}/Image"]
    numbered = (f"{_MULTIPLE}/Image{number}" for number in count(1))
    return list(takewhile(file.has, numbered))


def _open_beam(file: Container, views: int) -> OpenBeam | None:
    names = _references(file)
    if not names:
        return None
    flats = file.stack(names, file.data_type(names[0].split("/")[0]))
    return OpenBeam.of(flats, 0, _reference_times(file, len(names), views))


def _reference_times(file: Container, references: int, views: int) -> Floats | None:
    """When each was taken, counted in views; None unless all images are dated."""
    theirs, ours = _seconds(file, f"{_MULTIPLE}/ImageInfo/Date", references), _seconds(file, "ImageInfo/Date", views)
    if references == 1 or theirs is None or ours is None or (np.diff(ours) < 0).any():
        return None
    return np.searchsorted(ours, theirs).astype(float) - 0.5


def _seconds(file: Container, name: str, images: int) -> Floats | None:
    """The times of the first `images`, from records of 40 bytes."""
    try:
        texts = [record.split(b"\0")[0].decode() for record in file.values(name, "S40")[:images]]
        dates = [datetime.strptime(text.split(".")[0], "%m/%d/%Y %H:%M:%S") for text in texts]
    except ValueError:
        return None
    return np.array([(date - datetime.min).total_seconds() for date in dates]) if len(dates) == images else None


def _flat_notes(file: Container, views: int) -> tuple[str, ...]:
    references = len(_references(file))
    if not references:
        return (_NO_REFERENCE,)
    if references == 1:
        unused = file.has(f"{_SINGLE}/Image") and file.has(f"{_MULTIPLE}/Image1")
        return (f"the file's single reference image was used, and not its {_MULTIPLE}",) if unused else ()
    dated = _reference_times(file, references, views) is not None
    return (f"{references} reference images were {'interpolated in time' if dated else 'averaged'}",)
