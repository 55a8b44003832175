"""What this scan could have shown, by simulating its noise and a flaw."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..data import Array
from ..geometry.grid import Floats, Grid
from .difference import Difference
from .model import Model
from .surface import deviation
from .voxels import axes_of, ball, pores_apart, side_of, smoothed

_DRAWS, _STEPS = 4, 6  # simulated scans, and steps of the fit to each
_FEWEST_PORES, _MOST_PORES = 7, 15  # in a test
_TEST_STEPS, _FINE = 16, 8  # steps of the fit to them, and voxels across each
_OFF_CENTRE = 12**-0.5  # voxels by which a pore usually misses the middle of one
_AVERAGED = {2: 5, 3: 2.5}  # smallest flaws: the reach of an average over simulated noise, in a slice and in a volume
_SIZES = np.geomspace(0.05, 50, 200)  # in smallest flaws


@dataclass(frozen=True, eq=False)
class Sensitivity:
    detectable: Array  # the least diameter of a pore that would be found as often as not, at each voxel of the part
    kept: Array  # the share of a flaw's score that the fit of the surface leaves
    scores: Array  # that a pore of the smallest size would have, on average
    surface_noise: Array  # the deviation of the fitted surface, in mm


def sensitivity(found: Difference, threshold: float) -> Sensitivity:
    """Noise goes through the fit of the surface. What the fit takes of its scores, it would take of a flaw's too."""
    model, matched = found.model, found.filter
    reach = _AVERAGED[len(axes_of(model.grid))] * max(model.smallest, 2 * side_of(model.grid))

    def averaged(values: Array) -> Array:
        return smoothed(values, reach, model.grid) + np.float32(1e-12)

    rng, (whole, left, squares) = np.random.default_rng(2), np.zeros((3, *model.grid.shape), np.float32)
    for _ in range(_DRAWS):
        noise = matched.drawn(rng)
        shape = found.surface.fit(noise, found.trust.weights, _STEPS)
        before = matched(noise) * model.solid
        whole += before**2
        left += before * matched(shape.residual)
        squares += deviation(shape.moved, model) ** 2 * model.at_surface / _DRAWS
    kept = np.clip(averaged(left) / averaged(whole), 0, 1)
    gains = matched.gain * matched.seen * kept
    scores = _score_per_gain(found, gains) * gains * model.contrast / found.spread
    detectable = np.interp(threshold / np.maximum(scores, 1e-9), _growth(found), _SIZES * model.smallest)
    surface_noise = found.spread * np.sqrt(averaged(squares) / averaged(model.at_surface.astype(np.float32)))
    _, nearest = ndimage.distance_transform_edt(~model.core, model.grid.voxel_size, return_indices=True)
    detectable = detectable[tuple(nearest)] * model.solid
    return Sensitivity(detectable.astype(np.float32), kept, scores, surface_noise.astype(np.float32))


def _score_per_gain(found: Difference, gains: Array) -> float:
    """Test pores of the smallest size go through the fit of the surface and the filter. This is their usual ratio."""
    model, rng = found.model, np.random.default_rng(3)
    places = np.argwhere(model.core & (gains > 0))
    if not len(places):
        return 0.0
    at_once = min(pores_apart(int(model.solid.sum()), model.smallest, model.grid), _MOST_PORES)
    groups = places[rng.integers(len(places), size=(math.ceil(_FEWEST_PORES / at_once), at_once))]
    return float(np.median([_test_scores(found, group, rng) / gains[tuple(group.T)] for group in groups]))


def _test_scores(found: Difference, places: np.ndarray, rng: np.random.Generator) -> Floats:
    """Their signs are random, so that on average their streaks add nothing to each other."""
    model, signs = found.model, rng.choice([-1, 1], len(places))
    centres = places + rng.choice([-_OFF_CENTRE, _OFF_CENTRE], places.shape) * np.greater(model.grid.shape, 1)
    shadows = np.tensordot(signs.astype(np.float32), [_shadow(model, centre) for centre in centres], 1)
    return signs * found.filter(found.surface.fit(shadows, found.trust.weights, _TEST_STEPS).residual)[tuple(places.T)]


def _shadow(model: Model, centre: Floats) -> Array:
    """Of the smallest flaw at an attenuation of 1. It gets finer voxels, since the search's would blur it."""
    across = np.greater(model.grid.shape, 1)
    sides = np.where(across, model.smallest / _FINE, model.grid.voxel_size)
    grid = Grid(np.where(across, _FINE + 3, 1), sides, model.grid.origin + centre * model.grid.voxel_size)
    _, shares = ball((np.array(grid.shape) - 1) / 2, model.smallest, grid)
    return model.rays(grid)(shares)


def _growth(found: Difference) -> np.ndarray:
    """The score of a ball of each of the sizes over that of the smallest flaw, with both shadows taken as bells."""
    model, count = found.model, len(axes_of(found.model.grid))
    widths = [
        np.hypot(model.image_blur(size * model.smallest)[2], model.image_blur(model.smallest)[2])
        for size in (1, *_SIZES)
    ]
    return _SIZES**count * (widths[0] / np.array(widths[1:])) ** (count - 1)
