"""Folders of numbered images."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..data.lazy import Lazy
from ..geometry.grid import Floats
from ..parameters import checks
from .stamps import Stamp

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffFrame, TiffPage

TIFF = (".tif", ".tiff")
SUFFIXES = (*TIFF, ".png", ".bmp", ".jpg", ".jpeg")
FLAT = re.compile(r"^io\d|(?<![a-z])(flat|white|bright|gain|ff)(?![a-eg-rt-z])")
DARK = re.compile(r"^di\d|(?<![a-z])dark")
_BEFORE = re.compile(r"(?<![a-z])(before|pre|start|begin|initial)(?![a-z])|^io_?0+$")
_AFTER = re.compile(r"(?<![a-z])(after|post|end|final)(?![a-z])|^io_?0*1$")


def images_in(folder: Path) -> list[Path]:
    """The folder's image files by name, without hidden ones."""
    return sorted(
        file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
    )


def numbered(files: Sequence[Path], prefix: str | None = None) -> list[Path]:
    """The longest run of `files` that differ only in their last number, in its order, and with `prefix` if given."""
    runs: dict[tuple[str, str], dict[int, Path]] = defaultdict(dict)
    for file in files:
        named = not prefix or re.fullmatch(rf"{re.escape(prefix)}[_ -]*\d+", file.stem, re.IGNORECASE)
        match = re.fullmatch(r"(.*?)(\d+)(\D*)", file.name.lower())
        if named and match:
            runs[match[1], match[3]][int(match[2])] = file
    if not runs:
        return []
    run = max(runs.values(), key=len)
    numbers = sorted(run)
    steps = np.diff(numbers)
    if len(steps) and steps.max() > steps.min():
        gap = np.argmax(steps > steps.min())
        before, after = run[numbers[gap]].name, run[numbers[gap + 1]].name
        raise ValueError(f"image number {numbers[gap] + steps.min()} is missing between {before} and {after}")
    return [run[number] for number in numbers]


def flat_times(flats: Sequence[Path], count: int, views: Sequence[Path] = ()) -> Floats | None:
    """When each flat was taken, counted in views, if all names say before or after, or share the views' numbering."""
    names = [file.stem.lower() for file in flats]
    before, after = (np.array([bool(word.search(name)) for name in names]) for word in (_BEFORE, _AFTER))
    if names and (before != after).all():
        return np.where(after, count - 0.5, -0.5)
    theirs, ours = ([int(["-1", *re.findall(r"\d+", file.stem)][-1]) for file in files] for files in (views, flats))
    if ours and theirs and (np.diff(sorted(ours + theirs)) == 1).all():
        return np.searchsorted(theirs, ours).astype(float) - 0.5
    return None


def projections_near(file: Path, prefix: str | None, views: int, subfolder: str = "") -> list[Path]:
    """A scanner file's images: by their stated name, or else the one series of the right length beside or below it."""
    below = sorted(entry for entry in file.parent.iterdir() if entry.is_dir())
    folders = sorted([file.parent, *below], key=lambda folder: folder.name.lower() != subfolder.lower())
    for folder in folders if prefix else []:
        found = numbered(images_in(folder), prefix)
        if found:
            return found
    for folder in folders:
        files = [image for image in images_in(folder) if not re.search(r"_rec\d", image.name.lower())]
        found = numbered(files) if len(files) >= views / 2 else []
        if len(found) in (views, views + 1):
            return found
    raise ValueError(f"its {views} images{f', named {prefix}…,' if prefix else ''} are missing from {file.parent}")


def stacked(files: Sequence[Path]) -> Lazy:
    """One image from each file. All must have the shape of the first."""
    shape = _read(files[0], slice(None)).shape
    stamps = [Stamp(file) for file in files]

    def read(index: int, rows: slice) -> np.ndarray:
        stamps[index].check()
        return _read(files[index], rows, shape)

    return Lazy((len(files), *shape), read)


def stacked_if_any(files: Sequence[Path]) -> Lazy | None:
    """For flats and darks, of which there may be none."""
    return stacked(files) if files else None


def bits(file: Path) -> int:
    """Of an image's whole numbers; 0 if it holds floats."""
    kind = _read(file, slice(1)).dtype
    return 8 * kind.itemsize * (kind.kind in "iu")


def _read(file: Path, rows: slice, shape: tuple[int, ...] | None = None) -> np.ndarray:
    try:
        if file.suffix.lower() in TIFF:
            import tifffile

            with tifffile.TiffFile(file) as opened:
                image = page_rows(opened, opened.pages.first)
        else:
            import imageio.v3 as iio

            image = iio.imread(file)
        image = image[..., 0] if image.ndim == 3 else image  # grey saved as colour
        if image.shape != (shape or image.shape):
            raise ValueError(f"it has shape {image.shape}, and the first image has {shape}")
        return np.array(image[rows])
    except Exception as error:  # each decoder fails in its own way
        raise ValueError(f"cannot read image {file}: {error}") from error


def page_rows(file: "TiffFile", page: "TiffPage | TiffFrame") -> np.ndarray:
    """A page as an array; mapped, if it is not compressed, so that slicing reads only some rows."""
    checks.require_memory(page.nbytes, f"an image of shape {page.shape}")
    if not page.is_memmappable or page.dtype is None:
        return page.asarray()
    kind = page.dtype.newbyteorder(file.byteorder)
    return np.memmap(file.filehandle.path, kind, "r", page.dataoffsets[0], page.shape)
