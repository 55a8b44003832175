"""Where a command writes."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..io.writing import check_suffix, check_target, targets

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist, but never an input")]


def file_for(typed: str, name: str) -> Path:
    """The file that an option names. A folder, which exists or ends in a slash, gets a file of this `name`.

    Such options arrive as text, because a `Path` drops the slash.
    """
    path = Path(typed).expanduser()
    is_folder = typed.endswith(("/", os.sep)) or path.is_dir()
    return path / name if is_folder and path.suffix.lower() != ".zarr" else path


def stem_of(source: Path) -> str:
    """An input's name without its suffix, for naming what is made from it."""
    return source.absolute().name.removesuffix(source.suffix).removesuffix(".ome")


def check(path: Path, overwrite: bool, what: str, *suffixes: str, slices: bool = False) -> None:
    """Refuse a name that cannot be written before the work, and not after it. Its folder need not exist yet."""
    if not slices:
        check_suffix(path, what, *suffixes)
    nearest = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    if not nearest.is_dir():
        raise ValueError(f"cannot write {path}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise ValueError(f"cannot write {path}: the folder {nearest} is read-only")
    for target in targets(path, slices=slices) if path.parent.is_dir() else ():
        check_target(target, overwrite)


def with_folder(path: Path) -> Path:
    """`path`, once its folder exists. Call it as late as possible, so that a failure leaves no empty folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
