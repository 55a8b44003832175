"""A solid and a curve that together give a band's line integrals."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...geometry.grid import Floats
from ...parameters.choices import BackendName
from ...progress import Progress, Steps
from ...reconstruction.estimates import typical_attenuation
from .bands import Band
from .curve import Curve, Rays
from .solid import Solid, quantile_by_mass

# Tuned on simulated scans of five parts, and on one measured casting.
_ROUNDS, _ITERATIONS, _FIRST_ITERATIONS = 36, 10, 40
_FIRST_LEVEL = 0.85  # of the mass lies below the first guess at the material; too low a guess thickens walls for good
_BY_LEVEL = 0.5  # the say of the solid's level in the scale of the paths
_STEEP = 0.02  # of the longest line integral: rays that differ so much from their neighbours count half


@dataclass(frozen=True, eq=False)
class Explanation:
    solid: Solid
    curve: Curve
    length: float  # in mm, of the path that the curve counts as 1
    rays: Rays  # with the solid's paths
    wanted: Floats  # the paths that the curve makes of the measured values, in mm

    @property
    def bend(self) -> float:
        """The share of the corrected values that no multiple of the measured ones gives."""
        measured = self.rays.measured - self.curve.air
        cosine = np.vdot(measured, self.wanted) / np.linalg.norm(measured) / np.linalg.norm(self.wanted)
        return float(np.sqrt(max(0, 1 - cosine**2)))

    def misfit_in(self, band: Band, longest: float) -> float:
        """Of the best curve for these paths, in that band's shade."""
        curve, rays = self.curve, self.rays._replace(shade=band.binned(band.shade))
        for _ in range(3):
            curve = curve.refitted(rays, longest)
        return float(np.linalg.norm(rays.trust * (curve.measured(rays.paths, rays.shade) - rays.measured)))


def explained(band: Band, longest: float, backend: BackendName) -> Steps[Explanation]:
    """In turns, the curve follows the solid's paths, and the solid the curve's."""
    images = np.asarray(band.scan.data)
    measured, shade = band.binned(images), band.binned(band.shade)
    solid, curve, trust = Solid(band, backend), Curve.nearly_straight(longest), _trust(measured)
    wanted = measured / typical_attenuation(band.scan)
    solid.approach(wanted, _FIRST_ITERATIONS)
    level = quantile_by_mass(solid.values, _FIRST_LEVEL) or 1
    solid.start(np.minimum(solid.values / level, 1))
    wanted = wanted / level
    length = float(longest * wanted.max() / measured.max())
    for done in range(_ROUNDS):
        yield Progress("Fitting the hardening curve", done / _ROUNDS)
        rays = Rays(solid.paths() / length, shade, measured, trust)
        curve = curve.refitted(rays, longest)
        fine = curve.paths(images, band.shade)
        shares = band.binned(fine)
        # The curve's fit alone lets thin walls turn grey, and the solid's level alone makes them too thick.
        by_level = wanted.sum() / solid.level(wanted) / shares.sum()
        length *= float(np.clip(by_level / length, 0.5, 2)) ** _BY_LEVEL
        wanted = shares * length
        # What each binned pixel would read if all its rays had the same path.
        measured = band.binned(images - curve.measured(fine, band.shade)) + curve.measured(shares, shade)
        solid.approach(wanted, _ITERATIONS, pull=min(1, 2 * (done + 1) / _ROUNDS))
    return Explanation(solid, curve, length, Rays(solid.paths() / length, shade, measured, trust), wanted)


def _trust(measured: Floats) -> Floats:
    """Low near edges, where blur mixes rays."""
    slopes = np.sqrt(sum(np.gradient(measured, axis=axis) ** 2 for axis in (1, 2) if measured.shape[axis] > 1))
    return 1 / np.hypot(1, ndimage.maximum_filter(slopes, (1, 3, 3)) / (_STEEP * measured.max()))
