"""TIFF stacks with ImageJ or OME spacing. We write OME-TIFF, with our record as the image's description."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...data import Scan, Volume
from ...data.lazy import EAGER_IF_PACKED, Lazy
from ...parameters import checks
from ...parameters.units import NO_SPACING, millimetres
from ...progress import Progress, Steps
from .. import records
from ..series import page_rows
from ..stamps import watched

if TYPE_CHECKING:
    from tifffile import TiffFile


def recognises(path: Path) -> bool:
    """A stack of grey slices; photographs and single images are left to other readers."""
    with _open(path) as file:
        axes = file.series[0].axes
        return bool(_record(file)) or (len(_shape(file)) == 3 and axes[0] in "ZQI" and "S" not in axes)


def read(path: Path) -> Volume | Scan:
    """What we stored, or else the stack as a volume."""
    with _open(path) as file:
        record, values = _record(file), _stack_of(file)
        if record:
            return records.restored(values, record)
        sides, physical = _voxel_size(file)
    return Volume(values, sides) if physical else Volume(values, np.divide(sides, min(sides))).noted(NO_SPACING)


def described(values: Lazy, first_slice: Path) -> Volume:
    """The slices of a folder, with the spacing and the value scale that the first of them states."""
    with _open(first_slice) as file:
        sides, physical = _voxel_size(file)
    stack = values.loaded_if_small()
    return Volume(stack, sides) if physical else Volume(stack, np.divide(sides, min(sides))).noted(NO_SPACING)


def pages_of(path: Path) -> Lazy | None:
    """The images of a file that has several; None if it has only one."""
    with _open(path) as file:
        several = len(file.pages) > 1 or (file.is_imagej and file.series[0].ndim == 3)
        return Lazy.over(_stack_of(file)) if several else None


def write(data: Volume | Scan, path: Path) -> Steps[None]:
    """Make a new file at `path`, one image at a time."""
    import tifffile

    metadata: dict[str, str | float] = {
        "axes": "ZYX",
        "Description": json.dumps({records.KEY: records.record_of(data)}),
    }
    for axis, size in zip("ZYX", records.spacing(data), strict=True):
        metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": "mm"}
    shape = data.data.shape
    place = tifffile.imwrite(
        path,
        shape=shape,
        dtype=np.float32,
        ome=True,
        bigtiff=data.data.size > 2**29,
        photometric="minisblack",
        metadata=metadata,
        returnoffset=True,
    )
    assert place is not None  # the values are neither packed nor scattered
    with path.open("r+b") as file:
        file.seek(place[0])
        for index in range(shape[0]):
            yield Progress("Writing", index / shape[0])
            file.write(np.ascontiguousarray(data.data[index], np.float32).tobytes())


def _open(path: Path) -> "TiffFile":
    import tifffile

    return tifffile.TiffFile(path)


def _stack_of(file: "TiffFile") -> Lazy | np.ndarray:
    """An array, or for a large file a lazy one."""
    shape, path, first = _shape(file), Path(file.filehandle.path), file.series[0]
    if len(shape) != 3 or (first.axes[-1] == "S" and first.shape[-1] <= 4):
        raise ValueError(f"it should hold a stack of grey slices, and has shape {shape}")
    promised = max((file.imagej_metadata or {}).get("images", 0), (_pixels(file) or {}).get("SizeZ", 0))
    cut = first.dataoffset and first.dataoffset + first.nbytes > file.filehandle.size
    if promised > shape[0] or cut or (not first.dataoffset and any(page is None for page in first)):
        raise ValueError(f"it is cut short: its header promises {max(promised, shape[0])} slices")
    if first.dataoffset and first.size == np.prod(shape):
        kind, start = first.dtype.newbyteorder(file.byteorder), first.dataoffset
        return watched(Lazy.reopening(lambda: np.memmap(path, kind, "r", start, shape)), path).loaded_if_small()
    if first.size == np.prod(shape) <= EAGER_IF_PACKED:
        return first.asarray().reshape(shape)
    checks.require_memory(first.keyframe.nbytes, f"a slice of shape {shape[1:]}")

    def read_page(index: int, rows: slice) -> np.ndarray:
        with _open(path) as again:
            return np.array(page_rows(again, again.pages[index])[rows])

    return watched(Lazy(shape, read_page), path).loaded_if_small()


def _is_paged(file: "TiffFile") -> bool:
    """Slices appended one by one, each of which calls itself a whole image."""
    return len(file.series) > 1 and all(one.ndim == 2 and one.shape == file.series[0].shape for one in file.series)


def _shape(file: "TiffFile") -> tuple[int, ...]:
    pixels = _pixels(file)
    if pixels and _record(file):  # axes of length one included
        return tuple(pixels[f"Size{axis}"] for axis in "ZYX")
    return (len(file.series), *file.series[0].shape) if _is_paged(file) else file.series[0].shape


def _image(file: "TiffFile") -> dict[str, Any]:
    import tifffile

    image = tifffile.xml2dict(file.ome_metadata)["OME"].get("Image", {}) if file.ome_metadata else {}
    return image[0] if isinstance(image, list) else image


def _pixels(file: "TiffFile") -> dict[str, Any] | None:
    return _image(file).get("Pixels")


def _record(file: "TiffFile") -> dict[str, Any] | None:
    description = str(_image(file).get("Description"))
    return json.loads(description)[records.KEY] if description.startswith(f'{{"{records.KEY}"') else None


def _voxel_size(file: "TiffFile") -> tuple[list[float], bool]:
    """The sides, and whether they are in mm or only in proportion."""
    pixels = _pixels(file)
    if pixels and "PhysicalSizeX" in pixels:
        axes = [axis if f"PhysicalSize{axis}" in pixels else "X" for axis in "ZYX"]
        lengths = [millimetres(pixels.get(f"PhysicalSize{axis}Unit", "µm")) or 1 for axis in axes]
        return [pixels[f"PhysicalSize{axis}"] * length for axis, length in zip(axes, lengths, strict=True)], True
    imagej = file.imagej_metadata
    if not imagej:
        return [1.0] * 3, False
    x, y = (1 / resolution for resolution in file.pages.first.resolution)
    unit, sizes = millimetres(imagej.get("unit", "")), (abs(imagej.get("spacing", 1.0)), y, x)
    units = (millimetres(imagej.get(f"{axis}unit", "")) or unit or 1 for axis in "zyx")
    return [size * each for size, each in zip(sizes, units, strict=True)], bool(unit)
