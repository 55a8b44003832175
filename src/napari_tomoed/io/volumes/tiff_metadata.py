"""What OME, ImageJ and the plain tags of a TIFF file say of its spacing and its values."""

import json
import math
import re
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from ...data.lazy import Lazy
from ...parameters import checks
from ...parameters.units import millimetres
from .. import records
from .spacing import Spacing

if TYPE_CHECKING:
    from tifffile import TiffFile

_TAG_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_PRINTING = (1, 72, 96, 144, 150, 300, 600)  # dots per inch that programs fill in when they know no size
_CUBIC = "it states no distance between its slices, so that was taken as the width of a pixel"
_POLYNOMIALS = range(4)  # ImageJ's numbers for calibrations of degree 1 to 4
_UNCALIBRATED = 20


def record(file: "TiffFile") -> records.Record | None:
    """Ours, if we wrote the file: a slice has it among ImageJ's entries, and a stack as OME's description."""
    entries = file.pages.first.imagej_description or ""  # as written, since `imagej_metadata` undoes JSON's escapes
    if entry := re.search(f"^{records.KEY}=(.*)", entries, re.MULTILINE):
        return json.loads(entry[1])
    description = _ome_image(file, 0).findtext("{*}Description", "")
    return json.loads(description)[records.KEY] if description.startswith(f'{{"{records.KEY}"') else None


def spacing(file: "TiffFile", series: int = 0) -> Spacing:
    """From the most specific source that states one."""
    return _ome_spacing(file, series) or _imagej_spacing(file) or _tag_spacing(file) or Spacing()


def calibrated(greys: Lazy, file: "TiffFile") -> tuple[Lazy, list[str]]:
    """The values that ImageJ shows, and notes on them. It saves signed 16-bit values with an offset, for one."""
    imagej, kind = file.imagej_metadata or {}, np.dtype(file.pages.first.dtype)
    function = imagej.get("cf", _UNCALIBRATED)
    if function == _UNCALIBRATED or kind.itemsize > 2:
        return greys, []
    if function not in _POLYNOMIALS:
        return greys, [f"its values are as stored: ImageJ's calibration function {function} was not applied"]
    stated = [imagej[f"c{power}"] for power in range(int(function) + 2)]
    curve = np.polynomial.Polynomial(checks.numbers("ImageJ's calibration", stated, len(stated)))
    shift = 2**15 if kind == np.int16 else 0  # ImageJ calibrates these after making them unsigned
    least = 0 if imagej.get("zeroclip") is True else -math.inf
    values = greys.mapped(lambda block, index, rows: np.maximum(curve(block.astype(float) + shift), least))
    unit = f", in {imagej['vunit']}" if "vunit" in imagej else ""
    return values, [f"ImageJ's calibration of its grey values was applied{unit}"]


def _ome_image(file: "TiffFile", series: int) -> ElementTree.Element:
    """An empty one if there is none."""
    images = ElementTree.fromstring(file.ome_metadata).findall("{*}Image") if file.ome_metadata else []
    return images[series] if series < len(images) else ElementTree.Element("Image")


def _ome_spacing(file: "TiffFile", series: int) -> Spacing | None:
    pixels = _ome_image(file, series).find("{*}Pixels")
    if pixels is None or "PhysicalSizeX" not in pixels.attrib:
        return None
    keys = [f"PhysicalSize{axis}" if f"PhysicalSize{axis}" in pixels.attrib else "PhysicalSizeX" for axis in "ZYX"]
    sides, units = [float(pixels.attrib[key]) for key in keys], [pixels.get(f"{key}Unit", "µm") for key in keys]
    return Spacing(sides, units, [] if "PhysicalSizeZ" in keys else [_CUBIC])


def _imagej_spacing(file: "TiffFile") -> Spacing | None:
    imagej = file.imagej_metadata or {}
    if "unit" not in imagej and ("spacing" not in imagej or _tag_spacing(file)):
        return None
    unit = str(imagej.get("unit", ""))
    z_unit, y_unit = str(imagej.get("zunit", unit)), str(imagej.get("yunit", unit))
    height, width = _pixel(file)
    if unit == "um" and _tag_unit(file) == "cm":  # as Micro-Manager writes, and ImageJ reads
        height, width = 1e4 * height, 1e4 * width
    if "spacing" in imagej:
        return Spacing((abs(imagej["spacing"]), height, width), (z_unit, y_unit, unit))
    # ImageJ leaves out a stack's spacing of 1. In inches or cm, the units of plain tags, nobody has set it.
    from_tags = unit in ("inch", "cm")
    if from_tags and _is_for_printing(width, unit):
        return Spacing()
    if from_tags or imagej.get("images", 1) == 1:
        return Spacing((width, height, width), (unit, y_unit, unit), [_CUBIC])
    note = f"it states no distance between its slices, which to ImageJ means 1 {z_unit}"
    return Spacing((1.0, height, width), (z_unit, y_unit, unit), [note])


def _tag_spacing(file: "TiffFile") -> Spacing | None:
    unit, (height, width) = _tag_unit(file), _pixel(file)
    if not unit or width == 1 or _is_for_printing(width, unit):
        return None
    return Spacing((width, height, width), [unit] * 3, ["its pixel size is that of its resolution tags", _CUBIC])


def _tag_unit(file: "TiffFile") -> str:
    """Empty where the tag is missing too: the standard's default of inches is seldom meant."""
    return _TAG_UNITS.get(file.pages.first.tags.valueof("ResolutionUnit"), "")


def _pixel(file: "TiffFile") -> tuple[float, float]:
    """Its height and width by the resolution tags; 1 where they are missing or zero."""
    x, y = (file.pages.first.tags.valueof(f"{axis}Resolution", (0, 0)) for axis in "XY")
    width = x[1] / x[0] if all(x) else 1.0
    return y[1] / y[0] if all(y) else width, width


def _is_for_printing(width: float, unit: str) -> bool:
    dots_per_inch = 25.4 / (width * (millimetres(unit) or 1))
    return any(math.isclose(dots_per_inch, usual, rel_tol=3e-4) for usual in _PRINTING)
