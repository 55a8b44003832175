"""What this scan could have shown, by simulating its noise and a flaw."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..data import Array
from .difference import Difference
from .surface import deviation
from .voxels import axes_of, ball, diameter_of, side_of, smoothed

_DRAWS, _STEPS = 4, 6  # simulated scans, and steps of the fit to each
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
    scores = _score_per_gain(found) * matched.gain * matched.seen * model.contrast * kept / found.spread
    detectable = np.interp(threshold / np.maximum(scores, 1e-9), _growth(found), _SIZES * model.smallest)
    surface_noise = found.spread * np.sqrt(averaged(squares) / averaged(model.at_surface.astype(np.float32)))
    _, nearest = ndimage.distance_transform_edt(~model.core, model.grid.voxel_size, return_indices=True)
    detectable = detectable[tuple(nearest)] * model.solid
    return Sensitivity(detectable.astype(np.float32), kept, scores, surface_noise.astype(np.float32))


def _score_per_gain(found: Difference) -> float:
    """For the smallest flaw at an attenuation of 1, off the voxels' centres and where rays are of usual weight."""
    model, matched = found.model, found.filter
    grid, axes = model.grid, axes_of(model.grid)
    places = np.argwhere(model.solid & matched.seen)
    if not len(places):
        return 0.0
    centre = places[np.argmin(np.linalg.norm(places - places.mean(axis=0), axis=1))] + np.isin(range(3), axes) / 3
    window, shares = ball(centre, model.smallest, grid)
    pore = np.zeros_like(model.nominal)
    pore[window] = shares * (model.smallest / diameter_of(float(shares.sum()), grid)) ** len(axes)
    return float((matched(model.A(pore)) / matched.gain)[window].max())


def _growth(found: Difference) -> np.ndarray:
    """The score of a ball of each of the sizes over that of the smallest flaw, with both shadows taken as bells."""
    model, count = found.model, len(axes_of(found.model.grid))
    widths = [
        np.hypot(model.image_blur(size * model.smallest)[2], model.image_blur(model.smallest)[2])
        for size in (1, *_SIZES)
    ]
    return _SIZES**count * (widths[0] / np.array(widths[1:])) ** (count - 1)
