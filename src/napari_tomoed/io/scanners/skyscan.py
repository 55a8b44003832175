"""Bruker SkyScan: a `.log` file beside flat-corrected images."""

import re
from pathlib import Path

import numpy as np

from ...geometry import ConeBeam
from .. import series
from ..raw import Images, Raw
from ..text import Settings


def recognises(path: Path) -> bool:
    """Whether the log is that of an acquisition."""
    return bool(Settings(path).text("Acquisition/Object to Source (mm)"))


def read(path: Path) -> Raw:
    """The stated cone beam, with the images of the stated prefix."""
    settings = Settings(path)
    views, rows, columns = (settings.count(f"Acquisition/Number of {what}") for what in ("Files", "Rows", "Columns"))
    near, far = (settings.number(f"Acquisition/{what} to Source (mm)") for what in ("Object", "Camera"))
    voxel = settings.number("Acquisition/Image Pixel Size (um)") / 1000  # the camera's own pitch is only nominal
    pitch, prefix = voxel * far / (near or 1), settings.text("Acquisition/Filename Prefix")
    stacked = re.search(r"~(\d+)$", prefix)
    part = int(stacked[1]) if stacked else 0  # of several stacked scans
    direction = -1 if settings.text("Rotation Direction").upper() == "CW" else 1
    geometry = ConeBeam(
        source_origin=near,
        source_detector=far,
        detector_shape=(rows, columns),
        pixel_size=pitch,
        angles=direction * settings.number("Acquisition/Rotation Step (deg)") * np.arange(views) + 0.0,
        detector_offset=(((rows - 1) / 2 - settings.number("Optical Axis (line)", default=(rows - 1) / 2)) * pitch, 0),
        axis_offset=settings.number("Postalignment", f"Sub-scan post alignment [{part}]", default=0) * voxel,
    )

    def images() -> Images:
        files = series.projections_near(path, prefix, views)
        white = settings.number("Reference Intensity", default=0) if series.bits(files[0]) == 16 else 0
        return Images(series.stacked(files), white or None, files=files)

    return Raw(geometry, images)
