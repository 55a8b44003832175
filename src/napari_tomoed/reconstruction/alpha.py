"""The size of α, from the scan alone."""

import math

from .. import checks
from .coupling import view_norm
from .regularizers import Regularizer, SmoothedTV, Tikhonov
from .setting import NOISE_FLOOR, Setting

NOISE_EXPONENT = 1.35  # TV's predicted α grows with this power of the noise
_HARD_BEAM = 0.06  # of the scan's rms: the residual of a steel casting


def alpha_from_widths(noise: float, prior: float, *, gibbs: bool = False) -> float:
    """The α of the MAP estimate, for Gaussian noise of deviation η = `noise` and a prior of width β = `prior`.

    A Gaussian prior gives η²/β², for `tikhonov`. A Gibbs prior exp(−J/β) gives η²/β.
    """
    noise, prior = checks.number("noise", noise, positive=True), checks.number("prior", prior, positive=True)
    return noise**2 / (prior if gibbs else prior**2)


def _noise(setting: Setting, least: float) -> tuple[float, float]:
    """The noise in a ray through the part, at least this share of the scan's rms, and the data term's weight there."""
    noise = setting.noise.through_part()
    weight = setting.noise.through_part(setting.level_weights) / noise if noise else setting.level_weights.mean()
    return max(noise, least * setting.rms) or 1e-12, float(weight)


def noise_matched_alpha(
    setting: Setting, regularizer: Regularizer, views: int, least_noise: float = NOISE_FLOOR
) -> float:
    """The α at which the prior pulls on a voxel as hard as the back-projected noise of so many views does."""
    noise, weight = _noise(setting, least_noise)
    pull = weight * noise * math.sqrt(views * setting.reach_squared)
    if isinstance(regularizer, SmoothedTV):
        return pull
    typical = setting.rough_volume()
    return pull * float(setting.regularizer("tv").gradient(typical).norm() / regularizer.gradient(typical).norm())


def predicted_alpha(setting: Setting, regularizer: Regularizer, views: int, least_noise: float = NOISE_FLOOR) -> float:
    """From the scan's noise, its contrast and its number of views, with no solve.

    Less than the noise-matched α is better when the contrast is high or views are few;
    `benchmarks/alpha.py start` refits the constants.
    """
    noise, weight = _noise(setting, least_noise)
    contrast = setting.attenuation * math.sqrt(views * setting.reach_squared) / noise
    coverage = min(1.5, views / max(setting.grid.shape[1:]))
    if isinstance(regularizer, Tikhonov):
        return 2.1 * weight * view_norm(setting.A.geometry, setting.grid) * coverage / contrast**1.3
    fineness = math.sqrt(max(setting.grid.shape[1:]) / 100)
    return (
        0.8
        * noise_matched_alpha(setting, regularizer, views, least_noise)
        * fineness
        * (coverage / contrast) ** (NOISE_EXPONENT - 1)
    )


def generous_alpha(setting: Setting, regularizer: Regularizer, views: int) -> float:
    """Where searches start: above the best α, even if the rays disagree as much as in a hard beam."""
    return 3 * predicted_alpha(setting, regularizer, views, _HARD_BEAM)
