"""From what users give to training pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import Array, Scan, Volume, as_scan, as_volume, is_scan
from ..geometry import Geometry
from ..geometry.grid import Grid
from ..parameters import checks
from ..parameters.choices import BackendName
from ..progress import WHOLE_JOB, Steps
from ..reconstruction.api import reconstruct
from ..reconstruction.results import Residual
from ..reconstruction.surroundings.margin import surroundings
from ..simulation.noise import Noise
from ..simulation.simulate import simulate

Part = Volume | Scan | tuple[Volume, Scan]
_AFFORDABLE = 3e8  # voxel-views; a larger scan with enough views gets its truth from FDK, not TV
# Turn, and shift in y and x, as shares of the tolerance.
_COPIES = (1, 1, 1), (-1, -1, 1), (0.5, -1, -1), (-0.5, 1, -1)


@dataclass(frozen=True, eq=False)
class Pair:
    """A part, and its scan from every candidate angle. `region` weighs each voxel in the `loss`."""

    truth: Volume
    scan: Scan
    region: Volume | None = None
    loss: str = "mse"
    hidden_noise: float = 1.0  # binning lowered the noise by this factor more than it lowered the α that will be used
    residual: Residual | None = None  # of a truth that was reconstructed from the scan


def listed(parts: Any, name: str = "parts") -> list[Part]:
    """One part or a list of them, each as a Volume, a Scan or a pair. Layers and arrays count too."""

    def is_pair(part: Any) -> bool:
        return isinstance(part, tuple) and len(part) == 2 and not is_scan(part[0]) and is_scan(part[1])

    def tidy(part: Any) -> Part:
        if is_pair(part):
            return as_volume(part[0], name), as_scan(part[1]).settled()
        return as_scan(part).settled() if is_scan(part) else as_volume(part, name)

    found = list(parts) if isinstance(parts, Sequence) and not is_pair(parts) else [parts]
    if not found:
        raise ValueError(f"{name} must hold at least one Volume, full Scan, or (Volume, Scan) pair")
    return list(map(tidy, found))


def candidates(parts: list[Part], geometry: Geometry | None) -> Geometry:
    """`geometry`, or that of the scans among the parts; all must agree."""
    scans = [part[1] if isinstance(part, tuple) else part for part in parts if not isinstance(part, Volume)]
    geometry = geometry or (scans[0].geometry if scans else None)
    checks.instance("geometry", geometry, Geometry)
    assert geometry is not None
    if any(scan.geometry != geometry for scan in scans):
        raise ValueError("every training scan must have the candidates' geometry, angles included")
    return geometry


def training_pairs(
    parts: list[Part],
    geometry: Geometry,
    noise: Noise,
    region: Any,
    turn: float,
    shift: float,
    seed: int,
    backend: BackendName,
) -> Steps[list[Pair]]:
    """Volumes are scanned with `noise`; measured scans keep their own. A tolerance adds four moved copies of each."""
    seeds, pairs = np.random.default_rng(seed), []
    for number, (part, stage) in enumerate(WHOLE_JOB.among(parts)):
        residual = None
        if isinstance(part, Volume):
            scan = yield from stage.run(
                simulate.steps(part, geometry, noise, seed=int(seeds.integers(2**31)), backend=backend)
            )
            part = part, scan
        elif isinstance(part, Scan):
            ample = 2 * len(part.data) >= max(part.grid.shape[1:]) and len(part.data) * part.grid.cost > _AFFORDABLE
            if ample:
                steps = reconstruct.steps(part, "fdk", filter="shepp-logan", backend=backend)
            else:
                steps = reconstruct.steps(part, "tv", tolerance=0.05, backend=backend)
            full = yield from stage.run(steps)
            part, residual = (full.volume, part), full.residual
        truth, scan = part
        if not truth.data.any():
            raise ValueError(f"part {number} is empty: all its voxels are zero")
        scan = yield from stage.round(9, 0.5).run(_of_the_grid_alone(scan, truth.grid, backend), previews=False)
        pair = Pair(truth, _scan_of(truth, scan.data, scan.geometry), _region_on(truth, region), residual=residual)
        pairs.append(pair)
        if turn or shift:
            side = shift / math.sqrt(2)
            pairs += [displaced(pair, a * turn, (b * side, c * side), backend) for a, b, c in _COPIES]
    return pairs


def displaced(pair: Pair, turn: float, shift: tuple[float, float], backend: BackendName) -> Pair:
    """The part turned by `turn` degrees and shifted by (y, x) mm. The scanner moves, so nothing is resampled."""
    grid, geometry = pair.truth.grid, pair.scan.geometry
    truth = Volume(pair.truth.data, grid.voxel_size, np.add(grid.offset, (0, *shift)))
    return altered(pair, truth, geometry.turned(-turn), backend)


def altered(pair: Pair, truth: Volume, geometry: Geometry, backend: BackendName) -> Pair:
    """The pair for a changed part or scanner. Its scan keeps the noise it had, so this serves measured scans too."""
    noise = pair.scan.data - simulate(pair.truth, pair.scan.geometry, backend=backend).data
    return Pair(truth, _scan_of(truth, simulate(truth, geometry, backend=backend).data + noise, geometry), pair.region)


def _of_the_grid_alone(scan: Scan, grid: Grid, backend: BackendName) -> Steps[Scan]:
    """The rows that meet `grid`, less the material outside it. All the views tell more about that than K will."""
    scan = scan.cropped(scan.geometry.vectors().shadow(grid)[0], slice(None)).loaded()
    outside = (yield from surroundings(scan, grid, backend, may_grow=False)).outside
    return scan.changed(scan.data - outside.projected(scan.geometry)) if outside else scan


def _scan_of(truth: Volume, images: Array, geometry: Geometry) -> Scan:
    scan = Scan(images, geometry, truth.grid)
    scan.part = truth  # so that no reconstruction looks for more of it
    return scan


def _region_on(truth: Volume, region: Any) -> Volume | None:
    if region is None:
        return None
    inside = as_volume(region, "region").data != 0
    if inside.shape != truth.grid.shape:
        raise ValueError(f"region has shape {inside.shape}, but the part has {truth.grid.shape}")
    if not inside.any():
        raise ValueError("region is empty: mark the voxels that matter with any value but 0")
    return Volume.on(truth.grid, inside)
