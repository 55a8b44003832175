"""Closes a damaged surface, so that an even number of triangles meets at every edge. Winding plays no part."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.mesh import Indices, Mesh, distinct_rows
from .topology import Edges, Flags, groups, least, normals

_WIDEST_CRACK = 0.005  # of the mesh's diagonal
_CRACK_TO_EDGE = 0.3  # a crack is also narrower than this share of the edges along it
_MOST_RIM_EDGES = 500_000
_CROWD = 8  # neighbours of a vertex that are looked at


def selected(mesh: Mesh, faces: Indices | Flags) -> Mesh:
    """With these triangles alone."""
    return replace(mesh, faces=mesh.faces[faces], bodies=mesh.body_numbers()[faces])


def without_collapsed(mesh: Mesh) -> Mesh:
    """Without the triangles that name a vertex twice."""
    a, b, c = mesh.faces.T
    whole = (a != b) & (b != c) & (c != a)
    return mesh if whole.all() else selected(mesh, whole)


def without_cracks(mesh: Mesh) -> Mesh:
    """With the vertices that face each other across a narrow gap between two patches made one."""
    from scipy.spatial import KDTree

    single = selected(mesh, _kinds(mesh.faces)[0])
    edges = Edges(single.faces)
    sides = edges.starts[edges.counts == 1]
    if not len(sides):
        return mesh
    ends = edges.ends(sides)
    rim, first, numbers = np.unique(ends.ravel(), return_index=True, return_inverse=True)
    faces, points = edges.face[sides[first // 2]], mesh.vertices[rim]
    patch, body = edges.patches()[faces], single.body_numbers()[faces]

    reach = np.full(len(rim), _WIDEST_CRACK * math.dist(*mesh.bounds()))
    lengths = np.linalg.norm(mesh.vertices[ends[:, 0]] - mesh.vertices[ends[:, 1]], axis=1)
    np.minimum.at(reach, numbers, _CRACK_TO_EDGE * lengths.repeat(2))
    gaps, nearest = KDTree(points).query(points, _CROWD, distance_upper_bound=reach.max())
    these, rank = np.nonzero(gaps < reach[:, None])
    those = nearest[these, rank]
    across = (gaps[these, rank] < reach[those]) & (patch[these] != patch[those]) & (body[these] == body[those])
    if not across.any():
        return mesh

    spot = groups(len(rim), these[across], those[across])
    middles = np.stack([np.bincount(spot, line) / np.bincount(spot) for line in points.T], axis=1)
    vertices = mesh.vertices.copy()
    vertices[rim] = middles[spot]
    note = f"cracks were closed by joining {len(rim) - len(middles)} of the mesh's vertices to others nearby"
    return without_collapsed(replace(mesh, vertices=vertices).welded()).noted(note)


def without_repeats(mesh: Mesh) -> tuple[Mesh, Flags]:
    """With each triangle once, or twice in a wall between touching bodies; and which had a copy facing back."""
    first, kinds = _kinds(mesh.faces)
    if len(first) == len(kinds):
        return mesh, np.zeros(len(kinds), bool)
    a, b, c = mesh.faces.T
    turn = np.sign(a - b) * np.sign(b - c) * np.sign(c - a)
    two_faced = np.bincount(kinds, turn) == 0
    last = np.zeros_like(first)
    np.maximum.at(last, kinds, np.arange(len(kinds)))
    kept = np.r_[first, last[_are_walls(Edges(mesh.faces[first]), np.bincount(kinds))]]
    repeats = len(kinds) - len(kept)
    notes = [f"{repeats} of the mesh's facets repeat others and were left out"] if repeats else []
    return selected(mesh, kept).noted(*notes), two_faced[kinds[kept]]


def with_lids(mesh: Mesh) -> Mesh:
    """With triangles over its holes, which follow its own."""
    edges = Edges(mesh.faces)
    sides = edges.starts[edges.counts % 2 == 1]
    if not len(sides):
        return mesh
    if len(sides) > _MOST_RIM_EDGES:
        raise ValueError(f"the mesh is not closed, so it has no inside: {len(sides)} of its edges are open")
    ends, faces = edges.ends(sides), edges.face[sides]
    rim, numbers = np.unique(ends.ravel(), return_inverse=True)
    beside = normals(mesh.vertices[mesh.faces[faces]])
    lids = rim[_Rim(mesh.vertices[rim].tolist(), numbers.reshape(-1, 2).tolist(), beside.tolist()).closed()]
    owners = np.zeros(len(mesh.vertices), np.intp)
    owners[ends] = mesh.body_numbers()[faces, None]
    return replace(mesh, faces=np.r_[mesh.faces, lids], bodies=np.r_[mesh.body_numbers(), owners[lids[:, 0]]])


def _kinds(faces: Indices) -> tuple[Indices, Indices]:
    return distinct_rows(*np.sort(faces, axis=1).T)


def _are_walls(edges: Edges, copies: Indices) -> Flags:
    """A patch between two bodies is stored more often than those it meets, and does not close up if taken once."""
    patch, sides = edges.patches(), edges.at_junctions()
    copies = least(patch, copies)
    edge = np.repeat(np.arange(len(edges.starts)), edges.counts)
    piece = groups(edges.face_count, edges.face, edges.face[edges.starts][edge])
    uneven = np.isin(piece, piece[edges.face[edges.starts[(edges.counts % 2 == 1) & (edges.counts > 1)]]])
    own = copies[edges.face[sides]]
    outdone = (own < -least(edge[sides], -own)) | (edges.counts[edge[sides]] == 1)
    return uneven & (copies > least(piece, copies)) & ~np.isin(patch, patch[edges.face[sides[outdone]]])


type Vector = Sequence[float]


class _Rim:
    """The open edges. Laying a triangle into a corner of two of them closes both, and opens or closes a third."""

    def __init__(self, points: list[Vector], edges: list[list[int]], beside: list[Vector]) -> None:
        self.points = points
        self.links: dict[int, dict[int, Vector]] = defaultdict(dict)  # to the normal of the facet beside each edge
        for (a, b), normal in zip(edges, beside, strict=True):
            self.links[a][b] = self.links[b][a] = normal

    def closed(self) -> Indices:
        """The triangles that close all edges, the cheapest first, so that cracks are zipped and not roofed over."""
        links, lids = self.links, []
        queue = sorted(corner for tip in links for corner in self._corners(tip))
        while queue:
            _, a, tip, b = heapq.heappop(queue)
            if a not in links[tip] or b not in links[tip]:
                continue
            lids.append((a, tip, b))
            del links[tip][a], links[a][tip], links[tip][b], links[b][tip]
            if b in links[a]:
                del links[a][b], links[b][a]
            else:
                links[a][b] = links[b][a] = self._normal(a, tip, b)
            for corner in (*self._corners(a), *self._corners(tip), *self._corners(b)):
                heapq.heappush(queue, corner)
        return np.array(lids)

    def _corners(self, tip: int) -> list[tuple[float, int, int, int]]:
        pairs = itertools.combinations(itertools.islice(self.links[tip], _CROWD), 2)
        return [(self._cost(a, tip, b), a, tip, b) for a, b in pairs]

    def _cost(self, a: int, tip: int, b: int) -> float:
        """Nothing for a lone missing facet. Otherwise its area, and far less if it continues a flat face."""
        if b in self.links[a]:
            return 0
        normal = self._normal(a, tip, b)
        beside = self.links[tip][a], self.links[tip][b]
        tilted = min(math.hypot(*_cross(normal, other)) / (math.hypot(*other) or 1) for other in beside)
        return tilted + 0.1 * math.hypot(*normal)

    def _normal(self, a: int, tip: int, b: int) -> Vector:
        (z, y, x), p, q = self.points[tip], self.points[a], self.points[b]
        return _cross((p[0] - z, p[1] - y, p[2] - x), (q[0] - z, q[1] - y, q[2] - x))


def _cross(u: Vector, v: Vector) -> Vector:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]
