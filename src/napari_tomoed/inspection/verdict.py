"""From a matched scan to pass, fail or undecided."""

import numpy as np

from ..data import Array, Volume
from ..geometry.grid import Floats
from ..progress import Progress, Steps, stages
from .defects import defects
from .difference import Difference
from .locating.finding import NOT_THIS_PART
from .model import Model
from .results import LEAST_VIEWS, Defect, Inspection, Outcome, described
from .scoring import Chance
from .sensitivity import Sensitivity, sensitivity
from .surface import deviation
from .voxels import side_of, smoothed

_STAGES = stages(surface=2, search=3, sensitivity=1)
_UNEXPLAINED = 2  # times the noise: a larger residual is an error of the model
_RULED_OUT = 2  # deviations below a flaw's usual score, which it falls short of once in 44
_DOUBTFUL = 0.3  # the chance that noise makes such a flaw somewhere: it fails no part, but is listed unless one passes
_SURFACE_MARGIN = 4  # deviations of the surface's noise, by which it must exceed the tolerance
_SURFACE_ERROR = 0.06  # of a move of the surface, which is fitted to first order only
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

    moved = (deviation(found.shape.moved, model) + model.stretch) * model.at_surface
    overshoot = _overshoot(moved, limits.surface_noise, model)
    surface_scores = overshoot * (threshold / _SURFACE_MARGIN)
    flaws = defects(found, limits.kept, surface_scores, chance, listed, to_cad) if match.belongs else ()
    clear = tuple(flaw for flaw in flaws if flaw.confidence >= 1 - false_calls)
    outcome, cause = _outcome(found, clear, limits, overshoot, threshold)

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


def _overshoot(moved: Array, noise: Array, model: Model) -> Array:
    """How far the surface lies beyond its limits, in deviations of its uncertainty."""
    inwards, outwards = model.limits
    uncertainty = np.hypot(noise, _SURFACE_ERROR * moved) + np.float32(1e-9)
    return np.asarray((moved - moved.clip(-inwards, outwards)) / uncertainty, np.float32)


def _outcome(
    found: Difference, flaws: tuple[Defect, ...], limits: Sensitivity, overshoot: Array, threshold: float
) -> tuple[Outcome, str]:
    if not found.model.match.belongs:
        return "undecided", f"{NOT_THIS_PART.capitalize()}: {found.model.match.cause}."
    if flaws:
        count = "One flaw was found" if len(flaws) == 1 else f"{len(flaws)} flaws were found, of which the clearest is"
        return "fail", f"{count}: {flaws[0]}."
    doubt = (
        _uncovered(found.model)
        or _unexplained(found, limits, threshold)
        or _insensitive(found.model, limits)
        or _suspicious(found, limits, overshoot)
    )
    if doubt:
        return "undecided", doubt
    return "pass", f"No flaw was found, and the scan can show one of {limits.detectable.max():.2f} mm anywhere."


def _uncovered(model: Model) -> str:
    unseen = np.mean(model.views_seeing[model.solid] < LEAST_VIEWS)
    if not unseen:
        return ""
    return f"The scan does not cover the part: {100 * unseen:.3g}% of it shows in fewer than {LEAST_VIEWS} views."


def _unexplained(found: Difference, limits: Sensitivity, threshold: float) -> str:
    """An error of the model matters only if it hides flaws, or is a mark of its own."""
    if found.strongest_mark() > _STRAY * threshold:
        return "The result does not explain the scan: an image shows something that no flaw accounts for."
    misfit = found.spread * found.errors.misfit(found.trust)
    if misfit > _UNEXPLAINED and limits.detectable.max() > found.model.smallest:
        return f"The result does not explain the scan: it leaves {misfit:.1f} times the noise, which could hide a flaw."
    return ""


def _insensitive(model: Model, limits: Sensitivity) -> str:
    share = np.mean(limits.detectable[model.solid] > model.smallest)
    if not share:
        return ""
    return (
        f"The scan is not sensitive enough: a flaw of {model.smallest:g} mm could hide in {100 * share:.3g}% of the "
        f"part, and at worst one of {limits.detectable.max():.2f} mm. Take more views or more photons."
    )


def _suspicious(found: Difference, limits: Sensitivity, overshoot: Array) -> str:
    """To pass, every place must score clearly less than the smallest flaw would, and the surface must be in bounds."""
    model = found.model

    def place_of_highest(values: Array) -> str:
        index = np.unravel_index(np.argmax(values), values.shape)
        return described(model.match.in_part(model.grid.origin + np.multiply(index, model.grid.voxel_size)))

    scores = -found.filter(found.shape.residual + model.A(limits.kept * found.beyond())) / found.spread
    likeness = np.where(model.core, scores - limits.scores, -np.inf)
    if likeness.max() > -_RULED_OUT:
        return f"The scan is not sensitive enough to tell noise from a flaw at {place_of_highest(likeness)}."
    if np.abs(overshoot).max() > _RULED_OUT:
        return f"The surface may be beyond the tolerance at {place_of_highest(np.abs(overshoot))}."
    return ""
