"""NumPy arrays. They hold no spacing, so voxels are taken as 1 mm."""

from pathlib import Path

import numpy as np

from ...data import Volume
from ...data.lazy import Lazy
from ...parameters.units import NO_SPACING


def recognises(path: Path) -> bool:
    """Whether the array has three axes."""
    return np.load(path, mmap_mode="r").ndim == 3


def read(path: Path) -> Volume:
    """The array as a (z, y, x) volume."""
    shape = np.load(path, mmap_mode="r").shape
    if len(shape) != 3:
        raise ValueError(f"it should hold a (z, y, x) array, and has shape {shape}")
    return Volume(Lazy.reopening(lambda: np.load(path, mmap_mode="r")).loaded_if_small()).noted(NO_SPACING)
