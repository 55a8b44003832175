"""Saves a design so that its JSON and the CSV of the same name always agree."""

import re
from contextlib import ExitStack
from pathlib import Path

import napari_tomoed as ted

from ..design.results import Design
from ..io import designs
from ..io.text import read_text
from ..io.writing import replacing

_OUR_LINE = re.compile(r"#.*|view,angle_deg|\d+,[-+.\de]+|")


def save_design(design: Design, path: Path, *, add_angles: bool) -> list[Path]:
    """Replace `path`, which a dialog has asked about, and return the files that were written.

    A JSON takes along the angle list beside it: one that is there already, and with `add_angles` also a new one.
    A CSV that is not one of our angle lists is never replaced.
    """
    path = path.expanduser()
    if path.suffix.lower() == ".csv":
        _refuse_foreign(path)
        record = path.with_suffix(".json")
        if record.is_file() and designs.recognises(record):
            raise ValueError(f"{path.name} belongs to {record.name}: save as that to replace both, or use another name")
    elif path.suffix.lower() == ".json":
        table = path.with_suffix(".csv")
        if add_angles or _is_our_angle_list(table):
            _refuse_foreign(table)
            _write_both(design, path, table)
            return [path, table]
    return [ted.write(design, path, overwrite=True)]


def _refuse_foreign(table: Path) -> None:
    if table.exists() and not _is_our_angle_list(table):
        raise ValueError(
            f"nothing was saved: the angles would replace {table.name}, which is not an angle list of this plugin. "
            "Use another name, or move that file"
        )


def _is_our_angle_list(table: Path) -> bool:
    """One to which somebody has added a column does not count."""
    if not table.is_file():
        return False
    try:
        text = read_text(table)
    except ValueError:  # far too large
        return False
    return text.startswith(f"# {designs.FORMAT} angles") and all(map(_OUR_LINE.fullmatch, text.splitlines()))


def _write_both(design: Design, record: Path, table: Path) -> None:
    """Or neither: the CSV is put back if the JSON cannot take its place."""
    before = table.read_bytes() if table.exists() else None
    with ExitStack() as undo:
        with replacing(record, overwrite=True) as temporary:
            ted.write(design, temporary)
            ted.write(design, table, overwrite=True)
            undo.callback(lambda: table.unlink() if before is None else table.write_bytes(before))
        undo.pop_all()
