"""Nikon X-Tek: a `.xtekct` file, flat-corrected images, and perhaps a list of measured angles.

The signs are those of CIL's reader, whose scanner is the mirror image of ours.
"""

import math
import re
from pathlib import Path

import numpy as np

from ...geometry import ConeBeam
from ...geometry.grid import Floats
from ...geometry.trajectory import from_vectors
from ...parameters.units import millimetres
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
    angles = 0.0 - settings.number("InitialAngle", default=0) - _turns(path, settings, views)
    geometry = _level_scanner(settings, angles)
    tilt = settings.number("ObjectTilt", default=0)
    notes = ("ObjectOffsetY was not applied",) if settings.number("ObjectOffsetY", default=0) else ()

    def images() -> Images:
        folder = re.split(r"[\\/]", settings.text("InputFolderName").rstrip("\\/"))[-1]
        files = series.projections_near(path, settings.text("InputName", "Name") or path.stem, views, folder)
        _require_the_first(files, views)
        white = {8: 255, 16: settings.number("WhiteLevel", default=0) or None}.get(series.bits(files[0]))
        return Images(series.stacked(files), white, files=files)

    return Raw(_tilted(geometry, tilt) if tilt else geometry, images, notes)


def _level_scanner(settings: Settings, angles: Floats) -> ConeBeam:
    """All but the tilt. The file leans the axis within an upright detector, and we turn the detector instead."""
    unit = millimetres(settings.text("Units") or "mm")
    if unit is None:
        raise ValueError(f"its Units are {settings.text('Units')[:40]!r}, which is no known unit of length")

    def length(key: str, default: float | None = None) -> float:
        return unit * settings.number(key, default=default)

    rows, columns = (settings.count(f"DetectorPixels{axis}") for axis in "YX")
    height, width = (length(f"DetectorPixelSize{axis}") for axis in "YX")
    near, far = length("SrcToObject"), length("SrcToDetector")

    # Older files say where the axis meets the detector's edges, and newer ones give its offset and roll.
    top, bottom = (length(f"CentreOfRotation{end}", 0) for end in ("Top", "Bottom"))
    aside = length("ObjectOffsetX") if settings.text("ObjectOffsetX") else (top + bottom) / 2 * near / (far or 1)
    lean = math.degrees(math.atan2(top - bottom, rows * height))
    roll = 0.0 - settings.number("ObjectRoll", default=-lean)
    return ConeBeam(
        source_origin=near,
        source_detector=far,
        detector_shape=(rows, columns),
        pixel_size=(height, width),
        angles=angles,
        detector_offset=(0.0 - length("DetectorOffsetY", 0), length("DetectorOffsetX", 0)),
        axis_offset=aside * math.cos(math.radians(roll)),
        detector_roll=roll,
    )


def _tilted(level: ConeBeam, degrees: float) -> ConeBeam:
    """With the top of the axis leaning towards the detector, so that the beam rises through the part."""
    from scipy.spatial.transform import Rotation

    vectors = level.vectors()
    across = vectors.column / level.pixel_size[1]
    beam = np.cross(vectors.column, vectors.row) / math.prod(level.pixel_size)
    pivot = vectors.source - level.source_origin * beam  # the order (z, y, x) is left-handed, hence the signs
    turn = Rotation.from_rotvec(-degrees * across, degrees=True)
    source, centre = (pivot + turn.apply(point - pivot) for point in (vectors.source, vectors.centre))
    tilted = from_vectors(source, centre, turn.apply(vectors.row), vectors.column, level.detector_shape)
    return tilted.turned(360 * round((level.angles[0] - tilted.angles[0]) / 360))


def _require_the_first(files: list[Path], views: int) -> None:
    """Images count from 1. Without the first, the closing image would make up the number and shift every view."""
    first, last = (int(re.findall(r"\d+", file.stem)[-1]) for file in (files[0], files[-1]))
    if first > 1 and last == first + len(files) - 1 <= views + 1:
        raise ValueError(f"image number {first - 1} is missing before {files[0].name}")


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
    turns = -read_angles(file) if file.suffix.lower() == ".ang" else _logged_turns(file)
    if len(turns) not in (views, views + 1):
        raise ValueError(f"{file.name} lists {len(turns)} angles for {views} projections")
    return turns[:views]


def _logged_turns(file: Path) -> Floats:
    """Of a `_ctdata.txt`: below the heading of its table, each row has a number, an angle and a time."""
    table = re.split(r"(?i)angle[^\r\n]*", read_text(file), maxsplit=1)[-1]
    rows = [line.replace(",", ".").split() for line in table.splitlines() if line.strip()]
    for number, row in enumerate(rows, 1):
        if len(row) < 2 or row[0] != str(number) or not re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?", row[1]):
            raise ValueError(f"{file.name} has {' '.join(row)[:40]!r} in place of projection {number} and its angle")
    return np.array([float(row[1]) for row in rows])
