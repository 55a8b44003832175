"""What a detector reads behind a path through one material."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from ...data.hardening import Hardening
from ...geometry.grid import Floats

_KNOTS, _REACH = 129, 4  # of the table, which goes on to so many units
_MOST_SCATTER = 0.3
_OPEN = 3  # times the darkest transmission: the most scatter in the open beam
_PREFERENCES = 0.1, 0.4, 0.01  # against the misfit; tuned on simulated scans
_MOST_AIR = 0.03  # of the longest line integral


class Rays(NamedTuple):
    """Paths in a curve's unit, with what was measured behind them."""

    paths: Floats
    shade: Floats
    measured: Floats
    trust: Floats


class Curve(NamedTuple):
    """A beam whose photons meet attenuations with a gamma distribution, above the least one that the tube's voltage
    sets. It is a mixture of exponentials, so it bends one way only and ends as a straight line.

    Paths have a unit of about the longest one. Without scatter, that path gives `straight` + `bent`.
    """

    straight: float
    bent: float
    softness: float  # the logarithm of how early the curve bends
    scatter: float
    fading: float
    air: float

    @classmethod
    def nearly_straight(cls, longest: float) -> "Curve":
        return cls(longest, longest / 300, 2.0, 0.3 * min(np.exp(-longest), _MOST_SCATTER / 2), 0.5, 0.0)

    def direct(self, paths: ArrayLike) -> Floats:
        """The line integrals without scatter."""
        rate = np.exp(self.softness)
        return np.multiply(self.straight, paths) + self.bent / np.log1p(rate) * np.log1p(
            np.multiply(rate, paths).clip(min=-0.5)
        )

    def measured(self, paths: ArrayLike, shade: ArrayLike) -> Floats:
        stray = self.scatter * (1 - np.multiply(self.fading, shade))
        return self.air - np.log((1 - self.scatter) * np.exp(-self.direct(paths)) + stray)

    def paths(self, measured: np.ndarray, shade: np.ndarray) -> Floats:
        """The inverse of `measured`. Values far below air's, and rays that are nearly all scatter, end at a limit."""
        stray = self.scatter * (1 - self.fading * shade)
        direct = np.maximum(np.exp(self.air - measured) - stray, self.scatter / 10 + 1e-12) / (1 - self.scatter)
        knots = np.r_[-np.exp(-self.softness) / 2, _knots()]
        return np.interp(-np.log(direct), self.direct(knots), knots)

    def refitted(self, rays: Rays, longest: float) -> "Curve":
        """A few steps towards the best fit. `longest` is the scan's longest line integral, which limits the scatter."""
        scale = np.linalg.norm(rays.trust * (self.measured(rays.paths, rays.shade) - rays.measured))

        def errors(values: Floats) -> Floats:
            curve = Curve(*values)
            misfit = rays.trust * (curve.measured(rays.paths, rays.shade) - rays.measured)
            # Weak preferences settle what the rays leave open: little scatter, half of it fading, and a usual bend.
            excess = curve.scatter * np.exp(longest), curve.fading - 0.5, curve.softness - 2
            return np.r_[misfit.ravel(), scale * np.multiply(_PREFERENCES, excess)]

        low = Curve(longest / 50, 0, 0, 0, 0, -_MOST_AIR * longest)
        high = Curve(np.inf, np.inf, 5, min(_OPEN * np.exp(-longest), _MOST_SCATTER), 1, _MOST_AIR * longest)
        start = np.clip(self, low, high)
        return Curve(*optimize.least_squares(errors, start, bounds=(low, high), x_scale="jac", max_nfev=3).x.tolist())

    def hardening(self, length: float, typical: float, shade: float, spread: float) -> Hardening:
        """For a unit of `length` mm. The reading behind a `typical` path, in this `shade`, is kept."""
        slope = float(self.measured(typical, shade) - self.air) / typical
        return Hardening(
            tuple(self.direct(_knots())),
            tuple(slope * _knots()),
            attenuation=slope / length,
            thickness=typical * length,
            scatter=self.scatter,
            fading=self.fading,
            spread=spread,
        )


def _knots() -> Floats:
    """Paths that lie closer where the curve bends most."""
    return _REACH * np.linspace(0, 1, _KNOTS) ** 2
