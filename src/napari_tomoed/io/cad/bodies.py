"""What the readers of meshes share."""

from collections.abc import Sequence

import numpy as np

from ...data import Mesh
from ...data.mesh import Indices
from ...geometry.grid import Floats

type Bodies = list[tuple[str, Mesh]]  # each with its name, which may be empty or repeated
_FARTHEST = 1e12  # a coordinate beyond this is damage, in any unit


def mesh_from(xyz: Floats, faces: Indices, stated_unit: str | None = None, notes: Sequence[str] = ()) -> Mesh:
    """From vertices in the order that files have."""
    if not (np.abs(xyz) < _FARTHEST).all():
        raise ValueError("it has vertices that are not numbers, or lie absurdly far away")
    return Mesh(xyz[:, ::-1], faces, tuple(notes), stated_unit)


def placed(xyz: Floats, faces: Indices, matrix: Floats) -> tuple[Floats, Indices]:
    """Moved by a 4 × 4 matrix that acts on rows. A mirror image is wound the other way, so that it still faces out."""
    with np.errstate(all="ignore"):
        return xyz @ matrix[:3, :3] + matrix[3, :3], faces[:, ::-1] if np.linalg.det(matrix[:3, :3]) < 0 else faces
