"""Whether enough of a beam gets through a part, and if not, what would."""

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

    def advice() -> str:
        few = f"that is too few{' beside the scatter' if photons(beam) >= ENOUGH_PHOTONS else ''}"
        if wanting(beam) <= 1:
            return ""
        more = f"{_rounded_up(wanting(beam)):g} times the exposure"
        for harder, change in _harder(beam):
            if wanting(harder) <= 1:
                return f"{few}; {change} would do, or {more}"
        strongest = replace(beam, kv=_VOLTAGES[-1])
        needed = _rounded_up(wanting(strongest))
        return f"{few}, and even {_VOLTAGES[-1]} kV would need {needed:g} times the exposure"

    return Transmission(least(beam), {each.name: length for each, length in lengths.items()}, photons(beam), advice())


def _harder(beam: Beam) -> list[tuple[Beam, str]]:
    """Other beams with their descriptions: for each voltage from the tube's own, without and with more copper."""
    found, filters = [], dict(as_sheets("filters", beam.filters))
    for kv in (beam.kv, *(kv for kv in _VOLTAGES if kv > beam.kv)):
        found.append((replace(beam, kv=kv), f"{kv:g} kV"))
        for copper in _COPPER if kv >= 100 else ():
            thicker = filters | {"Cu": filters.get("Cu", 0) + copper}
            found.append((replace(beam, kv=kv, filters=thicker), f"{kv:g} kV with {copper:g} mm more of copper"))
    return found


def _rounded_up(value: float) -> float:
    step = 10 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / step) * step:.2g}")
