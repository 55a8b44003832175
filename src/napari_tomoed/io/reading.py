"""Finds a file's format, and turns whatever goes wrong into an error that names the file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ..data import Mesh, Scan, Volume
from ..geometry import Geometry
from ..parameters import checks
from ..parameters.options import Option
from . import designs, formats, series
from .exports.tiff import is_our_slice
from .images import Place, Values, told
from .raw import Images, Raw, scan_from
from .scanners import skyscan
from .several import Content, Item, Several
from .volumes import slices

if TYPE_CHECKING:
    from ..design.results import Design


def read(
    path: Place,
    *,
    item: Item = None,
    align: bool = True,
    values: Values = "auto",
    flats: Annotated[
        float | Place | None, Option("Air counts", "What the open beam counts, in place of the scan's flat field")
    ] = None,
) -> Scan | Volume:
    """A scan ready to reconstruct, or a volume, from a file or a folder. Its `notes` say what was assumed or changed.

    A scanner's axis and direction of rotation are checked against its images, unless `align` is false.
    `values` and `flats` say what a scanner's file leaves open, as for `import_scan`.
    A mesh is voxelised, as if in mm where its file states no unit; `read_mesh` and `voxelize` give more say.
    """
    found = read_any(path, item=item, align=align, values=values, flats=flats)
    if isinstance(found, Mesh):
        from ..simulation.meshes import voxelize

        with _naming(path):
            return voxelize(found)
    if not isinstance(found, Scan | Volume):
        raise ValueError(f"{path} holds a design: open it with read_design")
    return found


def read_any(
    path: Place, *, item: Item = None, align: bool = True, values: str = "auto", flats: float | Place | None = None
) -> "Scan | Volume | Mesh | Design":
    """Whatever the file or folder holds. The options are those of `read`."""
    with _naming(path):
        found = _open(path, item)
        if isinstance(found, Raw):
            images = told(found.images(), values, flats)
            return scan_from(Raw(found.geometry, lambda: images, (f"read from {Path(path).name}", *found.notes)), align)
        values_fit = values == "auto" or (values == "line integrals" and isinstance(found, Scan))
        if flats is not None or not values_fit:
            raise ValueError("it holds no raw images, so values and flats do not apply")
        return found


def scanner_images(path: Path, item: Item = None) -> Images | None:
    """The raw images, flats and darks of a scanner's file or a tilt series; None for any other file."""
    if not path.is_file() or not formats.may_be_raw(path):
        return None
    with _naming(path):
        held = _held(path)
        found = _picked(held, item)
        if not isinstance(found, Raw):
            return None
        images = found.images()
    return replace(images, notes=(*images.notes, *held.told(item))) if isinstance(held, Several) else images


def files_behind(path: Path) -> list[Path]:
    """The file that stands for `path`, and the files that may be read with it."""
    try:
        file = formats.file_at(path)
    except ValueError:  # a folder that makes no sense, so any of its images may count
        file = None
    if file is None:
        return series.images_in(path) if path.is_dir() else []
    with suppress(ValueError):  # a geometry without its images
        images = scanner_images(file)
        if images:
            return [file, *images.files]
    return [file, *formats.companions(file)]


def read_geometry(path: Place, *, item: Item = None) -> Geometry:
    """As the scanner stated it; no images are needed. A file that gives no detector shape yields (1, 1)."""
    with _naming(path):
        file = formats.file_at(Path(path).expanduser())
        if file and item is None and formats.reader_of(file) is skyscan:
            return skyscan.stated_geometry(file)  # a reconstruction's log repeats it
        found = _open(path, item)
        if isinstance(found, Volume | Mesh):
            raise ValueError("it has no scanner geometry")
    return found.geometry


def read_mesh(path: Place | Sequence[Place], *, item: Item = None) -> Mesh:
    """The triangles of a STEP or 3MF file in mm, or of an STL, OBJ or PLY file in the file's own unit.

    All bodies are taken, unless `item` names one. Several files give one mesh, and keep their relative places.
    """
    if isinstance(path, Sequence) and not isinstance(path, str):
        return Mesh.joined([read_mesh(each, item=item) for each in path])
    found = read_any(path, item=item)
    if not isinstance(found, Mesh):
        raise ValueError(f"{path} must be a Mesh, got {type(found).__name__}")
    return found


def contents(path: Place) -> list[str]:
    """The names of a file's series, entries or bodies, for `item`. The first is read unless another is named."""
    with _naming(path):
        found = _held(path)
    return list(found.openers) if isinstance(found, Several) else []


def read_design(path: Place) -> "Design":
    """A design that was saved as `.json`."""
    with _naming(path):
        return designs.read(Path(path).expanduser())


def recognises(path: Place) -> bool:
    """Whether this is one of our files, as opposed to an ordinary image or text with the same suffix."""
    with suppress(Exception):
        file = formats.file_at(Path(path))
        return formats.is_recognised(file) if file else is_our_slice(series.images_in(Path(path))[0])
    return False


@contextmanager
def _naming(path: Place) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"cannot read {path}: it lacks {error}") from error
    except Exception as error:  # each library fails in its own way on a damaged file
        raise ValueError(f"cannot read {path}: {checks.one_line(error)}") from error


def _open(path: Place, item: Item = None) -> "Content | Design":
    return _picked(_held(path), item)


def _picked(found: "Content | Several | Design", item: Item) -> "Content | Design":
    if isinstance(found, Several):
        return found.picked(item)
    if item not in (None, 1, "1"):
        raise ValueError(f"it holds one thing, so there is no item {item!r}")
    return found


def _held(path: Place) -> "Content | Several | Design":
    place = Path(path).expanduser().absolute()
    file = formats.file_at(place)
    return formats.reader_of(file).read(file) if file else slices.read(place)
