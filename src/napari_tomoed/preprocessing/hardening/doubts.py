"""Signs that one material does not explain a scan. Few views can be met by almost any solid, so a small misfit is
not enough: once the pull is gone, the voxels must also stay near air and the material."""

import numpy as np
from scipy import ndimage

from ...data import Array
from ...parameters.choices import BackendName
from .bands import Band
from .explanation import Explanation
from .solid import Solid

# Each lies between what simulated scans of one material gave, and scans of several or with a wrong geometry.
_MOST_MISFIT = 0.025  # of the line integrals
_MOST_GREY, _MOST_GREY_IF_UNSETTLED, _MOST_GREY_ELSEWHERE = 0.05, 0.09, 0.15  # of the mass
_MOST_UNCAST = 0.01  # of the shadows
_FLAT, _NEAR, _PRESENT = 0.25, 0.1, 0.3  # of the material's attenuation
_ITERATIONS = 80
_NOISE_KEPT = 0.19  # of white noise's energy: what a Gaussian of two pixels keeps, over what it removes


def doubt(found: Explanation) -> str | None:
    """Why the explanation fails, if it does. This changes its solid."""
    solid, rays = found.solid, found.rays
    errors = rays.trust * (found.curve.measured(rays.paths, rays.shade) - rays.measured)
    smooth = ndimage.gaussian_filter1d(errors, 2)
    systematic = np.square(smooth).sum() - _NOISE_KEPT * np.square(errors - smooth).sum()
    misfit = np.sqrt(np.maximum(systematic, 0)) / np.linalg.norm(rays.trust * rays.measured)
    if not misfit < _MOST_MISFIT:
        return f"the best fit misses it by {misfit:.1%}: look for a second material or a wrong geometry"
    pulled = solid.values
    solid.approach(found.wanted, _ITERATIONS)
    unsettled = np.abs(solid.values - pulled).sum() / pulled.sum()  # few views leave grey where one material is, too
    values = ndimage.gaussian_filter(solid.values, 1)
    if _grey(values) > np.interp(unsettled, (0, 0.5), (_MOST_GREY, _MOST_GREY_IF_UNSETTLED)):
        return "the part has regions of another density, or too few views to rule them out"
    solid.start(ndimage.maximum_filter(values > _PRESENT, 5).astype(np.float32))
    shadows = rays.measured - found.curve.measured(0, rays.shade)
    if shadows[solid.paths() <= 0].sum() > _MOST_UNCAST * shadows.sum():
        return "something lighter lies beside the part"
    return None


def other_material(found: Explanation, bands: list[Band], backend: BackendName) -> str | None:
    """The same for bands on which the curve was not fitted."""
    for band in bands:
        solid, wanted = Solid(band, backend), band.paths(found.curve) * found.length
        solid.approach(wanted, _ITERATIONS, pull=1)
        solid.approach(wanted, _ITERATIONS // 2)
        if _grey(ndimage.gaussian_filter(solid.values, 1)) > _MOST_GREY_ELSEWHERE:
            return "the part has another density at another height"
    return None


def _grey(values: Array) -> float:
    """How far flat regions lie from both air and the material, as a share of the mass."""
    flat = ndimage.morphological_gradient(values, 5) < _FLAT
    distances = np.minimum(values, np.abs(values - 1))
    return float((distances - _NEAR).clip(min=0)[flat].sum() / (values.sum() or 1))
