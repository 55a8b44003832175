"""Nikon X-Tek: a `.xtekct` file, flat-corrected images, and perhaps a list of measured angles."""

import math
import re
from pathlib import Path

import numpy as np

from ...geometry import ConeBeam
from ...geometry.grid import Floats
from .. import series
from ..angle_lists import read_angles
from ..raw import Images, Raw
from ..text import Settings, beside, read_text


def recognises(path: Path) -> bool:
    """Nothing else has this suffix."""
    return True


def read(path: Path) -> Raw:
    """The stated cone beam, with the images beside the file or in a folder there."""
    settings = Settings(path)
    views = settings.count("Projections")
    rows, columns = (settings.count(f"DetectorPixels{axis}") for axis in "YX")
    near, far = settings.number("SrcToObject"), settings.number("SrcToDetector")
    pixel_size = [settings.number(f"DetectorPixelSize{axis}") for axis in "YX"]
    # Where the axis meets the detector's edges, in mm.
    top, bottom = (settings.number(f"CentreOfRotation{end}", default=0) for end in ("Top", "Bottom"))
    lean = math.degrees(math.atan2(top - bottom, rows * pixel_size[0]))
    geometry = ConeBeam(
        source_origin=near,
        source_detector=far,
        detector_shape=(rows, columns),
        pixel_size=pixel_size,
        angles=0.0 - settings.number("InitialAngle", default=0) - _turns(path, settings, views),
        detector_offset=[settings.number(f"DetectorOffset{axis}", default=0) for axis in "YX"],
        axis_offset=settings.number("ObjectOffsetX", default=(top + bottom) / 2 * near / (far or 1)),
        detector_roll=settings.number("ObjectRoll", default=-lean + 0.0),
    )

    def images() -> Images:
        folder = re.split(r"[\\/]", settings.text("InputFolderName").rstrip("\\/"))[-1]
        files = series.projections_near(path, settings.text("InputName", "Name") or path.stem, views, folder)
        white = {8: 255, 16: settings.number("WhiteLevel", default=0) or None}.get(series.bits(files[0]))
        return Images(series.stacked(files), white, files=files)

    return Raw(geometry, images)


def _turns(path: Path, settings: Settings, views: int) -> Floats:
    """How far the stage had turned at each view. It turns against our angles."""
    stem = re.escape(path.stem)
    file = beside(
        path,
        rf"{stem}\.ang",
        rf"{stem}_ctdata\.txt",
        r"_ctdata\.txt",
        rf"{re.escape(settings.text('Name'))}(\.ang|_ctdata\.txt)",
    )
    if not file or settings.text("AngleFile_Use").lower() == "false":
        return settings.number("AngularStep") * np.arange(views, dtype=float)
    if file.suffix.lower() == ".ang":
        turns = -read_angles(file)
    else:
        rows = [line.split() for line in read_text(file).splitlines() if line.strip()][3:]
        turns = np.array([float(row[1].replace(",", ".")) for row in rows])
    if len(turns) not in (views, views + 1):
        raise ValueError(f"{file.name} lists {len(turns)} angles for {views} projections")
    return turns[:views]
