"""Corrections to single images. Each wraps a lazy stack, and works on whatever rows are read."""

import functools
from typing import Any

import numpy as np

from ..lazy import Array, Lazy

_LEAST_TRANSMISSION = 1e-4
_SAMPLED_VALUES = 2**25


def sample(images: Lazy, most: int) -> Array:
    """Up to `most` images, spread over the stack."""
    count = int(np.clip(_SAMPLED_VALUES // (images.size // len(images)), min(3, len(images)), min(most, len(images))))
    return images[np.linspace(0, len(images), count, endpoint=False).astype(int)]


def air_level(images: Lazy) -> float:
    """The counts where nothing is in the beam, taken to be the brightest large area."""
    values = np.nan_to_num(sample(images, 3), posinf=0, neginf=0).ravel()
    values = values[:: 1 + len(values) // 2**20]
    bright = np.quantile(values, 0.99)
    if not bright > 0:
        raise ValueError("the images are black")
    return float(np.median(values[values >= 0.85 * bright]))


def look_like_counts(images: Lazy) -> bool:
    """A part is darker than the air around it in counts, and brighter in line integrals."""
    profile = np.nan_to_num(sample(images, 3), posinf=0, neginf=0).mean(axis=(0, 1))
    rim = max(1, len(profile) // 20)
    return bool(np.r_[profile[:rim], profile[-rim:]].mean() > profile.mean())


def line_integrals(counts: Lazy, flat: Any, dark: Any, repaired: dict[int, int]) -> Lazy:
    """−log((counts − dark) / (flat − dark)). `repaired` gets the number of unusable pixels in each image read."""
    dark, open_beam = (np.broadcast_to(np.asarray(one, np.float32), counts.shape[1:]) for one in (dark, flat - dark))
    if not (open_beam > 0).any():
        raise ValueError("the flat field is nowhere brighter than the dark field: are the two swapped?")

    def correct(block: Array, index: int, rows: slice) -> Array:
        with np.errstate(all="ignore"):
            transmission = (block - dark[rows]) / open_beam[rows]
            unusable = ~((transmission > 0) & (transmission < np.inf) & (open_beam[rows] > 0))
            values = -np.log(np.maximum(transmission, _LEAST_TRANSMISSION))
        repaired[index] = int(np.count_nonzero(unusable))
        # With no usable neighbour, a pixel that counted nothing lies behind thick material; one with no flat is dead.
        return filled(
            values,
            unusable,
            np.where(open_beam[rows] > 0, -np.log(np.float32(_LEAST_TRANSMISSION)), 0) if repaired[index] else 0,
        )

    return counts.mapped(correct, halo=1)


def finite(values: Lazy, repaired: dict[int, int]) -> Lazy:
    def correct(block: Array, index: int, rows: slice) -> Array:
        repaired[index] = int(np.count_nonzero(unusable := ~np.isfinite(block)))
        return filled(block.copy(), unusable, 0)

    return values.mapped(correct, halo=1)


def filled(image: Array, unusable: Any, otherwise: Any) -> Array:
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


def without_rings(values: Lazy) -> Lazy:
    """A pixel's constant error shows in the mean of all views as a narrow peak, and becomes a ring. Take it away."""
    from scipy import ndimage

    chosen = np.unique(np.linspace(0, len(values) - 1, 200).astype(int))
    mean: Any = sum(values[int(index)] for index in chosen) / np.float32(len(chosen))
    # A median leaves a steady slope as it is, peaks on it included, so filter the slopes' own median too.
    trend = ndimage.median_filter(np.diff(mean, axis=1, prepend=mean[:, :1]), (1, 9), mode="nearest").cumsum(axis=1)
    level = mean - trend
    errors = level - ndimage.median_filter(level, (1, 9), mode="nearest")
    return values.mapped(lambda block, index, rows: block - errors[rows])
