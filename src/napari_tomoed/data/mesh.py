"""A part's surface, as a CAD file gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..geometry.grid import Floats
from ..parameters import checks

type Indices = NDArray[np.intp]
_ROUNDING = 1e-10  # of the largest coordinate: CAD programs write 0 at one facet and 1e-16 at the next


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """Triangles. Vertices are (z, y, x), in whatever unit the file has.

    A mesh with a `stated_unit` comes from a file that names its unit, and its vertices were converted to mm.
    `bodies` gives each triangle the number of its solid, where the source tells solids apart.
    A closed surface inside another is a cavity only if both belong to one solid.
    """

    vertices: Floats
    faces: Indices
    notes: tuple[str, ...] = ()
    stated_unit: str | None = None
    bodies: Indices | None = None

    def __post_init__(self) -> None:
        vertices, faces = np.asarray(self.vertices, dtype=float), np.asarray(self.faces)
        if not faces.size:
            raise ValueError("the mesh holds no triangles")
        if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or faces.dtype.kind not in "iu":
            raise ValueError(
                "a mesh needs rows of three coordinates and rows of three whole indices, "
                f"got shapes {vertices.shape} and {faces.shape}"
            )
        if not np.isfinite(vertices).all():
            raise ValueError("the mesh has NaN or infinite vertices")
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise ValueError(f"a triangle names a vertex that is not among the mesh's {len(vertices)}")
        if self.bodies is not None and np.shape(self.bodies) != (len(faces),):
            raise ValueError(f"bodies must give one number for each of the {len(faces)} triangles")
        checks.assign(self, vertices=vertices, faces=faces.astype(np.intp, copy=False))

    @classmethod
    def joined(cls, meshes: Sequence["Mesh"]) -> "Mesh":
        """All in their own places, each as a solid of its own."""
        if not meshes:
            raise ValueError("at least one mesh is needed")
        units = {mesh.stated_unit for mesh in meshes}
        if None in units and len(units) > 1:
            raise ValueError(
                "some of these meshes state their unit and some do not: read each alone, and give voxelize the list"
            )
        faces, bodies = [], []
        vertex_count = body_count = 0
        for mesh in meshes:
            faces.append(mesh.faces + vertex_count)
            bodies.append(mesh.body_numbers() + body_count)
            vertex_count, body_count = vertex_count + len(mesh.vertices), int(bodies[-1].max()) + 1
        vertices = np.concatenate([mesh.vertices for mesh in meshes])
        notes = tuple(dict.fromkeys(note for mesh in meshes for note in mesh.notes))
        return cls(
            vertices, np.concatenate(faces), notes, units.pop() if len(units) == 1 else "mm", np.concatenate(bodies)
        )

    def body_numbers(self) -> Indices:
        """For each triangle, from 0 and without gaps."""
        if self.bodies is None:
            return np.zeros(len(self.faces), np.intp)
        return np.unique(self.bodies, return_inverse=True)[1]

    def bounds(self) -> Floats:
        """The lowest and the highest corner of the box around the triangles."""
        used = np.zeros(len(self.vertices), bool)
        used[self.faces] = True
        lines = [line[used] for line in self.vertices.T]
        return np.array([[line.min() for line in lines], [line.max() for line in lines]])

    def welded(self) -> "Mesh":
        """With one vertex for each place where a body's triangles have a corner, and no others."""
        owners = np.full(len(self.vertices), -1)
        owners[self.faces] = self.body_numbers()[:, None]
        rounding = _ROUNDING * (np.abs(self.vertices).max() or 1)
        first, numbers = distinct_rows(*np.rint(self.vertices.T / rounding).astype(np.int64), owners)
        used = owners[first] >= 0
        return replace(self, vertices=self.vertices[first[used]], faces=(used.cumsum() - 1)[numbers][self.faces])

    def noted(self, *notes: str) -> "Mesh":
        """With these notes after its own."""
        return replace(self, notes=(*self.notes, *notes))

    def __repr__(self) -> str:
        extent = np.ptp(self.bounds(), axis=0).round(4).tolist()
        return f"Mesh({len(self.faces)} triangles, extent {extent}{' mm' if self.stated_unit else ''})"


def distinct_rows(*columns: Indices) -> tuple[Indices, Indices]:
    """The index of the first row of each kind, in rising order, and each row's kind.

    Sorting a hash is several times faster than `np.unique` along an axis.
    """
    hashes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        hashes = (hashes ^ column ^ (column >> 32)) * 0x2545F4914F6CDD1D
        hashes ^= hashes >> 29
    order = np.argsort(hashes)
    starts = _run_starts(hashes[order])
    earliest = np.empty_like(order)
    earliest[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))
    if not all(np.array_equal(column, column[earliest]) for column in columns):  # two kinds share a hash
        _, first, kinds = np.unique(np.transpose(columns), axis=0, return_index=True, return_inverse=True)
        earliest = first[kinds.ravel()]
    is_first = earliest == np.arange(len(order))
    return np.flatnonzero(is_first), (is_first.cumsum() - 1)[earliest]


def _run_starts(values: Indices) -> Indices:
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
