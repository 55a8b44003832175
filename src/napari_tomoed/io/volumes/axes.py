"""What a file's axes mean: three lie somehow in space, and any others count time points or channels.

Space is that of DICOM and ITK: x grows to the patient's left, y to the back, and z to the head.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ...data import Volume
from ...data.lazy import Values
from ...data.resampling import upright
from ...parameters.units import NO_SPACING
from ..several import Content, Several

_MOST_VOLUMES = 100_000


def placed(values: Values, steps: ArrayLike, *, in_mm: bool = True, air: float | None = None) -> Volume:
    """Upright, and centred on the origin. The columns of `steps` lead to the next column, row and image, in (x, y, z).

    Steps that are not `in_mm` give only the voxels' proportions.
    """
    matrix = np.eye(4)
    matrix[:3, :3] = np.flip(np.asarray(steps, float))
    volume = upright(values, matrix, air)
    notes = list(volume.notes)
    if not notes and not np.allclose(matrix.diagonal()[:3], volume.grid.voxel_size):
        notes.append("its axes were swapped or reversed, so that it lies as the file says")
    sides = np.array(volume.grid.voxel_size)
    if in_mm:
        return Volume(volume.data, sides).noted(*notes)
    return Volume(volume.data, sides / sides.min()).noted(*notes, NO_SPACING)


def each_volume(others: Sequence[tuple[str, int]], read: Callable[[tuple[int, ...]], Content]) -> Several:
    """`others` are the names and lengths of the axes beyond space, and `read` takes an index for each."""
    count = math.prod(length for _, length in others)
    if not 0 < count <= _MOST_VOLUMES:
        raise ValueError(f"it claims to hold {count} volumes")

    def name(indices: tuple[int, ...]) -> str:
        parts = [f"{axis} {index + 1}" for (axis, length), index in zip(others, indices, strict=True) if length > 1]
        return ", ".join(parts) or "volume"

    every = itertools.product(*(range(length) for _, length in others))
    return Several("volumes", {name(indices): partial(read, indices) for indices in every})


def require_bytes(found: int, needed: int) -> None:
    """Refuse a file that is shorter than its header says."""
    if found < needed:
        raise ValueError(f"it is cut short: its values take {needed} bytes, and {max(found, 0)} are there")
