"""`tomoed export`: a volume or scan in another format."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from ..design.results import Design
from ..io.writing import VOLUME_SUFFIXES, targets
from . import outputs
from .bar import run
from .inputs import design_in, show_notes
from .options import Given, Typed, given_for, refuse, with_options
from .outputs import Overwrite
from .protection import protect


@with_options(ted.write, ted.Turntable, ted.read)
def export(
    source: Annotated[Path, typer.Argument(help="A volume, a scan, a mesh, or a design's .json")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PATH", help="A .tif, .nrrd, .vgi, .zarr or .csv file, or a folder")
    ],
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Save what a file holds for another program, with its spacing and its value scale.

    A design becomes its list of angles, in the readings of your turntable.
    """
    design = design_in(source)
    if design:
        _export_angles(design, source, output, overwrite, given)
        return
    refuse(given_for(ted.Turntable, given), "only a design is written for a turntable")
    how = given_for(ted.write, given)
    slices = how.get("slices", False)
    target = outputs.file_for(output, f"{outputs.stem_of(source)}.tif")
    protect([source], targets(target, slices=slices), given)
    outputs.check(target, overwrite, "a volume", *VOLUME_SUFFIXES, slices=slices)
    stack = ted.read(source, **given_for(ted.read, given))
    show_notes(stack)
    print(f"{run(ted.write.steps(stack, outputs.with_folder(target), overwrite=overwrite, **how))}: {stack}")


def _export_angles(design: Design, source: Path, output: str, overwrite: bool, given: Given) -> None:
    refuse([*given_for(ted.write, given), *given_for(ted.read, given)], "a design is saved as a list of angles")
    target = outputs.file_for(output, f"{outputs.stem_of(source)}-angles.csv")
    protect([source], [target], given)
    outputs.check(target, overwrite, "a list of angles", ".csv")
    design = design.on(replace(design.turntable, **given_for(ted.Turntable, given)))
    print(f"Saved {ted.write(design, outputs.with_folder(target), overwrite=overwrite)}")
