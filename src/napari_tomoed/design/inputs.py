"""From what users give to the parts and the region of a study."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeGuard, cast

import numpy as np

from ..data import Scan, ScanLike, Volume, VolumeLike, as_part, as_scan, as_volume, is_scan
from ..data.hardening import Hardening
from ..data.layers import is_layer
from ..data.shares import at_energy, shares_of
from ..geometry import Geometry
from ..parameters import checks
from ..parameters.choices import BackendName
from ..preprocessing.linearising import linearised
from ..progress import WHOLE_JOB, Steps
from ..reconstruction.api import reconstruct
from ..reconstruction.results import Reconstruction
from ..simulation.absorption import known_hardening
from ..simulation.beam import Beam
from .study import Part

PartLike = Part | VolumeLike | ScanLike | tuple[VolumeLike, ScanLike]
Given = tuple[Volume | None, Scan | None] | Part
_AFFORDABLE = 3e8  # voxel-views; a larger scan with enough views gets its truth from FDK, not TV


def listed(parts: PartLike | Sequence[PartLike], name: str = "parts") -> list[Given]:
    """One part or a list of them, each as a truth, a scan or both."""

    def tidy(part: object) -> Given:
        if isinstance(part, Part):
            return part
        if _is_pair(part):
            return as_part(part[0], name), _ready(part[1])
        origin = [f"from layer {part.name!r}"] if is_layer(part) else []
        if is_scan(part):
            return None, _ready(part).noted(*origin)
        return as_part(cast(VolumeLike, part), name).noted(*origin), None

    found = list(parts) if isinstance(parts, Sequence) and not _is_pair(parts) else [parts]
    if not found:
        raise ValueError(f"{name} must hold at least one Volume, full Scan, or (Volume, Scan) pair")
    return [tidy(part) for part in found]


def _ready(given: ScanLike) -> Scan:
    """Linearised, if its curve is known."""
    scan = as_scan(given).settled()
    return linearised(scan, scan.hardening) if scan.hardening and not scan.linear else scan


def _is_pair(part: object) -> TypeGuard[tuple[VolumeLike, ScanLike]]:
    return isinstance(part, tuple) and len(part) == 2 and not is_scan(part[0]) and is_scan(part[1])


def scans_of(parts: Sequence[Given]) -> list[Scan | None]:
    """None for a part whose scan will be simulated."""
    return [part.scan if isinstance(part, Part) else part[1] for part in parts]


def candidates(parts: Sequence[Given], geometry: Geometry | None) -> Geometry:
    """`geometry`, or that of the scans among the parts; all must agree."""
    scans = list(filter(None, scans_of(parts)))
    geometry = geometry or (scans[0].geometry if scans else None)
    checks.instance("geometry", geometry, Geometry)
    assert geometry is not None
    if any(scan.geometry != geometry for scan in scans):
        raise ValueError("every training scan must have the candidates' geometry, angles included")
    return geometry


def prepared(parts: Sequence[Given], beam: Beam | None, backend: BackendName) -> Steps[tuple[Part, ...]]:
    """Each with its truth, which for a part of known materials is its attenuation at the energy of its scan."""
    found = []
    for number, (given, stage) in enumerate(WHOLE_JOB.among(parts), 1):
        part = given if isinstance(given, Part) else (yield from stage.run(_part(*given, backend)))
        if part.truth is None:
            raise ValueError(f"part {number} was too large for the design's file to hold, so pass it again: {part}")
        if not part.truth.data.any():
            raise ValueError(f"part {number} is empty: all its voxels are zero")
        if beam and not part.scan:
            shares_of(part.truth)  # which refuses a part without materials
        truth = at_energy(part.truth, part.scan.energy if part.scan else beam.energy if beam else None)
        found.append(replace(part, truth=truth, contrast=float(truth.data.max())))
    return tuple(found)


def hardening_for(truth: Volume, beam: Beam, geometry: Geometry) -> Hardening:
    """The curve of the part's main material."""
    assert truth.composition
    return known_hardening(beam, truth.composition.material, geometry)


def hardening_of(part: Part, beam: Beam | None, geometry: Geometry) -> Hardening | None:
    """The curve that linearises the part's scan, if one does."""
    if part.scan:
        return part.scan.hardening
    return hardening_for(part.truth, beam, geometry) if beam and part.truth else None


def _part(truth: Volume | None, scan: Scan | None, backend: BackendName) -> Steps[Part]:
    digest, given = hashlib.sha256(), [stack for stack in (truth, scan) if stack]
    for stack in given:
        for index in range(len(stack.data)):
            digest.update(np.ascontiguousarray(stack.data[index], "<f4").data)
    if truth and truth.composition:
        digest.update(repr([(each.density, each.elements) for each in truth.composition.materials]).encode())
    named = "; ".join(given[0].notes), digest.hexdigest()
    if truth:
        truth = truth.changed(truth.data.copy())  # the user may go on to change theirs
        return Part("paired" if scan else "simulated", *named, truth.grid, float(truth.data.max()), truth, scan)
    assert scan
    full = yield from reference(scan, len(scan.data), backend)
    return Part("measured", *named, scan.grid, float(full.volume.data.max()), full.volume, scan, full.residual)


def reference(scan: Scan, views: int, backend: BackendName) -> Steps[Reconstruction]:
    """The truth of a measured scan, by the method that suits a full one of so many `views`."""
    if 2 * views >= max(scan.grid.shape[1:]) and views * scan.grid.cost > _AFFORDABLE:
        return reconstruct.steps(scan, "fdk", filter="shepp-logan", backend=backend)
    return reconstruct.steps(scan, "tv", tolerance=0.05, backend=backend)


def region_of(region: VolumeLike | None, part: Part) -> Volume | None:
    """1 where `region` is not zero, on the part's grid."""
    if region is None:
        return None
    inside = as_volume(region, "region").data != 0
    if inside.shape != part.grid.shape:
        raise ValueError(f"region has shape {inside.shape}, but the part has {part.grid.shape}")
    if not inside.any():
        raise ValueError("region is empty: mark the voxels that matter with any value but 0")
    return Volume.on(part.grid, inside)
