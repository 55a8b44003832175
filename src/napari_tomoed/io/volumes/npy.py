"""NumPy arrays. They hold no spacing, so voxels are taken as 1 mm."""

from pathlib import Path

import numpy as np

from ...data import Volume
from ...data.lazy import Lazy
from ...parameters.units import NO_SPACING
from ..stamps import watched


def recognises(path: Path) -> bool:
    """Whether the array has three axes, or more that are of length one."""
    return _mapped(path).ndim == 3


def read(path: Path) -> Volume:
    """The array as a (z, y, x) volume."""
    array = _mapped(path)
    if array.ndim != 3:
        raise ValueError(f"it should hold a (z, y, x) array, and has shape {array.shape}")
    if array.dtype == "V2":
        raise ValueError("its values have no type, which is how NumPy saves bfloat16: save them as float32")
    return Volume(watched(Lazy.reopening(lambda: _mapped(path)), path).loaded_if_small()).noted(NO_SPACING)


def _mapped(path: Path) -> np.ndarray:
    """Without the batch and channel axes of length one that networks put around a volume."""
    array = np.lib.format.open_memmap(path, mode="r")
    single = [axis for axis, length in enumerate(array.shape) if length == 1]
    return array.squeeze(tuple(single[: max(0, array.ndim - 3)]))
