"""MetaImage (`.mha`, `.mhd`), and the headers of ITK's other formats, through SimpleITK."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...data import Volume
from ...data.lazy import EAGER_IF_PACKED, Lazy
from ...parameters import checks
from ...parameters.units import millimetres
from ..several import Several
from ..stamps import watched
from .axes import each_volume, placed

if TYPE_CHECKING:
    from SimpleITK import ImageFileReader

_KINDS = {".nii": "Nifti", ".gz": "Nifti", ".nrrd": "Nrrd", ".nhdr": "Nrrd", ".mha": "Meta", ".mhd": "Meta"}
_HEADER_BYTES = 2**16


def recognises(path: Path) -> bool:
    """Whether the image has three dimensions or more."""
    return read_header(path).GetDimension() >= 3


def read(path: Path) -> Several:
    """A volume for each time point and channel."""
    header = read_header(path)
    size, channels = header.GetSize(), header.GetNumberOfComponents()
    if len(size) < 3:
        raise ValueError(f"it should hold a volume, and has shape {size[::-1]}")
    text = _header_text(path)
    if re.search(rb"(Element(Spacing|Size)|TransformMatrix).*\d,\d", text):  # ITK would stop at the comma
        raise ValueError("its header has decimal commas: write points instead")
    unit = millimetres(header.GetMetaData("ITK_VoxelUnits")) if header.HasMetaDataKey("ITK_VoxelUnits") else 1.0
    in_mm = bool(unit and re.search(rb"Element(Spacing|Size)\s*[=:]", text))
    steps = np.reshape(header.GetDirection(), (len(size), -1))[:3, :3] * header.GetSpacing()[:3] * (unit or 1)
    is_plain = len(size) == 3 and channels == 1 and not re.search(rb"CompressedData\s*[=:]\s*[Tt1]", text)

    def volume(indices: tuple[int, ...]) -> Volume:
        if is_plain and math.prod(size) > EAGER_IF_PACKED and _holds_values(path, size):
            return placed(_on_disk(path, size), steps, in_mm=in_mm)
        values = read_values(header).reshape(*size[::-1], channels)
        return placed(values[indices[:-1]][..., indices[-1]], steps, in_mm=in_mm)

    return each_volume([*(("time", length) for length in size[:2:-1]), ("channel", channels)], volume)


def read_header(path: Path) -> "ImageFileReader":
    """A reader that knows the file's size and spacing, and has not yet read its values."""
    import SimpleITK as sitk

    kind = _KINDS[path.suffix.lower()]
    # On either of these, SimpleITK would end the process.
    if re.search("[\ud800-\udfff]", str(path)):
        raise ValueError("its path is not UTF-8, which SimpleITK needs: rename the file or its folder")
    if kind == "Meta" and not re.search(rb"(?m)^[ \t]*NDims[ \t]*[=:][ \t]*[1-5]\s", _header_text(path)):
        raise ValueError("its header must give NDims, from 1 to 5")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(f"{kind}ImageIO")
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise ValueError("its header is damaged, or of another format") from error
    return reader


def read_values(header: "ImageFileReader") -> np.ndarray:
    """All of the image, or the part that `header` is set to extract."""
    import SimpleITK as sitk

    size = header.GetExtractSize() or header.GetSize()
    checks.require_memory(8 * math.prod(size) * header.GetNumberOfComponents(), f"a volume of {size[::-1]}")
    try:
        return sitk.GetArrayFromImage(header.Execute())
    except RuntimeError as error:  # the cause that ITK gives is often that of some earlier failure
        raise ValueError("its values are cut short, or the data file that it names is missing") from error


def _header_text(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES).partition(b"ElementDataFile")[0]


def _holds_values(path: Path, size: tuple[int, ...]) -> bool:
    """Whether there is a byte for each voxel, in the file or in its namesake."""
    return any(file.stem == path.stem and file.stat().st_size >= math.prod(size) for file in path.parent.iterdir())


def _on_disk(path: Path, size: tuple[int, ...]) -> Lazy:
    def read_rows(index: int, rows: slice) -> np.ndarray:
        reader = read_header(path)
        reader.SetExtractIndex((0, rows.start, index))
        reader.SetExtractSize((size[0], rows.stop - rows.start, 1))
        return read_values(reader)[0]

    read_rows(size[2] - 1, slice(size[1] - 1, size[1]))  # fails now if the file is cut short
    return watched(Lazy(size[::-1], read_rows), path)
