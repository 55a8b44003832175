"""How much each ray counts in a filtered back projection."""

import numpy as np

from ...geometry.grid import Floats

_TURN = 2 * np.pi
_TAPER = np.deg2rad(30)  # over which a short scan fades in and out
_LEAST_HOLE = np.deg2rad(20)
_DISPLACED = 1.1  # one side of the detector is this much wider than the other


def ray_weights(angles: Floats, fan: Floats, parallel: bool) -> Floats:
    """Radians for each (view, column), adding up to π for every line through the part.

    `fan` is each column's angle from the ray through the axis, or for a parallel beam its distance from it.
    A view stands for the angles nearer to it than to any other. A line seen from both of its ends is shared
    between them, smoothly, by how well each is covered. This yields Parker-like weights for a short scan and
    Wang-like ones for a displaced detector.
    """
    unique, view_of, repeats = np.unique(np.round(angles % 360, 6) % 360, return_inverse=True, return_counts=True)
    unique = np.deg2rad(unique)
    after = np.diff(unique, append=unique[0] + _TURN)
    before = np.roll(after, 1)
    hole = after > max(_LEAST_HOLE, 2.5 * np.median(after))
    narrower = np.minimum(before, after)
    ahead, behind = np.where(hole, narrower, after) / 2, np.where(np.roll(hole, 1), narrower, before) / 2
    starts = (unique + ahead)[hole]
    ends = np.roll(unique - behind, -1)[hole]

    def coverage(angle: Floats) -> Floats:
        clearance = np.full(angle.shape, _TAPER)
        for start, width in zip(starts, (ends - starts + 1e-9) % _TURN, strict=True):
            past = (angle - start) % _TURN
            clearance = np.minimum(clearance, np.clip(np.minimum(past - width, _TURN - past), 0, None))
        return np.sin(np.pi / 2 * clearance / _TAPER) ** 2

    def share(fan: Floats, window: Floats) -> Floats:
        own = coverage(unique[:, None]) * window + 1e-12
        opposite = coverage(unique[:, None] + np.pi - (0 if parallel else 2) * fan) * (1 - window)
        return (ahead + behind)[:, None] * own / (own + opposite)

    short, long = sorted((-fan.min(), fan.max()))
    window = np.full(fan.shape, 0.5)
    if long > _DISPLACED * short:
        outwards = fan * np.sign(fan.max() + fan.min()) / max(short, 1e-12)
        window = np.sin(np.pi / 4 * (1 + np.clip(outwards, -1, 1))) ** 2
    covered = share(np.zeros(1), np.full(1, 0.5)).sum()  # less than π when directions are missing
    return (share(fan, window) * (np.pi / covered) / repeats[:, None])[view_of]
