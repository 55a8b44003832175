"""Writes go to a temporary name and take the real one only when whole."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..data import ScanLike, VolumeLike, as_scan, as_volume, is_scan
from ..data.layers import shown_design
from ..data.lazy import Lazy
from ..design.results import Design
from ..parameters import checks
from ..progress import Steps, stepwise
from . import designs
from .volumes import ome_zarr, tiff


class ExistsError(FileExistsError, ValueError):
    """Something is in the way of a file that was to be written."""


@stepwise
def write(
    result: VolumeLike | ScanLike | Design, path: str | os.PathLike[str], *, overwrite: bool = False
) -> Steps[Path]:
    """Save a volume or scan as `.zarr` or `.tif`, or a design as `.json` or `.csv`. Results and layers count too."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    design = shown_design(result)
    if isinstance(design, Design):
        check_suffix(path, "a design", ".json", ".csv")
        text = designs.as_json(design) if suffix == ".json" else designs.as_csv(design)
        with replacing(path, overwrite) as temporary:
            temporary.write_text(text, "utf-8")
        return path
    assert not isinstance(result, Design)
    data = as_scan(result).settled() if is_scan(result) else as_volume(result, "result", load=False)
    check_suffix(path, "a volume or scan", ".zarr", ".tif", ".tiff")
    replaces = path.exists()
    with replacing(path, overwrite) as temporary:
        writer = ome_zarr.write if suffix == ".zarr" else tiff.write
        yield from writer(data, temporary)
    if replaces and isinstance(data.data, Lazy):
        _keep_readable(data.data, path)
    return path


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
    if path.is_dir() and not (ome_zarr.is_store(path) and path.suffix.lower() == ".zarr"):
        raise ExistsError(f"{path} is a folder that is not a Zarr store, so it will not be replaced")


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


def _keep_readable(values: Lazy, path: Path) -> None:
    """Values that were written over their own source are read from the new file from now on."""
    try:
        values.read(0, slice(0, 1))
    except Exception:  # each source fails in its own way once it is gone
        reader = ome_zarr.read if path.is_dir() else tiff.read
        checks.assign(values, read=Lazy.over(reader(path.absolute()).data).read)
