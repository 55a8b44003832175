"""Units of length as files and people spell them: SI, and the names of OME, UDUNITS and ImageJ."""

import re
import unicodedata

NO_SPACING = "the file states no physical size, so the shortest voxel side was taken as 1 mm"

_METRIC = {
    "kilo k": 1e6,
    "deci d": 100.0,
    "centi c": 10.0,
    "milli m": 1.0,
    "micro u μ": 1e-3,
    "nano n": 1e-6,
    "pico p": 1e-9,
    "femto f": 1e-12,
}
_OTHERS = {
    "m meter metre": 1e3,
    "micron": 1e-3,
    "å angstrom angstroem ångström ångstrom angström": 1e-7,
    'in inch inche "': 25.4,
    "thou mil": 0.0254,
    "ft foot feet": 304.8,
    "yd yard": 914.4,
}
_MILLIMETRES = {name: length for names, length in _OTHERS.items() for name in names.split()} | {
    prefix + metre: length
    for prefixes, length in _METRIC.items()
    for prefix in prefixes.split()
    for metre in ("m", "meter", "metre")
}


def millimetres(unit: str) -> float | None:
    """How long the unit is; None for anything that is no length, such as pixels."""
    # ImageJ writes µ as \u00B5, and Python reads a Latin-1 byte that is not UTF-8 as U+DC00 plus that byte.
    name = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), str(unit))
    name = re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), name)
    name = re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).lower())  # µ and Å each have two code points
    return _MILLIMETRES.get(name if name == "ms" else name.removesuffix("s"))
