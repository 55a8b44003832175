"""The `tomoed` command."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import napari_tomoed as ted

from ..io.writing import check_suffix, check_target, unused_name
from ..parameters.checks import one_line
from ..progress import Steps, finish
from .inputs import noise_from, part_from, scanner_from
from .options import given_for, with_options

app = typer.Typer(
    help="Shorter CT scans: simulate, reconstruct, and design the best projection angles.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist")]
GeometryFile = Annotated[
    Path | None, typer.Option("--geometry", help="A scanner's file, a saved scan or a design to take the scanner from")
]
AngleFile = Annotated[Path | None, typer.Option("--angles", help="A list of angles in degrees, such as a design's CSV")]
_SCANNING = (ted.voxelize, ted.scanner_for, ted.ConeBeam, ted.GaussianNoise, ted.PoissonNoise)


def main() -> None:
    # Full collections walk the objects of torch and Numba, while they load and at exit: a fifth of a short run.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    try:
        app()
    except (ValueError, OSError, MemoryError, RuntimeError) as error:
        sys.exit(f"tomoed: {one_line(error)}")


def _run(steps: Steps[Any]) -> Any:
    from tqdm import tqdm

    with tqdm(total=1, bar_format="{percentage:3.0f}% {bar:25} {elapsed} {desc}", leave=False, disable=None) as bar:

        def show(progress: Any) -> None:
            bar.set_description_str(progress.stage, refresh=False)
            bar.update(max(0, min(1, progress.fraction) - bar.n))

        return finish(steps, show)


def _check(path: Path, overwrite: bool, what: str, *suffixes: str) -> None:
    """Before the work, not after it."""
    check_suffix(path, what, *suffixes)
    check_target(path, overwrite)


@app.command()
@with_options(ted.simulate, only=("backend",))
def demo(
    figure: Annotated[Path | None, typer.Option(help="Save this picture instead of opening napari")] = None,
    overwrite: Overwrite = False,
    **given: Any,
) -> None:
    """Design 10 of 100 angles for a cooling device, and compare with equidistant ones."""
    from ..io.writing import replacing
    from ..projection.backends import describe
    from ..report.figures import as_png
    from .demo import demo as run_demo

    if not figure and not _has_window():
        figure = Path("tomoed-demo.png")
        figure = figure if overwrite else unused_name(figure)
    if figure:
        _check(figure, overwrite, "the picture", ".png")
    print(f"Designing on {describe(given_for(ted.simulate, given).get('backend', 'auto'))}", flush=True)
    comparison = _run(run_demo(**given_for(ted.simulate, given)))
    print(comparison.design, comparison, sep="\n\n", flush=True)
    if figure:
        with replacing(figure, overwrite) as temporary:
            temporary.write_bytes(as_png(comparison))
        print(f"Saved {figure}")
    else:
        from ..plugin.layers import open_viewer

        open_viewer(comparison)


def _has_window() -> bool:
    from importlib.util import find_spec

    screen = sys.platform != "linux" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    return screen and any(map(find_spec, ("PyQt6", "PySide6", "PyQt5")))


@app.command()
@with_options(ted.read)
def info(path: Annotated[Path, typer.Argument(help="A scan, volume, mesh or design")], **given: Any) -> None:
    """Say what a file holds. A scanner's file without its images still gives the geometry."""
    from ..io.reading import read_any

    try:
        found = read_any(path, **given_for(ted.read, given))
    except ValueError as error:
        try:
            found = ted.read_geometry(path)
        except ValueError:
            raise error from None
        print(f"{len(found.angles)} views, {found}\nAxis: {found.describe_axis()}\nGeometry only: {error}")
        return
    axis = [f"Axis: {found.geometry.describe_axis()}"] if isinstance(found, ted.Scan) else []
    print(found, *axis, *getattr(found, "notes", ()), sep="\n")


@app.command()
@with_options(*_SCANNING, ted.simulate)
def simulate(
    part: Annotated[Path, typer.Argument(help="A volume or a mesh")],
    output: Output,
    geometry: GeometryFile = None,
    angles: AngleFile = None,
    overwrite: Overwrite = False,
    **given: Any,
) -> None:
    """Project a part, and save the scan as .zarr or .tif. What is not given about the scanner is fitted to the part."""
    _check(output, overwrite, "a scan", ".zarr", ".tif", ".tiff")
    volume = ted.as_volume(part_from(part, given), str(part))
    scanner = scanner_from(volume.grid, geometry, angles, given)
    scan = _run(ted.simulate.steps(volume, scanner, noise_from(given), **given_for(ted.simulate, given)))
    print(f"{_run(ted.write.steps(scan, output, overwrite=overwrite))}: {scan}")


@app.command()
@with_options(ted.reconstruct, ted.read, ted.prepare, ted.reconstruct_to)
def reconstruct(
    scans: Annotated[list[Path], typer.Argument(help="One scan, or several for a batch")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .zarr or .tif file; for a batch a folder, or a name with {} in it")
    ],
    design: Annotated[Path | None, typer.Option(help="Use a saved design's views, method and α")] = None,
    overwrite: Overwrite = False,
    **given: Any,
) -> None:
    """Reconstruct scans. In a batch, one that fails does not stop the others."""
    saved, failures = design and ted.read_design(design), 0
    pattern = str(output / "{}.ome.zarr" if output.is_dir() and output.suffix.lower() != ".zarr" else output)
    targets = [
        Path(pattern.replace("{}", scan.absolute().name.removesuffix(scan.suffix).removesuffix(".ome")))
        for scan in scans
    ]
    if len(set(targets)) < len(targets):
        raise ValueError(
            "several scans would go to one file: give --output a folder or a name with {}, and name the scans apart"
        )
    for path, target in zip(scans, targets, strict=True):
        try:
            _check(target, overwrite, "a volume", ".zarr", ".tif", ".tiff")
            result = _reconstruct_one(path, target, saved, overwrite, given)
            print(f"{target}: {result}", flush=True)
            _require_explained(result.residual, target)
        except (ValueError, OSError, MemoryError) as error:
            failures += 1
            print(f"tomoed: {f'{path}: ' if len(scans) > 1 else ''}{one_line(error)}", file=sys.stderr)
    raise typer.Exit(1 if failures else 0)


def _require_explained(residual: Any, output: Path) -> None:
    """A volume that the user's own settings keep from its scan is still the one that was asked for."""
    if residual and not residual.explained:
        message = f"{output} was written, but its volume {residual}"
        if not residual.setting_at_fault:
            raise ValueError(message)
        print(f"tomoed: {message}", file=sys.stderr)


def _reconstruct_one(path: Path, target: Path, design: Any, overwrite: bool, given: dict[str, Any]) -> Any:
    from ..io.streaming import streamed

    cleaning = given_for(ted.prepare, given)
    scan = ted.read(path, align=cleaning.get("centre") != "keep", **given_for(ted.read, given))
    if not isinstance(scan, ted.Scan):
        raise ValueError(f"{path} holds a volume, and a scan is needed")
    if cleaning:
        scan = _run(ted.prepare.steps(scan.accepted(), **{"centre": "keep"} | cleaning))
    settings, scan = given_for(ted.reconstruct, given), scan.settled()
    print(*(f"  {note}\n" for note in scan.notes), sep="", end="", file=sys.stderr)
    streams = settings.get("method") == "fdk" and target.suffix.lower() == ".zarr" and not design
    if given["memory"] and not streams:
        raise ValueError("--memory needs --method fdk and a .zarr output")
    if streams and settings.keys() <= {"method", "filter", "backend"}:  # others are refused below
        return _run(streamed(scan, target, overwrite=overwrite, **given_for(ted.reconstruct_to, given)))
    result = _run(
        ted.reconstruct_designed.steps(design, scan, **settings) if design else ted.reconstruct.steps(scan, **settings)
    )
    _run(ted.write.steps(result, target, overwrite=overwrite))
    return result


@app.command()
@with_options(ted.design_angles, ted.read, *_SCANNING)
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
    **given: Any,
) -> None:
    """Find the angles that reconstruct the parts best."""
    table = output.with_suffix(".csv")
    for path, suffix in [(output, ".json"), (table, ".csv"), *([(report, ".html")] if report else [])]:
        _check(path, overwrite, "this", suffix)
    training, noise, mask = [part_from(path, given) for path in parts], noise_from(given), region and ted.read(region)
    scanner = None
    if not any(isinstance(part, ted.Scan) for part in training):
        widest = max((part.grid for part in training), key=lambda grid: grid.extent.max())
        scanner = scanner_from(widest, geometry, angles, given)
    found = _run(
        ted.design_angles.steps(training, scanner, noise=noise, region=mask, **given_for(ted.design_angles, given))
    )
    print(
        found,
        *(f"Saved {ted.write(found, path, overwrite=overwrite)}" for path in (output, table)),
        sep="\n",
        flush=True,
    )
    if report:
        backend = found.recipe.backend
        print(verdict := _run(ted.verdict.steps(found, training, noise, region=mask, backend=backend)))
        comparison = _run(ted.compare.steps(found, training[0], noise, backend=backend))
        print(f"Saved {ted.save_report(report, found, comparison, verdict, overwrite=overwrite)}")
    _require_explained(found.residual, output)
