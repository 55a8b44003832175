"""A flat field for a scan that has none, from the air around the part."""

import numpy as np
from numpy.typing import ArrayLike

from ..data.lazy import Array, Lazy
from ..geometry.grid import Floats
from .air import Air, Mask, bulge, find_air, lasting_air, survey, surveyed_views, tile_edges
from .corrections import sample
from .meters import FixedMeter, SearchingMeter

# The beam is a parabola in (row, column) once raised to one of these: itself, a Gaussian, and the cos⁴ law.
_POWERS = (1.0, 0.01, -0.5)
_ORDERS = np.array([(0, 0), (1, 0), (0, 1), (2, 0), (0, 2)])  # of its terms, in row and column
_SIGNIFICANT, _SLIGHT = 4, 1e-3  # a term must be this many standard errors, and this share of the beam
_AT_THE_OUTLINE = 0.3  # of the shadow's depth: so steep a step is the outline of a thin wall
_BULGE = 0.003  # over the shadow's depth; scatter gives measured scans up to 0.002
_FAINTEST = 0.3  # the shadow's depth over the beam's fall; a wide tube's wall leaves less beside its parabola
_NARROWEST = 0.1  # of the columns; less air than that says too little about the middle
_COVERED = 0.05  # the share of views, at most, in which lasting air may be hidden
_DIMMEST = 0.3  # a corner, over the middle; anything darker is taken to be material
_WHITE, _WHITE_IF_FEW = 1.03, 1.6  # a deviation over that of white noise, which chance gives among many or few values


def flat_from_air(counts: Lazy, dark: ArrayLike, stated: bool) -> tuple[Array, str]:
    """The flat field, and a note on it. Images `stated` to be counts may do with one column of air."""
    darks = np.broadcast_to(np.asarray(dark, np.float32), counts.shape[1:])
    images = survey(counts.mapped(lambda block, index, rows: block - darks[rows]))
    if not images.max() > 0:
        raise ValueError("the images are black")
    shadows: Array = -np.log(np.maximum(images, 1e-6 * images.max()))
    beam = _smooth_beam(shadows.mean(axis=0), counts.shape[1:])
    if beam is None:
        beam = _even_beam(shadows, surveyed_views(counts.shape) / len(counts))
    doubt = ""
    if beam is None and stated and counts.shape[2] > 1:
        beam, doubt = _last_column(shadows.mean(axis=0)), ", as at the very edge, which the part may graze"
    if beam is None and _is_blank(sample(counts, 16) - darks):
        beam, doubt = images.mean(keepdims=True)[0], ", since the images show nothing at all"
    if beam is None:
        raise ValueError(
            "the scan is ambiguous: it has no flat field, and shows no even air beside the part. "
            f"Give flats, as images or as the number that air counts (the brightest area has {brightest(counts):.5g}); "
            "or, if these are not counts, values='line integrals'"
        )
    low, high = (f"{value + darks.mean():.5g}" for value in (beam.min(), beam.max()))
    level = high if low == high else f"{high}, falling smoothly to {low}"
    return (beam + darks).astype(np.float32), f"there is no flat field, so air was taken to count {level}{doubt}"


def brightest(counts: Lazy) -> float:
    return float(np.quantile(survey(counts), 0.995))


def _is_blank(views: Array) -> bool:
    """Whether they differ from one level by white noise at most, even when averaged by view, by row or by column."""
    noise = np.diff(views, axis=2).std(dtype=float) / np.sqrt(2) if views.shape[2] > 1 else 0
    means = [views, *(views.mean(axis=axes, dtype=float) for axes in ((1, 2), (0, 2), (0, 1)))]
    slack = [_WHITE, *[_WHITE_IF_FEW] * 3]
    return all(m.std() <= most * noise * np.sqrt(m.size / views.size) for m, most in zip(means, slack, strict=True))


def _last_column(shadow: Array) -> Floats | None:
    """The beam at a side where the shadow ends within the outermost column."""
    for edge, second in np.median(shadow[:, [[0, 1], [-1, -2]]], axis=0):
        if second - edge > _AT_THE_OUTLINE * np.ptp(shadow) and edge <= np.quantile(shadow, 2 / shadow.shape[1]):
            return np.exp(-np.array([edge]))
    return None


def _even_beam(shadows: Array, times: Floats) -> Floats | None:
    lasting = lasting_air(shadows)
    if lasting:
        meter = FixedMeter.fitted(shadows, lasting)
        uneven = np.mean([np.isnan(meter.read(shadow, 0)) for shadow in shadows]) > _COVERED
        return None if uneven or not _is_level(shadows.mean(axis=0), lasting) else np.exp(-np.array([lasting.level]))
    found = SearchingMeter.fitted(shadows, times)[1]
    airs = [air for shadow, air in zip(shadows, found, strict=True) if air and _is_level(shadow, air)]
    if len(airs) <= max(1, sum(map(bool, found)) / 2):
        return None
    # The faces of a wide box are level too, but not all as bright as the brightest place.
    levels = [air.level for air in airs]
    alike = all(found) or max(levels) - np.quantile(shadows, 0.002) < 2 * np.median([air.tolerance for air in airs])
    return np.exp(-np.median(levels, keepdims=True)) if alike else None


def _is_level(shadow: Array, air: Air) -> bool:
    rise, error = bulge(shadow, air.mask)
    return abs(rise) < max(_BULGE * air.depth, 3 * error)


def _smooth_beam(shadow: Array, shape: tuple[int, ...]) -> Floats | None:
    """A beam that falls off to its edges, pixel by pixel. None if the air shows no such thing."""
    if shadow.shape[1] < 16:
        return None
    centres = [(edges[:-1] + edges[1:]) / edges[-1] - 1 for edges in tile_edges(shape)]
    terms = np.stack([np.outer(centres[0] ** down, centres[1] ** across) for down, across in _ORDERS], axis=-1)
    scale = float(np.exp(-np.quantile(shadow, 0.02)))
    bright = np.exp(-shadow.astype(float)) / scale

    fits = [fit for power in _POWERS if (fit := _parabola(terms, bright, power))]
    if not fits:
        return None
    _, power, weights = min(fits, key=lambda fit: fit[0])
    rows, columns = np.ix_(*((2 * np.arange(count) + 1) / count - 1 for count in shape))
    surface = sum(
        weight * rows**down * columns**across for weight, (down, across) in zip(weights, _ORDERS, strict=True)
    )
    return scale * _undone(np.asarray(surface), power)


def _parabola(terms: Floats, bright: Floats, power: float) -> tuple[float, float, Floats] | None:
    """Its misfit, `power` and weights, if dividing by it leaves level air, and enough of that to tell the curve."""
    target = (bright**power - 1) / power
    mask = _grown(terms, target)
    for _ in range(2):
        weights = _fit(terms, target, mask)
        beam = _undone(terms @ weights, power)
        if not weights[1:].any() or beam.min() < _DIMMEST * beam.max():
            return None
        levelled = np.log(beam / bright).astype(np.float32)
        air = find_air(levelled)
        if air is None:
            return None
        inner = np.pad(air.mask, [(0, 0), (1, 1)], "edge")
        mask = air.mask & inner[:, 2:] & inner[:, :-2]  # without the part's fringe
        if mask.any(axis=0).sum() < max(6, _NARROWEST * mask.shape[1]):
            return None
    if not air or not _is_level(levelled, air) or air.depth < _FAINTEST * np.ptp(np.log(beam)):
        return None
    return float(np.median(np.abs(levelled[mask])) / mask.sum() ** 2), power, weights


def _undone(target: Floats, power: float) -> Floats:
    return np.maximum(1 + power * target, 1e-2) ** (1 / power)


def _grown(terms: Floats, target: Floats) -> Mask:
    """The tiles that are no darker than a parabola through them, beginning with those at the sides."""
    mask, margin = np.zeros(target.shape, bool), max(3, target.shape[1] // 24)
    mask[:, :margin] = mask[:, -margin:] = True
    for _ in range(20):
        darker = terms @ np.linalg.lstsq(terms[mask], target[mask], rcond=None)[0] - target
        mask, last = darker < 3 * np.median(np.abs(darker[mask])) + 2e-4, mask
        if np.array_equal(mask, last):
            break
    return mask


def _fit(terms: Floats, target: Floats, mask: Mask) -> Floats:
    """The weights of those terms for which the air gives evidence. No beam is brighter at both edges than between."""
    spans = np.array([np.ptp(terms[mask][:, term]) for term in (1, 2)])
    used = ((_ORDERS == 0) | (spans > 1)).all(axis=1)  # air in one half says little of the other
    used[3] &= len(target) > 2
    while True:
        weights, errors, known = np.zeros(len(_ORDERS)), np.zeros(len(_ORDERS)), terms[mask][:, used]
        inverse = np.linalg.pinv(known.T @ known)
        weights[used] = inverse @ known.T @ target[mask]
        errors[used] = np.std(terms[mask] @ weights - target[mask]) * np.sqrt(np.diag(inverse))
        sizes = np.where(_ORDERS.sum(axis=1) == 2, -weights, np.abs(weights))
        evidence = np.where(used, sizes / (_SIGNIFICANT * errors + _SLIGHT), np.inf)[1:]
        if evidence.min() >= 1:
            return weights
        used[1 + evidence.argmin()] = False
