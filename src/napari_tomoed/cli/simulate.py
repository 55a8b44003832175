"""`tomoed simulate`: a part's scan."""

from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from ..io.writing import SCAN_SUFFIXES
from . import outputs
from .bar import run
from .inputs import SCANNING, AngleFile, GeometryFile, noise_from, part_from, scanner_from
from .options import Typed, given_for, with_options
from .outputs import Overwrite
from .protection import protect


@with_options(*SCANNING, ted.simulate, ted.read_mesh)
def simulate(
    part: Annotated[Path, typer.Argument(help="A volume or a mesh")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="PATH", help="A .zarr or .tif file, or a folder")],
    geometry: GeometryFile = None,
    angles: AngleFile = None,
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Project a part, and save the scan as .zarr or .tif. What is not given about the scanner is fitted to the part."""
    target = outputs.file_for(output, f"{outputs.stem_of(part)}.ome.zarr")
    protect([part, geometry, angles], [target], given)
    outputs.check(target, overwrite, "a scan", *SCAN_SUFFIXES)
    volume = ted.as_volume(part_from(part, given), str(part))
    scanner = scanner_from(volume.grid, geometry, angles, given)
    scan = run(ted.simulate.steps(volume, scanner, noise_from(given), **given_for(ted.simulate, given)))
    run(ted.write.steps(scan, outputs.with_folder(target), overwrite=overwrite))
    print(f"{target}: {scan}")
