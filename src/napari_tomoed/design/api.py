"""The function that users call to design a scan."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, get_args

from .. import checks
from ..geometry import Geometry
from ..options import Option
from ..progress import Progress, Steps, stepwise, within
from ..projection import Backend, backends
from ..reconstruction import choices
from ..reconstruction.alpha import predicted_alpha
from ..reconstruction.setting import Function, Setting, tidy_bounds
from ..simulation import Noise, Seed
from . import fast, maid
from .allowed import Span, allowed_weights
from .cluster import spread
from .coarsening import levels
from .judging import best_equidistant, tuned
from .lower_level import Recipe
from .results import Design
from .search import Found, Task
from .training import Part, candidates, listed, training_pairs

MAX_CANDIDATES = 5000
_SEARCHES = {"fast": fast.search, "maid": maid.search}


@stepwise
def design_angles(
    parts: Part | Sequence[Part],
    geometry: Geometry | None = None,
    views: Annotated[int, Option("Views to keep", "K, the number of angles in the short scan")] = 10,
    noise: Noise = None,
    *,
    seed: Seed = 0,
    method: Annotated[Literal["fast", "maid"], Option("Method", "maid is the paper's method, and much slower", True)] = "fast",
    regularizer: Annotated[choices.RegularizerName | Function, Option("Regularizer", "Of the reconstruction to design for", True)] = "tv",
    bounds: choices.Bounds = "auto",
    fidelity: choices.Fidelity = "gaussian",
    region: Any = None,
    required: Annotated[Sequence[float], Option("Required angles (°)", "These are always used", True)] = (),
    excluded: Annotated[Sequence[Span], Option("Excluded angles (°)", "Angles or ranges, such as 90, 170:190", True)] = (),
    turn: Annotated[float, Option("Fixture turn (°)", "Train on copies turned by up to this much either way", True)] = 0.0,
    shift: Annotated[float, Option("Fixture shift (mm)", "Train on copies shifted by up to this much", True)] = 0.0,
    starts: Annotated[int, Option("Starts", "Independent searches, of which the best is kept", True)] = 1,
    batch: Annotated[int, Option("Batch", "Training parts in each step", True)] = 5,
    effort: Annotated[float, Option("Effort", "Scales the work that a search may do", True)] = 1.0,
    accuracy: Annotated[float, Option("First accuracy ε", "Where MAID's adaptive accuracy starts", True, ("maid",))] = math.exp(6),
    client: Any = None,
    backend: Backend = "auto",
) -> Steps[Design]:
    """The `views` angles of `geometry` from which `parts` are reconstructed best, and the α to use.

    A part is a Volume, which is scanned with `noise`; a measured full Scan, whose own reconstruction is taken as the
    truth; or a (Volume, Scan) pair. Only the error where `region` is non-zero counts. `regularizer` may be a smooth
    torch function. With a Dask `client`, starts and parts run on its cluster.
    """
    parts = listed(parts)
    geometry = candidates(parts, geometry)
    if len(geometry.angles) > MAX_CANDIDATES:
        raise ValueError(f"geometry has {len(geometry.angles)} candidate angles, and the limit is {MAX_CANDIDATES}")
    allowed = allowed_weights(geometry.angles, views, required, excluded)
    search = _SEARCHES[checks.choice("method", method, _SEARCHES)]
    if not callable(regularizer):
        checks.choice("regularizer", regularizer, get_args(choices.RegularizerName))
    if checks.choice("fidelity", fidelity, get_args(choices.FidelityName)) != "gaussian" and method == "maid":
        raise ValueError("method 'maid' needs fidelity 'gaussian'; method 'fast' takes any")
    recipe = Recipe(regularizer, tidy_bounds(bounds, regularizer), fidelity, backends.choose(backend))
    seed, starts, batch = checks.whole("seed", seed, 0), checks.whole("starts", starts), checks.whole("batch", batch)
    effort, accuracy = checks.number("effort", effort, positive=True), checks.number("accuracy", accuracy, positive=True)
    tolerances = checks.non_negative("turn", turn), checks.non_negative("shift", shift)

    pairs = yield from within(training_pairs(parts, geometry, noise, region, *tolerances, seed, recipe.backend), 0, 0.04)
    coarse, fine = map(list, zip(*(levels(pair, recipe.backend) for pair in pairs), strict=True))
    evens = yield from within(best_equidistant(coarse[:batch], recipe, allowed), 0.04, 0.1)
    name, even = next(iter(evens.items()))
    setting = Setting(pairs[0].scan.select(even), pairs[0].truth.grid, recipe.backend, fidelity)
    alpha = 2 * predicted_alpha(setting, setting.regularizer(regularizer), allowed.views)
    unfinished = Design(geometry, setting.grid, even, allowed.indicator(even), alpha, recipe, method, seed)

    def with_views(found: Found) -> Design:
        learnt = replace(recipe, smoothing=found.smoothing)
        return replace(unfinished, indices=found.indices, weights=found.weights, losses=found.losses, work=found.work, recipe=learnt)

    levelled = (coarse, fine) if method == "fast" else (pairs, pairs)
    tasks = [(Task(*levelled, recipe, allowed, even, seed, start, batch, effort, accuracy),) for start in range(starts)]
    results = yield from _showing_best(spread(search, tasks, client, 0.1, 0.7), with_views)
    design = with_views(min(results, key=lambda found: found.loss))

    ours = yield from within(tuned("designed", design.indices, pairs, design.recipe, client), 0.7, 0.9, best=design)
    design = replace(design, alpha=ours.alpha, mse=ours.mse)
    theirs = yield from within(tuned(name, even, pairs, design.recipe, client, 2 * ours.mse), 0.9, 1, best=design)
    design = replace(design, equidistant=theirs)
    return design.as_equidistant() if method == "fast" and theirs.mse < ours.mse else design


def _showing_best(steps: Steps[list[Found]], as_design: Any) -> Steps[list[Found]]:
    """Pass progress on with the best design of any start so far."""
    best = None
    while True:
        try:
            progress: Progress = next(steps)
        except StopIteration as stop:
            return stop.value
        if progress.best and (not best or progress.best.loss <= best.loss or progress.best.work):
            best = progress.best
        yield replace(progress, best=best and as_design(best))
