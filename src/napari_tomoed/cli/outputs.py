"""Where a command writes."""

from pathlib import Path
from typing import Annotated

import typer

from ..io.writing import check_suffix, check_target

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist")]
STACKS = (".zarr", ".tif", ".tiff")


def check(path: Path, overwrite: bool, what: str, *suffixes: str) -> None:
    """Refuse a name that cannot be written before the work, and not after it."""
    check_suffix(path, what, *suffixes)
    check_target(path, overwrite)
