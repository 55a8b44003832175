"""For VGSTUDIO: bare voxels in a `.vol` file, and a `.vgi` with the entries that Nikon's and Waygate's have."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...data import Volume
from ...progress import Steps
from ..volumes.vgi import SCALE_TEXT
from .encoding import WHITE, Encoding

_HEADER = """\
{{volume1}}
[representation]
size = {size}
datatype = {kind}
datarange = {range}
bitsperelement = {bits}
[file1]
RegionOfInterestStart = 0 0 0
RegionOfInterestEnd = {last}
SkipHeader = 0
FileFormat = raw
Size = {size}
Name = {name}
Datatype = {kind}
datarange = {range}
BitsPerElement = {bits}
[description]
text = {meaning}
{{default}}
[version]
release = VGStudioMax 1.0
{{volumeprimitive1}}
[geometry]
status = visible
relativeposition = 0 0 0
position = 0 0 0
resolution = {resolution}
scale = 1 1 1
center = {centre}
rotate = 1 0 0 0 1 0 0 0 1
unit = mm
[volume]
volume = volume1
[description]
text = {title}
"""


def values_file(header: Path) -> Path:
    """Where the voxels of the `.vgi` at `header` go."""
    return header.with_suffix(".vol")


def write(volume: Volume, path: Path, encoding: Encoding) -> Steps[None]:
    """Make a new `.vgi` at `path`, and its `.vol`."""
    extremes: list[float] = []

    def save(image: np.ndarray) -> None:
        file.write(image.tobytes())
        extremes.extend((float(image.min()), float(image.max())))

    with values_file(path).open("wb") as file:
        yield from encoding.each_image(volume.data, save)
    size, scale = np.array(volume.grid.shape[::-1]), encoding.scale
    text = _HEADER.format(
        size=_listed(size),
        last=_listed(size - 1),
        centre=_listed(size / 2),
        resolution=_listed(volume.grid.voxel_size[::-1]),
        kind="unsigned integer" if scale else "float",
        bits=8 * encoding.dtype.itemsize,
        range=_listed((0, WHITE) if scale else (min(extremes), max(extremes))),
        meaning=SCALE_TEXT.format(scale.offset, scale.scale) if scale else "attenuation per mm",
        name=values_file(path).name,
        title=path.stem,
    )
    path.write_text(text, "utf-8", newline="\r\n")


def _listed(numbers: Iterable[float]) -> str:
    return " ".join(np.format_float_positional(float(number), trim="-") for number in numbers)
