"""`tomoed locate`: how a part sits in the scanner, and a design's angles for it."""

from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from ..data import Scan
from ..io.findings import write_angles
from ..report.inspections import angles_line, pose_lines
from . import outputs
from .bar import run
from .inputs import nominal_from
from .options import Typed, given_for, refuse, with_options
from .outputs import Overwrite
from .prepare import prepared
from .protection import protect


@with_options(ted.locate, ted.voxelize, ted.read)
def locate(
    scan: Annotated[Path, typer.Argument(help="Two views or more")],
    part: Annotated[Path, typer.Option(help="The nominal part: a mesh or a volume")],
    design: Annotated[Path | None, typer.Option(help="Also give this design's angles for the part as it sits")] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PATH", help="A .csv file or a folder for those angles")
    ] = None,
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Find how a known part sits in the scanner."""
    target = outputs.file_for(output, f"{outputs.stem_of(scan)}-angles.csv") if output else None
    if target:
        if not design:
            refuse(["output"], "there are no angles without --design")
        protect([scan, part, design], [target], given)
        outputs.check(target, overwrite, "a list of angles", ".csv")
    saved, nominal = ted.read_design(design) if design else None, nominal_from(part, given)
    if isinstance(nominal, Scan):
        raise ValueError(f"{part} holds a scan, and a mesh or a volume is needed: reconstruct it first")

    guess = saved.pose if saved else None
    pose = run(ted.locate.steps(prepared(scan, {}, given), nominal, guess=guess, **given_for(ted.locate, given)))
    print(*pose_lines(pose), sep="\n")
    if saved:
        angles = sorted(saved.angles_for(pose))
        print(angles_line(angles))
        if target:
            write_angles(angles, outputs.with_folder(target), overwrite)
            print(f"Saved {target}")
