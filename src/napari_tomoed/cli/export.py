"""`tomoed export`: a volume or scan in another format."""

from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from ..io.writing import VOLUME_SUFFIXES, targets
from . import outputs
from .bar import run
from .inputs import show_notes
from .options import Typed, given_for, with_options
from .outputs import Overwrite
from .protection import protect


@with_options(ted.write, ted.read)
def export(
    source: Annotated[Path, typer.Argument(help="A volume, a scan or a mesh")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PATH", help="A .tif, .nrrd, .vgi or .zarr file, or a folder")
    ],
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Save what a file holds for another program, with its spacing and its value scale."""
    how = given_for(ted.write, given)
    slices = how.get("slices", False)
    target = outputs.file_for(output, f"{outputs.stem_of(source)}.tif")
    protect([source], targets(target, slices=slices), given)
    outputs.check(target, overwrite, "a volume", *VOLUME_SUFFIXES, slices=slices)
    stack = ted.read(source, **given_for(ted.read, given))
    show_notes(stack)
    print(f"{run(ted.write.steps(stack, outputs.with_folder(target), overwrite=overwrite, **how))}: {stack}")
