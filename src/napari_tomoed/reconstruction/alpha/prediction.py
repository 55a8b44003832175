"""The size of α, from the scan alone."""

import math

from ..coupling import view_norm
from ..measurement import NOISE_FLOOR, Measurement

# Fitted to the best α of simulated scans of ten parts; `benchmarks/alpha.py start` refits TV's.
NOISE_EXPONENT = 1.35  # TV's predicted α grows with this power of the noise
_FACTOR, _USUAL_WIDTH = 0.8, 100  # at a grid of so many voxels across
_RIDGE_FACTOR, _RIDGE_EXPONENT = 2.1, 1.3
_FULL_COVERAGE = 1.5  # views for each voxel across, beyond which more add nothing but photons
_HARD_BEAM = 0.06  # of the scan's rms: the residual of a steel casting
_GENEROUS = 3  # times the prediction


def noise_matched_alpha(measurement: Measurement, views: int, least_noise: float = NOISE_FLOOR) -> float:
    """The α at which the prior pulls on a voxel as hard as the back-projected noise of so many views does."""
    noise, weight = _noise(measurement, least_noise)
    pull = weight * noise * math.sqrt(views * measurement.reach_squared)
    return pull * measurement.regularizer.weakness


def predicted_alpha(measurement: Measurement, least_noise: float = NOISE_FLOOR) -> float:
    """From the scan's noise, its contrast and its number of views, with no solve.

    Less than the noise-matched α is better when the contrast is high or views are few.
    """
    views, width = measurement.views, max(measurement.grid.shape[1:])
    contrast = contrast_to_noise(measurement, least_noise)
    coverage = min(_FULL_COVERAGE, views / width)
    if measurement.regularizer.ridge:
        norm, (_, weight) = view_norm(measurement.A.geometry, measurement.grid), _noise(measurement, least_noise)
        return _RIDGE_FACTOR * weight * norm * coverage / contrast**_RIDGE_EXPONENT
    matched, fineness = noise_matched_alpha(measurement, views, least_noise), math.sqrt(width / _USUAL_WIDTH)
    return _FACTOR * matched * fineness * (coverage / contrast) ** (NOISE_EXPONENT - 1)


def contrast_to_noise(measurement: Measurement, least_noise: float = NOISE_FLOOR) -> float:
    """Of one voxel of the part, over all the rays through it. It has no unit."""
    noise, _ = _noise(measurement, least_noise)
    return measurement.attenuation * math.sqrt(measurement.views * measurement.reach_squared) / noise


def generous_alpha(measurement: Measurement) -> float:
    """Where searches start: above the best α, even if the rays disagree as much as in a hard beam."""
    return _GENEROUS * predicted_alpha(measurement, _HARD_BEAM)


def _noise(measurement: Measurement, least: float) -> tuple[float, float]:
    """The noise in a ray through the part, at least this share of the scan's rms, and the data term's weight there."""
    profile, weights = measurement.noise, measurement.level_weights
    noise = profile.through_part()
    weight = profile.through_part(weights) / noise if noise else weights.mean()
    return max(noise, least * measurement.rms) or 1e-12, float(weight)
