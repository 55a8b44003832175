"""A part's surface, as a CAD file gives it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..geometry.grid import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """Triangles. Vertices are (z, y, x), in whatever unit the file has."""

    vertices: Floats
    faces: NDArray[np.intp]
    notes: tuple[str, ...] = ()

    def noted(self, *notes: str) -> "Mesh":
        """With these notes after its own."""
        return replace(self, notes=(*self.notes, *notes))

    def __repr__(self) -> str:
        return f"Mesh({len(self.faces)} triangles, extent {np.ptp(self.vertices, axis=0).round(4).tolist()})"
