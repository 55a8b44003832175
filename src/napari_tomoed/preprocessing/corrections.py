"""Repairs of faulty pixels. Each wraps a lazy stack, and works on whatever rows are read."""

import functools

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.lazy import Array, Lazy
from ..geometry import Geometry
from .rings import pixel_errors

_SAMPLED_VALUES = 2**25


def sample(images: Lazy, most: int) -> Array:
    """Up to `most` images, spread over the stack."""
    count = int(np.clip(_SAMPLED_VALUES // (images.size // len(images)), min(3, len(images)), min(most, len(images))))
    return images[np.linspace(0, len(images), count, endpoint=False).astype(int)]


def finite(values: Lazy, repaired: dict[int, int]) -> Lazy:
    def correct(block: Array, index: int, rows: slice) -> Array:
        unusable = ~np.isfinite(block)
        repaired[index] = int(np.count_nonzero(unusable))
        return filled(block.copy(), unusable, 0)

    return values.mapped(correct, halo=1)


def filled(image: Array, unusable: NDArray[np.bool_], otherwise: ArrayLike) -> Array:
    """Each unusable pixel gets the mean of its usable neighbours, in place."""
    rows, columns = np.nonzero(unusable)
    if len(rows):
        padded = np.pad(np.where(unusable, np.nan, image), 1, constant_values=np.nan)
        steps = np.indices((3, 3)).reshape(2, 9, 1)
        around = padded[rows + steps[0], columns + steps[1]]
        usable = np.count_nonzero(~np.isnan(around), axis=0)
        fallback = np.broadcast_to(otherwise, image.shape)[rows, columns]
        image[rows, columns] = np.where(usable, np.nansum(around, axis=0) / np.maximum(usable, 1), fallback)
    return image


def despeckled(values: Lazy) -> Lazy:
    """Lone pixels far beyond all their neighbours, such as hot ones and direct hits, take the neighbours' mean."""
    steps = [(row, column) for row in (range(3) if values.shape[1] > 1 else [1]) for column in range(3)]
    steps.remove((1, 1))
    least = 0.02 * float(np.ptp(np.quantile(sample(values, 3), [0.01, 0.99])))

    def correct(block: Array, index: int, rows: slice) -> Array:
        padded, (height, width) = np.pad(block, 1, "reflect"), block.shape
        around = [padded[row : row + height, column : column + width] for row, column in steps]
        low, high = functools.reduce(np.minimum, around), functools.reduce(np.maximum, around)
        margin = 2 * (high - low) + least
        return filled(block.copy(), (block > high + margin) | (block < low - margin), 0)

    return values.mapped(correct, halo=2)


def without_rings(values: Lazy, geometry: Geometry) -> Lazy:
    """Less each pixel's constant error. `geometry` says where the axis is."""
    errors = pixel_errors(values, geometry)
    return values.mapped(lambda block, index, rows: block - errors[rows])
