"""What the grey values of an electron tilt series mean. They come with no flat field, and often with an offset.

Vacuum is the brightest level of a bright-field series, whose values are counts. It is the darkest level of a
dark-field series, whose values above it grow with the mass as line integrals do.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ...data.lazy import Array, Lazy
from ...geometry.grid import Floats
from ...preprocessing.air import find_air, survey, surveyed_views
from ...preprocessing.counts import are_counts
from ..raw import Images

_SLIGHT = 0.02  # of the values' range
_FOLLOWS = 0.8  # the correlation of a level with the tilt, from which it is that of a slab
_CENTRED = 0.25  # standard deviations, within which a mean was set to zero
_GIVE_VACUUM = "For bright field give flats, the number that vacuum counts"
_GIVE_ZERO = "For bright field give import_scan darks, the value that no electrons would have"


def unsigned_offset(stored: Lazy, kind: np.dtype) -> int:
    """Microscopes fit unsigned values into a signed type by taking off half its range. Zero if that was not done."""
    if kind.kind != "i":
        return 0
    half = -int(np.iinfo(kind).min)
    views = survey(stored)
    below_zero = views.min() < -max(
        0.1 * float(np.ptp(views)), half / 32
    )  # by more than noise or a dark field explains
    return half if below_zero and abs(views.mean()) > _CENTRED * views.std() else 0


@dataclass(frozen=True, eq=False)
class TiltImages(Images):
    tilts: Floats = field(kw_only=True)

    def judged(self) -> tuple[Images, list[str]]:
        """By the level background beside the specimen, which is vacuum or a support film. A mere slab is refused.

        A film or slab grows thicker as it tilts: darker in bright field, and brighter in dark field.
        """
        views, tilts = survey(self.stack), self.tilts[surveyed_views(self.stack.shape)]
        slight = _SLIGHT * float(np.ptp(views))
        negative = bool(views.min() < -slight)
        floors, ceilings = _floors(views), -_floors(-views)
        on_dark, on_bright = (np.isfinite(levels).mean() > 0.5 for levels in (floors, ceilings))
        if on_bright and not on_dark and _trend(ceilings, tilts, slight) <= 0:
            if negative:
                raise _ambiguous(
                    "it looks like bright field, but has negative values, so its zero is unknown", negative
                )
            if _trend(ceilings, tilts, slight):
                return self._over_film(self._for_each_view(ceilings, tilts))
            return replace(self, counts=True), []
        if on_dark and not on_bright and _trend(floors, tilts, slight) >= 0:
            if np.nanmax(np.abs(floors)) < slight / 4:
                return super().judged()
            return self._above(self._for_each_view(floors, tilts))
        trend = _trend(views.mean(axis=(1, 2)), tilts, slight)
        if trend:
            look = "brightens with the tilt as in dark" if trend > 0 else "darkens with the tilt as in bright"
            raise _ambiguous(f"it shows no vacuum, and {look} field", negative)
        if negative:
            raise _ambiguous("it shows no vacuum, and has negative values", negative)
        return super().judged()

    def _for_each_view(self, levels: Floats, tilts: Floats) -> Array:
        """Interpolated between the tilts that showed one."""
        seen = np.flatnonzero(np.isfinite(levels))
        seen = seen[np.argsort(tilts[seen])]
        return np.interp(self.tilts, tilts[seen], levels[seen]).astype(np.float32)

    def _over_film(self, levels: Array) -> tuple[Images, list[str]]:
        stack = self.stack.mapped(lambda block, index, rows: block / levels[index])
        note = "the series was taken as bright field on a support film, which stands in for the flat field"
        return replace(self, stack=stack, flat=1.0, counts=True), [note]

    def _above(self, levels: Array) -> tuple[Images, list[str]]:
        stack = self.stack.mapped(lambda block, index, rows: block - levels[index])
        if are_counts(stack):
            raise _ambiguous("its dark sides may be vacuum or an aperture's shadow", negative=False)
        note = f"the series was taken as dark field, and its background of about {np.median(levels):.5g} was subtracted"
        return replace(self, stack=stack, counts=False), [note]


def _floors(views: Array) -> Floats:
    """The level floor at the side of each view, or NaN."""
    return np.array([air.level if air else np.nan for air in map(find_air, views)])


def _trend(levels: Floats | Array, tilts: Floats, slight: float) -> int:
    """1 if the levels rise with the path through a slab, −1 if they fall, and else 0."""
    known = np.isfinite(levels)
    levels, slant = levels[known], np.sin(np.deg2rad(tilts[known])) ** 2
    if np.ptp(levels) <= slight or np.ptp(slant) < 1e-3:
        return 0
    correlation = np.corrcoef(levels, slant)[0, 1]
    return int(np.sign(correlation)) if abs(correlation) > _FOLLOWS else 0


def _ambiguous(cause: str, negative: bool) -> ValueError:
    return ValueError(
        f"the tilt series is ambiguous: {cause}. {_GIVE_ZERO if negative else _GIVE_VACUUM}; "
        "or take the values as they are with values='line integrals'"
    )
