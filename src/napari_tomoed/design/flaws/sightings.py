"""How clearly each candidate view shows a pore at random places in a part."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage, optimize

from ...data import Array
from ...geometry.grid import Floats
from ...geometry.pose import Pose
from ...inspection.locating.linearising import noise_in
from ...inspection.voxels import axes_of, core_of
from ...progress import Steps
from ...projection.operator import Projector
from ..study import Study, natural_fidelity
from ..training import Pair, scanned

_PLACES = 2000  # in all parts and poses together
# Fitted to what `inspect` finds in the parts that benchmarks/scenes.py is tuned on.
_EFFICIENCY = 0.9  # of an ideal observer's score
_EDGE_DOUBT = 0.07  # pixels by which a good part's edges are off after the fit of its surface


@dataclass(frozen=True, eq=False)
class Sightings:
    """Lengths are in mm. In a single slice, pores are discs and rays have two coordinates."""

    clarity: Floats  # (view, place): the squared contrast of 1 mm of air over the ray's variance, per size of pixel
    directions: Floats  # (view, axis)
    blur: float  # the variance that pixel and detector add to a shadow
    room: float  # the volume or area of material, in which noise can be called a flaw

    @property
    def dimensions(self) -> int:
        return self.directions.shape[1]

    def spread(self, diameter: float) -> float:
        """The variance of a pore's shadow, taken as a bell."""
        return diameter**2 / (4 * (self.dimensions + 2)) + self.blur

    def energy(self, diameter: float) -> float:
        """Of a pore's shadow. Times the clarity, it is the squared score that a view gives the pore."""
        size = math.pi * diameter**self.dimensions / (2 * self.dimensions)
        width = (4 * math.pi * self.spread(diameter)) ** ((self.dimensions - 1) / 2)
        return float((_EFFICIENCY * size) ** 2 / width)

    def threshold(self, diameter: float, false_calls: float) -> float:
        """The score that noise passes in this share of good parts, as the peaks of a smooth field do (Adler 1981)."""
        power = self.dimensions - 1
        peaks = self.room / (2 * self.spread(diameter)) ** (self.dimensions / 2) / (2 * math.pi) ** (power / 2 + 1)
        surplus = max(math.log(peaks / -math.log1p(-false_calls)), 2)
        return float(optimize.brentq(lambda score: surplus + power * math.log(score) - score**2 / 2, 2, 40))


def sighted(study: Study, poses: list[Pose], draw: int, diameter: float) -> Steps[list[Sightings]]:
    """One for each part and pose, with places where a pore of this diameter can lie."""
    count, rng = math.ceil(_PLACES / len(poses) / len(study.parts)), np.random.default_rng([study.search.seed, draw])
    of_pair = partial(_sightings, study=study, diameter=diameter, count=count, rng=rng)
    by_part = yield from scanned(study, poses, draw, of_pair, study.sorted_parts)
    return [one for part in by_part for one in part]


def _sightings(pair: Pair, study: Study, diameter: float, count: int, rng: np.random.Generator) -> Sightings:
    truth, scan, grid = pair.truth, pair.scan, pair.truth.grid
    solid = truth.data > 0.5 * np.quantile(truth.data[truth.data > truth.data.max() / 100], 0.9)
    region = pair.region.data > 0 if pair.region else solid
    within = core_of(solid, diameter, grid) & region
    voxels = np.argwhere(within if within.any() else region)
    voxels = voxels[rng.integers(len(voxels), size=count)]

    vectors, axes = scan.geometry.vectors(), axes_of(grid)
    *pixels, depths = vectors.project(grid.origin + voxels * grid.voxel_size)
    views = np.broadcast_to(np.arange(len(depths))[:, None], depths.shape)
    weights = ndimage.map_coordinates(_weights(pair, study), [views, *pixels], order=0, mode="grid-constant")
    sides = (np.array(vectors.footprint(grid)) * (grid.voxel_size[0], min(grid.voxel_size[1:])))[3 - len(axes) :]
    pixel = np.prod(sides) * (depths / depths.mean()) ** len(sides)

    directions = vectors.directions(vectors.centre)[:, axes]
    return Sightings(
        clarity=weights * np.square(truth.data[tuple(voxels.T)], dtype=float) / pixel,
        directions=directions / np.linalg.norm(directions, axis=1, keepdims=True),
        blur=float(np.mean(sides**2 * (np.square(scan.blur)[3 - len(axes) :] + 1 / 12))),
        room=float(solid.sum() * np.prod(np.array(grid.voxel_size)[axes])),
    )


def _weights(pair: Pair, study: Study) -> Array:
    """The inverse variance of each ray: its noise, and the error of an inspection's model at edges."""
    scan = pair.scan
    expected = Projector.of(scan, pair.truth.grid, study.recipe.backend)(pair.truth.data)
    is_counted = natural_fidelity([part.scan for part in study.parts], study.noise) == "weighted"
    weights = scan.photon_weights(expected) if is_counted else np.ones_like(expected)
    edges = sum(np.gradient(expected, axis=axis) ** 2 for axis in (1, 2) if expected.shape[axis] > 1)
    return np.asarray(1 / (noise_in(scan.data, expected, weights) ** 2 / weights + _EDGE_DOUBT**2 * edges), np.float32)
