"""How a mesh's triangles hang together."""

import numpy as np
from numpy.typing import NDArray

from ..data.mesh import Indices
from ..geometry.grid import Floats

type Flags = NDArray[np.bool_]


class Edges:
    """The sides of all triangles, sorted so that those along one edge follow each other."""

    def __init__(self, faces: Indices) -> None:
        tails, heads = faces.ravel(), faces[:, [1, 2, 0]].ravel()
        keys = np.minimum(tails, heads) << 32 | np.maximum(tails, heads)
        order = np.argsort(keys)
        self.face_count = len(faces)
        self.key = keys[order]  # the same for the sides along one edge
        self.face = order // 3
        self.rises = (tails < heads)[order]  # whether the side runs towards the higher vertex
        self.starts = np.flatnonzero(np.r_[True, self.key[1:] != self.key[:-1]])  # each edge's first side
        self.counts = np.diff(self.starts, append=len(keys))  # each edge's number of sides

    def ends(self, sides: Indices) -> Indices:
        """The two vertices of each of these sides."""
        return np.stack([self.key[sides] >> 32, self.key[sides] & 0xFFFFFFFF], axis=1)

    def at_junctions(self) -> Indices:
        """The sides along the edges that do not join exactly two triangles."""
        return np.flatnonzero(np.repeat(self.counts != 2, self.counts))

    def neighbours(self) -> tuple[Indices, Indices, Flags]:
        """The pairs of triangles that have an edge to themselves, and whether they are wound against each other."""
        sides = self.starts[self.counts == 2]
        return self.face[sides], self.face[sides + 1], self.rises[sides] == self.rises[sides + 1]

    def patches(self) -> Indices:
        """For each triangle, the number of the smooth or folded sheet of neighbours that it lies in."""
        return groups(self.face_count, *self.neighbours()[:2])


def groups(count: int, these: Indices, those: Indices) -> Indices:
    """For each of `count` things, the number of its group, where each of `these` is linked to one of `those`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(these), bool), (these.astype(np.int32), those.astype(np.int32))), (count, count))
    return connected_components(links, directed=False)[1].astype(np.intp)


def sharing(count: int, members: Indices, keys: Indices) -> Indices:
    """For each of `count` things, the number of its group, where `members` with equal `keys` belong together."""
    _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
    return groups(count, members, members[first][kinds])


def least(labels: Indices, values: Indices) -> Indices:
    """For each value, the least of those with the same label."""
    found = np.full(labels.max(initial=0) + 1, values.max(initial=0))
    np.minimum.at(found, labels, values)
    return found[labels]


def normals(triangles: Floats) -> Floats:
    """As long as the triangles are large."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
