"""Which images of a TIFF file make up a stack, and their grey values as stored."""

import math
import struct
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...data.lazy import Lazy
from ...parameters import checks
from ..pages import promised_images
from ..series import page_rows
from ..stamps import watched

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPageSeries

AXES = {"C": "channel", "T": "time point", "S": "colour plane"}  # those that are not meant as slices


@dataclass(frozen=True)
class Slices:
    """For each slice, the number of its series and of its image in that."""

    places: list[tuple[int, int]]
    axis: str = "I"  # what the file calls their direction, as tifffile's letter

    @property
    def series(self) -> int:
        return self.places[0][0]


def opened(path: Path) -> "TiffFile":
    import tifffile

    return tifffile.TiffFile(path)


def stacks_in(file: "TiffFile") -> dict[str, Slices]:
    """By name, one for each series, channel and time point. A lone image, such as a thumbnail, is no stack."""
    _check_whole(file)
    found: dict[str, Slices] = {}
    lone: dict[tuple[int, ...], list[tuple[int, int]]] = defaultdict(list)
    for number, series in enumerate(file.series):
        axes, lengths, image_shape = _layout(series)
        if not axes:
            lone[image_shape].append((number, 0))
            continue
        along = max(range(len(axes)), key=lambda place: (axes[place] == "Z", axes[place] not in AXES, axes[place]))
        others = [AXES.get(axis, "stack") for place, axis in enumerate(axes) if place != along]
        images = np.moveaxis(np.arange(math.prod(lengths)).reshape(lengths), along, -1)
        for choice in np.ndindex(images.shape[:-1]):
            words = [f"{word} {index + 1}" for word, index in zip(others, choice, strict=True)]
            name = ", ".join([f"series {number + 1}"] * (len(file.series) > 1 or not words) + words)
            found[name] = Slices([(number, image) for image in images[choice].tolist()], axes[along])
    # Slices that were appended one by one each call themselves a whole series.
    return found | {f"series {places[0][0] + 1}": Slices(places) for places in lone.values() if len(places) > 1}


def greys(file: "TiffFile", slices: Slices) -> Lazy:
    """The stored values. They can be read after `file` is closed."""
    first = file.series[slices.series]
    colours = _colour_axis(first)
    shape = np.delete(_layout(first)[2], [] if colours is None else [colours]).tolist()
    readers = {number: _reader(file, file.series[number]) for number in dict(slices.places)}

    def read(index: int, rows: slice) -> np.ndarray:
        number, image = slices.places[index]
        stored = readers[number](image)
        return np.array(stored[rows] if colours is None else _grey(np.moveaxis(stored, colours, 0)[:, rows]))

    if colours is not None:
        read(len(slices.places) // 2, slice(None))  # so that a large stack in colour is refused on opening
    return watched(Lazy((len(slices.places), *shape), read), Path(file.filehandle.path))


def _check_whole(file: "TiffFile") -> None:
    """Refuse a file that is cut short, of which tifffile would give some slices, or zeros."""
    held = sum(math.prod(_layout(series)[1]) for series in file.series)
    promised = promised_images(file)
    if promised > held * file.pages.first.samplesperpixel:
        raise ValueError(f"it is cut short: its header promises {promised} images")
    if not all(_is_whole(file, series) for series in file.series):
        raise ValueError("it is cut short: some of its images are missing")


def _is_whole(file: "TiffFile", series: "TiffPageSeries") -> bool:
    if series.kind in ("generic", "uniform"):  # no header counts the pages, but the last must point to no other
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if file.filehandle.read(struct.calcsize(file.tiff.offsetformat)).strip(b"\0"):
            return False
    if series.dataoffset:
        return series.dataoffset + series.nbytes <= series.keyframe.parent.filehandle.size
    return len(series) * series.keyframe.size >= series.size and all(page is not None for page in series)


def _colour_axis(series: "TiffPageSeries") -> int | None:
    """Its place among the axes of an image."""
    page = series.keyframe
    # Unless it is told otherwise, tifffile saves an array of three or four slices as one image's colour planes.
    thin_volume = series.kind == "shaped" and series.axes == "SYX" and series.dtype != np.uint8
    return page.axes.index("S") if 1 < page.samplesperpixel <= 4 and not thin_volume else None


def _layout(series: "TiffPageSeries") -> tuple[str, tuple[int, ...], tuple[int, ...]]:
    """The letters and lengths of the axes along which the images lie, and the shape of one image."""
    axes, shape = series.axes, series.shape
    if len(shape) > 3:
        kept = [place for place, length in enumerate(shape) if length > 1 or axes[place] in "YX"]
        axes, shape = "".join(axes[place] for place in kept), tuple(shape[place] for place in kept)
    split = -2 if _colour_axis(series) is None else -3
    if len(shape) > 3 and "Y" in axes[:split]:
        raise ValueError(f"its axes are {axes}, and should end in YX")
    return axes[:split], shape[:split], shape[split:]


def _reader(file: "TiffFile", series: "TiffPageSeries") -> Callable[[int], np.ndarray]:
    """Gives an image by its number; mapped, if it is not compressed."""
    _, lengths, image_shape = _layout(series)
    shape = (math.prod(lengths), *image_shape)
    if series.dataoffset:
        path, start = series.keyframe.parent.filehandle.path, series.dataoffset
        kind = series.dtype.newbyteorder(file.byteorder)
        return lambda image: np.memmap(path, kind, "r", start, shape)[image]
    if len(series) != shape[0]:  # its pages are not its images
        checks.require_memory(series.nbytes, f"a stack of shape {shape}")
        return series.asarray().reshape(shape).__getitem__
    checks.require_memory(series.keyframe.nbytes, f"a slice of shape {image_shape}")
    pages = [(Path(page.parent.filehandle.path), page.offset) for page in series if page is not None]
    return lambda image: _page_at(*pages[image]).reshape(image_shape)


def _page_at(path: Path, offset: int) -> np.ndarray:
    """By its place in the file, since finding it by its number means passing all earlier pages."""
    import tifffile

    try:
        with opened(path) as file:
            file.filehandle.seek(offset)
            return page_rows(file, tifffile.TiffPage(file, 0))
    except Exception as error:  # each decoder fails in its own way
        raise ValueError(f"an image of {path.name} cannot be decoded: {error}") from error


def _grey(planes: np.ndarray) -> np.ndarray:
    """Of grey that was saved as colour. A second or fourth plane is transparency."""
    if len(planes) > 2 and (planes[1:3] != planes[0]).any():
        raise ValueError("its images are in colour: convert them to grey, or save one channel")
    return planes[0]
