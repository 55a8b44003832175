"""The part, the scanner and the noise that a command's files and options describe."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from ..data import Mesh, Scan, Volume
from ..geometry import Geometry
from ..geometry.grid import Grid
from ..io.reading import read_any
from ..simulation.noise import Noise
from .options import Given, given_for

GeometryFile = Annotated[
    Path | None, typer.Option("--geometry", help="A scanner's file, a saved scan or a design to take the scanner from")
]
AngleFile = Annotated[Path | None, typer.Option("--angles", help="A list of angles in degrees, such as a design's CSV")]
SCANNING = (
    ted.voxelize,
    ted.scanner_for,
    ted.ConeBeam,
    ted.GaussianNoise,
    ted.PoissonNoise,
)  # whose options count here


def part_from(path: Path, given: Given) -> Volume | Scan:
    """A mesh or a volume with the voxel size and attenuation that were given, or a scan as it is. Shows its notes."""
    part = _part_from(path, given)
    show_notes(part)
    return part


def show_notes(stack: Volume | Scan) -> None:
    for note in stack.notes:
        print(f"  {note}", file=sys.stderr)


def _part_from(path: Path, given: Given) -> Volume | Scan:
    found, settings = read_any(path, **given_for(ted.read, given)), given_for(ted.voxelize, given)
    if isinstance(found, Mesh):
        return ted.voxelize(found, **settings)
    if isinstance(found, Volume):
        if "voxel_size" in settings:
            found = Volume(found.data, settings["voxel_size"], found.grid.offset).noted(*found.notes)
        return ted.with_attenuation(found, settings.get("attenuation"))
    if not isinstance(found, Scan):
        raise ValueError(f"{path} holds a design, and a part is needed")
    return found


def region_from(path: Path, part: Volume | Scan, given: Given) -> Volume:
    """A volume as it is, or a mesh at its CAD position on the part's voxels."""
    found = read_any(path)
    if isinstance(found, Mesh):
        unit = given_for(ted.voxelize, given).get("unit", "mm")
        return ted.voxelize(found, unit="mm" if found.stated_unit else unit, like=part)
    if not isinstance(found, Volume):
        raise ValueError(f"{path} holds neither a volume nor a mesh, so it cannot be a region")
    return found


def scanner_from(grid: Grid, file: Path | None, angles: Path | None, given: Given) -> Geometry:
    """The scanner in `file`, or else one that fits `grid`, with the changes that were given."""
    changes, spread = given_for(ted.ConeBeam, given), given_for(ted.scanner_for, given)
    if angles:
        changes["angles"] = ted.read_angles(angles)
    if not file:
        return ted.scanner_for(grid, **spread, **changes)
    if spread:
        changes.setdefault("angles", ted.scanner_for(grid, **spread).angles)
    geometry = ted.read_geometry(file)
    return replace(geometry, **changes) if changes else geometry


def noise_from(given: Given) -> Noise:
    """The one kind of noise whose option was given, if any."""
    gaussian, poisson = given_for(ted.GaussianNoise, given), given_for(ted.PoissonNoise, given)
    if gaussian and poisson:
        raise ValueError("give --snr-db or --photons, not both")
    if gaussian:
        return ted.GaussianNoise(**gaussian)
    return ted.PoissonNoise(**poisson) if poisson else None
