"""One OME-TIFF stack, or a folder of ImageJ slices. Each has our record, and the spacing in the resolution tags too."""

import itertools
import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...data import Scan, Volume
from ...progress import Steps
from .. import records
from ..volumes import tiff_metadata
from ..volumes.tiff_stacks import opened
from .encoding import Encoding

_DESCRIPTION, _SPARE = 270, 271  # tags; tifffile refuses a second description, so the next tag is renumbered
_CLASSIC = 2**32 - 2**26  # bytes of values that fit without BigTIFF, which plain ImageJ cannot open
_FINEST = 2**32 - 1  # pixels per cm that a resolution tag can hold


def write(data: Volume | Scan, path: Path, encoding: Encoding) -> Steps[None]:
    """Make a new stack at `path`.

    It has two descriptions, as Micro-Manager's files do: OME's readers take the first, and ImageJ takes the last.
    """
    import tifffile

    resolution = _resolution(data)
    place = tifffile.imwrite(
        path,
        shape=data.data.shape,
        dtype=encoding.dtype,
        byteorder="<",
        bigtiff=data.data.size * encoding.dtype.itemsize > _CLASSIC,
        photometric="minisblack",
        resolution=resolution,
        resolutionunit="centimeter" if resolution else None,
        ome=False,
        description=_ome_xml(data, encoding),
        metadata=None,
        extratags=[(_SPARE, "s", 0, _imagej_text(data, encoding, len(data.data)), True)],
        returnoffset=True,
    )
    assert place is not None  # the values are neither packed nor scattered
    with opened(path) as written, path.open("r+b") as file:
        file.seek(written.pages.first.tags[_SPARE].offset)
        file.write(_DESCRIPTION.to_bytes(2, "little"))
        file.seek(place[0])
        yield from encoding.each_image(data.data, lambda image: file.write(image.data))


def write_slices(volume: Volume, folder: Path, encoding: Encoding) -> Steps[None]:
    """Make a new `folder`, with names that sort as text too."""
    import tifffile

    record = json.dumps(records.record_of(volume)).replace("=", "\\u003d")  # or a note could pass for an entry
    description = f"{_imagej_text(volume, encoding, 1)}{records.KEY}={record}\n"
    resolution = _resolution(volume)
    digits, numbers = max(4, len(str(len(volume.data) - 1))), itertools.count()

    def save(image: np.ndarray) -> None:
        tifffile.imwrite(
            folder / f"slice_{next(numbers):0{digits}}.tif",
            image,
            photometric="minisblack",
            resolution=resolution,
            resolutionunit="centimeter" if resolution else None,
            description=description,
            metadata=None,
        )

    folder.mkdir()
    yield from encoding.each_image(volume.data, save)


def is_our_slice(path: Path) -> bool:
    """Whether `write_slices` made this file."""
    with suppress(Exception), opened(path) as file:  # tifffile fails in many ways on other files
        named = re.fullmatch(r"slice_\d+\.tif", path.name)
        return bool(named and not file.is_ome and tiff_metadata.record(file))
    return False


def _resolution(data: Volume | Scan) -> tuple[float, float] | None:
    """Pixels per cm along x and y, since the tags know no mm. None where they cannot hold it."""
    _, height, width = records.spacing(data)
    return (10 / width, 10 / height) if 10 / min(height, width) < _FINEST else None


def _imagej_text(data: Volume | Scan, encoding: Encoding, count: int) -> str:
    """ImageJ takes the unit here for that of the resolution tags, and applies a calibration only if it has a unit."""
    lines = ["ImageJ=1.11a", f"images={count}", f"slices={count}"]
    if _resolution(data):
        lines += ["unit=cm", f"spacing={records.spacing(data)[0] / 10!r}"]
    if encoding.scale:
        lines += ["cf=0", f"c0={encoding.scale.offset!r}", f"c1={encoding.scale.scale!r}", "vunit=1/mm"]
    return "\n".join([*lines, ""])


def _ome_xml(data: Volume | Scan, encoding: Encoding) -> str:
    import tifffile

    metadata: dict[str, str | float] = {"Description": json.dumps({records.KEY: records.record_of(data)})}
    for axis, size in zip("ZYX", records.spacing(data), strict=True):
        metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": "mm"}
    count, rows, columns = data.data.shape
    xml = tifffile.OmeXml()
    xml.addimage(encoding.dtype, data.data.shape, (count, 1, 1, rows, columns, 1), axes="ZYX", **metadata)
    return xml.tostring(declaration=True)
