"""TIFF stacks, with the spacing that ImageJ or OME metadata give."""

from pathlib import Path

import numpy as np
import tifffile

from .. import checks
from ..data import Volume

_MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "um": 1e-3, "nm": 1e-6, "å": 1e-7, "inch": 25.4, "in": 25.4}
_SPELLINGS = {
    "\\u00b5": "u",
    "µ": "u",
    "μ": "u",
    "micron": "um",
    "micro": "u",
    "milli": "m",
    "centi": "c",
    "nano": "n",
}


def recognises(path: Path) -> bool:
    """A stack of grey slices; photographs and single images are left to other readers."""
    with tifffile.TiffFile(path) as file:
        return len(_shape(file)) == 3 and file.series[0].axes[-1] != "S"


def read(path: Path) -> Volume:
    with tifffile.TiffFile(path) as file:
        shape = _shape(file)
        checks.require_memory(8 * np.prod(shape, dtype=float), f"a volume of {shape}")
        if (expected := (file.imagej_metadata or {}).get("images", 0)) * np.prod(shape[-2:]) > np.prod(shape):
            raise ValueError(f"it is cut short: its header promises {expected} slices")
        data = np.stack([page.asarray() for page in file.pages]) if _is_paged(file) else file.asarray()
        return Volume(data, _voxel_size(file))


def _is_paged(file: tifffile.TiffFile) -> bool:
    """Slices appended one by one, each of which calls itself a whole image."""
    return len(file.series) > 1 and all(
        one.ndim == 2 and one.shape == file.series[0].shape for one in file.series
    )


def _shape(file: tifffile.TiffFile) -> tuple[int, ...]:
    return (len(file.series), *file.series[0].shape) if _is_paged(file) else file.series[0].shape


def _voxel_size(file: tifffile.TiffFile) -> list[float]:
    """In mm. Without a unit only the proportions are known, and the shortest side is taken as 1 mm."""
    if file.ome_metadata:
        image = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        pixels = (image[0] if isinstance(image, list) else image)["Pixels"]
        if "PhysicalSizeX" in pixels:
            axes = [axis if f"PhysicalSize{axis}" in pixels else "X" for axis in "ZYX"]
            return [
                pixels[f"PhysicalSize{a}"] * (_length(pixels.get(f"PhysicalSize{a}Unit", "µm")) or 1)
                for a in axes
            ]
    if not (imagej := file.imagej_metadata):
        return [1.0] * 3
    x, y = (1 / resolution for resolution in file.pages.first.resolution)
    sizes = [abs(imagej.get("spacing", 1.0)), y, x]
    if not (unit := _length(imagej.get("unit", ""))):
        return [size / min(sizes) for size in sizes]
    return [
        size * (_length(imagej.get(f"{axis}unit", "")) or unit)
        for size, axis in zip(sizes, "zyx", strict=True)
    ]


def _length(unit: str) -> float | None:
    unit = str(unit).strip().lower().removesuffix("s").replace("meter", "m").replace("metre", "m")
    for spelling, short in _SPELLINGS.items():
        unit = unit.replace(spelling, short)
    return _MILLIMETRES.get(unit)
