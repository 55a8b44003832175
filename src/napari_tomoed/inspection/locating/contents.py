"""What a part holds: its materials, and in a reconstruction its noise and artefacts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...data import Array, Volume
from ...data.shares import shares_of
from .body import Body

_UNEVEN = 1.3  # the ratio between a part's denser and lighter insides from which they count as two materials
_CUPPED = 2.0  # and in a reconstruction, where hardening makes one material uneven
_HAZY = 0.3  # of the air's voxels: where more are not zero, the part is a reconstruction
_SMOOTHING = 0.7  # voxels or pixels, whichever are larger
_NEIGHBOURHOOD = 7  # of those, over which the levels of solid and air are taken


class Contents(NamedTuple):
    """A fit may weigh the `materials` and the `leftovers` anew."""

    part: Volume
    materials: list[Array]  # the attenuation of each but the main one
    leftovers: list[Array]  # what was cleaned off the part


def contents_of(part: Volume, body: Body, pixel: float) -> Contents:
    """A reconstruction of one material becomes solid and air. Where no materials are stated, the values tell them."""
    if part.composition and part.energy:
        _, *others = shares_of(part).items()
        return Contents(
            part, [shares * np.float32(material.attenuation(part.energy)) for material, shares in others], []
        )
    lighter, denser = _insides(body)
    air = part.data[part.data < lighter / 4]
    if np.count_nonzero(air) > _HAZY * air.size and denser < _CUPPED * lighter:
        return _cleaned(part, lighter, np.maximum(pixel / np.array(part.grid.voxel_size), 1))
    return Contents(part, [np.maximum(part.data - lighter, 0)] if denser > _UNEVEN * lighter else [], [])


def _insides(body: Body) -> tuple[float, float]:
    """A low and a high value among the voxels that are like all their neighbours."""
    values, around = body.at(max(body.voxel, body.size / 96)).data, (1 if body.slice else 3, 3, 3)
    low, high = ndimage.minimum_filter(values, around), ndimage.maximum_filter(values, around)
    insides = values[(low > 0.7 * high) & (low > 0.15 * values.max())]
    return float(np.quantile(insides, 0.1) if insides.size else values.max()), float(values.max())


def _cleaned(part: Volume, lighter: float, lengths: np.ndarray) -> Contents:
    """The surface lies halfway between the solid and the air around it. `lengths` are a pixel's sides, in voxels."""
    soft = ndimage.gaussian_filter(part.data, _SMOOTHING * lengths, mode="nearest")
    solid, window = soft > lighter / 2, np.round(_NEIGHBOURHOOD * lengths / 2).astype(int) * 2 + 1
    level = float(np.median(soft[solid]))

    def around(inside: NDArray[np.bool_], otherwise: float) -> Array:
        core = ndimage.minimum_filter(inside, window // 4 * 2 + 1).astype(np.float32)
        sums, counts = (ndimage.uniform_filter(each, window) for each in (core * soft, core))
        return np.asarray((sums + 0.01 * otherwise) / (counts + 0.01))

    height = soft - (around(solid, level) + around(~solid, 0)) / 2
    slope = np.sqrt(sum(np.gradient(soft, axis=axis) ** 2 for axis in range(3) if soft.shape[axis] > 1))
    shares = np.clip(0.5 + height / np.maximum(slope, 0.01 * level), 0, 1)
    clean = part.changed(level * shares).noted("its noise and artefacts were cleaned off, as for one material")
    clean.solid, leftover = level, part.data - clean.data
    return Contents(clean, [], [leftover * shares, leftover * (1 - shares)])
