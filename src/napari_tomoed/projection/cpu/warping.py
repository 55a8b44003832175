"""The CPU twin of `detector.warp` and `warp_back`, which in torch use one core and share no weights between views."""

import math

import numba
import numpy as np
from numba import prange

from ...data import Array
from .threads import LOCK, inlined, parallel, serial

_VIEWS_AT_ONCE = 6  # that share a pixel's weights; more would crowd the cache
_BEND = -0.75  # of Keys's cubic, as in torch
single = np.float32
type Tap = tuple[np.uint64, np.float32]


@inlined
def _tap(position: float, index: int, count: int) -> Tap:
    """Where to read for pixel `index`, and its weight; zero outside the image."""
    d = abs(position - index)
    weight = ((_BEND + 2) * d - _BEND - 3) * d * d + 1 if d < 1 else _BEND * (d - 1) * (d - 2) * (d - 2)
    return np.uint64(min(max(index, 0), count - 1)), single(weight if 0 <= index < count else 0)


@inlined
def _taps(centred: float, count: int) -> tuple[Tap, Tap, Tap, Tap]:
    """Along one axis, for a coordinate that runs from −1 to 1."""
    at = ((centred + 1) * count - 1) / 2
    i = math.floor(at)
    return _tap(at, i - 1, count), _tap(at, i, count), _tap(at, i + 1, count), _tap(at, i + 2, count)


@serial
def _exchange_views(forward: bool, upright: Array, images: Array, samples: Array) -> None:
    for row in range(images.shape[1]):
        for column in range(images.shape[2]):
            down = _taps(samples[row, column, 1], upright.shape[1])
            (a, wa), (b, wb), (c, wc), (d, wd) = _taps(samples[row, column, 0], upright.shape[2])
            for view in range(len(images)):
                total, value = single(0), images[view, row, column]
                for j, weight in down:
                    line = upright[view, j]
                    if forward:
                        total += weight * (wa * line[a] + wb * line[b] + wc * line[c] + wd * line[d])
                    else:
                        share = weight * value
                        line[a] += wa * share
                        line[b] += wb * share
                        line[c] += wc * share
                        line[d] += wd * share
                if forward:
                    images[view, row, column] = total


@parallel
def _exchange(forward: bool, upright: Array, images: Array, samples: Array, at_once: int) -> None:
    for task in prange((len(images) + at_once - 1) // at_once):
        first, end = np.int64(task) * at_once, (np.int64(task) + 1) * at_once
        _exchange_views(forward, upright[first:end], images[first:end], samples[first % len(samples)])


def exchange(forward: bool, upright: Array, images: Array, samples: Array) -> None:
    """Set `images` from `upright`, or add them to it. `samples` holds the points of each view, or of all at once."""
    threads = numba.get_num_threads()
    tasks = threads * math.ceil(len(images) / (threads * _VIEWS_AT_ONCE))
    with LOCK:
        _exchange(forward, upright, images, samples, math.ceil(len(images) / tasks) if len(samples) == 1 else 1)
