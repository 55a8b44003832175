"""`tomoed design`: the best angles for some parts, and a report on them."""

from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from ..design.fixture import room_for
from ..io.writing import write_design
from ..report.pages import mounting_lines
from . import outputs
from .bar import run
from .errors import require_explained
from .inputs import SCANNING, AngleFile, GeometryFile, materials_in, part_from, region_from, scanner_from
from .options import Typed, given_for, refuse, with_options
from .outputs import Overwrite
from .protection import protect
from .xrays import XRAYS, beam_from, duration_lines, noise_from, show_forecast


@with_options(ted.design_angles, ted.Defects, ted.Turntable, ted.read, *SCANNING, *XRAYS)
def design(
    parts: Annotated[list[Path], typer.Argument(help="Volumes, meshes or full scans to train on")],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A .json file or a folder; the angles go beside it as .csv"
        ),
    ],
    geometry: GeometryFile = None,
    angles: AngleFile = None,
    region: Annotated[
        Path | None, typer.Option(help="A mesh, or a volume that is not zero, where the error matters")
    ] = None,
    report: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Also test the design against its rivals, and save this .html file"),
    ] = None,
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Find the angles that reconstruct the parts best, or with --diameter those that show such pores best.

    --kv designs for a tube's spectrum in place of one energy. Meshes with a material each, as in
    --material "steel, nylon", are the pieces of one part.
    """
    record = outputs.file_for(output, f"{outputs.stem_of(parts[0])}.json")
    page = outputs.file_for(report, f"{record.stem}.html") if report else None
    targets = {".json": record, ".csv": record.with_suffix(".csv")} | ({".html": page} if page else {})
    protect([*parts, geometry, angles, region], list(targets.values()), given)
    for suffix, target in targets.items():
        outputs.check(target, overwrite, "this", suffix)

    beam, noise = beam_from(given, geometry), noise_from(given)
    groups = [parts] if len(materials_in(given)) > 1 else [[path] for path in parts]
    training = [
        part_from(paths, given, beam).noted(f"given as {' and '.join(path.name for path in paths)}") for paths in groups
    ]
    scans = [part for part in training if isinstance(part, ted.Scan)]
    volumes = [part for part in training if isinstance(part, ted.Volume)]
    if not volumes:
        unused = [name for source in (ted.Beam, ted.made_of, ted.Exposure) for name in given_for(source, given)]
        refuse(unused, "a scan is not simulated. Correct its beam hardening first, by `tomoed prepare --hardening`")
        beam = None
    mask = region_from(region, training[0], given) if region else None
    widest = max((part.grid for part in training), key=lambda grid: grid.extent.max())
    settings = given_for(ted.design_angles, given)
    flaws = given_for(ted.Defects, given)
    if "diameter" in flaws:
        settings["goal"] = ted.Defects(**flaws)
    else:
        refuse(flaws, "give the --diameter of the flaws to find")
    if settings.get("mounting") == "best":
        widest = room_for(widest)
    scanner = scans[0].geometry if scans else scanner_from(widest, geometry, angles, given)
    turntable = ted.Turntable(**given_for(ted.Turntable, given))
    turntable.readings(scanner.angles)  # which refuses steps that are too coarse, before the work
    if beam:
        show_forecast(volumes, scanner, noise, beam, given)
    found = run(ted.design_angles.steps(training, scanner, noise=noise, beam=beam, region=mask, **settings))
    found = found.on(turntable)

    saved = write_design(found, outputs.with_folder(record), overwrite=overwrite)
    lines = [*mounting_lines(found), *duration_lines(found.duration)]
    print(found, *lines, *(f"Saved {path}" for path in saved), sep="\n", flush=True)
    if page:
        backend = found.recipe.backend
        verdict = run(ted.verdict.steps(found, backend=backend))
        print(verdict)
        comparison = run(ted.compare.steps(found, backend=backend))
        print(f"Saved {ted.save_report(outputs.with_folder(page), found, comparison, verdict, overwrite=overwrite)}")
    require_explained(found.residual, record)
