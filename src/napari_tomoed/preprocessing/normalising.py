"""Each view's own air shows how bright the source was, whatever the flat field says."""

import functools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from ..data.lazy import Array, Lazy
from ..geometry import Geometry
from ..geometry.grid import Floats
from .air import BAND, Air, Indices, bulge, lasting_air, survey, surveyed_views, tile_edges, tiles
from .meters import FixedMeter, SearchingMeter

_SLIGHT = 0.05  # an offset, and its share of the shadow's depth, that needs no more evidence
_BULGE = 0.003  # over the offset, or half that over the depth; a round body five times as wide as the view gives this
_POSSIBLE_BULGE = 0.01  # and one three times as wide this
_PLATE = 0.05  # relative misfit, within which the levels are those of a plate
_NEGLIGIBLE = 1e-4
_STEP_TO_ERROR = 1.15  # for Gaussian noise: σ is 1.05 median steps, and a midmean is 1.09 times as noisy as a mean


def normalised(values: Lazy | Array, geometry: Geometry) -> tuple[Lazy | Array, list[str]]:
    """Line integrals less the level of each view's air, and notes on that. An array is changed in place."""
    views, images = surveyed_views(values.shape), survey(values)
    lasting = lasting_air(images)
    band = _band(lasting.mask.sum(axis=1) if lasting else -images.mean(axis=(0, 2)), values.shape)
    images = images[:, band]
    meter, found = _metered(images, views / len(values), lasting and replace(lasting, mask=lasting.mask[band]))
    seen, airs = np.array([air is not None for air in found]), [air for air in found if air]
    if not airs:
        return values, ["no air was found in the views, so they were not normalised by it"]
    if _may_be_material(images[seen], airs, geometry.select(views[seen]), bool(seen.all())):
        return values, [
            "the views were not normalised: their brightest area is darker than the flat, and may be material"
        ]

    rows, columns = tile_edges(values.shape[1:])
    edges = rows[band.start : band.stop + 1], columns
    source = _Source(meter, edges, views[seen], np.array([air.level for air in airs]), _error(images[seen], airs))
    gaps = "" if seen.all() else "; views with none follow those around them"
    if isinstance(values, Lazy):
        note = f"each view is normalised by its air, which in a sample of {len(airs)} was {_range(source.levels)}"
        return source.taken_from(values), [note + gaps]
    levels = np.array([source.level_of(view, image[source.rows]) for view, image in enumerate(values)])
    if not levels.any():
        return values, []
    values -= levels.astype(np.float32)[:, None, None]
    return values, [f"each view was normalised by its air, which was {_range(levels)}{gaps}"]


def _band(amounts: Indices | Array, shape: tuple[int, ...]) -> slice:
    """The rows of tiles with the most air. The rest of a large view can then stay on disk."""
    height = int(np.clip(BAND * len(amounts) // (shape[1] * shape[2]), 1, len(amounts)))
    first = int(np.convolve(amounts, np.ones(height), "valid").argmax())
    return slice(first, first + height)


def _metered(images: Array, times: Floats, lasting: Air | None) -> tuple[FixedMeter | SearchingMeter, list[Air | None]]:
    if lasting is None:
        return SearchingMeter.fitted(images, times)
    meter = FixedMeter.fitted(images, lasting)
    levels = [meter.read(image, 0) for image in images]
    return meter, [None if np.isnan(level) else replace(lasting, level=level) for level in levels]


def _may_be_material(images: Array, airs: list[Air], geometry: Geometry, in_all: bool) -> bool:
    """A floor that is darker than the flat in every view is either air at another exposure, or material."""
    levels, depth = np.array([air.level for air in airs]), float(np.median([air.depth for air in airs]))
    offset = levels.min()
    if offset <= 0:
        return False
    if _is_plate(levels, geometry):
        return True
    if offset <= _SLIGHT * min(1, depth):
        return False
    masks = np.array([air.mask for air in airs])
    floor = ((images - levels[:, None, None]) * masks).sum(axis=0) / np.maximum(masks.sum(axis=0), 1)
    rise, error = bulge(floor, masks.sum(axis=0) > 0)
    # An offset as deep as the shadow is too much to take away while the noise could hide a bulge.
    unproven = offset > 0.6 * depth and rise + 2 * error > _POSSIBLE_BULGE * offset
    return not in_all or unproven or rise > max(_BULGE * offset, _BULGE * depth / 2, 3 * error)


def _is_plate(levels: Floats, geometry: Geometry) -> bool:
    """The path through a plate is its thickness over the cosine between its normal and the ray."""
    rays = geometry.vectors().source
    rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    normal = np.linalg.lstsq(rays, 1 / levels, rcond=0.1)[0]
    return len(levels) > 3 and np.sqrt(np.mean(np.square(rays @ normal * levels - 1))) < _PLATE


def _error(images: Array, airs: list[Air]) -> float:
    """The noise of a level, from the steps between neighbouring tiles of air."""
    samples = [image[air.mask] for image, air in zip(images, airs, strict=True)][:: 1 + len(airs) // 8]
    errors = [_STEP_TO_ERROR * np.median(np.abs(np.diff(sample))) / np.sqrt(sample.size) for sample in samples]
    return max(float(np.median(errors)), _NEGLIGIBLE)


def _range(levels: Floats) -> str:
    low, high = (f"{100 * np.exp(-level):.1f}%" for level in (levels.max(), levels.min()))
    return f"{low if low == high else f'{low} to {high}'} of the flat field"


@dataclass(frozen=True, eq=False)
class _Source:
    """How much dimmer than the flat field the source was in each view, as a line integral."""

    meter: FixedMeter | SearchingMeter
    edges: tuple[Indices, Indices]  # of the tiles that the meter reads
    views: Indices  # the surveyed ones that have air
    levels: Floats  # of those
    error: float
    known: dict[int, float] = field(default_factory=dict)

    @property
    def rows(self) -> slice:
        return slice(int(self.edges[0][0]), int(self.edges[0][-1]))

    @functools.cached_property
    def _steady_level(self) -> float | None:
        """One level for all views, if they differ by no more than noise; zero, if that is within the noise too."""
        usual = float(np.median(self.levels))
        return None if self.levels.std() > 1.6 * self.error else usual if abs(usual) > 1.5 * self.error else 0.0

    def level_of(self, view: int, band: Array) -> float:
        expected = float(np.interp(view, self.views, self.levels))
        level = self.meter.read(tiles(band, *self.edges), expected)
        level = expected if math.isnan(level) else level
        steady = self._steady_level
        return steady if steady is not None and abs(level - steady) < 5 * self.error else level

    def taken_from(self, values: Lazy) -> Lazy:
        band = self.rows

        def correct(block: Array, view: int, rows: slice) -> Array:
            if view not in self.known:
                inside = rows.start <= band.start and band.stop <= rows.stop
                pixels = block[band.start - rows.start : band.stop - rows.start] if inside else values.read(view, band)
                self.known[view] = self.level_of(view, pixels)
            return block - np.float32(self.known[view]) if self.known[view] else block

        return values.mapped(correct)
