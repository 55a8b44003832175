"""RX Solutions: `geom.csv` and `unireconstruction.xml`, with flat-corrected images in `Proj`.

Their (x, y, z) is our (x, z, −y). The vectors and the offsets mean what they do in gVXR's reader for CIL.
"""

import csv
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import numpy as np

from ...data import Volume
from ...geometry import ConeBeam
from ...geometry.grid import Floats
from ...geometry.trajectory import from_vectors
from .. import series
from ..raw import UNSTATED, Images, Raw
from ..text import Entry, Settings, beside, finite, read_text

_HEADING = re.compile(r"source([\"' ]*)([;,\t]).*imager center.*imager top.*imager right", re.IGNORECASE)
_START = 2000  # characters in which a file must say what it is
_UNUSED = ("tiltZ", "scale", "shearing", "aspectRatio", "trapezoidX", "trapezoidY", "offsetXShift", "offsetYShift")


def recognises(path: Path) -> bool:
    """Whether it is the table of views or the project."""
    return _is_table(path) or _is_project(path)


def read(path: Path) -> Raw | Volume:
    """The scan that the two files describe together. With no table, the project gives a plain circle."""
    if not recognises(path):
        raise ValueError("it is no geometry of RX Solutions or RTK; a list of angles is read by read_angles")
    table = path if _is_table(path) else beside(path, r"geom\.csv", r"geometry\.csv")
    project = path if _is_project(path) else beside(path, r"unireconstruction\.xml")
    settings = Settings(*filter(None, [project]), entries=_entries)
    slices = series.numbered(series.images_in(path.parent), "slice")
    if project and slices and not table and not beside(path, "proj"):  # a copy of the project beside its result
        return Volume(series.stacked(slices).loaded_if_small(), settings.number("volume/voxelSize X"))
    names, points = _views(table) if table else ([], None)
    views = len(names) or settings.count("profile images")

    def images() -> Images:
        files = _listed_images(path.parent, names) or series.projections_near(path, None, views, "Proj")
        return Images(series.stacked(files), files=files)

    try:
        shape = images().stack.shape[1:]
    except ValueError as error:  # which comes again if the images are asked for
        if not project:
            raise ValueError(f"the size of a pixel needs unireconstruction.xml or the images, but {error}") from error
        shape = None
    if points is None:
        note = "with no geom.csv, the views were taken as one even turn"
        return Raw(_circle(settings, views, shape), images, (note, *_unused(settings)))
    return Raw(_measured(settings, points, shape), images, _unused(settings))


def _is_table(path: Path) -> bool:
    return bool(_HEADING.search(read_text(path)[:_START]))


def _is_project(path: Path) -> bool:
    return "<unireconstruction" in read_text(path)[:_START].lower()


def _entries(text: str) -> Iterator[Entry]:
    """Each attribute as `element attribute`, in the section of the element's parent."""
    from xml.etree import ElementTree

    for parent in ElementTree.fromstring(text.strip()).iter():
        for element in parent:
            for name, value in element.items():
                yield parent.tag, f"{element.tag} {name}", value


def _views(table: Path) -> tuple[list[PureWindowsPath], Floats]:
    """Each view's image; and its source and its detector's centre, top and right, as (4, view, 3) in our axes."""
    text = read_text(table)
    heading = _HEADING.search(text[:_START])
    if not heading:
        raise ValueError(f"{table.name} lacks the headings source, Imager Center, Imager Top and Imager Right")
    rows = csv.reader(text.splitlines(), delimiter=heading[2], skipinitialspace=True)
    names: list[PureWindowsPath] = []
    points = []
    for row in rows:
        cells = [cell.strip() for cell in row if cell.strip()]
        is_heading = _HEADING.search(";".join(cells)) or "".join(cells).lower() == "xyz" * 4
        if is_heading or not cells or (len(cells) == 1 and not names):
            continue
        place = f"line {rows.line_num} of {table.name}"
        if len(cells) != 13:
            raise ValueError(f"{place} should hold an image's name and 12 numbers, and has {len(cells)} values")
        names.append(PureWindowsPath(cells[0]))
        points.append([finite(f"a value in {place}", cell) for cell in cells[1:]])
    if not names:
        raise ValueError(f"{table.name} lists no views")
    # Reference images, by which the scanner follows its spot, are listed too.
    kept = [view for view, name in enumerate(names) if "Proj" in name.parts] or list(range(len(names)))
    theirs = np.reshape(points, (-1, 4, 3))[kept].swapaxes(0, 1)
    return [names[view] for view in kept], theirs[..., [1, 2, 0]] * (1, -1, 1)


def _listed_images(folder: Path, names: list[PureWindowsPath]) -> list[Path]:
    """In the table's order; none if they have been moved or renamed."""
    below_proj = [folder / "Proj" / name.as_posix().split("Proj/")[-1] for name in names if "Proj" in name.parts]
    in_proj, here = ([place / name.name for name in names] for place in (folder / "Proj", folder))
    for files in (below_proj, in_proj, here):
        missing = [file for file in files if not file.is_file()]
        if 0 < len(missing) < len(files) / 2:
            raise ValueError(f"image {missing[0].name} is missing from {missing[0].parent}")
        if files and not missing:
            return files
    return []


def _measured(settings: Settings, points: Floats, shape: tuple[int, ...] | None) -> ConeBeam:
    """With the source's mean height as z = 0."""
    source, centre, top, right = points - (points[0, :, 0].mean(), 0, 0)
    height, width = (2 * np.linalg.norm(edge - centre, axis=1).mean() for edge in (top, right))
    rows, columns = shape or (max(1, round(side / _pitch(settings))) for side in (height, width))
    if abs(height * columns - width * rows) > 0.02 * width * rows:
        raise ValueError(f"{rows} × {columns} square pixels do not fit its detector of {height:.4g} × {width:.4g} mm")
    row, column = 2 * (centre - top) / rows, 2 * (right - centre) / columns
    down, across = _offset(settings)
    return from_vectors(source, centre + down * row + across * column, row, column, (rows, columns))


def _circle(settings: Settings, views: int, shape: tuple[int, ...] | None) -> ConeBeam:
    if settings.number("profile turns", default=1) != 1:
        raise ValueError("a scan of several turns needs its geom.csv beside it")
    return ConeBeam(
        source_origin=settings.number("geometry sod"),
        source_detector=settings.number("geometry sdd"),
        detector_shape=shape or UNSTATED,
        pixel_size=_pitch(settings),
        angles=np.arange(views) * 360 / views,
        detector_offset=np.multiply(_offset(settings), _pitch(settings)) + 0.0,
    )


def _pitch(settings: Settings) -> float:
    voxel = settings.number("volume_acquisition/voxelSize X", "volume/voxelSize X")
    near, far = settings.number("geometry sod"), settings.number("geometry sdd")
    if min(voxel, near, far) <= 0:
        raise ValueError("voxelSize, sod and sdd must be positive")
    return voxel * far / near


def _offset(settings: Settings) -> tuple[float, float]:
    """The operator's correction of the detector's place: down and to the right, in pixels."""
    return settings.number("correction offsetY", default=0), -settings.number("correction offsetX", default=0)


def _unused(settings: Settings) -> tuple[str, ...]:
    names = [name for name in _UNUSED if settings.number(f"correction {name}", default=0)]
    drifts = re.search("[1-9]", settings.text("spot horizontal") + settings.text("spot vertical"))
    names += ["the drift of the spot"] if drifts else []
    return (f"the project's corrections for {', '.join(names)} were not applied",) if names else ()
