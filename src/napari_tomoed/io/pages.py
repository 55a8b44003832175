"""The grey images of one file: a TIFF may hold many, and any format may keep grey as colour."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..parameters import checks

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffFrame, TiffPage

TIFF = (".tif", ".tiff")


def pages_in(files: Sequence[Path]) -> list[Sequence[int]]:
    """For each file, the numbers of its pages without thumbnails. Of files of one size, only the first is opened."""
    by_size: dict[int, Sequence[int]] = {}
    found = []
    for file in files:
        with _naming(file):
            size = file.stat().st_size
            if size not in by_size:
                by_size[size] = _tiff_pages(file) if file.suffix.lower() in TIFF else [0]
        found.append(by_size[size])
    return found


def read_page(file: Path, page: int, rows: slice, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Some rows of a page, which must have `shape` if that is given."""
    with _naming(file):
        image = _tiff_page(file, page) if file.suffix.lower() in TIFF else _picture(file)
        if image.shape[:2] != (shape or image.shape[:2]):
            raise ValueError(f"it has shape {image.shape[:2]}, and the first image has {shape}")
        return np.array(_grey(image[rows]))


def page_rows(file: "TiffFile", page: "TiffPage | TiffFrame") -> np.ndarray:
    """A page as an array; mapped, if it is not compressed, so that slicing reads only some rows."""
    checks.require_memory(page.nbytes, f"an image of shape {page.shape}")
    if not page.is_memmappable or page.dtype is None:
        return page.asarray()
    kind = page.dtype.newbyteorder(file.byteorder)
    return np.memmap(file.filehandle.path, kind, "r", page.dataoffsets[0], page.shape)


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each decoder fails in its own way
        raise ValueError(f"cannot read image {file}: {error}") from error


def promised_images(file: "TiffFile") -> int:
    """How many ImageJ's header counts, in all or along its axes; 1 if there is no such header."""
    header = file.imagej_metadata or {}
    return max(header.get("images", 1), math.prod(header.get(axis, 1) for axis in ("channels", "slices", "frames")))


def _tiff_pages(path: Path) -> Sequence[int]:
    import tifffile

    with tifffile.TiffFile(path) as file:
        if (file.imagej_metadata or {}).get("channels", 1) > 1:
            raise ValueError("its pages are colour channels: save one channel as grey")
        if _is_cut(file):
            raise ValueError(f"it is cut short after page {len(file.pages)}")
        if _is_one_block(file):
            return range(len(_block(file)))
        return [number for number, page in enumerate(file.pages) if not getattr(page, "is_reduced", False)] or [0]


def _is_cut(file: "TiffFile") -> bool:
    """Whether the last page of a stack points to a next one. Some cameras leave junk there in a single image."""
    if len(file.pages) == 1 and not (file.is_imagej or file.is_shaped):
        return False
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return any(file.filehandle.read(file.tiff.offsetsize))


def _is_one_block(file: "TiffFile") -> bool:
    """ImageJ writes a large stack as a single page, with the other images right behind it."""
    first = file.pages.first
    has_room = file.filehandle.size - first.dataoffsets[0] >= 2 * first.nbytes
    return (file.is_imagej or file.is_shaped) and has_room and first.is_memmappable and len(file.pages) == 1


def _block(file: "TiffFile") -> np.ndarray:
    import tifffile

    block = tifffile.memmap(file.filehandle.path, mode="r").reshape(-1, *file.pages.first.shape)
    promised = promised_images(file)
    if len(block) < promised:
        raise ValueError(f"it is cut short: its header promises {promised} images")
    return block


def _tiff_page(path: Path, number: int) -> np.ndarray:
    """With any colours on the last axis."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        if number and _is_one_block(file):
            image, axes = _block(file)[number], file.pages.first.axes
        else:
            page = file.pages[number]
            image, axes = page_rows(file, page), page.axes
    if axes not in ("YX", "YXS", "SYX"):
        raise ValueError(f"a page should be one image, and has shape {image.shape}")
    return np.moveaxis(image, 0, -1) if axes == "SYX" else image


def _picture(path: Path) -> np.ndarray:
    import imagecodecs
    import imageio.v3 as iio

    if path.suffix.lower() == ".png" and len(iio.improps(path).shape) == 3:
        return imagecodecs.imread(path)  # Pillow keeps only 8 bits of each colour
    return iio.imread(path)


def _grey(image: np.ndarray) -> np.ndarray:
    if image.ndim == 2:
        return image
    colours = image[..., :-1] if image.shape[-1] in (2, 4) else image  # without opacity
    if image.ndim > 3 or not (colours == colours[..., :1]).all():
        raise ValueError("it is in colour, and its channels differ: save it as grey, with one image to a page")
    return colours[..., 0]
