"""`tomoed info`: what a file holds."""

from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from ..design.results import Design
from ..io.reading import read_any
from .options import Typed, given_for, with_options
from .xrays import duration_lines


@with_options(ted.read)
def info(path: Annotated[Path, typer.Argument(help="A scan, volume, mesh or design")], **given: Typed) -> None:
    """Say what a file holds. A scanner's file without its images still gives the geometry."""
    try:
        found = read_any(path, **given_for(ted.read, given))
    except ValueError as error:
        try:
            geometry = ted.read_geometry(path)
        except ValueError:
            raise error from error.__cause__
        print(f"{len(geometry.angles)} views, {geometry}\nAxis: {geometry.describe_axis()}\nGeometry only: {error}")
        return
    notes = () if isinstance(found, Design) else found.notes
    names = ted.contents(path)
    items = [f"Item {number}: {name}" for number, name in enumerate(names, 1) if len(names) > 1]
    print(found, *_facts(found), *notes, *items, sep="\n")


def _facts(found: object) -> list[str]:
    if isinstance(found, Design):
        tube = [f"Tube: {found.study.beam.describe()}"] if found.study.beam else []
        return [*tube, *duration_lines(found.duration)]
    if not isinstance(found, ted.Scan):
        return []
    state = "applied" if found.linear else "not yet applied"
    curve = [f"Hardening curve, {state}: {found.hardening.describe()}"] if found.hardening else []
    return [f"Axis: {found.geometry.describe_axis()}", *duration_lines(found.duration), *curve]
