"""The axis and the direction of rotation, from the mass of each view and its centre.

The centre follows a sinusoid about the axis, and in a fan or cone the mass grows as the part nears the source. This
needs no opposite rays, but air on both sides of the part. Hardening, scatter and drift disturb mass and centre alike,
so the misfit of both tells how far to trust them.

The constants were chosen on seeds 100 to 106 and 300 of benchmarks/alignment.py, to leave correct scans alone.
"""

import math
from typing import NamedTuple

import numpy as np

from ..geometry.grid import Floats
from .estimate import Estimate
from .opposite_rays import Views

_FEWEST_VIEWS, _FEWEST_COLUMNS = 5, 12
_RIM, _AIR = 0.04, 0.05  # this share of the width, on each side, must stay below this share of the peak
_HARMONICS = {0: 0.3, 1: 0.3, 2: 0.5, 3: 1.0, 4: 0.3, 5: 0.5}  # the variance of errors by their cycles in a turn
_WHITE = 0.3  # and of those that each view has to itself
_DEVIATIONS = 3.5  # in a margin, besides the biases
_MOST_GAIN = 6.0  # of the axis's error over a view's; reached on an arc of about 100°
_CLEARLY = 6.0  # standard deviations that show the direction; the wrong one reached 4.1
_MOST_GROWTH = 1.5  # times that in a fan; a small part in a cone has 2, and much more has another cause


class Moments(NamedTuple):
    shift: Estimate = Estimate()  # mm
    reversal: float = 0.0  # over 1 if the direction is clearly the opposite one, and below −1 if clearly as stated


def moments(views: Views) -> Moments:
    profiles, sides = _profiles(views)
    if len(views.angles) < _FEWEST_VIEWS or len(sides) < _FEWEST_COLUMNS:
        return Moments()
    rim = max(2, round(_RIM * len(sides)))
    air = np.array([profiles[:rim].mean(axis=0), profiles[-rim:].mean(axis=0)])
    profiles = (profiles - air.mean(axis=0)) * np.cos(sides * views.curvature)[:, None]
    masses = profiles.sum(axis=0)
    if masses.min() <= 0 or np.abs(air).max() > _AIR * profiles.max(axis=0).mean():
        return Moments()

    turns = np.deg2rad(views.angles)
    ones, cos, sin = np.ones_like(turns), np.cos(turns), np.sin(turns)
    centres, squares, shares = sides @ profiles / masses, sides**2 @ profiles / masses, masses / masses.mean()
    orbit = _Regression(centres, [ones, cos, sin], turns)
    if orbit.gains[0] > _MOST_GAIN:
        return Moments()
    shift, x, y = orbit.values.tolist()

    radius = math.sqrt(abs(np.mean(squares - centres**2)))
    scatter = math.hypot(orbit.scatter, radius * _Regression(shares, [ones], turns).scatter)
    # Two biases: a fan adds a wave of two cycles, as large as that of the squares, and the air may slope.
    fan = math.sqrt(8) * views.curvature * squares.std() * abs(orbit.influence[0] @ np.exp(2j * turns))
    slope = abs(np.mean(air[1] - air[0])) * np.ptp(sides) * len(sides) / 12 / masses.mean()
    margin = float(_DEVIATIONS * scatter * orbit.gains[0] + fan + slope)

    nearness = views.curvature * (x * sin - y * cos)  # of the part to the source, if it turns as stated
    growth = _Regression(shares, [ones, nearness], turns)
    rate = growth.values[1].clip(-_MOST_GROWTH, _MOST_GROWTH)
    deviations = float(rate / (growth.scatter * growth.gains[1] + 1e-9))
    return Moments(Estimate(shift, margin), -deviations / _CLEARLY)


def _profiles(views: Views) -> tuple[Floats, Floats]:
    """Each view's mean row, as (side, view), and the sides; over a rectangle that lies on the detector."""
    known = np.isfinite(views.values.sum(axis=2))
    columns = known.mean(axis=0) > 0.5
    rows = known[:, columns].all(axis=1)
    return views.values[rows][:, columns].sum(axis=0, dtype=float) / max(rows.sum(), 1), views.sides[columns]


class _Regression:
    """Least squares, with errors that vary smoothly as the part turns."""

    def __init__(self, measured: Floats, terms: list[Floats], turns: Floats) -> None:
        design, each = np.transpose(terms), np.eye(len(turns))
        smooth = sum(share * np.cos(cycles * (turns - turns[:, None])) for cycles, share in _HARMONICS.items())
        covariance = smooth + _WHITE * each
        self.influence = np.linalg.pinv(design)  # of each view on each value
        self.values = self.influence @ measured
        left = each - design @ self.influence
        self.scatter = math.sqrt(np.square(left @ measured).sum() / (left * covariance).sum())
        self.gains = np.sqrt((self.influence @ covariance * self.influence).sum(axis=1))  # deviations per scatter
