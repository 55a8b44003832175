"""Writes go to a temporary name and take the real one only when whole."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..data import ScanLike, VolumeLike, as_scan, as_volume, is_scan
from ..data.layers import shown_design
from ..design.results import Design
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
    data = as_scan(result).settled() if is_scan(result) else as_volume(result, "result", load=False)
    check_suffix(path, "a volume or scan", ".zarr", ".tif", ".tiff")
    with replacing(path, overwrite) as temporary:
        writer = ome_zarr.write if suffix == ".zarr" else tiff.write
        yield from writer(data, temporary)
    return path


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
    check_target(path, overwrite)
    try:
        folder = Path(tempfile.mkdtemp(prefix=f".{path.name}.", suffix=".partial", dir=path.parent))
        new, old = folder / path.name, folder / "replaced"
        try:
            yield new
            check_target(path, overwrite)
            if path.is_dir():  # a folder cannot be replaced in one step
                path.rename(old)
            new.replace(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)
            shutil.rmtree(folder, ignore_errors=True)
    except ExistsError:
        raise
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror or error}") from error
