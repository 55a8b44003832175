"""Part and scan, equally blurred, and how well they agree in given poses."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ...data import Array, Scan, Volume
from ...geometry.grid import Floats
from .agreement import usual
from .body import SOFTNESS, Body
from .placements import ANY_MOVE, LEVEL_MOVE, Placements
from .smoothing import bells, smoothed, spaced
from .tracing import PATH, rays_to, traced

_POWERS = 3  # of the measured values, whose sum stands for the path
_SHADOW, _MARGIN = 0.05, 2  # of the largest value, and the rays that are kept around all that exceeds it
_DARKEST = 3.0  # the line integral beyond which rays lose no more weight
_AT_ONCE = 2**16  # rays times poses, so that the results stay in the cache
_EDGE_DOUBT = 0.1  # voxels by which their own steps move an edge as the part turns
_DAMPING = 0.001  # of the mean curvature: a part stays put in a direction that hardly changes its shadow
_STRIDE = 1.5  # the longest move in one step, in voxels of the level


@dataclass(frozen=True, eq=False)
class Level:
    """The path through the part is taken to be some polynomial of the measured value, so the beam need not be known.

    The powers are blurred after they are taken. A blurred part then gives their sum, however hard the beam.
    """

    body: Body
    spacing: float  # between rays and between voxels, in mm at the part
    part: Volume
    rays: Floats  # (ray, 6)
    terms: Array  # (ray, term): the powers from the zeroth, and second differences, which allow for any blur
    trust: Array  # (ray,)
    cut_off: tuple[bool, bool]  # whether a shadow reaches the first or last row, and column
    sampled: Callable[[Array], Array]  # from images to their blurred values at the rays

    @classmethod
    def of(cls, body: Body, scan: Scan, spacing: float, most: int) -> "Level":
        """With no more than `most` rays, chosen at random."""
        geometry, part = scan.geometry, body.at(spacing)
        pixels = np.divide(geometry.pixel_size, geometry.magnification)
        steps = np.maximum(spacing / pixels, 1)
        # The smoothing, the interpolation and the part's own voxels all blur its shadow. A pixel blurs the scan.
        voxel = max(spacing, body.voxel)
        variance = (SOFTNESS * spacing) ** 2 * (spacing > 1.01 * body.voxel) + voxel**2 / 6 + body.voxel**2 / 12
        deviations = np.sqrt(np.maximum(variance / pixels**2 - 1 / 4, 0.2))
        places = list(map(spaced, geometry.detector_shape, steps))
        matrices = list(map(bells, places, geometry.detector_shape, deviations))

        first = smoothed(scan.data, matrices)
        air, highest = np.quantile(first, 0.02), first.max()
        values = (scan.data - np.float32(air)) / np.float32(highest - air or 1)
        powers = [smoothed(values**power, matrices) for power in range(_POWERS + 1)]
        bends = [ndimage.correlate1d(powers[1], [1, -2, 1], axis) for axis in (1, 2) if first.shape[axis] > 2]
        shaded = powers[1] > _SHADOW
        cut_off = bool(shaded[:, [0, -1]].any()), bool(shaded[:, :, [0, -1]].any())

        near = np.flatnonzero(ndimage.maximum_filter(shaded, (1, 2 * _MARGIN + 1, 2 * _MARGIN + 1)))
        kept = np.sort(np.random.default_rng(0).permutation(near)[:most])
        rays = rays_to(geometry.vectors(), *places).reshape(-1, 6)[kept]
        terms = np.stack([term.ravel()[kept] for term in powers + bends], axis=-1)
        trust = np.exp(-np.float32(min(float(highest - air), _DARKEST)) / 2 * terms[:, 1])
        return cls(body, spacing, part, rays, terms, trust, cut_off, lambda x: smoothed(x, matrices).ravel()[kept])

    def around(self, placed: Placements, errors: Array, weights: Floats) -> "Level":
        """With the paths of a fitted pose, plus the `errors` that it leaves, in place of the polynomial.

        What the fit has explained then cancels, and what is left is weighted by its true noise.
        """
        totals = self.sampled(weights.astype(np.float32))
        errors = self.sampled((errors * weights).astype(np.float32)) / totals
        results = traced(self.part, self.body.pivot, placed, self.rays)[0]
        edges = _EDGE_DOUBT * self.spacing * np.linalg.norm(results[3:6], axis=0)
        variances = (usual(errors * np.sqrt(totals)) ** 2 + 1e-12 * results[PATH].max() ** 2) / totals + edges**2
        return replace(self, terms=np.c_[self.terms[:, 0], results[PATH] + errors], trust=variances**-0.5)

    def errors(self, placements: Placements) -> Array:
        """What no polynomial explains of each path, as a share of all that one does, after its derivatives."""
        basis = np.linalg.qr(self.terms * self.trust[:, None])[0]
        results = traced(self.part, self.body.pivot, placements, self.rays)
        results *= self.trust
        explained = results.reshape(-1, len(basis)) @ basis
        results -= (explained @ basis.T).reshape(results.shape)
        contrast = np.linalg.norm(explained[PATH::8, 1:], axis=1)
        results[contrast == 0, PATH] = 1  # the part is out of sight
        results /= np.where(contrast > 0, contrast, 1)[:, None, None]
        return results

    def stepped(self, placements: Placements) -> tuple[Placements, Floats]:
        """After one step of Gauss and Newton, and the squared errors that are expected there."""
        count = math.ceil(_AT_ONCE / len(self.rays))
        batches = (self.errors(placements[first : first + count]) for first in range(0, len(placements), count))
        products = np.concatenate([errors @ errors.transpose(0, 2, 1) for errors in batches]).astype(float)

        free = LEVEL_MOVE if self.body.flat else ANY_MOVE
        units = np.repeat([3 / self.body.size, 1], 3)[free]  # each moves the part by about 1 mm
        curvature = products[:, free][:, :, free] * units * units[:, None]
        slope = products[:, free, PATH] * units
        damping = _DAMPING * np.trace(curvature, axis1=1, axis2=2) / len(free) + 1e-30
        steps = -np.linalg.solve(curvature + damping[:, None, None] * np.eye(len(free)), slope[..., None])[..., 0]
        steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True) / (_STRIDE * self.spacing), 1)

        moves = np.zeros((len(placements), 6))
        moves[:, free] = steps * units
        gain = np.einsum("ni,ni->n", steps, 2 * slope + np.einsum("nij,nj->ni", curvature, steps))
        return placements.moved(moves), np.maximum(products[:, PATH, PATH] + gain, 0)
