"""Each view's own air shows how bright the source was, whatever the flat field says."""

from dataclasses import dataclass, field

import numpy as np

from ..geometry import Geometry
from ..grid import Floats
from ..lazy import Array, Lazy
from .air import BAND, Air, Indices, Mask, find_air, floor_of, survey, surveyed_views, tile_edges, tiles

# Air that comes and goes may be a wall of even thickness instead. It is believed if it is darker than another
# view by no more than a source flickers and fades in a scan, nor by over a share of its own view's shadow.
_FLICKER, _FADING, _OF_SHADOW = 0.08, 0.3, 0.25
_SLIGHT = 0.05  # an offset, and its share of the shadow's depth, that needs no more evidence
_BULGE = 0.004  # over the offset; a round body six times as wide as the detector gives this
_PLATE = 0.05  # relative misfit, within which the levels are those of a plate
_NEGLIGIBLE = 1e-4
_STEP_TO_ERROR = 1.15  # for Gaussian noise: σ is 1.05 median steps, and a midmean is 1.09 times as noisy as a mean


def normalised(values: Lazy | Array, geometry: Geometry) -> tuple[Lazy | Array, list[str]]:
    """Line integrals less the level of each view's air, and notes on that. An array is changed in place."""
    views, images = surveyed_views(values.shape), survey(values)
    lasting = find_air(images.mean(axis=0))
    found = [lasting] * len(views) if lasting else passing_air(images, views / len(values))
    if not any(found):
        return values, ["no air was found in the views, so they could not be normalised by it"]
    meter = _Meter.fitted(values.shape, images, found, lasting)
    levels = np.array([meter.read(image[meter.band])[0] for image in images])
    seen = np.array([air is not None for air in found]) & ~np.isnan(levels)
    airs = [air for air, used in zip(found, seen, strict=True) if air and used]
    if not airs or not _is_air(images[seen], levels[seen], airs, geometry.select(views[seen]), bool(seen.all())):
        return values, ["the brightest area is darker than the flat field and may be material, so it was left so"]

    source = _Source.fitted(meter, views[seen], images[seen], levels[seen])
    if isinstance(values, Lazy):
        known = [source.level_of(int(view), image[meter.band]) for view, image in zip(views, images, strict=True)]
        note = f"each view is normalised by its air, which in {len(views)} of them is {_range(known)}"
        return source.taken_from(values), [note]
    known = [source.level_of(view, meter.tiles(image[meter.rows])) for view, image in enumerate(values)]
    if not any(known):
        return values, []
    values -= np.array(known, np.float32)[:, None, None]
    gaps = "" if seen.all() else "; views with no air follow those around them"
    return values, [f"each view was normalised by its air, which was {_range(known)}{gaps}"]


def passing_air(images: Array, times: Floats) -> list[Air | None]:
    """Each image's own air, where no tile is air in all. `times` run from 0 to 1."""
    floors = np.quantile(images, 0.02, axis=(1, 2))

    def believed(air: Air | None, time: float) -> Air | None:
        if air is None:
            return None
        allowed = np.minimum(_FLICKER + _FADING * np.abs(times - time), _OF_SHADOW * air.depth)
        return air if air.level - air.tolerance <= (floors + allowed).min() else None

    return [believed(find_air(image), time) for image, time in zip(images, times, strict=True)]


def _is_air(images: Array, levels: Floats, airs: list[Air], geometry: Geometry, always: bool) -> bool:
    """A floor that is darker than the flat in every view is either air at another exposure, or material."""
    offset = levels.min()
    if offset <= 0:
        return True
    if _is_plate(levels, geometry):
        return False
    if offset <= _SLIGHT * min(1, np.median([air.depth for air in airs])):
        return True
    masks = np.array([air.mask for air in airs])
    return always and not _bulges(images - levels[:, None, None], masks, _BULGE * offset)


def _is_plate(levels: Floats, geometry: Geometry) -> bool:
    """The path through a plate is its thickness over the cosine between its normal and the ray."""
    rays = geometry.vectors().source
    rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    normal = np.linalg.lstsq(rays, 1 / levels, rcond=0.1)[0]
    return len(levels) > 3 and np.sqrt(np.mean(np.square(rays @ normal * levels - 1))) < _PLATE


def _bulges(images: Floats, masks: Mask, least: float) -> bool:
    """Whether the floor rises towards the middle, as the shadow of a wide round body does."""
    counts = masks.sum(axis=0)
    used = counts > 0
    floor = (images * masks).sum(axis=0)[used] / counts[used]
    inwards = -np.abs(np.nonzero(used)[1] - (used.shape[1] - 1) / 2)
    rise = np.mean(floor * (inwards - inwards.mean())) / max(inwards.std(), 0.5)
    return bool(rise > max(least, 3 * floor.std() / np.sqrt(floor.size)))


def _range(levels: list[float]) -> str:
    low, high = (f"{100 * np.exp(-level):.1f}%" for level in (max(levels), min(levels)))
    return f"{low if low == high else f'{low} to {high}'} of the flat field"


@dataclass(frozen=True, eq=False)
class _Meter:
    """Reads the level of a view's air in one band of rows, so that the rest of a large view may stay on disk."""

    band: slice  # of the rows of tiles
    edges: tuple[Indices, Indices]  # of its tiles, in pixels
    mask: Mask | None  # its tiles that are air in all surveyed views; with none, each view is searched
    tolerance: float

    @classmethod
    def fitted(cls, shape: tuple[int, ...], images: Array, found: list[Air | None], lasting: Air | None) -> "_Meter":
        rows, columns = tile_edges(shape[1:])
        height = int(np.clip(BAND * (len(rows) - 1) // (shape[1] * shape[2]), 1, len(rows) - 1))
        amounts = np.sum([air.mask.sum(axis=1) for air in found if air], axis=0)
        first = int(np.convolve(amounts, np.ones(height), "valid").argmax())
        band, edges = slice(first, first + height), (rows[first : first + height + 1], columns)
        if not lasting:
            return cls(band, edges, None, 0)
        air = images[:, band][:, lasting.mask[band]]
        scatter = 1.483 * np.median(np.abs(air - np.median(air, axis=1, keepdims=True)))
        return cls(band, edges, lasting.mask[band], max(lasting.tolerance, 3 * float(scatter)))

    @property
    def rows(self) -> slice:
        return slice(int(self.edges[0][0]), int(self.edges[0][-1]))

    def tiles(self, pixels: Array) -> Array:
        return tiles(pixels, *self.edges)

    def read(self, band: Array) -> tuple[float, float]:
        """The level, or NaN if the air is covered; and how much darker than expected it may be."""
        if self.mask is None:
            air = find_air(band)
            return (air.level, min(_FLICKER, _OF_SHADOW * air.depth)) if air else (np.nan, 0)
        ordered = np.sort(band[self.mask])
        level, count = floor_of(ordered, self.tolerance)
        return (level, np.inf) if 4 * count > len(ordered) else (np.nan, 0)

    def error(self, bands: Array) -> float:
        """The noise of a level, from the steps between neighbouring tiles of air."""
        errors = []
        for band in bands[:: 1 + len(bands) // 8]:
            found = find_air(band) if self.mask is None else None
            air = band[found.mask if found else self.mask]
            errors.append(_STEP_TO_ERROR * np.median(np.abs(np.diff(air))) / np.sqrt(air.size))
        return float(np.median(errors))


@dataclass(frozen=True, eq=False)
class _Source:
    """How much dimmer than the flat field the source was in each view, as a line integral."""

    meter: _Meter
    views: Indices  # the surveyed ones that have air
    levels: Floats  # of those
    usual: float
    ignored: float  # a level this near the usual one is noise, which a steady scan is spared
    known: dict[int, float] = field(default_factory=dict)

    @classmethod
    def fitted(cls, meter: _Meter, views: Indices, images: Array, levels: Floats) -> "_Source":
        error, usual = max(meter.error(images[:, meter.band]), _NEGLIGIBLE), float(np.median(levels))
        steady = levels.std() < 1.6 * error
        return cls(meter, views, levels, usual if abs(usual) > 1.5 * error else 0, 5 * error if steady else 0)

    def level_of(self, view: int, band: Array) -> float:
        expected = float(np.interp(view, self.views, self.levels))
        level, allowed = self.meter.read(band)
        level = level if level <= expected + allowed else expected
        return level if abs(level - self.usual) > self.ignored else self.usual

    def taken_from(self, values: Lazy) -> Lazy:
        band = self.meter.rows

        def correct(block: Array, view: int, rows: slice) -> Array:
            if view not in self.known:
                inside = rows.start <= band.start and band.stop <= rows.stop
                pixels = block[band.start - rows.start : band.stop - rows.start] if inside else values.read(view, band)
                self.known[view] = self.level_of(view, self.meter.tiles(pixels))
            return block - np.float32(self.known[view]) if self.known[view] else block

        return values.mapped(correct)
