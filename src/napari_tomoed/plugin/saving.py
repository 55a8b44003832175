"""Saves a design so that its JSON and the CSV of the same name always agree."""

from pathlib import Path

import napari_tomoed as ted

from ..design.results import Design
from ..io import designs
from ..io.writing import write_design


def save_design(design: Design, path: Path, *, add_angles: bool) -> list[Path]:
    """Replace `path`, which a dialog has asked about, and return the files that were written.

    A JSON takes along the angle list beside it: one that is there already, and with `add_angles` also a new one.
    A CSV that is not one of our angle lists is never replaced.
    """
    path = path.expanduser()
    if path.suffix.lower() == ".csv":
        _refuse_foreign(path)
        refuse_design_angles(path)
    elif path.suffix.lower() == ".json":
        table = path.with_suffix(".csv")
        if add_angles or designs.is_angle_list(table):
            _refuse_foreign(table)
            return list(write_design(design, path, overwrite=True))
    return [ted.write(design, path, overwrite=True)]


def refuse_design_angles(table: Path) -> None:
    """A design's angle list changes only with the design."""
    record = table.with_suffix(".json")
    if record.is_file() and designs.recognises(record):
        raise ValueError(f"{table.name} belongs to {record.name} and is replaced only with it: use another name")


def _refuse_foreign(table: Path) -> None:
    if table.exists() and not designs.is_angle_list(table):
        raise ValueError(
            f"nothing was saved: the angles would replace {table.name}, which is not an angle list of this plugin. "
            "Use another name, or move that file"
        )
