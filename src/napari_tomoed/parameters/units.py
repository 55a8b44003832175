"""Units of length as files and people spell them."""

_MILLIMETRES = {
    "m": 1e3,
    "cm": 10.0,
    "mm": 1.0,
    "um": 1e-3,
    "nm": 1e-6,
    "å": 1e-7,
    "angstrom": 1e-7,
    "inch": 25.4,
    "in": 25.4,
}
_SPELLINGS = {"\\u00b5": "u", "µ": "u", "μ": "u", "micron": "um", "micro": "u", "milli": "m", "centi": "c", "nano": "n"}
NO_SPACING = "the file states no physical size, so the shortest voxel side was taken as 1 mm"


def millimetres(unit: str) -> float | None:
    unit = str(unit).strip().lower().removesuffix("s").replace("meter", "m").replace("metre", "m")
    for spelling, short in _SPELLINGS.items():
        unit = unit.replace(spelling, short)
    return _MILLIMETRES.get(unit)
