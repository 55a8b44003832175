"""`tomoed simulate`: a part's scan."""

from pathlib import Path
from typing import Annotated, Any

import typer

import napari_tomoed as ted

from ..data.resampling import posed_grid
from ..io.writing import SCAN_SUFFIXES
from . import outputs
from .bar import run
from .inputs import SCANNING, AngleFile, GeometryFile, part_from, scanner_from
from .options import Given, Typed, given_for, refuse, with_options
from .outputs import Overwrite
from .protection import protect
from .xrays import XRAYS, beam_from, duration_lines, noise_from, pose_from, show_forecast


@with_options(*SCANNING, *XRAYS, ted.Pose, ted.random_flaws, ted.simulate, ted.read_mesh)
def simulate(
    part: Annotated[
        list[Path],
        typer.Argument(help='A volume, a mesh, or the meshes of one part, as with --material "steel, nylon"'),
    ],
    output: Annotated[str, typer.Option("--output", "-o", metavar="PATH", help="A .zarr or .tif file, or a folder")],
    geometry: GeometryFile = None,
    angles: AngleFile = None,
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Project a part, and save the scan as .zarr or .tif. What is not given about the scanner is fitted to the part.

    --kv scans it with a tube's spectrum in place of one energy. Without --kv, a design as --geometry brings its tube.
    It also brings its mounting.
    """
    target = outputs.file_for(output, f"{outputs.stem_of(part[0])}.ome.zarr")
    protect([*part, geometry, angles], [target], given)
    outputs.check(target, overwrite, "a scan", *SCAN_SUFFIXES)
    beam, noise, pose = beam_from(given, geometry), noise_from(given), pose_from(given, geometry)
    flaws = _flaws_in(given)
    volume = ted.as_volume(part_from(part, given, beam), str(part[0]))
    if flaws:
        volume = ted.with_flaws(volume, ted.random_flaws(volume, **flaws))
    scanner = scanner_from(posed_grid(volume.grid, pose), geometry, angles, given)
    if beam:
        show_forecast([volume], scanner, noise, beam, given, pose)
    scan = run(ted.simulate.steps(volume, scanner, noise, beam=beam, pose=pose, **given_for(ted.simulate, given)))
    run(ted.write.steps(scan, outputs.with_folder(target), overwrite=overwrite))
    print(f"{target}: {scan}", *duration_lines(scan.duration), sep="\n")


def _flaws_in(given: Given) -> dict[str, Any]:
    """The arguments of `random_flaws`, or none for a sound part."""
    settings = given_for(ted.random_flaws, given)
    if not settings.get("inclusions"):
        refuse(settings.keys() & {"inclusion"}, "it is the material of --inclusions")
    if any(settings.get(count) for count in ("pores", "inclusions", "cracks")):
        return settings
    refuse(settings.keys() & {"flaw_size"}, "there are no --pores, --inclusions or --cracks")
    return {}
