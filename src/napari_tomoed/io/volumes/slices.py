"""A folder of numbered slices."""

from collections.abc import Sequence
from pathlib import Path

from ...data import Volume
from ...parameters.units import NO_SPACING
from .. import series
from . import tiff


def read(folder: Path) -> Volume:
    """The folder's longest run of numbered images, as a volume."""
    files = series.numbered(series.images_in(folder))
    if len(files) < 2:
        raise ValueError("the folder holds no scanner's file, no volume and no numbered slices")
    return volume_of(files)


def volume_of(files: Sequence[Path]) -> Volume:
    """With the spacing and the value scale that the first file states."""
    values = series.stacked(files)
    if files[0].suffix.lower() in series.TIFF:
        return tiff.described(values, files[0])
    return Volume(values.loaded_if_small()).noted(NO_SPACING)
