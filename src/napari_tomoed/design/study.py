"""What a design is made for."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from ..data import Scan, Volume
from ..data.hardening import Hardening
from ..geometry import Geometry
from ..geometry.grid import Grid
from ..geometry.pose import Pose
from ..parameters.choices import FidelityName
from ..reconstruction.recipe import Recipe, name_of
from ..reconstruction.results import Residual
from ..simulation.beam import Beam
from ..simulation.noise import Exposure, GaussianNoise, Noise, PoissonNoise
from .fixture import DRAWN, described
from .goals import Defects


@dataclass(frozen=True, eq=False)
class Part:
    """A part to train or test on. The `truth` of a "measured" one is the reconstruction of its `scan`.

    A design's file describes a large part without holding its truth or its scan.
    """

    kind: Literal["simulated", "measured", "paired"]
    origin: str  # its notes
    digest: str  # of the values that were given
    grid: Grid
    contrast: float  # the truth's largest value
    truth: Volume | None = None
    scan: Scan | None = None
    residual: Residual | None = None  # of a measured one

    def __str__(self) -> str:
        shape, sides = (" × ".join(f"{n:.4g}" for n in each) for each in (self.grid.shape, self.grid.voxel_size))
        what = {"simulated": "a volume", "measured": "a measured scan", "paired": "a volume with its scan"}[self.kind]
        facts = f"{shape} voxels of {sides} mm, values up to {self.contrast:.3g} /mm, checksum {self.digest[:12]}"
        return f"{what}: {facts} ({self.origin})" if self.origin else f"{what}: {facts}"


@dataclass(frozen=True)
class Search:
    """How to search; `design_angles` describes each. Format version 1 kept only the first two."""

    method: str
    seed: int
    starts: int = 1
    batch: int = 5
    effort: float = 1.0
    accuracy: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The parts, the scanner and the reconstruction. `geometry` holds the candidate views, and `grid` is the first
    part's. A design from format version 1 has no `parts`, and does not know its noise, region or tolerances."""

    geometry: Geometry
    grid: Grid
    recipe: Recipe
    search: Search
    parts: tuple[Part, ...] = ()
    noise: Noise = None  # of simulated parts
    beam: Beam | None = None  # that scans them; without one, their values are their attenuation
    refine: int = 1  # they are scanned on voxels so many times finer
    hardening: Hardening | None = None  # the curve that linearised the first part's scan
    region: Volume | None = None  # 1 where the error counts
    turn: float = 0.0  # degrees, either way
    shift: float = 0.0  # mm
    pose: Pose = DRAWN  # how the parts are mounted; `turn` and `shift` count from there
    loss: str = "mse"
    goal: Defects | None = None  # in place of the least loss
    version: str = ""  # of napari-tomoed
    date: datetime | None = None

    @property
    def sorted_parts(self) -> list[Part]:
        """In one order, however they were listed."""
        return sorted(self.parts, key=lambda part: part.digest)

    def has_conditions_of(self, other: "Study") -> bool:
        """Whether it has the same parts, mounting, beam, noise and region, so that views fare alike in both."""
        ours, theirs = self.sorted_parts, other.sorted_parts
        if [part.digest for part in ours] != [part.digest for part in theirs]:
            return False
        if (self.noise, self.beam, self.pose) != (other.noise, other.beam, other.pose):
            return False
        if not all(one.grid.matches(another.grid) for one, another in zip(ours, theirs, strict=True)):
            return False
        if self.region and other.region:
            return np.array_equal(self.region.data, other.region.data)
        return self.region is other.region

    @property
    def knows_noise(self) -> bool:
        """Whether `noise` says how to simulate further parts."""
        return bool(self.noise) or any(part.kind == "simulated" for part in self.parts)

    @property
    def is_noisy(self) -> bool:
        return bool(self.noise) or all(part.scan for part in self.parts)

    @property
    def tolerance(self) -> str:
        limits = [(self.turn, f"±{self.turn:g}°"), (self.shift, f"{self.shift:g} mm")]
        return " and ".join(text for limit, text in limits if limit)

    def _noise_text(self) -> str:
        match self.noise:
            case GaussianNoise(snr_db):
                return f"Gaussian, at an SNR of {snr_db:g} dB"
            case PoissonNoise(photons):
                return f"Poisson, with {photons:g} photons for each pixel"
            case Exposure(current, time) as exposure:
                photons = exposure.photons(self.beam, self.geometry)
                return f"Poisson, from {current:g} mA for {time:g} s a view: {photons:.3g} photons for each pixel"
        return "none" if self.knows_noise else "that of the scans"

    def facts(self) -> list[tuple[str, str]]:
        """Headings and their texts."""
        recipe, search = self.recipe, self.search
        bounds = " to ".join(f"{bound:g}" for bound in recipe.bounds)
        how = [
            ("Candidates", str(self.geometry)),
            ("Reconstruction", f"{name_of(recipe.regularizer)}, {recipe.fidelity} data term, values from {bounds}"),
            ("Search", f"{search.method}, seed {search.seed}"),
        ]
        if not self.parts:
            return [("Parts, noise, region and tolerances", "not recorded in format version 1"), *how]
        return [
            *((f"Part {number}", str(part)) for number, part in enumerate(self.parts, 1)),
            *([("Beam", self.beam.describe())] if self.beam else []),
            *([("Hardening corrected", self.hardening.describe())] if self.hardening else []),
            *([("Simulated on", f"voxels {self.refine} times finer")] if self.refine > 1 and self.knows_noise else []),
            ("Noise", self._noise_text()),
            *([("Goal", f"to find {self.goal}")] if self.goal else []),
            ("Region", f"{np.count_nonzero(self.region.data)} voxels" if self.region else "everywhere"),
            *([("Mounting", f"{described(self.pose)}: {self.pose}")] if self.pose != DRAWN else []),
            ("Fixture tolerance", self.tolerance or "none"),
            *how,
            ("Made", f"{self.date:%Y-%m-%d %H:%M %Z} by napari-tomoed {self.version}"),
        ]

    def __repr__(self) -> str:
        return "\n".join(f"{heading}: {text}" for heading, text in self.facts())


def natural_fidelity(scans: Sequence[Scan | None], noise: Noise) -> FidelityName:
    """The data term that training scans call for; None stands for one that is simulated with `noise`.
    Counted photons in any of them decide."""
    sources = [scan or noise for scan in scans]
    return "weighted" if any(source and source.fidelity == "weighted" for source in sources) else "gaussian"
