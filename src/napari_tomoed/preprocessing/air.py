"""Where an image shows air: a level floor that reaches its side, and from which a shadow rises.

Images are first averaged into tiles, and are lowest where the beam is brightest, as line integrals are.
The constants were chosen by reasoning, and `benchmarks/intensity.py` checks them on random and measured scans.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..data.lazy import Array, Lazy

type Mask = NDArray[np.bool_]
type Indices = NDArray[np.intp]

BAND = 2**15  # pixels in a row of tiles, at most; all that a view of a large scan needs to read for its air
_TILES = (16, 128)  # narrow, since air is often a thin margin at the sides
_SURVEYED_VALUES, _SURVEYED_VIEWS = 2**23, (5, 32)
_UNEVENNESS = (0.002, 0.006, 0.02)  # of air, over the shadow's depth; scatter gives measured scans up to the last
_CLEAN, _COARSER = 60, ((16, 2), (4, 1))  # below this range over noise, so many tiles are merged
_SHADOW = 4  # tolerances above the air, where a shadow has surely begun
_KNEE = 0.7  # the share of all below that which is air; an even slope gives 0.4, and the bottom of a bowl 0.6


@dataclass(frozen=True, eq=False)
class Air:
    mask: Mask
    level: float
    tolerance: float  # within which the tiles of air agree
    depth: float  # of the deepest shadow


def find_air(image: Array, at_side: bool = True) -> Air | None:
    """A noisy image is searched in larger tiles first."""
    rows, columns = image.shape
    if columns < 4:
        return None
    noise = noise_of(image)
    if np.ptp(image) < _CLEAN * noise:
        for height, width in _COARSER:
            edges = _edges(rows, -(-rows // height)), _edges(columns, columns // width)
            gain = np.sqrt(image.size / (len(edges[0]) - 1) / (len(edges[1]) - 1))
            if gain <= 1 or columns < 16 * width:
                continue
            air = _plateau(tiles(image, *edges), noise / gain, at_side)
            if air:
                return replace(air, mask=air.mask.repeat(np.diff(edges[0]), 0).repeat(np.diff(edges[1]), 1))
    return _plateau(image, noise, at_side)


def _plateau(image: Array, noise: float, at_side: bool) -> Air | None:
    """A part that overfills the detector also has a lowest place, but rises from it at once."""
    ordered = np.sort(image, axis=None)
    depth = float(ordered[-2] - ordered[_strays(ordered.size)])
    tolerances = sorted({max(share * depth, 3 * noise) for share in _UNEVENNESS})
    for tolerance in tolerances:
        if depth <= _SHADOW * tolerance:
            break
        level, count = floor_of(ordered, tolerance)
        needed = _KNEE * ordered.searchsorted(level + _SHADOW * tolerance)
        if count >= needed:
            mask = _in_pairs(np.abs(image - level) <= tolerance)
            if mask.sum() >= needed and (mask[:, [0, -1]].any() or not at_side):
                return Air(
                    mask, level if tolerance == tolerances[0] else floor_of(ordered, tolerances[0])[0], tolerance, depth
                )
    return None


def lasting_air(images: Array) -> Air | None:
    """What is air in all of them. Their mean shows it best, whatever the source did."""
    air = find_air(images.mean(axis=0))
    if air is None:
        return None
    # In the mean of a few views, one shadow may level another.
    levels = np.median(images[:, air.mask], axis=1)
    above = levels - np.quantile(images, 0.05, axis=(1, 2))
    if above.max() > np.median(above) + air.tolerance + 3 * noise_of(images[0]):
        return None
    # A wide plate is a level floor from every side, but only edge-on does all its mass stand above that.
    masses = images.mean(axis=(1, 2)) - levels
    light = masses < masses.max() / 2
    plate = light.any() and air.mask[:, [0, -1]].mean() > 0.7 and levels[light].min() > levels[masses.argmax()] + 1e-4
    return None if plate else air


def bulge(image: Array, mask: Mask) -> tuple[float, float]:
    """How much the floor rises inwards, as a wide round body's shadow does, and the standard error of that."""
    outwards = np.abs(np.nonzero(mask)[1] - (mask.shape[1] - 1) / 2)
    outer = outwards >= np.quantile(outwards, 0.4)  # leaves out the part's fringe
    floor, outwards = image[mask][outer], outwards[outer]
    rise = -np.mean((floor - floor.mean()) * outwards) / max(outwards.std(), 0.5)
    return float(rise), float(floor.std() / np.sqrt(floor.size))


def floor_of(ordered: Array, tolerance: float, fringe: float = 0) -> tuple[float, int]:
    """The level of the lowest cluster of sorted values, and how many lie in it. The share `fringe` may lie lower."""
    level = ordered[max(_strays(len(ordered)), int(fringe * len(ordered)))]
    for _ in range(3):
        first, end = ordered.searchsorted(level - tolerance), ordered.searchsorted(level + tolerance, "right")
        level = ordered[(first + end - 1) // 2]
    quarter = (end - first) // 4
    return float(ordered[first + quarter : end - quarter].mean()), int(end - first)


def noise_of(image: Array) -> float:
    """The standard deviation where the image is smoothest, from the lower quartile of its second differences."""
    bends = np.abs(np.diff(image, 2)).ravel()
    return float(np.partition(bends, bends.size // 4)[bends.size // 4]) / (0.319 * 6**0.5)


def surveyed_views(shape: tuple[int, ...]) -> Indices:
    """As many as are quick to read, from the first to the last."""
    count = int(np.clip(_SURVEYED_VALUES // (shape[1] * shape[2]), *_SURVEYED_VIEWS))
    return np.unique(np.linspace(0, shape[0] - 1, count).round().astype(np.intp))


def survey(images: Lazy | Array) -> Array:
    """The tiles of the surveyed views."""
    edges = tile_edges(images.shape[1:])
    views = images[surveyed_views(images.shape)]
    return np.array([tiles(view if np.isfinite(view).all() else _mended(view), *edges) for view in views])


def tile_edges(shape: tuple[int, ...]) -> tuple[Indices, Indices]:
    rows, columns = shape
    down, across = min(rows, max(_TILES[0], rows * columns // BAND)), min(columns, _TILES[1])
    return _edges(rows, down), _edges(columns, across)


def tiles(image: Array, rows: Indices, columns: Indices) -> Array:
    """The means between these edges."""
    return _averager(tuple(rows.tolist())) @ image @ _averager(tuple(columns.tolist())).T


def _edges(length: int, parts: int) -> Indices:
    return np.arange(parts + 1) * length // parts


@functools.lru_cache(32)
def _averager(edges: tuple[int, ...]) -> Array:
    widths = np.diff(edges)
    return np.repeat(np.diag(1 / widths), widths, axis=1).astype(np.float32)


def _mended(image: Array) -> Array:
    usable = np.isfinite(image)
    return np.where(usable, image, np.median(image[usable]) if usable.any() else 0)


def _strays(count: int) -> int:
    """How many of the lowest tiles may hold hot pixels."""
    return min(count - 1, 1 + count // 200)


def _in_pairs(mask: Mask) -> Mask:
    """Without the tiles that have no neighbour in their row: one column cannot show that it is level."""
    pairs, kept = mask[:, 1:] & mask[:, :-1], np.zeros_like(mask)
    kept[:, 1:] = pairs
    kept[:, :-1] |= pairs
    return kept
