"""`tomoed reconstruct`: the volume of one scan, or of each in a batch."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from ..data import Scan
from ..design.results import Design
from ..io.streaming import streamed
from ..reconstruction.results import Reconstruction
from . import outputs
from .bar import run
from .errors import explained, require_explained, warn
from .options import Given, Typed, given_for, with_options
from .outputs import Overwrite


@with_options(ted.reconstruct, ted.read, ted.prepare, ted.reconstruct_to)
def reconstruct(
    scans: Annotated[list[Path], typer.Argument(help="One scan, or several for a batch")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .zarr or .tif file; for a batch a folder, or a name with {} in it")
    ],
    design: Annotated[Path | None, typer.Option(help="Use a saved design's views, method and α")] = None,
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Reconstruct scans. In a batch, one that fails does not stop the others."""
    saved = ted.read_design(design) if design else None
    targets = _targets(scans, output)
    failed = False
    for path, target in zip(scans, targets, strict=True):
        try:
            outputs.check(target, overwrite, "a volume", *outputs.STACKS)
            result = _reconstructed(_prepared(path, given), target, saved, overwrite, given)
            print(f"{target}: {result}", flush=True)
            require_explained(result.residual, target)
        except Exception as error:
            failed = True
            warn(f"{path}: {explained(error)}" if len(scans) > 1 else explained(error))
    raise typer.Exit(1 if failed else 0)


def _targets(scans: list[Path], output: Path) -> list[Path]:
    pattern = str(output / "{}.ome.zarr" if output.is_dir() and output.suffix.lower() != ".zarr" else output)
    names = [scan.absolute().name.removesuffix(scan.suffix).removesuffix(".ome") for scan in scans]
    targets = [Path(pattern.replace("{}", name)) for name in names]
    if len(set(targets)) < len(targets):
        raise ValueError(
            "several scans would go to one file: give --output a folder or a name with {}, and name the scans apart"
        )
    return targets


def _prepared(path: Path, given: Given) -> Scan:
    """Read and cleaned, with its notes shown."""
    cleaning = given_for(ted.prepare, given)
    scan = ted.read(path, align=cleaning.get("centre") != "keep", **given_for(ted.read, given))
    if not isinstance(scan, Scan):
        raise ValueError(f"{path} holds a volume, and a scan is needed")
    if cleaning:
        cleaning.setdefault("centre", "keep")  # reading has checked the axis
        scan = run(ted.prepare.steps(scan.accepted(), **cleaning))
    scan = scan.settled()
    for note in scan.notes:
        print(f"  {note}", file=sys.stderr)
    return scan


def _reconstructed(scan: Scan, target: Path, design: Design | None, overwrite: bool, given: Given) -> Reconstruction:
    """And written to `target`: slab by slab where that is possible."""
    settings = given_for(ted.reconstruct, given)
    streams = settings.get("method") == "fdk" and target.suffix.lower() == ".zarr" and not design
    if given["memory"] and not streams:
        raise ValueError("--memory needs --method fdk and a .zarr output")
    if streams and settings.keys() <= {"method", "filter", "backend"}:  # others are refused below
        return run(streamed(scan, target, overwrite=overwrite, **given_for(ted.reconstruct_to, given)))
    if design:
        result = run(ted.reconstruct_designed.steps(design, scan, **settings))
    else:
        result = run(ted.reconstruct.steps(scan, **settings))
    run(ted.write.steps(result, target, overwrite=overwrite))
    return result
