"""What a part, a filter or a scintillator is made of, and how it attenuates X-rays."""

import difflib
import functools
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.grid import Floats
from ..parameters import checks
from . import substances

type Elements = tuple[tuple[int, float], ...]

NAMES = (
    *("aluminium", "aluminium 6061", "aluminium 7075", "AlSi10Mg", "magnesium", "titanium", "Ti-6Al-4V"),
    *("steel", "stainless steel", "cast iron", "Inconel 718", "copper", "brass", "bronze", "zinc"),
    *("acrylic", "nylon", "ABS", "PLA", "PEEK", "polyethylene", "polypropylene", "polycarbonate", "PTFE", "PVC"),
    *("epoxy", "CFRP", "GFRP", "glass", "alumina", "zirconia", "silicon", "concrete", "water", "bone"),
)

_DENSEST = 23.0  # g/cm³; osmium has 22.6
_KEV = (0.1, 800.0)  # the range of xraylib's cross sections
_WITH_DENSITY = re.compile(r"(?P<name>.+?)\s+(?P<density>-?[\d.]*\d(e-?\d+)?)\s*(g/(cm3|cm³|cm\^3|cc))?")


@dataclass(frozen=True)
class Material:
    """A substance: its density in g/cm³, and the atomic number and mass fraction of each element in it."""

    name: str
    density: float
    elements: Elements

    def __post_init__(self) -> None:
        density = checks.number("density", self.density, positive=True)
        if density > _DENSEST:
            raise ValueError(f"density is in g/cm³, and no material has {density:g}")
        elements = tuple(
            (checks.whole("an atomic number", number), checks.non_negative("a mass fraction", fraction))
            for number, fraction in self.elements
        )
        if any(number > len(substances.ELEMENTS) for number, _ in elements):
            raise ValueError(f"attenuation is known up to atomic number {len(substances.ELEMENTS)}, got {elements}")
        if abs(sum(fraction for _, fraction in elements) - 1) > 1e-3:
            raise ValueError(f"mass fractions must add up to 1, got {elements}")
        checks.assign(self, density=density, elements=elements)

    def attenuation(self, kev: ArrayLike) -> Floats:
        """The linear attenuation in 1/mm at each photon energy, coherent scattering included."""
        import xraylib

        energies = np.asarray(kev, dtype=float)
        if not np.all((energies >= _KEV[0]) & (energies <= _KEV[1])):
            raise ValueError(f"attenuation is known from {_KEV[0]:g} to {_KEV[1]:g} keV, got {kev!r}")
        listed = energies.ravel().tolist()
        per_mass = np.zeros(energies.size)  # cm²/g
        for number, fraction in self.elements:
            per_mass += fraction * np.array([xraylib.CS_Total(number, energy) for energy in listed])
        return (per_mass * self.density / 10).reshape(energies.shape)

    @property
    def edges(self) -> list[float]:
        """The K edges in keV of its elements from sodium on; those of lighter ones lie below 1 keV."""
        import xraylib

        return [xraylib.EdgeEnergy(number, xraylib.K_SHELL) for number, _ in self.elements if number > 10]

    @property
    def text(self) -> str:
        """What to type for it: its name, with the density if that is unusual, or else a formula."""
        import xraylib

        known = _known(self.name)
        if known == self:
            return self.name
        if self.elements == (known.elements if known else _formula(self.name)):
            return f"{self.name} {self.density!r} g/cm3"
        moles = [(number, 100 * fraction / xraylib.AtomicWeight(number)) for number, fraction in self.elements]
        formula = "".join(f"{xraylib.AtomicNumberToSymbol(z)}{count:.8f}" for z, count in moles if count > 1e-8)
        return f"{formula} {self.density!r} g/cm3"


def material(name: str | Material, density: float | None = None) -> Material:
    """An element, a formula or a material's name, with its usual density in g/cm³ unless one is given.

    Case matters in formulas alone: Co is cobalt and CO is carbon monoxide. A density may follow the name, as in
    "Al2O3 3.9".
    """
    if isinstance(name, Material):
        return name if density is None else replace(name, density=density)
    if not isinstance(name, str):
        raise ValueError(f"a material is a name or a formula, such as 'steel' or 'Al2O3'; got {name!r}")
    name = name.strip()
    known = _known(name)
    if known:
        return material(known, density)
    typed = _WITH_DENSITY.fullmatch(name)
    if typed:
        stated = checks.number("density", typed["density"])
        if density is not None:
            raise ValueError(f"{name!r} states a density, and so does density={density!r}; give one")
        if stated > _DENSEST:
            raise ValueError(f"{name!r} is no known material, and {stated:g} is no density in g/cm³.{_advice(name)}")
        return material(typed["name"], stated)
    elements = _formula(name)
    if not elements:
        raise ValueError(f"{name!r} is neither a known material nor a formula.{_advice(name)}")
    if density is None:
        raise ValueError(f"the formula {name} needs a density in g/cm³, as in '{name} 2.5'.{_advice(name)}")
    return Material(name, density, elements)


def is_known(name: str) -> bool:
    """Whether this names a material of known density."""
    return _known(name) is not None


def _known(name: str) -> Material | None:
    formulas, names = _catalogue()
    found = formulas.get(name) or names.get(_key(name))
    if found:
        return found
    # "al" and "CSI" are forgiven, but not "CO" or "CSi", which are other substances.
    one_case = name.islower() or name.isupper()
    for formula, candidate in formulas.items():
        if formula.lower() == name.lower() and (not _formula(name) or (one_case and len(candidate.elements) > 1)):
            return candidate
    return None


def _key(name: str) -> str:
    """A name without its case, spacing and regional spelling."""
    name = name.lower()
    for spelling, ours in substances.SPELLINGS.items():
        name = name.replace(spelling, ours)
    return re.sub(r"[\s,_]|(?<!\s)-", "", name)


def _formula(text: str) -> Elements:
    """The elements of a chemical formula, or none if it is not one."""
    import xraylib

    if not re.fullmatch(r"[A-Za-z\d.()]+", text):
        return ()
    try:
        parsed = xraylib.CompoundParser(text)
    except ValueError:
        return ()
    return tuple(zip(parsed["Elements"], parsed["massFractions"], strict=True))


def _mixed(main: str, others: Mapping[str, float]) -> Elements:
    fractions: dict[int, float] = defaultdict(float)
    for formula, percent in {main: 100 - sum(others.values()), **others}.items():
        for number, fraction in _formula(formula):
            fractions[number] += fraction * percent / 100
    return tuple(sorted(fractions.items()))


@functools.cache
def _catalogue() -> tuple[dict[str, Material], dict[str, Material]]:
    """The known materials by formula, and by the `_key` of each name."""
    import xraylib

    formulas: dict[str, Material] = {}
    names: dict[str, Material] = {}

    def add(aliases: list[str], density: float, elements: Elements) -> Material:
        added = Material(aliases[0], density, elements)
        names.update(dict.fromkeys(map(_key, aliases), added))
        return added

    short_names = {full: aliases.split(", ") for aliases, full in substances.NIST.items()}
    for name in xraylib.GetCompoundDataNISTList():
        nist = xraylib.GetCompoundDataNISTByName(name)
        elements = tuple(zip(nist["Elements"], nist["massFractions"], strict=True))
        add([*short_names.get(name, []), name], nist["density"], elements)
    for aliases, (density, main, others) in substances.MIXTURES.items():
        add(aliases.split(", "), density, _mixed(main, others))
    for aliases, (density, formula) in substances.POLYMERS.items():
        add(aliases.split(", "), density, _formula(formula))
    for aliases, (density, formula) in substances.COMPOUNDS.items():
        formulas[formula] = add(aliases.split(", "), density, _formula(formula))
    for number, name in enumerate(substances.ELEMENTS, start=1):
        formulas[xraylib.AtomicNumberToSymbol(number)] = add([name], xraylib.ElementDensity(number), ((number, 1.0),))
    return formulas, names


def _advice(name: str) -> str:
    formulas, names = _catalogue()
    spelt = {formula.lower(): formula for formula in formulas} | {key: known.name for key, known in names.items()}
    near = dict.fromkeys(spelt[key] for key in difflib.get_close_matches(_key(name), spelt, cutoff=0.7))
    if near:
        return f" Did you mean {' or '.join(map(repr, near))}?"
    return " Materials are named like 'Al', 'steel', 'acrylic' or 'Al2O3 3.9'."
