"""From the difference to a list of flaws."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from ..data import Array
from ..geometry.grid import Floats, Grid
from .difference import Difference
from .model import Model
from .results import Defect, Kind
from .scoring import EXTRA, Chance
from .voxels import Mask, Window, axes_of, diameter_of, in_voxels, side_of, smoothed

_FAINT = 0.04  # of the material's attenuation: flaws are apart where less lies between them
_SUMMIT = 0.35  # of a flaw's height: they are apart there too
_NEIGHBOURS = np.ones((3, 3, 3))
_BEYOND = 1 / 3  # of a flaw's material, at least, lies beyond the tolerance
_NEGLIGIBLE = 0.34  # of the smallest flaw's volume, or in one slice of its area
_SIGNS: dict[Kind, int] = {"missing": -1, "extra": 1}


def defects(
    found: Difference, kept: Array, overshoot: Array, chance: Chance, threshold: float, to_cad: Floats | None
) -> tuple[Defect, ...]:
    """Those that score at least `threshold`.

    `overshoot` scores how far the surface lies beyond the tolerance, with its sign. The fit of the surface leaves the
    share `kept` of a flaw's score, and `chance` assumes so.
    """
    model, grid = found.model, found.model.grid
    beyond, whole = found.beyond(), found.flaws + found.shape.change + model.stretch * model.steepness
    shown = smoothed(beyond, side_of(grid) / 2, grid) / model.contrast
    listed = []
    for kind, sign in _SIGNS.items():
        displaced = sign * overshoot >= threshold
        for window, inside in _regions(np.where(_with_gaps_closed(displaced, model), np.inf, sign * shown)):
            flaw, excess = (np.maximum(sign * values[window], 0) * inside for values in (found.flaws, beyond))
            counted = flaw if excess.sum() >= _BEYOND * flaw.sum() else excess
            scores = _scores(found, window, kept[window] * counted, sign) * inside
            if displaced[window][inside].any():
                scores = np.maximum(scores, sign * overshoot[window] * inside)
                flaw = np.maximum(sign * whole[window], 0) * inside
            diameter = diameter_of(float((flaw / model.contrast[window]).sum()), grid)
            if scores.max() < threshold or (diameter / model.smallest) ** len(axes_of(grid)) < _NEGLIGIBLE:
                continue
            centre = grid.cropped(*window).origin + np.multiply(ndimage.center_of_mass(flaw), grid.voxel_size)
            if kind == "extra":  # it may be denser than the part, and so smaller than its attenuation suggests
                diameter = min(diameter, _width(flaw, grid))
            position = model.match.in_part(centre)
            in_cad = None if to_cad is None else tuple((to_cad @ (*position, 1))[:3].tolist())
            defect = Defect(tuple(position.tolist()), in_cad, diameter, kind, 1 - chance.of(float(scores.max())))
            listed.append((scores.max(), defect))
    return tuple(defect for _, defect in sorted(listed, key=lambda pair: -pair[0]))


def _with_gaps_closed(mask: Mask, model: Model) -> Mask:
    return ndimage.maximum_filter(mask, 2 * np.ceil(in_voxels(model.smallest, model.grid)).astype(int) + 1)


def _width(flaw: Array, grid: Grid) -> float:
    """The diameter of a ball, or a disc, that spreads as far from its middle."""
    count, places = len(axes_of(grid)), np.argwhere(flaw) * grid.voxel_size
    variance = np.trace(np.cov(places.T, aweights=flaw[flaw > 0], ddof=0)) + count * side_of(grid) ** 2 / 12
    return 2 * float(np.sqrt(variance * (count + 2) / count))


def _regions(heights: Array) -> Iterator[tuple[Window, Mask]]:
    """Those that are more than faint. One whose summits stand apart is shared out among them."""
    labels, _ = ndimage.label(heights > _FAINT, _NEIGHBOURS)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        window = tuple(slice(max(0, span.start - 2), span.stop + 2) for span in box)
        own = labels[window] == number
        inside = ndimage.binary_dilation(own) & (own | (labels[window] == 0))
        summits, count = ndimage.label(own & (heights[window] >= _SUMMIT * heights[window][own].max()), _NEIGHBOURS)
        nearest = summits[tuple(ndimage.distance_transform_edt(summits == 0, return_indices=True)[1])]
        yield from ((window, inside & (nearest == summit + 1)) for summit in range(count))


def _scores(found: Difference, window: Window, flaw: Array, sign: int) -> Array:
    """The matched filter's scores with this flaw left in the scan, and all others taken out."""
    own = np.zeros_like(flaw)
    if flaw.any():
        shadow = found.model.rays(found.model.grid.cropped(*window))(flaw)
        own = found.model.straight.T(found.filter.filtered(shadow))[window] / found.filter.deviations[window]
    return (own + sign * found.scores[window]) * np.float32((EXTRA if sign > 0 else 1) / found.spread)
