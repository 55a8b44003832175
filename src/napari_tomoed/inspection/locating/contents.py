"""Portions of a part whose attenuation may not be as stated, so that a fit may weigh them anew."""

import numpy as np
from scipy import ndimage

from ...data import Array, Volume
from ...data.shares import shares_of
from .body import Body

_UNEVEN = 1.3  # the ratio between a part's densest and lighter insides from which they count as two materials
_HAZE, _SOLID = 0.3, 0.7  # of the lighter inside
_HAZY = 0.005  # of the part's mass: with more far from any solid, it is a reconstruction


def other_materials(part: Volume, body: Body) -> list[Array]:
    """The attenuation of each material but the main one. Where none is stated, what exceeds the lighter inside."""
    if part.composition and part.energy:
        _, *others = shares_of(part).items()
        return [shares * np.float32(material.attenuation(part.energy)) for material, shares in others]
    lighter = _lighter(body)
    return [np.maximum(part.data - lighter, 0)] if _soft(body).max() > _UNEVEN * lighter else []


def levels(part: Volume, body: Body) -> list[Array]:
    """Of a reconstruction, what is probably noise or an artefact: in the air, and in the solid."""
    lighter = _lighter(body)
    far = ~ndimage.maximum_filter(part.data > _SOLID * lighter, 5)
    if np.abs(part.data[far]).sum(dtype=float) <= _HAZY * part.data.sum(dtype=float):
        return []
    return [np.minimum(part.data, _HAZE * lighter), np.maximum(part.data - _SOLID * lighter, 0)]


def _soft(body: Body) -> Array:
    return body.at(max(body.voxel, body.size / 96)).data


def _lighter(body: Body) -> np.float32:
    """A low value among the voxels that are like all their neighbours."""
    values, around = _soft(body), (1 if body.slice else 3, 3, 3)
    low, high = ndimage.minimum_filter(values, around), ndimage.maximum_filter(values, around)
    insides = values[(low > 0.7 * high) & (low > 0.05 * values.max())]
    return np.float32(np.quantile(insides, 0.1) if insides.size else values.max())
