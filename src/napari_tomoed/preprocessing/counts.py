"""Whether images that come with no flat field hold counts or line integrals."""

import numpy as np

from ..data.lazy import Array, Lazy
from .air import find_air, survey

_OPAQUE = 20  # no measured line integral is larger: it would leave one photon in 5 × 10⁸
_CLEAR = 1.25  # nor is a transmission, even with a poor flat field
_NEAR_ZERO = 0.1  # of the range
_OPENING = 0.15  # of the image; the crest of a part's shadow is narrower


def are_counts(images: Lazy) -> bool:
    """Air lies at the sides. In line integrals it is the lowest value, near zero, and in counts the highest.

    Transmission is counts with a flat field of 1. Line integrals may be scaled, as dark-field tilt series are.
    """
    views = survey(images)
    mean = views.mean(axis=0)
    low, high = np.quantile(views, [0.002, 0.998]).tolist()
    zero = _NEAR_ZERO * (high - low)
    negative = np.quantile(mean, 0.02) < -zero / 2 or high <= 0
    zero_at_side = np.quantile(views[..., [0, -1]], 0.1) <= zero
    high_air, low_air = _has_air(-np.log(views) if views.min() > 0 else -views), _has_air(views)

    if negative:
        if not high_air and (low_air or max(high, -low) < _OPAQUE):
            return False
    elif high > _OPAQUE or (high > _CLEAR and _are_whole(images[0])):
        if high_air or not zero_at_side:
            return True
        if not _collimated(views) and (low_air or not _are_whole(images[0])):
            return False
    elif high_air:
        if high <= _CLEAR and not (low_air and zero_at_side):
            return True
    elif zero_at_side or high > _CLEAR:
        return False
    raise ValueError(
        f"the scan is ambiguous: its values, {low:.4g} to {high:.4g}, may be counts or line integrals. "
        "Say which with values='counts' or values='line integrals', or give flats (1 for transmission)"
    )


def _has_air(views: Array) -> bool:
    """At their low end: in the same place in all views, or at one level in most."""
    if find_air(views.mean(axis=0)):
        return True
    chosen = views[:: 1 + len(views) // 8]
    airs = [air for air in map(find_air, chosen) if air]
    floor, span = np.quantile(views, 0.02), np.ptp(views)
    return 2 * len([air for air in airs if air.level < floor + _NEAR_ZERO * span]) > len(chosen)


def _collimated(views: Array) -> bool:
    """Counts are near zero at the sides too if a collimator shades them, but then have air within."""
    openings = [find_air(-image, at_side=False) for image in (views.mean(axis=0), views[0], views[len(views) // 4])]
    return all(air and air.mask.mean() > _OPENING for air in openings)


def _are_whole(image: Array) -> bool:
    return bool(np.array_equal(image, image.round()))
