"""`tomoed design`: the best angles for some parts, and a report on them."""

from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from . import outputs
from .bar import run
from .errors import require_explained
from .inputs import SCANNING, AngleFile, GeometryFile, noise_from, part_from, scanner_from
from .options import Typed, given_for, with_options
from .outputs import Overwrite


@with_options(ted.design_angles, ted.read, *SCANNING)
def design(
    parts: Annotated[list[Path], typer.Argument(help="Volumes, meshes or full scans to train on")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The design's .json file; its angles go beside it as .csv")
    ],
    geometry: GeometryFile = None,
    angles: AngleFile = None,
    region: Annotated[Path | None, typer.Option(help="A volume that is non-zero where the error matters")] = None,
    report: Annotated[
        Path | None, typer.Option(help="Also test the design against its rivals, and save this .html file")
    ] = None,
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Find the angles that reconstruct the parts best."""
    table = output.with_suffix(".csv")
    for path, suffix in [(output, ".json"), (table, ".csv"), *([(report, ".html")] if report else [])]:
        outputs.check(path, overwrite, "this", suffix)

    training = [part_from(path, given) for path in parts]
    noise = noise_from(given)
    mask = ted.read(region) if region else None
    scanner = None
    if not any(isinstance(part, ted.Scan) for part in training):
        widest = max((part.grid for part in training), key=lambda grid: grid.extent.max())
        scanner = scanner_from(widest, geometry, angles, given)
    settings = given_for(ted.design_angles, given)
    found = run(ted.design_angles.steps(training, scanner, noise=noise, region=mask, **settings))

    saved = [ted.write(found, path, overwrite=overwrite) for path in (output, table)]
    print(found, *(f"Saved {path}" for path in saved), sep="\n", flush=True)
    if report:
        backend = found.recipe.backend
        verdict = run(ted.verdict.steps(found, training, noise, region=mask, backend=backend))
        print(verdict)
        comparison = run(ted.compare.steps(found, training[0], noise, backend=backend))
        print(f"Saved {ted.save_report(report, found, comparison, verdict, overwrite=overwrite)}")
    require_explained(found.residual, output)
