"""Whether enough of a beam gets through a part, and if not, what would."""

import itertools
import math
from dataclasses import dataclass, replace

from ..data.material import Material
from ..geometry import Geometry
from .absorption import transmitted
from .beam import Beam
from .noise import Noise, PoissonNoise, counted
from .sheets import as_sheets

ENOUGH_PHOTONS = 10  # along the darkest ray; with fewer, its line integral is uncertain by over 0.3
_VOLTAGES = (30, 40, 50, 60, 80, 100, 120, 130, 150, 160, 180, 200, 225, 250, 275, 300, 320, 350, 400, 450)  # kV
_COPPER = (0.5, 1, 2, 4)  # mm that may be added
_LEAST_FOR_COPPER = 80  # kV; below this, copper leaves too little of a beam
_LONGEST = 1000  # times the exposure; more is not worth suggesting


@dataclass(frozen=True, repr=False)
class Transmission:
    """Of the darkest ray, without scatter. A pixel counts `photons` there; `advice` is empty if that will do."""

    least: float  # of the open beam's signal
    lengths: dict[str, float]  # mm of each material
    photons: float
    advice: str

    @property
    def enough(self) -> bool:
        return not self.advice

    def __repr__(self) -> str:
        path = " and ".join(f"{length:.3g} mm of {name}" for name, length in self.lengths.items())
        found = f"the least transmission is {100 * self.least:.2g}%, or {self.photons:.3g} photons, through {path}"
        return f"{found}: {self.advice}" if self.advice else found


def penetration(beam: Beam, lengths: dict[Material, float], noise: Noise, geometry: Geometry) -> Transmission:
    """Without counting noise, the open beam is taken to have the usual photons of `PoissonNoise`."""

    def least(beam: Beam) -> float:
        return float(transmitted(beam.spectrum, lengths)[0])

    def photons(beam: Beam) -> float:
        counting = counted(noise, beam, geometry)
        return least(beam) * (counting if isinstance(counting, PoissonNoise) else PoissonNoise()).photons

    def wanting(beam: Beam) -> float:
        """The factor by which the exposure falls short. Scatter adds noise and no signal."""
        return ENOUGH_PHOTONS / photons(beam) * (1 + beam.scatter / least(beam))

    def first_that_does(changes: dict[str, Beam]) -> list[str]:
        return list(itertools.islice((change for change, other in changes.items() if wanting(other) <= 1), 1))

    def advice() -> str:
        if wanting(beam) <= 1:
            return ""
        few = f"that is too few{' beside the scatter' if photons(beam) >= ENOUGH_PHOTONS else ''}"
        strongest = replace(beam, kv=_VOLTAGES[-1])
        ways = first_that_does(_raised(beam)) + first_that_does(_filtered(beam))
        ways = ways or [f"{strongest.kv:g} kV with {way}" for way in first_that_does(_filtered(strongest))]
        if not ways:
            return (
                f"{few}, and even {strongest.kv:g} kV would need {_rounded_up(wanting(strongest)):g} times the exposure"
            )
        longer = [f"{_rounded_up(wanting(beam)):g} times the exposure"] * (wanting(beam) <= _LONGEST)
        return f"{few}; {', or '.join(ways + longer)} would do"

    return Transmission(least(beam), {each.name: length for each, length in lengths.items()}, photons(beam), advice())


def _raised(beam: Beam) -> dict[str, Beam]:
    return {f"{kv} kV": replace(beam, kv=kv) for kv in _VOLTAGES if kv > beam.kv}


def _filtered(beam: Beam) -> dict[str, Beam]:
    """A filter helps only where the open beam's count is kept, by a longer exposure."""
    filters = dict(as_sheets("filters", beam.filters))
    thicker = {more: filters | {"Cu": filters.get("Cu", 0) + more} for more in _COPPER if beam.kv >= _LEAST_FOR_COPPER}
    return {
        f"{more:g} mm more of copper at the same count": replace(beam, filters=each) for more, each in thicker.items()
    }


def _rounded_up(value: float) -> float:
    step = 10 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / step) * step:.2g}")
