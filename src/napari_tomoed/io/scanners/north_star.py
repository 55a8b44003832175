"""North Star Imaging: a `.nsipro` project, with raw radiographs and their corrections in folders beside it.

The vectors, the direction of rotation and the order of flips and turns mean what they do in mbirjax.
"""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import numpy as np

from ...data.lazy import Lazy
from ...geometry import ConeBeam
from ...geometry.grid import Floats
from ...geometry.trajectory import from_vectors
from .. import series
from ..raw import Images, Raw
from ..text import Entry, Settings, beside, finite, read_text

_REPORTED = re.compile(r"Image center[^(]{0,200}\(\s*([-\d.]+),\s+([-\d.]+)\s*\)")


def recognises(path: Path) -> bool:
    """Nothing else has this suffix."""
    return True


def read(path: Path) -> Raw:
    """The calibrated cone beam, with the images turned upright."""
    settings = Settings(path, entries=_entries)
    if re.search("vortex|heli|spiral", settings.text("Scan Type"), re.IGNORECASE):
        raise ValueError("helical scans are not supported")
    quarters = settings.number("Correction/rotate", default=0) / 90
    if quarters % 1:
        raise ValueError(f"rotate must be a multiple of 90, and is {90 * quarters:g}")
    views = settings.count("Object Radiograph/number")
    clockwise = settings.flag("Processed/clockwise")
    angles = (1 if clockwise else -1) * settings.number("Object Radiograph/angleStep") * np.arange(views, dtype=float)
    rows, columns = (settings.count(f"Detector/{side} pixels") for side in ("height", "width"))
    shape = (columns, rows) if quarters % 2 else (rows, columns)
    corner, notes = _first_pixel(path, settings)
    if re.search("[1-9]", settings.text("Object Radiograph/crop", "Radiograph/crop")):
        notes += ("the border that the project crops was kept",)
    flips = [slice(None, None, -1 if settings.flag(f"Correction/flip{way}") else 1) for way in "VH"]

    def upright(stack: Lazy) -> Lazy:
        return series.turned(stack.cropped(*flips), int(quarters))

    def images() -> Images:
        files = _radiographs(path, settings, views)
        flats, darks = _corrections(path, "gain0.tif"), _corrections(path, "offset.tif")
        flat = upright(_without_defects(series.stacked(flats), flats[0])) if flats else None
        dark = upright(series.stacked(darks)) if darks else None
        return Images(upright(series.stacked(files)), flat, dark, files=files + flats + darks)

    return Raw(_geometry(settings, corner, shape, angles), images, notes)


def _entries(text: str) -> Iterator[Entry]:
    """Lines of `<key>value`. A tag is a section if it is closed somewhere."""
    tags = re.findall(r"^[^\S\n]*<([^<>\n]+)>(.*)", "\n".join(text.splitlines()), re.MULTILINE)
    closed = {name.lower()[1:] for name, _ in tags if name.startswith("/")}
    sections: list[str] = []
    for name, value in tags:
        if name.startswith("/"):
            del sections[-1:]
        elif name.lower() in closed and not value.strip():
            sections.append(name)
        else:
            yield "".join(sections[-1:]), name, value


def _first_pixel(path: Path, settings: Settings) -> tuple[Floats, tuple[str, ...]]:
    """Where the top left pixel's centre is. The report of the calibration has it more exactly than the project."""
    if not settings.text("Result/reference"):
        raise ValueError("it lacks the Result of a geometry calibration: calibrate the project, or use import_scan")
    corner = settings.numbers("Result/reference", 3)
    report = beside(path, r"geometry.*\.rtf")
    reported = report and _REPORTED.search(read_text(report))
    if not report or not reported:
        return corner, ()
    corner[:2] = [finite("Image center", value) for value in reported.groups()]
    return corner, (f"the detector's place was taken from {report.name}",)


def _geometry(settings: Settings, corner: Floats, shape: tuple[int, int], angles: Floats) -> ConeBeam:
    normal, across, axis = (_direction(settings, name) for name in ("normal", "horizontal", "axis"))
    down = np.cross(normal, across)
    width, height = settings.numbers("Object Radiograph/pitch", 2)
    centre = corner + (shape[0] - 1) / 2 * height * down + (shape[1] - 1) / 2 * width * across
    origin = settings.numbers("Result/center", 3) if settings.text("Result/center") else np.zeros(3)
    first_view = np.array(
        [settings.numbers("Result/source", 3) - origin, centre - origin, height * down, width * across]
    )

    up = axis if axis[1] > 0 else -axis
    right = np.cross(normal, up)
    if np.linalg.norm(right) < 1e-6:
        raise ValueError("its axis points along the beam")
    right /= np.linalg.norm(right)
    z, y, x = (first_view @ direction for direction in (up, np.cross(up, right), right))
    cos, sin = np.cos(np.deg2rad(angles))[:, None], np.sin(np.deg2rad(angles))[:, None]
    source, centre, row, column = np.stack([z + 0 * cos, y * cos + x * sin, x * cos - y * sin]).T
    return from_vectors(source, centre, row, column, shape)


def _direction(settings: Settings, name: str) -> Floats:
    vector = settings.numbers(f"Result/{name}", 3)
    length = np.linalg.norm(vector)
    if abs(length - 1) > 0.01:
        raise ValueError(f"{name} should be a unit vector, and has length {length:g}")
    return vector / length


def _radiographs(path: Path, settings: Settings, views: int) -> list[Path]:
    stated = PureWindowsPath(settings.text("Object Radiograph/file"))
    folder = beside(path, re.escape(stated.parent.name), r"radiographs.*")
    return series.projections_near(path, stated.name.split("*")[0], views, folder.name if folder else "")


def _corrections(path: Path, name: str) -> list[Path]:
    folder = beside(path, "corrections") or path.parent
    return [file for file in series.images_in(folder) if file.name.lower() == name]


def _without_defects(flat: Lazy, file: Path) -> Lazy:
    """Pixels that the scanner lists as defective are dead in the flat, so that they get filled in."""
    listed = beside(file, r".*\.defect")
    if not listed:
        return flat
    values = flat[:]
    for _, key, place in _entries(read_text(listed)):
        match = re.match(r"\s*(\d+)\s+(\d+)", place)
        if key.lower() == "defect" and match:
            column, row = map(int, match.groups())
            values[:, row : row + 1, column : column + 1] = 0
    return Lazy.over(values)
