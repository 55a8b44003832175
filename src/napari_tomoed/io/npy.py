"""NumPy arrays. They hold no spacing, so voxels are taken as 1 mm."""

from pathlib import Path

import numpy as np

from ..data import Volume


def recognises(path: Path) -> bool:
    return np.load(path, mmap_mode="r").ndim == 3


def read(path: Path) -> Volume:
    volume = Volume(np.load(path, mmap_mode="r"))
    return volume if volume.data.flags.owndata else Volume(volume.data.copy())  # let go of the file
