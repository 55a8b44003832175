"""From what users give to training pairs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from .. import checks
from ..data import Scan, Volume, is_scan
from ..geometry import Geometry
from ..progress import Steps, within
from ..projection.operator import as_tensor
from ..reconstruction.api import reconstruct
from ..simulation.noise import Noise
from ..simulation.scanning import simulate
from .lower_level import Pair

Part = Volume | Scan | tuple[Volume, Scan]
_COPIES = (
    (1, 1, 1),
    (-1, -1, 1),
    (0.5, -1, -1),
    (-0.5, 1, -1),
)  # turn, and shift in y and x, as shares of the tolerance


def listed(parts: Any, name: str = "parts") -> list[Part]:
    """One part or a list of them, each as a Volume, a Scan or a pair. Layers and arrays count too."""

    def is_pair(part: Any) -> bool:
        return isinstance(part, tuple) and len(part) == 2 and not is_scan(part[0]) and is_scan(part[1])

    found = list(parts) if isinstance(parts, Sequence) and not is_pair(parts) else [parts]
    if not found:
        raise ValueError(f"{name} must hold at least one Volume, full Scan, or (Volume, Scan) pair")
    return [
        (Volume.of(part[0], name), Scan.of(part[1]).settled())
        if is_pair(part)
        else Scan.of(part).settled()
        if is_scan(part)
        else Volume.of(part, name)
        for part in found
    ]


def candidates(parts: list[Part], geometry: Geometry | None) -> Geometry:
    """`geometry`, or that of the scans among the parts; all must agree."""
    scans = [part[1] if isinstance(part, tuple) else part for part in parts if not isinstance(part, Volume)]
    geometry = geometry or (scans[0].geometry if scans else None)
    checks.instance("geometry", geometry, Geometry)
    assert geometry is not None
    if any(scan.geometry != geometry for scan in scans):
        raise ValueError("every training scan must have the candidates' geometry, angles included")
    return geometry


def moved(volume: Volume, turn: float, shift: tuple[float, float]) -> Volume:
    """Turned about the middle of its grid by `turn` degrees, and shifted by (y, x) mm."""
    cos, sin, (_, height, width) = (
        math.cos(math.radians(turn)),
        math.sin(math.radians(turn)),
        volume.grid.extent / 2,
    )
    back = np.array([[cos, sin], [-sin, cos]])  # in (x, y), from a place to where its value was
    matrix = np.c_[back * (width, height), -back @ shift[::-1]] / [[width], [height]]
    slices = as_tensor(volume.data)[None]
    samples = functional.affine_grid(
        torch.tensor(matrix[None]).float(), list(slices.shape), align_corners=False
    )
    return Volume.on(volume.grid, functional.grid_sample(slices, samples, align_corners=False)[0])


def training_pairs(
    parts: list[Part],
    geometry: Geometry,
    noise: Noise,
    region: Any,
    turn: float,
    shift: float,
    seed: int,
    backend: str,
) -> Steps[list[Pair]]:
    """Volumes are scanned with `noise`; measured scans keep their own. A tolerance adds four moved copies of each."""
    seeds, pairs = np.random.default_rng(seed), []
    for number, part in enumerate(parts):
        span = number / len(parts), (number + 1) / len(parts)
        if isinstance(part, Volume):
            scan = yield from within(
                simulate.steps(part, geometry, noise, seed=int(seeds.integers(2**31)), backend=backend), *span
            )
            part = part, scan
        elif isinstance(part, Scan):
            method: Any = "fdk" if 2 * len(part.data) >= max(part.grid.shape[1:]) else "tv"
            full = yield from within(reconstruct.steps(part, method, filter="hann", backend=backend), *span)
            part = full.volume, part
        truth, scan = part
        if not truth.data.any():
            raise ValueError(f"part {number} is empty: all its voxels are zero")
        pair = Pair(truth, scan.cropped(*geometry.vectors().shadow(truth.grid)).loaded(), _region_on(truth, region))
        pairs.append(pair)
        if turn or shift:
            side = shift / math.sqrt(2)
            pairs += [displaced(pair, a * turn, (b * side, c * side), backend) for a, b, c in _COPIES]
    return pairs


def displaced(pair: Pair, turn: float, shift: tuple[float, float], backend: str) -> Pair:
    return altered(
        pair, moved(pair.truth, turn, shift), pair.region and moved(pair.region, turn, shift), backend
    )


def altered(pair: Pair, truth: Volume, region: Volume | None, backend: str) -> Pair:
    """The pair for a changed part. Its scan keeps the noise it had, so this serves measured scans too."""
    change = simulate(
        Volume.on(truth.grid, truth.data - pair.truth.data), pair.scan.geometry, backend=backend
    )
    return Pair(truth, Scan(pair.scan.data + change.data, pair.scan.geometry, truth.grid), region)


def _region_on(truth: Volume, region: Any) -> Volume | None:
    if region is None:
        return None
    inside = Volume.of(region, "region").data != 0
    if inside.shape != truth.grid.shape:
        raise ValueError(f"region has shape {inside.shape}, but the part has {truth.grid.shape}")
    if not inside.any():
        raise ValueError("region is empty: mark the voxels that matter with any value but 0")
    return Volume.on(truth.grid, inside)
