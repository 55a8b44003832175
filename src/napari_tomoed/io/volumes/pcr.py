"""Waygate and GE phoenix volumes: a `.pcr` file that describes the `.vol` beside it."""

from pathlib import Path

import numpy as np

from ...data import Volume
from ..text import Settings
from . import binary
from .grey import GreyScale

_FORMATS = {1: "u1", 5: "<u2", 10: "<f4"}


def recognises(path: Path) -> bool:
    """Whether it describes a volume; other programs use the suffix too."""
    return bool(Settings(path).text("VolumeData/Volume_SizeX"))


def read(path: Path) -> Volume:
    """The volume, with its grey values mapped back to those of the reconstruction."""
    settings = Settings(path)
    shape = tuple(settings.count(f"VolumeData/Volume_Size{axis}") for axis in "ZYX")
    side = settings.number("VolumeData/VoxelSizeRec")
    values = binary.voxels(values_file(path), shape, _kind(settings))
    scale = grey_scale(path)
    if scale is None:
        return Volume(values.loaded_if_small(), side)
    return Volume(scale.applied(values).loaded_if_small(), side).noted(f"its values are {scale}")


def values_file(path: Path) -> Path:
    """The `.vol` that belongs to the `.pcr` at `path`."""
    return binary.named_by(path, Settings(path).text("VolumeData/VOL_File"))


def grey_scale(path: Path) -> GreyScale | None:
    """Whole numbers span the range from `Min` to `Max`. None for floats, and where no range is given."""
    settings = Settings(path)
    kind, keys = _kind(settings), ("VolumeData/Min", "VolumeData/Max")
    if kind.kind == "f" or not any(settings.number(key, default=0) for key in keys):
        return None
    return GreyScale.between((0, np.iinfo(kind).max), tuple(settings.number(key) for key in keys))


def _kind(settings: Settings) -> np.dtype:
    code = settings.count("VolumeData/Format")
    if code not in _FORMATS:
        raise ValueError(f"its Format is {code}, and only 1 (8 bits), 5 (16 bits) and 10 (float) are known")
    return np.dtype(_FORMATS[code])
