"""The part, the scanner and the noise that a command's files and options describe."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import napari_tomoed as ted

from .options import given_for


def part_from(path: Path, given: dict[str, Any]) -> Any:
    from ..data import Mesh, Volume
    from ..io.reading import read_any

    found, settings = read_any(path, **given_for(ted.read, given)), given_for(ted.voxelize, given)
    if isinstance(found, Mesh):
        return ted.voxelize(found, **settings)
    if isinstance(found, Volume):
        resized = ted.Volume(found.data, settings.get("voxel_size", found.grid.voxel_size), found.grid.offset)
        return ted.with_attenuation(resized.noted(*found.notes), settings.get("attenuation"))
    return found


def scanner_from(grid: Any, file: Path | None, angles: Path | None, given: dict[str, Any]) -> Any:
    changes = given_for(ted.ConeBeam, given) | ({"angles": ted.read_angles(angles)} if angles else {})
    if not file:
        return ted.scanner_for(grid, **given_for(ted.scanner_for, given), **changes)
    if spread := given_for(ted.scanner_for, given):
        changes = {"angles": ted.scanner_for(grid, **spread).angles} | changes
    geometry = ted.read_geometry(file)
    return replace(geometry, **changes) if changes else geometry


def noise_from(given: dict[str, Any]) -> Any:
    kinds = [kind(**values) for kind in (ted.GaussianNoise, ted.PoissonNoise) if (values := given_for(kind, given))]
    if len(kinds) > 1:
        raise ValueError("give --snr-db or --photons, not both")
    return kinds[0] if kinds else None
