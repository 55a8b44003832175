"""A real beam: the tube, its filters and the detector that sees it."""

import functools
from dataclasses import dataclass, fields
from typing import Annotated, Literal, get_args

import numpy as np

from ..parameters import checks
from ..parameters.options import Option
from .sheets import Sheets, SheetsLike, as_sheets
from .spectra import Spectrum, emitted

Anode = Literal["W", "Mo"]
type Argument = float | str | dict[str, float] | None

KV_RANGE = (20.0, 450.0)
ANGLE_RANGE = (5.0, 45.0)

_ANODE_NAMES = dict(zip(get_args(Anode), ("tungsten", "molybdenum"), strict=True))
_LEAST_PHOTONS = 1.0  # for each mAs and mm² at 1 m; an unfiltered tube gives millions
_NEGLIGIBLE = 1e-15  # of the signal


@dataclass(frozen=True, repr=False)
class Beam:
    """An X-ray tube with its filters, and the detector's response.

    `filters` and `scintillator` map materials to their thickness in mm, or are text such as "Cu 1, Al 0.5". Without
    filters the beam is what leaves the anode: no window and no air. Without a scintillator every photon is detected;
    with one, the share 1 − exp(−μt). Either way a photon's signal is its energy.

    Spectra follow SpekPy's. Molybdenum above 50 kV is extended by a model, and is unchecked.
    """

    kv: Annotated[float, Option("Voltage (kV)", "The tube's voltage, from 20 to 450")]
    filters: Annotated[
        SheetsLike, Option("Filters", "Materials and their thickness in mm, such as Cu 1, Al 0.5", verbatim=True)
    ] = None
    scintillator: Annotated[
        SheetsLike,
        Option("Scintillator", "Its material and thickness in mm, such as CsI 0.6; ideal if not given", verbatim=True),
    ] = None
    blur: Annotated[float, Option("Blur (pixels)", "The deviation of the detector's Gaussian blur")] = 0.0
    scatter: Annotated[float, Option("Scatter", "Smooth scatter as a share of the open beam, such as 0.02")] = 0.0
    anode: Annotated[Anode, Option("Anode", "Tungsten or molybdenum", advanced=True, verbatim=True)] = "W"
    anode_angle: Annotated[
        float, Option("Anode angle (°)", "Between the anode's face and the beam, from 5 to 45", advanced=True)
    ] = 12.0

    def __post_init__(self) -> None:
        checks.assign(
            self,
            kv=_within("kv", self.kv, *KV_RANGE),
            filters=as_sheets("filters", self.filters),
            scintillator=as_sheets("scintillator", self.scintillator) or None,
            blur=checks.non_negative("blur", self.blur),
            scatter=checks.non_negative("scatter", self.scatter),
            anode=_anode(self.anode),
            anode_angle=_within("anode_angle", self.anode_angle, *ANGLE_RANGE),
        )
        if self.scatter >= 1:
            raise ValueError(f"scatter is a share of the open beam below 1, such as 0.02 for 2%; got {self.scatter:g}")
        _ = self.spectrum  # refuses a beam of which nothing is left

    @property
    def spectrum(self) -> Spectrum:
        """What the detector sees of the open beam."""
        return _spectrum(self.anode, self.kv, self.anode_angle, *self._sheets)

    @property
    def energy(self) -> float:
        """The open beam's mean energy in keV, weighted by signal."""
        return float(self.spectrum.weights @ self.spectrum.energies)

    @property
    def _sheets(self) -> tuple[Sheets, Sheets]:
        return as_sheets("filters", self.filters), as_sheets("scintillator", self.scintillator)

    def arguments(self) -> dict[str, Argument]:
        """Plain values for JSON, from which `Beam(**arguments)` rebuilds it."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: dict(value) if isinstance(value, Sheets) else value for name, value in values.items()}

    def describe(self) -> str:
        """In words, for a report."""
        filters, scintillator = self._sheets
        words = [
            f"{self.kv:g} kV on {_ANODE_NAMES[self.anode]} at {self.anode_angle:g}°",
            f"filtered by {filters.describe()}" if filters else "unfiltered",
            f"detected by {scintillator.describe()}" if scintillator else "with an ideal detector",
        ]
        if self.blur:
            words.append(f"blur of {self.blur:g} pixels")
        if self.scatter:
            words.append(f"{100 * self.scatter:g}% scatter")
        return ", ".join(words)

    def __repr__(self) -> str:
        defaults = {field.name: field.default for field in fields(self)}
        given = (f"{name}={value!r}" for name, value in self.arguments().items() if value not in (defaults[name], {}))
        return f"Beam({', '.join(given)})"


@functools.lru_cache(maxsize=256)
def _spectrum(anode: Anode, kv: float, angle: float, filters: Sheets, scintillator: Sheets) -> Spectrum:
    energies, photons = emitted(anode, kv, angle, filters.edges + scintillator.edges)
    photons *= np.exp(-filters.line_integrals(energies))
    if photons.sum() < _LEAST_PHOTONS:
        raise ValueError(
            f"filters of {filters.describe()} leave no beam at {kv:g} kV; use thinner ones or a higher voltage"
        )
    if scintillator:
        photons *= -np.expm1(-scintillator.line_integrals(energies))
        if photons.sum() < _LEAST_PHOTONS:
            raise ValueError(f"a scintillator of {scintillator.describe()} detects next to nothing of this beam")
    kept = photons * energies > _NEGLIGIBLE * (photons @ energies)
    return Spectrum(energies[kept], photons[kept], signals=energies[kept])


def _within(name: str, value: object, least: float, most: float) -> float:
    number = checks.number(name, value)
    if not least <= number <= most:
        raise ValueError(f"{name} must lie between {least:g} and {most:g}, got {number:g}")
    return number


def _anode(value: object) -> str:
    for symbol, name in _ANODE_NAMES.items():
        if str(value).strip().lower() in (symbol.lower(), name):
            return symbol
    raise ValueError(f"anode must be W (tungsten) or Mo (molybdenum), got {value!r}")
