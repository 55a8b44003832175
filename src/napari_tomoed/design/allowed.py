"""Which candidates a design may use, and the usual designs among them."""

import math
from collections.abc import Sequence

import numpy as np

from ..geometry.grid import Floats
from ..parameters import checks
from .simplex import CappedSimplex, Indices

Span = float | tuple[float, float]  # an angle, or all from one angle up to another
_SAME = 1e-3  # degrees
_GOLDEN_ANGLE = 90 * (math.sqrt(5) - 1)


def apart(first: Floats | float, second: Floats | float) -> Floats:
    """The smaller angle between two, in degrees."""
    return np.abs((np.subtract(first, second) + 180) % 360 - 180)


def allowed_weights(angles: Floats, views: int, required: Sequence[float], excluded: Sequence[Span]) -> CappedSimplex:
    """Of candidates that repeat an angle, such as 0° and 360°, only the first may be used."""
    order = np.argsort((angles + _SAME / 2) % 360 // _SAME, kind="stable")
    distinct = np.zeros(len(angles), bool)
    distinct[order] = np.r_[True, apart(angles[order[1:]], angles[order[:-1]]) > _SAME / 2]

    def nearest(name: str, angle: object) -> int:
        distances = np.where(distinct, apart(angles, checks.number(name, angle)), np.inf)
        if distances.min() > max(_SAME, 180 / distinct.sum()) + 1e-9:
            raise ValueError(
                f"{name} angle {angle}° is not a candidate; the nearest is {angles[distances.argmin()]:g}°"
            )
        return int(distances.argmin())

    low, high = np.zeros(len(angles)), distinct.astype(float)
    for span in [excluded] if np.isscalar(excluded) else excluded:
        if np.ndim(span):
            start, end = checks.numbers("excluded", span, 2)
            high[
                (angles - start + _SAME) % 360 <= (end - start if end >= start else (end - start) % 360) + 2 * _SAME
            ] = 0
        else:
            high[nearest("excluded", span)] = 0
    low[[nearest("required", angle) for angle in np.atleast_1d(required)]] = 1
    if (low > high).any():
        raise ValueError(f"angles {angles[low > high].tolist()} are both required and excluded")
    if not max(1, low.sum()) <= checks.whole("views", views) <= high.sum():
        raise ValueError(
            f"views must lie between {max(1, low.sum()):g} and {high.sum():g}, the number of distinct candidate "
            f"angles that are allowed; got {views}"
        )
    return CappedSimplex(int(views), low, high)


def snapped(targets: Floats, angles: Floats, allowed: CappedSimplex) -> Indices:
    """The allowed design nearest to `targets`: each required view replaces the target nearest to it."""
    chosen, remaining = allowed.low > 0, list(targets)
    for angle in angles[chosen]:
        remaining.pop(int(apart(np.array(remaining), angle).argmin()))
    for target in remaining:
        chosen[np.where(allowed.free & ~chosen, apart(angles, target), np.inf).argmin()] = True
    return np.flatnonzero(chosen)


def equidistant(angles: Floats, allowed: CappedSimplex, arc: float, most: int = 12) -> list[Indices]:
    """Even designs over `arc` degrees. With few candidates, one starts at each. With many, up to `most` starts
    lie within one step from the smallest angle; the others repeat these, but for which side a view is taken from."""
    starts, step = np.sort(angles[allowed.high > 0]), arc / allowed.views
    if len(starts) > 2 * most:
        starts = starts[starts < starts[0] + step - _SAME]
        starts = starts[:: -(-len(starts) // most)]
    targets = starts[:, None] + step * np.arange(allowed.views)
    gaps = np.array([apart(each[:, None], angles).min(axis=1).max() for each in targets])
    within = targets[
        gaps <= gaps.min() + step / 2
    ]  # the others run off the candidates' arc, and would bunch at its ends
    designs = (tuple(snapped(each, angles, allowed)) for each in within)
    return [np.array(design) for design in dict.fromkeys(designs)]


def golden(angles: Floats, allowed: CappedSimplex) -> Indices:
    return snapped(angles.min() + _GOLDEN_ANGLE * np.arange(allowed.views), angles, allowed)
