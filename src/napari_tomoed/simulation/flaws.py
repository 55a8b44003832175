"""Pores, inclusions and cracks to put into a part. Positions are (z, y, x) in the part's grid, and all is in mm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ..data import Array, Volume, VolumeLike, as_part, as_volume
from ..data.lazy import block_means
from ..data.material import Material, material
from ..data.shares import USUAL_ENERGY, composed, shares_of
from ..geometry.grid import Floats, Grid
from ..parameters import checks
from ..parameters.choices import Seed
from ..parameters.options import Option

type Window = tuple[slice, ...]
_SAMPLES_ACROSS = 24  # of a flaw's diameter, at least, for its share of each voxel
_USUAL_OPENING = 0.1  # of a crack's diameter


@dataclass(frozen=True)
class Pore:
    """A ball of air."""

    position: tuple[float, float, float]
    diameter: float

    def __post_init__(self) -> None:
        position = checks.numbers("position", self.position, 3)
        checks.assign(self, position=position, diameter=checks.number("diameter", self.diameter, positive=True))

    def filled(self, points: Sequence[Floats], step: Floats) -> Floats:
        """Its share of small boxes of sides `step`, whose z, y and x count from its position."""
        distance = np.sqrt(sum(axis**2 for axis in points))
        return np.clip(0.5 + (self.diameter / 2 - distance) / step.min(), 0, 1)


@dataclass(frozen=True)
class Inclusion(Pore):
    """A ball of another material."""

    material: str | Material = "steel"


@dataclass(frozen=True)
class Crack(Pore):
    """A disc of air, square to `normal`. Without an `opening`, it gapes by a tenth of its diameter."""

    opening: float | None = None
    normal: tuple[float, float, float] = (0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        opening = _USUAL_OPENING * self.diameter if self.opening is None else self.opening
        normal = np.array(checks.numbers("normal", self.normal, 3))
        if not normal.any() or checks.number("opening", opening, positive=True) > self.diameter:
            raise ValueError("a crack needs a normal that is not zero, and an opening no wider than its diameter")
        checks.assign(self, opening=opening, normal=tuple((normal / np.linalg.norm(normal)).tolist()))

    def filled(self, points: Sequence[Floats], step: Floats) -> Floats:
        assert self.opening
        height = sum(axis * part for axis, part in zip(points, self.normal, strict=True))
        radius = np.sqrt(np.maximum(sum(axis**2 for axis in points) - height**2, 0))
        depth = float(np.abs(step * self.normal).max())
        overlap = np.minimum(height + depth / 2, self.opening / 2) - np.maximum(height - depth / 2, -self.opening / 2)
        return overlap.clip(min=0) / depth * np.clip(0.5 + (self.diameter / 2 - radius) / step.min(), 0, 1)


type Flaw = Pore | Inclusion | Crack


def with_flaws(part: VolumeLike, flaws: Flaw | Sequence[Flaw]) -> Volume:
    """The part with these flaws, each at its true size even where that is less than a voxel."""
    part = as_volume(part, "part")
    part = part if part.composition else as_part(part)
    flaws = list(flaws) if isinstance(flaws, Sequence) else [flaws]
    given = shares_of(part).items() if part.composition else [(None, part.data)]
    shares: dict[Material | None, Array] = {key: values.copy() for key, values in given}
    for flaw in flaws:
        if not isinstance(flaw, Pore):
            raise ValueError(f"a flaw must be a Pore, an Inclusion or a Crack, got {type(flaw).__name__}")
        window, share = _share_of(flaw, part.grid)
        if not isinstance(flaw, Inclusion) and not (part.data[window] * share).any():
            raise ValueError(f"{flaw} meets no material: positions are (z, y, x) in mm, in the part's {part.grid}")
        for values in shares.values():
            values[window] *= 1 - share
        if isinstance(flaw, Inclusion):
            shares.setdefault(material(flaw.material), np.zeros_like(part.data))[window] += share
    return _rejoined(part, shares).noted(*(f"with {_described(flaw)}" for flaw in flaws))


def random_flaws(
    part: VolumeLike,
    pores: Annotated[int, Option("Pores", "How many to put into the part, at random places", True)] = 0,
    inclusions: Annotated[int, Option("Inclusions", "How many to put into the part, at random places", True)] = 0,
    cracks: Annotated[int, Option("Cracks", "How many to put into the part, at random places", True)] = 0,
    flaw_size: Annotated[float, Option("Flaw size (mm)", "The diameter of each", True)] = 2.0,
    inclusion: Annotated[str, Option("Inclusions of", "Their material", True, verbatim=True)] = "steel",
    *,
    seed: Seed = 0,
) -> list[Flaw]:
    """For `with_flaws`: each wholly within the material, and at least a diameter from the next."""
    from scipy import ndimage

    part, size = as_part(part), checks.number("flaw_size", flaw_size, positive=True)
    counts = [checks.whole(*each, 0) for each in (("pores", pores), ("inclusions", inclusions), ("cracks", cracks))]
    rng, grid = np.random.default_rng(checks.whole("seed", seed, 0)), part.grid
    if not any(counts):
        return []
    solid = part.data > 0.5 * (part.solid or np.quantile(part.data[part.data > 0], 0.9))
    rim = [(int(length > 1),) * 2 for length in grid.shape]  # of air; a single slice stands for a tall part
    inner = tuple(slice(before, length + before) for (before, _), length in zip(rim, grid.shape, strict=True))
    depth = ndimage.distance_transform_edt(np.pad(solid, rim), grid.voxel_size)[inner]
    free = grid.origin + np.argwhere(depth >= (size + min(grid.voxel_size[1:])) / 2) * grid.voxel_size

    places: list[tuple[float, float, float]] = []
    for _ in range(sum(counts)):
        if not len(free):
            raise ValueError(f"the part has room for {len(places)} flaws of {size:g} mm, and not for {sum(counts)}")
        places.append(tuple(free[rng.integers(len(free))].tolist()))
        free = free[np.linalg.norm(free - places[-1], axis=1) >= 2 * size]
    spots = iter(places)
    return [
        *(Pore(next(spots), size) for _ in range(counts[0])),
        *(Inclusion(next(spots), size, inclusion) for _ in range(counts[1])),
        *(Crack(next(spots), size, normal=tuple(rng.normal(size=3))) for _ in range(counts[2])),
    ]


def _share_of(flaw: Flaw, grid: Grid) -> tuple[Window, Array]:
    """The voxels that the flaw may touch, and how much of each it fills."""
    centre, reach = (flaw.position - grid.origin) / grid.voxel_size, 0.75 * flaw.diameter / np.array(grid.voxel_size)
    first, end = (
        np.clip(np.floor(edge), 0, grid.shape).astype(int) for edge in (centre - reach + 0.5, centre + reach + 1.5)
    )
    if (first >= end).any():
        raise ValueError(f"{flaw} lies outside the part: positions are (z, y, x) in mm, in the part's {grid}")
    window = tuple(map(slice, first, end))
    splits = [min(64, math.ceil(_SAMPLES_ACROSS * side / flaw.diameter)) for side in grid.voxel_size]
    near = grid.cropped(*window)
    fine = Grid(
        np.multiply(near.shape, splits), np.divide(near.voxel_size, splits), np.subtract(near.offset, flaw.position)
    )
    return window, block_means(flaw.filled(fine.coordinates(), np.array(fine.voxel_size)).astype(np.float32), splits)


def _rejoined(part: Volume, shares: dict[Material | None, Array]) -> Volume:
    """None stands for the values of a part that has no material, which are attenuation."""
    materials = {key: values for key, values in shares.items() if key}
    if None not in shares:
        return composed(part, materials, part.energy)
    energy = part.energy or USUAL_ENERGY
    return part.changed(shares[None] + sum(float(key.attenuation(energy)) * share for key, share in materials.items()))


def _described(flaw: Flaw) -> str:
    place = ", ".join(f"{value:.4g}" for value in flaw.position)
    kind = f"an inclusion of {material(flaw.material).name}" if isinstance(flaw, Inclusion) else "a pore"
    return f"{'a crack' if isinstance(flaw, Crack) else kind}, {flaw.diameter:g} mm wide, at (z, y, x) = ({place}) mm"
