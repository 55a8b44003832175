"""Bruker SkyScan: a `.log` file beside flat-corrected images, reconstructed slices, or both."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from ...geometry import ConeBeam
from .. import series
from ..raw import Images, Raw
from ..several import Several
from ..text import Settings
from . import nrecon

_PART = re.compile(r"~(\d\d)$")  # ends the prefix of one of several stacked scans


def recognises(path: Path) -> bool:
    """Whether the log is that of an acquisition or of a reconstruction."""
    return bool(Settings(path).text("Acquisition/Object to Source (mm)", "Reconstruction/Pixel Size (um)"))


def read(path: Path) -> Raw | Several:
    """The slices of a reconstruction's log; the projections of any log; then the slices of other logs of the scan."""
    settings = Settings(path)
    scans = {f"projections {prefix}": partial(_scan, path, settings, prefix) for prefix in _prefixes(path, settings)}
    volumes = {
        f"slices {log.relative_to(path.parent).with_suffix('').as_posix()}": partial(nrecon.read, log)
        for log in (path, *nrecon.logs_near(path))
        if nrecon.slices_beside(log)
    }
    if not volumes and not scans:  # the geometry alone
        return _scan(path, settings, settings.text("Acquisition/Filename Prefix"))
    return Several("image series", volumes | scans if nrecon.slices_beside(path) else scans | volumes)


def stated_geometry(path: Path) -> ConeBeam:
    """Of the scan, which a reconstruction's log repeats."""
    settings = Settings(path)
    return _geometry(settings, settings.text("Acquisition/Filename Prefix"))


def _prefixes(path: Path, settings: Settings) -> list[str]:
    """Of the projections that are there: the stated prefix first, then those of the scans stacked with it."""
    stated = settings.text("Acquisition/Filename Prefix")
    parts = range(min(int(settings.number("Number of connected scans", default=1)), 100))
    prefixes = dict.fromkeys([stated, *(_PART.sub(f"~{part:02}", stated) for part in parts)])
    files = [file for folder in nrecon.folders_near(path) for file in series.images_in(folder)]
    present = [prefix for prefix in prefixes if any(nrecon.is_numbered(file, prefix) for file in files)]
    return present or ([stated] if _has_renamed_images(path, settings) else [])


def _has_renamed_images(path: Path, settings: Settings) -> bool:
    with suppress(ValueError):
        return bool(series.projections_near(path, None, settings.count("Acquisition/Number of Files")))
    return False


def _scan(path: Path, settings: Settings, prefix: str) -> Raw:
    geometry = _geometry(settings, prefix)

    def images() -> Images:
        files = series.projections_near(path, prefix, len(geometry.angles))
        white = settings.number("Reference Intensity", default=0) if series.bits(files[0]) == 16 else 0
        return Images(series.stacked(files), white or None, files=files)

    return Raw(geometry, images)


def _geometry(settings: Settings, prefix: str) -> ConeBeam:
    if re.search("spiral|helical", settings.text("Scanning Trajectory"), re.IGNORECASE):
        raise ValueError("the projections of a spiral scan are not supported; open its reconstructed slices instead")
    views, rows, columns = (settings.count(f"Acquisition/Number of {what}") for what in ("Files", "Rows", "Columns"))
    near, far = (settings.number(f"Acquisition/{what} to Source (mm)") for what in ("Object", "Camera"))
    voxel = settings.number("Acquisition/Image Pixel Size (um)") / 1000  # the camera's own pitch is only nominal
    pitch = voxel * far / (near or 1)
    stacked = _PART.search(prefix)
    part = int(stacked[1]) if stacked else 0
    direction = -1 if settings.text("Rotation Direction").upper() == "CW" else 1
    middle = (rows - 1) / 2
    central_line = settings.number("Optical Axis (line)", default=middle)  # lines count from the bottom
    return ConeBeam(
        source_origin=near,
        source_detector=far,
        detector_shape=(rows, columns),
        pixel_size=pitch,
        angles=direction * settings.number("Acquisition/Rotation Step (deg)") * np.arange(views) + 0.0,
        detector_offset=((central_line - middle) * pitch, 0),
        axis_offset=settings.number("Postalignment", f"Sub-scan post alignment [{part}]", default=0) * voxel,
    )
