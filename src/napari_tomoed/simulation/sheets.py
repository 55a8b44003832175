"""Sheets of material in the beam, as filters and scintillators are given."""

import re
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ..data.material import Material, is_known, material
from ..geometry.grid import Floats
from ..parameters import checks
from ..parameters.units import millimetres

_NUMBER = r"(?P<number>-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)"
_UNIT = r"\s*(?P<unit>mm|cm|[uµμ]m|microns?)"
_CLEAR_FORMS = (rf"(?P<name>.+?)\s*[:=]\s*{_NUMBER}({_UNIT})?", rf"{_NUMBER}{_UNIT}\s*(of\s+)?(?P<name>.+)")
_LOOSE_FORMS = (rf"(?P<name>.+?)\s+{_NUMBER}({_UNIT})?", rf"{_NUMBER}(?P<unit>)\s+(?P<name>.+)")


class Sheets(Mapping[str, float]):
    """Thickness in mm by the material's name: a dictionary that cannot change."""

    def __init__(self, sheets: Iterable[tuple[str, float]] = ()) -> None:
        self._thicknesses: dict[str, float] = {}
        for name, thickness in sheets:
            self._thicknesses[name] = self._thicknesses.get(name, 0.0) + thickness

    def __getitem__(self, name: str) -> float:
        return self._thicknesses[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._thicknesses)

    def __len__(self) -> int:
        return len(self._thicknesses)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __repr__(self) -> str:
        return repr(self._thicknesses)

    def __str__(self) -> str:
        """As it can be typed."""
        return ", ".join(f"{name.replace(',', '')}: {thickness:.10g}" for name, thickness in self.items())

    def describe(self) -> str:
        return " and ".join(f"{thickness:g} mm of {material(name).name}" for name, thickness in self.items())

    @property
    def edges(self) -> list[float]:
        return [edge for name in self for edge in material(name).edges]

    def line_integrals(self, kev: Floats) -> Floats:
        """Straight through all sheets, at each energy."""
        return sum((material(name).attenuation(kev) * mm for name, mm in self.items()), np.zeros_like(kev))


SheetsLike = Mapping[str, float] | Mapping[Material, float] | Mapping[str | Material, float] | str | None


def as_sheets(argument: str, value: SheetsLike) -> Sheets:
    """Checked sheets, from a mapping or from text such as "Cu 1, Al 0.5", "1 mm Cu" or "Cu:1"."""
    if isinstance(value, Sheets):
        return value
    if not isinstance(value, Mapping | str | None):
        raise ValueError(f"{argument} must map materials to their thickness in mm, like {{'Cu': 1.0}}; got {value!r}")
    try:
        given = _parsed(value) if isinstance(value, str) else (value or {}).items()
        return Sheets(_checked(name, thickness) for name, thickness in given)
    except ValueError as error:
        raise ValueError(f"{argument}: {error}") from None


def _checked(name: str | Material, thickness: float) -> tuple[str, float]:
    substance = material(name)
    text = name.strip() if isinstance(name, str) else substance.text
    return text, checks.non_negative(f"the thickness of {substance.name}", thickness)


def _parsed(text: str) -> list[tuple[str, float]]:
    if text.strip().lower() == "none":
        return []
    if re.search(r"\d,\d", text):
        raise ValueError(f"a comma in {text!r} could be a decimal point; write a point, or a space after the comma")
    return [_sheet(piece.strip()) for piece in re.split(r"[,;]|(?<!\de)\+|\sand\s", text) if piece.strip()]


def _sheet(text: str) -> tuple[str, float]:
    if is_known(text):  # as "Al 6061" is
        raise ValueError(f"{text!r} needs a thickness in mm, as in '{text}: 1'")
    for form in (*_CLEAR_FORMS, *_LOOSE_FORMS):
        found = re.fullmatch(form, text, re.IGNORECASE)
        if not found:
            continue
        if form in _LOOSE_FORMS and any(re.fullmatch(_NUMBER, word) for word in found["name"].split()):
            raise ValueError(
                f"it is unclear which number in {text!r} is the thickness; "
                "put it after a colon, and commas between sheets, as in 'Cu: 1, Al2O3 3.9: 0.5'"
            )
        return found["name"], float(found["number"]) * (millimetres(found["unit"] or "") or 1.0)
    raise ValueError(f"{text!r} is not a material with its thickness, such as 'Cu 1', '1 mm Cu' or 'Cu: 1'")
