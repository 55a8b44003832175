"""From a matched scan to pass, fail or undecided."""

import numpy as np

from ..data import Array, Volume
from ..geometry.grid import Floats
from ..progress import Progress, Steps, stages
from .defects import defects
from .difference import Difference
from .model import Model
from .results import Defect, Inspection, Outcome
from .scoring import Chance
from .sensitivity import Sensitivity, sensitivity
from .surface import deviation
from .voxels import axes_of, side_of, smoothed

_STAGES = stages(surface=2, search=3, sensitivity=1)
_LEAST_VIEWS = 2  # that must see a place, for a flaw there to have a position
_UNEXPLAINED = 2  # times the noise: a larger residual is an error of the model
_RULED_OUT = 2  # deviations below a flaw's usual score, which it falls short of once in 44
_DOUBTFUL = 0.3  # the chance that noise makes such a flaw somewhere: it fails no part, but is listed unless one passes
_SURFACE_MARGIN = 4  # deviations of the surface's noise, by which it must exceed the tolerance
_STRAY = 2.5  # times the threshold: so clear a mark in one image is not noise


def judged(model: Model, false_calls: float, to_cad: Floats | None) -> Steps[Inspection]:
    match = model.match
    yield Progress("Fitting the surface", 0)
    found = Difference(model)
    chance = Chance(found.filter)
    threshold = chance.threshold(false_calls)
    listed = min(threshold, chance.threshold(_DOUBTFUL))
    if match.belongs:
        yield from _STAGES["search"].run(found.search(listed))
    yield Progress("Working out what the scan could show", _STAGES["sensitivity"].start)
    limits = sensitivity(found, threshold)

    stretch = _stretch(model)
    moved = (deviation(found.shape.moved, model) + stretch) * model.at_surface
    overshoot = (moved - moved.clip(-model.tolerance, model.tolerance)) / np.maximum(limits.surface_noise, 1e-6)
    flaws = defects(found, limits.kept, overshoot * (threshold / _SURFACE_MARGIN), chance, listed, to_cad) if match.belongs else ()
    clear = tuple(flaw for flaw in flaws if flaw.confidence >= 1 - false_calls)
    outcome, cause = _outcome(found, clear, limits, threshold)

    def layer(values: Array) -> Volume:
        volume = Volume(values, np.divide(model.grid.voxel_size, match.scale), match.in_part(model.grid.offset))
        volume.to_cad = to_cad
        return volume

    difference = found.shape.change.clip(max=np.maximum(model.contrast - model.nominal, 0))
    difference = np.maximum(difference + smoothed(found.flaws, side_of(model.grid) / 2, model.grid), -model.nominal)
    return Inspection(
        outcome,
        cause,
        () if outcome == "pass" else flaws,
        match.pose,
        volume=layer(model.nominal + difference),
        difference=layer(difference),
        deviation=layer(moved + deviation(found.flaws, model) * model.at_surface),
        detectable=layer(limits.detectable),
        measured=match.scan,
        expected=match.scan.changed(match.expected),
    )


def _stretch(model: Model) -> Array:
    """How far the part's scale moves its surface outwards."""
    places = [model.grid.coordinates()[axis] for axis in axes_of(model.grid)]
    outwards = -model.slope / np.maximum(model.steepness, 1e-12)
    heights = sum(normal * (place - place.mean()) for normal, place in zip(outwards, places, strict=True))
    return np.asarray((1 - 1 / model.match.scale) * heights, np.float32)


def _outcome(found: Difference, flaws: tuple[Defect, ...], limits: Sensitivity, threshold: float) -> tuple[Outcome, str]:
    model, detectable = found.model, limits.detectable
    if not model.match.belongs:
        return "undecided", model.match.cause
    if flaws:
        count = "One flaw was found" if len(flaws) == 1 else f"{len(flaws)} flaws were found, the clearest being"
        return "fail", f"{count}: {flaws[0]}."
    unseen = np.mean(model.views_seeing[model.solid] < _LEAST_VIEWS)
    if unseen:
        share = f"{100 * unseen:.2g}%" if unseen < 0.995 else "all"
        return "undecided", f"The scan does not cover the part: {share} of it shows in fewer than {_LEAST_VIEWS} views."
    if found.strongest_mark() > _STRAY * threshold:
        return "undecided", "The result does not explain the scan: an image shows something that no flaw accounts for."
    worst = float(detectable.max())
    if worst <= model.smallest:
        seen = -found.filter(found.shape.residual + model.A(limits.kept * found.beyond())) / found.spread
        doubt = np.where(model.core, seen - limits.scores, -np.inf)
        if doubt.max() > -_RULED_OUT:
            index = np.unravel_index(np.argmax(doubt), doubt.shape)
            place = model.match.in_part(model.grid.origin + np.multiply(index, model.grid.voxel_size))
            return "undecided", f"The scan is not sensitive enough to tell noise from a flaw at {place.round(1)}."
        return "pass", f"No flaw was found, and one of {worst:.2g} mm would have shown anywhere in the part."
    share = np.mean(detectable[model.solid] > model.smallest)
    lack = f"a flaw of {model.smallest:g} mm could hide in {100 * share:.2g}% of the part, and at worst one of {worst:.3g} mm"
    misfit = found.spread * found.trust.misfit(found.filter.weights)
    if misfit > _UNEXPLAINED:
        return "undecided", f"The result does not explain the scan, but leaves {misfit:.1f} times its noise: {lack}."
    return "undecided", f"The scan is not sensitive enough: {lack}. Take more views or more photons."
