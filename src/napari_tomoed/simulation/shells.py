"""A mesh as closed surfaces, each of which has an inside whichever way its facets were wound."""

from dataclasses import dataclass

import numpy as np

from ..data.mesh import Indices, Mesh, distinct_rows
from ..geometry.grid import Floats
from . import mending
from .topology import Edges, Flags, groups, normals, sharing

_LARGEST_HOLE = 0.05  # of a shell's area, unless the hole is one missing facet
_ALL_HOLES = 1 / 3  # of a shell's area; the lid of a flat sheet makes up half
_SCRAPS = 0.05  # the share of the mesh's area that may lie in shells with larger holes


@dataclass(frozen=True)
class Shells:
    """A point is inside a shell if its winding number is not zero, or for an unwound shell, if that is odd."""

    vertices: Floats
    faces: Indices
    shell: Indices  # of each face
    body: Indices  # of each shell, as are the following
    unwound: Flags  # its facets could not be made to agree
    two_faced: Flags  # stored once each way round, as where an insert fills a cavity
    notes: tuple[str, ...]

    def face_outwards(self) -> Flags:
        """For each shell, whether most of it was wound to enclose a positive volume."""
        corners = (self.vertices - self.vertices.mean(axis=0))[self.faces]
        return np.bincount(self.shell, np.einsum("ij,ij->i", corners[:, 0], normals(corners))) > 0


def shells_of(mesh: Mesh) -> Shells:
    """With cracks and small holes closed, and a note on each kind of repair. A large opening is refused."""
    mesh = mending.without_collapsed(mesh.welded())
    edges, two_faced = Edges(mesh.faces), np.zeros(len(mesh.faces), bool)
    if (edges.counts != 2).any():
        mesh, two_faced = mending.without_repeats(mending.without_cracks(mesh))
        mesh = mending.with_lids(mesh)
        edges = Edges(mesh.faces)
    given = len(two_faced)  # the lids follow

    patch, turned = _wound_alike(edges)
    shell = _closed_groups(edges, patch)
    notes = [*mesh.notes, *_notes_on_holes(mesh, edges, shell, given)]
    if turned[:given].any():
        notes.append(f"{turned[:given].sum()} of the mesh's facets faced the wrong way and were turned")

    body = np.zeros(shell.max() + 1, np.intp)
    body[shell] = mesh.body_numbers()
    one_faced = np.bincount(shell[:given][~two_faced], minlength=len(body)) > 0
    faces = mesh.faces.copy()
    faces[turned] = faces[turned, ::-1]
    unwound = _disagree(edges, shell, turned)
    return Shells(mesh.vertices, faces, shell, body, unwound, ~one_faced & one_faced.any(), tuple(notes))


def _wound_alike(edges: Edges) -> tuple[Indices, Flags]:
    """Each triangle's patch, and whether it must be turned to agree with most of that."""
    count = edges.face_count
    these, those, clash = edges.neighbours()
    if not clash.any():
        return groups(count, these, those), np.zeros(count, bool)
    # Each triangle has a front and a back, which are linked to those that continue them.
    links = np.r_[these, these + count], np.r_[those + count * clash, those + count * ~clash]
    front, back = groups(2 * count, *links).reshape(2, count)
    votes = np.bincount(front, minlength=2 * count)
    turned = (votes[front] < votes[back]) | ((votes[front] == votes[back]) & (front > back))
    return np.unique(np.minimum(front, back), return_inverse=True)[1], turned


def _closed_groups(edges: Edges, patch: Indices) -> Indices:
    """Each triangle's shell: its patch if that is closed, or else all the open patches that hang together with it."""
    sides = edges.at_junctions()
    if not len(sides):
        return patch
    owners = patch[edges.face[sides]]
    kinds = distinct_rows(owners, edges.key[sides])[1]
    loose = np.bincount(kinds)[kinds] % 2 == 1
    return sharing(int(patch.max()) + 1, owners[loose], edges.key[sides[loose]])[patch]


def _disagree(edges: Edges, shell: Indices, turned: Flags) -> Flags:
    """For each shell, whether more of its triangles run along some edge one way than the other."""
    found = np.zeros(shell.max() + 1, bool)
    these, those, clash = edges.neighbours()
    found[shell[these[clash ^ turned[these] ^ turned[those]]]] = True
    sides = edges.at_junctions()
    if len(sides):
        faces = edges.face[sides]
        first, kinds = distinct_rows(shell[faces], edges.key[sides])
        surplus = np.bincount(kinds, np.where(edges.rises[sides] ^ turned[faces], 1, -1))
        found[shell[faces[first[surplus != 0]]]] = True
    return found


def _notes_on_holes(mesh: Mesh, edges: Edges, shell: Indices, given: int) -> list[str]:
    """Refuses a mesh whose lids, the triangles after the `given` ones, would be guesswork."""
    if given == len(shell):
        return []
    area = np.linalg.norm(normals(mesh.vertices[mesh.faces]), axis=1)
    these, those, _ = edges.neighbours()
    low, high = np.minimum(these, those) - given, np.maximum(these, those) - given
    hole = groups(len(shell) - given, low[low >= 0], high[low >= 0])
    # A lid with no plain neighbour only doubles an inner wall.
    gap = area[given:] * np.isin(hole, hole[high[(low < 0) & (high >= 0)]])

    whole, around = np.bincount(shell, area), shell[given:]
    gaping = np.bincount(around, gap, len(whole)) > _ALL_HOLES * whole
    large = (np.bincount(hole, gap)[hole] > _LARGEST_HOLE * whole[around]) & (np.bincount(hole)[hole] > 1)
    gaping[around[large]] = True
    if area[:given][gaping[shell[:given]]].sum() > _SCRAPS * area[:given].sum():
        widest = np.argmax(np.bincount(hole, gap * gaping[around]))
        z, y, x = mesh.vertices[mesh.faces[given:][hole == widest]].mean(axis=(0, 1))
        share = gap[hole == widest].sum() / whole[around[hole == widest][0]]
        raise ValueError(
            f"the mesh is not closed, so it has no inside: it is a sheet, or has large openings. The largest, near "
            f"x, y, z = {x:.4g}, {y:.4g}, {z:.4g}, would be {share:.0%} of its body's surface. Export a solid from CAD"
        )
    notes = []
    if gap.any():
        count, share = len(np.unique(hole[gap > 0])), gap.sum() / area.sum()
        notes.append(f"holes in the mesh were closed: {count}, with {100 * share:.2g}% of its area")
    if gaping.any():
        notes.append("small pieces of the mesh are sheets or wide open, and count as far as they enclose anything")
    return notes
