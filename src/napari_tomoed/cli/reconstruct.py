"""`tomoed reconstruct`: the volume of one scan, or of each in a batch."""

from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from ..data import Scan
from ..design.results import Design
from ..io import writing
from ..io.streaming import streamed
from ..reconstruction.results import Reconstruction
from . import outputs
from .bar import run
from .errors import explained, require_explained, warn
from .options import Given, Typed, given_for, with_options
from .outputs import Overwrite
from .prepare import CLEANING, CurveFile, cleaning_from, prepared
from .protection import protect


@with_options(ted.reconstruct, *CLEANING, ted.reconstruct_to, ted.write)
def reconstruct(
    scans: Annotated[list[Path], typer.Argument(help="One scan, or several for a batch")],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A .zarr, .tif, .nrrd or .vgi file, a folder, or a name with {} for each scan's",
        ),
    ],
    design: Annotated[Path | None, typer.Option(help="Use a saved design's views, method and α")] = None,
    hardening_from: CurveFile = None,
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Reconstruct scans. In a batch, one that fails does not stop the others."""
    slices = bool(given["slices"])
    targets = _targets(scans, output, "{}.tif" if given_for(ted.write, given) else "{}.ome.zarr")
    written = [made for target in targets for made in writing.targets(target, slices=slices)]
    protect([*scans, design, hardening_from], written, given)
    cleaning = cleaning_from(given, hardening_from)
    saved = ted.read_design(design) if design else None
    failed = False
    for path, target in zip(scans, targets, strict=True):
        try:
            outputs.check(target, overwrite, "a volume", *writing.VOLUME_SUFFIXES, slices=slices)
            result = _reconstructed(prepared(path, cleaning, given), target, saved, overwrite, given)
            print(f"{target}: {result}", flush=True)
            require_explained(result.residual, target)
        except Exception as error:
            failed = True
            warn(f"{path}: {explained(error)}" if len(scans) > 1 else explained(error))
    raise typer.Exit(1 if failed else 0)


def _targets(scans: list[Path], output: str, name: str) -> list[Path]:
    if len(scans) > 1 and "{}" not in output and not Path(output).suffix:  # for a batch this can only be a folder
        output = f"{Path(output)}/"
    pattern = str(outputs.file_for(output, name))
    targets = [Path(pattern.replace("{}", outputs.stem_of(scan))) for scan in scans]
    if len(set(targets)) < len(targets):
        raise ValueError(
            "several scans would go to one file: give --output a folder or a name with {}, and name the scans apart"
        )
    return targets


def _reconstructed(scan: Scan, target: Path, design: Design | None, overwrite: bool, given: Given) -> Reconstruction:
    """And written to `target`: slab by slab where that is possible."""
    settings, saving = given_for(ted.reconstruct, given), given_for(ted.write, given)
    streams = settings.get("method") == "fdk" and target.suffix.lower() == ".zarr" and not (design or saving)
    if given["memory"] and not streams:
        raise ValueError("--memory needs --method fdk and a .zarr output")
    if streams and settings.keys() <= {"method", "filter", "backend"}:  # others are refused below
        return run(
            streamed(scan, outputs.with_folder(target), overwrite=overwrite, **given_for(ted.reconstruct_to, given))
        )
    if design:
        result = run(ted.reconstruct_designed.steps(design, scan, **settings))
    else:
        result = run(ted.reconstruct.steps(scan, **settings))
    run(ted.write.steps(result, outputs.with_folder(target), overwrite=overwrite, **saving))
    return result
