"""The ways in which a good part differs from its drawing, and their fit to a scan."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse

from ..data import Array
from .model import Model
from .rays import brightness
from .voxels import axes_of, gradient, in_voxels, laplacian, side_of, smoothed

# The spacing and the priors were tuned on the heat sink, the two blocks and the riser of benchmarks/scenes.py.
_SPACING = 4  # of the smallest flaw, between nodes: the surface then cannot mimic a flaw
_LEAST_SPACING = 10  # voxels
_USUAL_MOVE = 0.12  # of the tolerance, at a node
_CLOSING = 0.4  # of a gap that is narrower than a voxel, at a node
_STRAIN, _LOOSEST = 1.5, 6  # a strained prior's variance over its node's square, and how many times it may widen
_EVENED = 1.5  # voxels, over which the deviation is averaged
_SETTLED = 1e-12  # of χ², that a step must promise
_RIDGE = 1e-6  # keeps changes apart that look alike in this scan
_HALOS = (1, 3, 10, 30)  # pixels, over which a detector's signal may spread more or less than was calibrated
_FLAT = 0.02  # of the steepest slope that a surface can have: below this, a voxel is not at one


@dataclass(frozen=True, eq=False)
class Shape:
    """One fit of the `Surface`."""

    nodes: Array  # the strength of each change at each node, in deviations of its prior
    change: Array  # of each voxel, in 1/mm
    moved: Array  # the part of that which is no blur and no rounding
    residual: Array  # of the images


class Surface:
    """To first order, walls get thicker, shift, blur, and have their outer and inner edges rounded.

    Each of these changes has a free strength for the whole part, and one with a Gaussian prior at each node of a coarse
    lattice. The part may also be stretched or turned a little, and the beam's curve be a little off.
    """

    def __init__(self, model: Model) -> None:
        grid, side = model.grid, side_of(model.grid)
        self._model = model
        self._band = np.flatnonzero(smoothed(model.steepness, side / 2, grid) > _FLAT * model.attenuation / side)
        move = _USUAL_MOVE * float(np.clip(model.tolerance, side / 2, side))
        curvature = _curvature(model)
        bends = [laplacian(model.outline, grid), curvature.clip(max=0), curvature.clip(min=0)]
        changes = [
            model.steepness,
            *model.slope,
            *(side / 2 * bend for bend in bends),
            _CLOSING / move * model.hairlines,
        ]
        self._changes = move * np.stack([change.ravel()[self._band] for change in changes], axis=1)
        places = np.transpose(np.unravel_index(self._band, grid.shape))
        spacing = max(_SPACING * model.smallest, _LEAST_SPACING * side)
        self._lattice = _interpolation(places[:, axes_of(grid)] / in_voxels(spacing, grid)[axes_of(grid)])
        self._length = spacing / side

        centred = ((places - places.mean(axis=0)) / max(grid.shape)).astype(np.float32).T[axes_of(grid)]
        stretches = [slope.ravel()[self._band] * along for slope in model.slope for along in centred]
        sharper = laplacian(model.steepness, grid).ravel()[self._band]
        self._overall = np.array([*self._changes.T, *stretches, sharper])
        shadows = [*(model.A(self._volume(change)) for change in self._overall), *_miscalibrations(model)]
        self._shadows = np.reshape(shadows, (len(shadows), -1))
        self._products = np.einsum("vi,vj->vij", self._changes, self._changes).reshape(len(self._band), -1)
        self._stiffness = np.ones((self._lattice.shape[1], len(changes)), np.float32)  # the priors' inverse variances
        self._moves = np.arange(len(changes)) <= len(model.slope)
        self._overall_moves = np.r_[self._moves, [True] * len(stretches), False]

    def loosen(self, shape: Shape) -> None:
        """Widens the priors where this fit strains them, so that one dent or leaning wall is followed in full."""
        self._stiffness = 1 / np.clip(_STRAIN * shape.nodes**2, 1, _LOOSEST**2)

    def fit(self, images: Array, weights: Array, steps: int, start: Shape | None = None) -> Shape:
        """By conjugate gradients on the nodes, with the strengths for the whole part eliminated."""
        A, weighted = self._model.A, self._shadows * weights.ravel()
        gram = weighted.astype(float) @ self._shadows.T
        sizes = np.sqrt(np.outer(gram.diagonal(), gram.diagonal())) + 1e-30
        inverse = np.linalg.inv(gram / sizes + _RIDGE * np.eye(len(gram))) / sizes

        def overall(values: Array) -> Array:
            return (inverse @ (weighted @ values.ravel())).astype(np.float32)

        def left(values: Array) -> Array:
            return values - (overall(values) @ self._shadows).reshape(values.shape)

        def shadow(nodes: Array) -> Array:
            return A(self._volume(self._local(nodes)))

        def pull(values: Array) -> Array:
            return self._lattice.T @ (self._changes * A.T(weights * left(values)).ravel()[self._band, None])

        nodes = start.nodes if start else np.zeros_like(self._stiffness)
        rest = images - shadow(nodes)
        descent, inverses = pull(rest) - self._stiffness * nodes, self._preconditioner(weights)
        direction, size = np.zeros_like(nodes), 1.0
        for _ in range(steps):
            scaled = np.einsum("nij,nj->ni", inverses, descent)
            size, earlier = float(np.vdot(scaled, descent)), size
            if not size > _SETTLED:
                break
            direction = scaled + size / earlier * direction
            moved = shadow(direction)
            bent = pull(moved) + self._stiffness * direction
            length = size / float(np.vdot(direction, bent))
            nodes, rest, descent = nodes + length * direction, rest - length * moved, descent - length * bent
        strengths = overall(rest)[: len(self._overall)]
        change = self._local(nodes) + strengths @ self._overall
        moved = self._local(nodes * self._moves) + (strengths * self._overall_moves) @ self._overall
        return Shape(nodes, self._volume(change), self._volume(moved), left(rest))

    def _local(self, nodes: Array) -> Array:
        return np.einsum("vi,vi->v", self._lattice @ nodes, self._changes)

    def _volume(self, in_band: Array) -> Array:
        values = np.zeros(self._model.grid.shape, np.float32)
        values.ravel()[self._band] = in_band
        return values

    def _preconditioner(self, weights: Array) -> Array:
        """For each node, the inverse of a rough Hessian of its changes."""
        reach = self._model.A.T(weights).ravel()[self._band] * (side_of(self._model.grid) * self._length / 2)
        count = self._changes.shape[1]
        blocks = (self._lattice.T.multiply(reach) @ self._products).reshape(-1, count, count)
        return np.linalg.inv(blocks + self._stiffness[..., None] * np.eye(count)).astype(np.float32)


def deviation(change: Array, model: Model) -> Array:
    """How far, in mm, a `change` of the voxels moves the surface outwards. Zero far from the surface."""
    side = side_of(model.grid)
    moved, steepness = (smoothed(values, _EVENED * side, model.grid) for values in (change, model.steepness))
    return np.divide(moved, steepness, out=np.zeros_like(moved), where=steepness > _FLAT * model.contrast / side)


def _miscalibrations(model: Model) -> list[Array]:
    """How the images change if the curve, the scatter or the blur is a little off."""
    paths, signal = model.expected / model.expected.max(), brightness(model.scan, model.expected)
    halos = [ndimage.gaussian_filter(signal, (0, width, width), mode="nearest", truncate=3) for width in _HALOS]
    return [*(paths**power for power in range(4)), *(halo / signal - 1 for halo in (np.float32(1), *halos))]


def _curvature(model: Model) -> Array:
    """The mean curvature times the steepness: negative at outer edges, and positive at inner ones."""
    grid = model.grid
    slope = gradient(smoothed(model.outline, side_of(grid) / 2, grid), grid)
    normal = slope / (np.linalg.norm(slope, axis=0) + np.float32(1e-6 * model.attenuation / side_of(grid)))
    turns = [
        np.gradient(part, grid.voxel_size[axis], axis=axis) for part, axis in zip(normal, axes_of(grid), strict=True)
    ]
    return np.sum(turns, axis=0) * model.steepness


def _interpolation(places: np.ndarray) -> sparse.csr_array:
    """The matrix that interpolates linearly from whole coordinates to these `places`. Unused nodes are left out."""
    cells, within = np.divmod(places.astype(np.float32), 1)
    corners = np.array(list(itertools.product((0, 1), repeat=places.shape[1])))
    shape = cells.max(axis=0).astype(int) + 2
    nodes = np.ravel_multi_index(tuple(cells.astype(int).T), shape)[:, None] + np.ravel_multi_index(
        tuple(corners.T), shape
    )
    shares = math.prod(
        np.abs(1 - corner.astype(np.float32) - along[:, None])
        for corner, along in zip(corners.T, within.T, strict=True)
    )
    numbers = np.cumsum(np.bincount(nodes.ravel()) > 0) - 1
    return sparse.csr_array((np.ravel(shares), numbers[nodes].ravel(), np.arange(len(places) + 1) * len(corners)))
