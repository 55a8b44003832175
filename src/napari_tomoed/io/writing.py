"""Writes go to a temporary name and take the real one only when whole."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from ..data import Scan, ScanLike, Volume, VolumeLike, as_scan, as_volume, is_scan
from ..data.layers import shown_design
from ..data.lazy import Lazy
from ..design.results import Design
from ..parameters import checks
from ..parameters.options import Option
from ..progress import Steps, stages, stepwise
from . import designs, reading, series
from .exports import nrrd, tiff, vgi
from .exports.encoding import Encoding, sixteen_bits
from .exports.ownership import objection
from .volumes import ome_zarr
from .volumes.tiff import may_be_among

SCAN_SUFFIXES = (".zarr", ".tif", ".tiff")
VOLUME_SUFFIXES = (*SCAN_SUFFIXES, ".nrrd", ".vgi")
_DESIGN_SUFFIXES = (".json", ".csv")

DataType = Annotated[
    Literal["float32", "uint16"],
    Option("Data type", "uint16 halves a volume's size; it spans all values, and its scale is saved with it"),
]
AsSlices = Annotated[bool, Option("As slices", "Save a volume as a new folder of numbered TIFF slices")]


class ExistsError(FileExistsError, ValueError):
    """Something is in the way of a file that was to be written."""


@stepwise
def write(
    result: VolumeLike | ScanLike | Design,
    path: str | os.PathLike[str],
    *,
    dtype: DataType = "float32",
    slices: AsSlices = False,
    overwrite: bool = False,
) -> Steps[Path]:
    """Save a volume or scan as `.zarr` or `.tif`, or a design as `.json` or `.csv`. Results and layers count too.

    A volume can also be `.nrrd`, or `.vgi` with a `.vol` beside it. With `slices` it becomes a folder of TIFFs, which
    is named as `path` without any `.tif`. All but `.zarr` can hold it as `uint16`. Returns the path to read it from.
    """
    paths = targets(path, slices=slices)
    path = paths[0]
    in_16_bits = checks.choice("dtype", dtype, ("float32", "uint16")) == "uint16"
    design = shown_design(result)
    if (in_16_bits or slices) and (isinstance(design, Design) or is_scan(result)):
        raise ValueError(f"cannot write {path}: only a volume is saved as uint16 or as slices")
    if isinstance(design, Design):
        check_suffix(path, "a design", *_DESIGN_SUFFIXES)
        text = designs.as_json(design) if path.suffix.lower() == ".json" else designs.as_csv(design)
        with replacing(path, overwrite) as temporary:
            temporary.write_text(text, "utf-8")
        return path
    assert not isinstance(result, Design)
    data = as_scan(result).settled() if is_scan(result) else as_volume(result, "result", load=False)
    _check_format(data, path, in_16_bits, slices)
    replaces = path.exists()
    if replaces and overwrite:
        _protect_source(data, path)
    with _replacing_all(paths, overwrite) as (temporary, *_):
        stage = stages(range=in_16_bits, values=2)
        encoding = (yield from stage["range"].run(sixteen_bits(data.data))) if in_16_bits else Encoding()
        yield from stage["values"].run(_writer(data, temporary, encoding, slices))
    if replaces and isinstance(data.data, Lazy):
        _keep_readable(data.data, path)
    return path


def targets(path: str | os.PathLike[str], *, slices: bool = False) -> list[Path]:
    """All the files or folders that `write` makes for `path`. It returns the first."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if not slices:
        return [path, vgi.values_file(path)] if suffix == ".vgi" else [path]
    folder = path.with_suffix("") if suffix in series.TIFF else path
    if folder.suffix.lower() in (*VOLUME_SUFFIXES, *_DESIGN_SUFFIXES):
        raise ValueError(f"cannot write {path}: slices are TIFF files, so name a folder without {folder.suffix}")
    return [folder if folder.name not in ("", "..") else folder.resolve()]


def write_design(design: Design, path: str | os.PathLike[str], *, overwrite: bool = False) -> tuple[Path, Path]:
    """Save a design as the `.json` at `path` and its angles as the `.csv` beside it: both, or neither."""
    record = Path(path).expanduser()
    check_suffix(record, "a design", ".json")
    table = record.with_suffix(".csv")
    with _replacing_all([record, table], overwrite) as (new_record, new_table):
        new_record.write_text(designs.as_json(design), "utf-8")
        new_table.write_text(designs.as_csv(design), "utf-8")
    return record, table


def unused_name(path: Path) -> Path:
    """`path`, or if that exists the first free one of name-1, name-2 and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(1))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())


def check_suffix(path: Path, what: str, *suffixes: str) -> None:
    """Refuse a name with none of the `suffixes` under which `what` is saved."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {path}: {what} is saved as {' or '.join(suffixes)}")


def check_target(path: Path, overwrite: bool) -> None:
    """Refuse a name that has no folder, or that is taken by something which may not be replaced."""
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not overwrite:
        raise ExistsError(f"{path} exists already: choose another name, or ask to overwrite it")
    reason = objection(path)
    if reason:
        raise ExistsError(f"{path} {reason}, so it will not be replaced: choose another name")


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yields the temporary path. A failure or a cancellation leaves whatever was at `path` as it was."""
    with _replacing_all([path], overwrite) as (temporary,):
        yield temporary


@contextmanager
def _replacing_all(paths: Sequence[Path], overwrite: bool) -> Iterator[list[Path]]:
    """`replacing` for files of one folder that belong together."""
    first = paths[0]
    for path in paths:
        check_target(path, overwrite)
    try:
        folder = Path(tempfile.mkdtemp(prefix=f".{first.name}.", suffix=".partial", dir=first.parent))
        try:
            yield [folder / path.name for path in paths]
            for path in paths:
                check_target(path, overwrite)
            _swap_in(folder, paths)
        finally:
            # An old file that could not be put back has its only copy in there.
            if all(path.exists() or not _set_aside(folder, path).exists() for path in paths):
                shutil.rmtree(folder, ignore_errors=True)
    except ExistsError:
        raise
    except OSError as error:
        names = " and ".join(map(str, paths))
        raise OSError(error.errno, f"cannot write {names}: {error.strerror or error}") from error


def _swap_in(folder: Path, paths: Sequence[Path]) -> None:
    """Move the new files from `folder` to `paths`, or put the old ones back.

    All old files leave before a new one comes, so that not even a killed process leaves old and new side by side.
    """
    in_one_step = len(paths) == 1 and not paths[0].is_dir()
    leaving = [] if in_one_step else [path for path in paths if os.path.lexists(path)]
    moves = [(path, _set_aside(folder, path)) for path in leaving] + [(folder / path.name, path) for path in paths]
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise


def _set_aside(folder: Path, path: Path) -> Path:
    return folder / f"{path.name}.replaced"


def _check_format(data: Volume | Scan, path: Path, in_16_bits: bool, slices: bool) -> None:
    if isinstance(data, Scan):
        check_suffix(path, "a scan", *SCAN_SUFFIXES)
    elif not slices:
        check_suffix(path, "a volume", *VOLUME_SUFFIXES)
    elif path.is_file():
        raise ExistsError(f"{path} is a file, so it will not be replaced by a folder: choose another name")
    if in_16_bits and path.suffix.lower() == ".zarr":
        raise ValueError(f"cannot write {path}: a Zarr store holds float32, so save uint16 as .tif, .nrrd or .vgi")


def _writer(data: Volume | Scan, path: Path, encoding: Encoding, slices: bool) -> Steps[None]:
    suffix = path.suffix.lower()
    if suffix == ".zarr":
        return ome_zarr.write(data, path)
    if suffix in series.TIFF:
        return tiff.write(data, path, encoding)
    assert isinstance(data, Volume)
    writer = tiff.write_slices if slices else {".nrrd": nrrd.write, ".vgi": vgi.write}[suffix]
    return writer(data, path, encoding)


def _protect_source(data: Volume | Scan, path: Path) -> None:
    """Values that are still on disk may replace their whole source, but not one file of a folder."""
    if isinstance(data.data, Lazy) and len(series.images_in(path.parent)) > 1 and may_be_among(path, len(data.data)):
        raise ExistsError(
            f"{path} may hold some of the images that are still being read from disk: choose another name"
        )


def _keep_readable(values: Lazy, path: Path) -> None:
    """Values that were written over their own source are read from the new file from now on."""
    try:
        values.read(0, slice(0, 1))
    except Exception:  # each source fails in its own way once it is gone
        checks.assign(values, read=Lazy.over(reading.read(path).data).read)
