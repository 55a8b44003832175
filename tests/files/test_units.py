"""Units of length as files spell them."""

import pytest

from napari_tomoed.parameters.units import millimetres

SPELLINGS = {
    1e3: ["m", "meter", "Metres"],
    100: ["dm", "decimeter"],
    10: ["cm", "centimeters"],
    1: ["mm", " MM ", "millimetre", "milli_meter"],
    1e-3: ["um", "\u00b5m", "\u03bcm", "\\u00B5m", "\udcb5m", "microns", "micrometer"],
    1e-6: ["nm", "nanometers"],
    1e-7: ["\u00c5", "\u212b", "A\u030a", "\\u00C5", "\\u212B", "Angstroms", "Ångström"],
    1e-9: ["pm", "picometer"],
    25.4: ["in", "inch", "inches"],
    0.0254: ["thou", "mils"],
    304.8: ["ft", "foot", "feet"],
    None: ["", "pixel", "pixels", "px", "ms", "s", "a.u.", "reference frame", "degrees"],
}


@pytest.mark.parametrize("length", SPELLINGS)
def test_spellings(length):
    assert {name: millimetres(name) for name in SPELLINGS[length]} == dict.fromkeys(SPELLINGS[length], length)
