"""The part and the scanner that a command's files and options describe."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import napari_tomoed as ted

from ..data import Mesh, Scan, Volume
from ..design.results import Design
from ..geometry import Geometry
from ..geometry.grid import Grid
from ..io.reading import read_any
from .options import Given, given_for, refuse

GeometryFile = Annotated[
    Path | None, typer.Option("--geometry", help="A scanner's file, a saved scan or a design to take the scanner from")
]
AngleFile = Annotated[Path | None, typer.Option("--angles", help="A list of angles in degrees, such as a design's CSV")]
SCANNING = (ted.voxelize, ted.made_of, ted.scanner_for, ted.ConeBeam)  # whose options count here


def materials_in(given: Given) -> list[str]:
    """One for each mesh of an assembly. Materials by label count as one."""
    text = str(given.get("material") or "")
    return [text] if "=" in text else [name.strip() for name in text.split(",") if name.strip()]


def part_from(paths: list[Path], given: Given, beam: ted.Beam | None) -> Volume | Scan:
    """A volume or meshes, with the voxel size and the material that were given, or a scan as it is. Shows its notes."""
    names, density = materials_in(given), given_for(ted.made_of, given).get("density")
    settings = given_for(ted.voxelize, given)
    if names or beam:
        refuse(settings.keys() & {"attenuation"}, "with a tube or --material, the material sets the attenuation")
    if not names and density is not None:
        refuse(["density"], "it is that of --material")
    if len(names) not in (0, 1, len(paths)):
        raise ValueError(f"--material names {len(names)} materials for {len(paths)} file(s): give one, or one for each")

    found = [read_any(path, **given_for(ted.read, given)) for path in paths]
    meshes = [each for each in found if isinstance(each, Mesh)]
    if len(meshes) < len(paths) > 1:
        raise ValueError("only meshes can be joined into one part")
    settings |= {"attenuation": 1} if names and meshes else {}
    part = ted.voxelize(meshes, **settings) if meshes else _as_given(found[0], paths[0], settings)
    if len(names) > 1:
        pieces = [_placed(mesh, part, given, attenuation=1) for mesh in meshes]
        part = ted.made_of(pieces, names, density)
    elif names and isinstance(part, Volume):
        part = ted.made_of(part, names[0], density)
    if beam and isinstance(part, Volume) and not part.composition:
        raise ValueError(f"a tube of {beam.kv:g} kV needs to know what {paths[0]} is made of: give --material")
    show_notes(part)
    return part


def nominal_from(path: Path, given: Given) -> Mesh | Volume | Scan:
    """What scans are compared with. A mesh for which nothing is given stays one, and gets voxels to suit each scan."""
    found, settings = read_any(path), given_for(ted.voxelize, given)
    if isinstance(found, Mesh):
        return ted.voxelize(found, **settings) if settings else found
    refuse(settings if isinstance(found, Scan) else settings.keys() & {"unit"}, f"{path} is not a mesh")
    part = _as_given(found, path, settings).loaded()
    show_notes(part)
    return part


def show_notes(stack: Volume | Scan) -> None:
    for note in stack.notes:
        print(f"  {note}", file=sys.stderr)


def _as_given(found: object, path: Path, settings: dict[str, Any]) -> Volume | Scan:
    if isinstance(found, Volume):
        if "voxel_size" in settings:
            found = found.changed(found.data, Grid(found.grid.shape, settings["voxel_size"], found.grid.offset))
            found.to_cad = None
        return ted.with_attenuation(found, settings.get("attenuation"))
    if not isinstance(found, Scan):
        raise ValueError(f"{path} holds a design, and a part is needed")
    return found


def region_from(path: Path, part: Volume | Scan, given: Given) -> Volume:
    """A volume as it is, or a mesh at its CAD position on the part's voxels."""
    found = read_any(path)
    if isinstance(found, Mesh):
        return _placed(found, part, given)
    if not isinstance(found, Volume):
        raise ValueError(f"{path} holds neither a volume nor a mesh, so it cannot be a region")
    return found


def _placed(mesh: Mesh, part: Volume | Scan, given: Given, attenuation: float | None = None) -> Volume:
    unit = given_for(ted.voxelize, given).get("unit", "mm")
    return ted.voxelize(mesh, unit="mm" if mesh.stated_unit else unit, attenuation=attenuation, like=part)


def design_in(path: Path | None) -> Design | None:
    return ted.read_design(path) if path and path.suffix.lower() == ".json" else None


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
