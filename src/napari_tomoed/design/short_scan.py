"""The reconstruction of a scan that was taken by a design. Its part may differ from the study's in place, size,
contrast and noise."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from ..data import Scan, ScanLike, VolumeLike, as_scan, as_volume
from ..data.lazy import Lazy
from ..data.parts import posed
from ..data.resampling import posed_grid
from ..geometry.grid import Grid
from ..geometry.pose import Pose
from ..parameters import checks
from ..parameters.choices import BackendName
from ..preprocessing.linearising import linearised
from ..progress import Steps, stages
from ..projection import backends
from ..reconstruction.alpha.prediction import contrast_to_noise, predicted_alpha
from ..reconstruction.api import reconstruct
from ..reconstruction.measurement import INCONSISTENT, NOISE_FLOOR, Measurement
from ..reconstruction.recipe import CUSTOM, Function, unused
from ..reconstruction.results import Reconstruction, Residual
from ..reconstruction.surroundings.outline import outline
from .fixture import split
from .score import Conditions, Score
from .simplex import Indices
from .standing import moved_prior
from .study import Study, natural_fidelity
from .turning import designed_views

_STRAY = 2e-4  # of the shadows; noise puts up to half of this outside a grid that a faint part just fills
# Factors by which a scan may differ from the study's; `benchmarks/short_scan.py` shows the errors that result.
_SAME = 1.3  # within this, estimates differ by chance, and the design's own α and η apply
_SIMILAR_CONTRAST, _SIMILAR_MISFIT = 2, 1.3  # within these, α is scaled; beyond, it is also cross-validated
_MOST_PULL = 3  # of the design's α on a cross-validated one


def reconstructed(given: ScanLike, views: Score, study: Study, changes: dict[str, object]) -> Steps[Reconstruction]:
    """`changes` are arguments of `reconstruct`, and override the design's. With a `pose` among them, the volume, and
    any grid or reference, are in the part's own coordinates."""
    whole, changes = as_scan(given).settled(), dict(changes)
    pose = cast(Pose | None, changes.pop("pose", None))
    indices = designed_views(study.geometry.angles[views.indices], whole, pose, study.pose)
    if study.hardening and not whole.linear:
        whole = linearised(whole.changed(Lazy.over(whole.data)), whole.hardening or study.hardening)
    if not pose:
        return (yield from _solved(whole, indices, views, _in_place(study, study.pose), changes))

    (move, rest), grid = split(pose), _given_grid(changes) or study.grid
    seen = whole.changed(geometry=rest.seen_from_part(whole.geometry))
    seen.known_grid, seen.part = posed_grid(grid, move), None
    changes["grid"] = seen.known_grid
    if changes.get("reference") is not None:
        changes["reference"] = posed(as_volume(cast(VolumeLike, changes["reference"]), "reference"), move)
    if "method" in changes:
        changes["method"] = moved_prior(cast(str | Function, changes["method"]), move)
    result = yield from _solved(seen, indices, views, _in_place(study, move), changes)
    volume = result.volume.changed(posed(result.volume, move.inverse).data, grid)
    volume = volume.noted(f"in the coordinates of the part, which sat as {pose}")
    volume.to_cad = study.parts[0].truth.to_cad if study.parts and study.parts[0].truth else None
    return replace(result, volume=volume)


def _in_place(study: Study, pose: Pose) -> Study:
    """With its grid and its prior where `pose` puts them."""
    recipe = replace(study.recipe, regularizer=moved_prior(study.recipe.regularizer, pose))
    return replace(study, grid=posed_grid(study.grid, pose), recipe=recipe)


def _solved(
    whole: Scan, indices: Indices, views: Score, study: Study, changes: dict[str, object]
) -> Steps[Reconstruction]:
    scan, recipe = whole.select(indices).loaded(), study.recipe
    method = cast(str | Function, changes.get("method", recipe.regularizer))
    if method == CUSTOM:
        raise ValueError("this design used a regularizer of your own: pass it again as method")
    backend = backends.choose(str(changes.get("backend", "auto")))
    grid = _given_grid(changes) or _grid_for(whole, study.grid, backend)
    fidelity = changes.get("fidelity", recipe.fidelity if "alpha" in changes else _fidelity_for(scan, study))

    def run(**settings: object) -> Steps[Reconstruction]:
        ours = {"bounds": recipe.bounds, "fidelity": fidelity} | settings
        taken = {name: value for name, value in ours.items() if name not in unused(reconstruct, method)}
        steps: Callable[..., Steps[Reconstruction]] = reconstruct.steps
        return steps(scan, **taken | changes | {"method": method, "grid": grid})

    then = views.conditions
    if then is None or (method, fidelity) != (recipe.regularizer, recipe.fidelity):
        return (yield from run(alpha="auto"))
    now = conditions_of(Measurement(scan, grid, replace(recipe, backend=backend)))
    smoothing = recipe.smoothing and recipe.smoothing * _ratio(now.attenuation, then.attenuation)
    if "alpha" in changes:
        return (yield from run(smoothing=smoothing))
    had_noise = study.noise is not None or study.beam is not None or not study.knows_noise
    return (yield from _at_carried_alpha(partial(run, smoothing=smoothing), views.alpha, now, then, had_noise))


def _at_carried_alpha(
    run: Callable[..., Steps[Reconstruction]], designed: float, now: Conditions, then: Conditions, had_noise: bool
) -> Steps[Reconstruction]:
    """Scale the `designed` α to the scan, and cross-validate if the scan proves unlike the study's."""
    stage = stages(as_designed=8, validating=1, again=1)
    scaled = designed * _ratio(now.predicted_alpha, then.predicted_alpha)
    result = yield from stage["as_designed"].run(run(alpha=scaled))
    misfit = _misfit(result.residual)
    if _within(_SIMILAR_CONTRAST, now.contrast, then.contrast) and _within(_SIMILAR_MISFIT, misfit, then.misfit):
        return result

    alpha = (yield from stage["validating"].run(run(alpha="auto", iterations=1))).alpha
    assert alpha
    if had_noise and misfit < INCONSISTENT:  # both are then estimates, and their mean errs less than either
        alpha *= float(np.clip(math.sqrt(scaled / alpha), 1 / _MOST_PULL, _MOST_PULL))
    return (yield from stage["again"].run(run(alpha=alpha)))


def conditions_of(measurement: Measurement, residual: Residual | None = None) -> Conditions:
    misfit = _misfit(residual) if residual else math.nan
    return Conditions(measurement.attenuation, contrast_to_noise(measurement), predicted_alpha(measurement), misfit)


def _misfit(residual: Residual) -> float:
    return max(residual.size, NOISE_FLOOR) / max(residual.noise, NOISE_FLOOR)


def _within(factor: float, now: float, then: float) -> bool:
    return then / factor <= now <= then * factor


def _ratio(now: float, then: float) -> float:
    return 1.0 if _within(_SAME, now, then) else now / then


def _fidelity_for(scan: Scan, study: Study) -> str:
    """The scan's own, unless the design was made for one that its noise did not call for."""
    by_default = study.recipe.fidelity == natural_fidelity([part.scan for part in study.parts], study.noise)
    return scan.fidelity if by_default and scan.fidelity else study.recipe.fidelity


def _given_grid(changes: dict[str, object]) -> Grid | None:
    grid, reference = changes.get("grid"), changes.get("reference")
    if grid is None:
        return None if reference is None else as_volume(cast(VolumeLike, reference), "reference", load=False).grid
    checks.instance("grid", grid, Grid)
    return cast(Grid, grid)


def _grid_for(scan: Scan, usual: Grid, backend: BackendName) -> Grid:
    """The scan's own grid if that has the design's voxels. Otherwise the design's, grown until it holds what the
    shadows show of the part within the field of view."""
    if scan.known_grid and np.allclose(scan.known_grid.voxel_size, usual.voxel_size):
        return scan.known_grid
    seen = scan.geometry.default_grid()
    beside = np.outer(np.subtract(seen.offset, usual.offset), (-1, 1))
    room = (beside + (seen.extent - usual.extent)[:, None] / 2) / np.array(usual.voxel_size)[:, None]
    overhang = outline(scan, usual, backend, _STRAY).overhang
    return usual.padded(np.minimum(overhang, room.round().clip(min=0)).astype(int))
