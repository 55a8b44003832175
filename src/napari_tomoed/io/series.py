"""Folders of numbered images."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..data.lazy import Lazy
from .pages import TIFF, pages_in, read_page
from .pages import page_rows as page_rows
from .runs import runs_in
from .stamps import Stamp

SUFFIXES = (*TIFF, ".png", ".bmp", ".jpg", ".jpeg")


def images_in(folder: Path) -> list[Path]:
    """The folder's image files by name, without hidden ones."""
    return sorted(
        file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
    )


def numbered(files: Sequence[Path], prefix: str | None = None) -> list[Path]:
    """The longest run of `files` in the order of its numbers, and with `prefix` if given. A gap is refused."""
    pattern = rf"{re.escape(prefix)}[_ -]*\d+" if prefix else r".*\d.*"
    runs = runs_in([file for file in files if re.fullmatch(pattern, file.stem, re.IGNORECASE)])
    return runs[0].whole() if runs else []


def projections_near(file: Path, prefix: str | None, views: int, subfolder: str = "") -> list[Path]:
    """A scanner file's images: by their stated name, or else the one series of the right length beside or below it."""
    below = sorted(entry for entry in file.parent.iterdir() if entry.is_dir())
    folders = sorted([file.parent, *below], key=lambda folder: folder.name.lower() != subfolder.lower())
    for folder in folders if prefix else []:
        found = numbered(images_in(folder), prefix)
        if found:
            return found
    for folder in folders:
        runs = runs_in([image for image in images_in(folder) if not re.search(r"_rec\d", image.name.lower())])
        count = sum(lengths(runs[0].files)) if runs and len(runs[0].files) > 1 else 0
        found = runs[0].whole() if count >= views / 2 else []
        if count in (views, views + 1):
            return found
    raise ValueError(f"its {views} images{f', named {prefix}…,' if prefix else ''} are missing from {file.parent}")


def lengths(files: Sequence[Path]) -> list[int]:
    """How many images each file holds."""
    return [len(pages) for pages in pages_in(files)]


def stacked(files: Sequence[Path]) -> Lazy:
    """Every page of each file in turn. All must have the shape of the first."""
    stamps = [Stamp(file) for file in files]
    places = [(which, page) for which, pages in enumerate(pages_in(files)) for page in pages]
    shape = read_page(files[0], places[0][1], slice(None)).shape

    def read(index: int, rows: slice) -> np.ndarray:
        which, page = places[index]
        stamps[which].check()
        return read_page(files[which], page, rows, shape)

    return Lazy((len(places), *shape), read)


def stacked_if_any(files: Sequence[Path]) -> Lazy | None:
    """For flats and darks, of which there may be none."""
    return stacked(files) if files else None


def bits(file: Path) -> int:
    """Of an image's whole numbers; 0 if it holds floats."""
    kind = read_page(file, 0, slice(1)).dtype
    return 8 * kind.itemsize * (kind.kind in "iu")


def turned(stack: Lazy, quarters: int) -> Lazy:
    """Each image, clockwise."""
    count, rows, columns = stack.shape
    if quarters % 4 == 0:
        return stack
    shape = (count, columns, rows) if quarters % 2 else stack.shape
    return Lazy(shape, lambda index, part: np.rot90(stack.read(index, slice(0, rows)), -quarters)[part])
