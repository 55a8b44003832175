"""What an export must not replace, even when it is asked to overwrite."""

import json
import re
from contextlib import suppress
from pathlib import Path

from .. import records
from ..text import beside
from ..volumes import vgi
from .tiff import is_our_slice

_LITTER = (".DS_Store", "Thumbs.db")  # what file browsers leave in the folders that they show


def objection(path: Path) -> str | None:
    """Why whatever is at `path` must stay, as the rest of a sentence about it; None if it may be replaced."""
    if path.is_dir():
        entries = [entry for entry in path.iterdir() if entry.name not in _LITTER]
        if path.suffix.lower() == ".zarr":
            return None if _is_our_store(path, entries) else "is a folder that is not a Zarr store of ours alone"
        return (
            None if entries and all(map(is_our_slice, entries)) else "is a folder that is not an export of ours alone"
        )
    if path.suffix.lower() == ".vol" and path.exists():
        header = beside(path, re.escape(f"{path.stem}.vgi"))
        if not (header and vgi.names(header, path)):
            return f"is not the file that {path.stem}.vgi names"
        if beside(path, re.escape(f"{path.stem}.pcr")):
            return f"belongs to {path.stem}.pcr too"
    return None


def _is_our_store(path: Path, entries: list[Path]) -> bool:
    """With our record, and without labels or other arrays that someone has added."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        attributes = json.loads((path / "zarr.json").read_bytes())["attributes"]
        return records.KEY in attributes and {entry.name for entry in entries} <= {"zarr.json", "0"}
    return False
