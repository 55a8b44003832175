"""A whole design: the rivals, the searches, and α for the result."""

from collections.abc import Callable
from dataclasses import replace

from ..cluster import spread
from ..geometry import Geometry
from ..progress import Progress, Steps, relayed, within
from . import fast, maid
from .coarsening import COARSE, FINE, levels
from .judging import best_equidistant, settled, tuned
from .lower_level import Example, Pair, Recipe
from .results import Design
from .search import Found, Strategy, Task
from .simplex import CappedSimplex


def design(
    pairs: list[Pair], geometry: Geometry, allowed: CappedSimplex, recipe: Recipe, strategy: Strategy, client: object
) -> Steps[Design]:
    coarse, fine = map(list, zip(*(levels(pair, strategy.backend, COARSE, FINE) for pair in pairs), strict=True))
    searching = replace(recipe, backend=strategy.backend)
    evens = yield from within(best_equidistant(coarse[: strategy.batch], searching, allowed), 0, 0.07)
    name, even = next(iter(evens.items()))
    grid = pairs[0].truth.grid
    estimate = Example(replace(pairs[0], scan=pairs[0].scan.select(even)), recipe).predicted_alpha()

    def as_design(found: Found) -> Design:
        learnt, how = replace(recipe, smoothing=found.smoothing), (strategy.method, strategy.seed)
        return Design(
            geometry, grid, allowed, found.indices, found.weights, estimate, learnt, *how, found.losses, found.work
        )

    if strategy.method == "maid":  # as in the paper, at full resolution
        coarse, fine, searching = fine, pairs, recipe
    tasks = [(Task(coarse, fine, searching, allowed, even, strategy, start),) for start in range(strategy.starts)]
    search = maid.search if strategy.method == "maid" else fast.search
    results = yield from relayed(spread(search, tasks, client, 0.07, 0.7), _keeping_best(as_design))
    residual = max((pair.residual for pair in pairs if pair.residual), key=lambda one: one.excess, default=None)
    best = replace(as_design(min(results, key=lambda found: found.loss)), residual=residual)

    ours = yield from within(tuned("designed", best.indices, pairs, best.recipe, client), 0.7, 0.82, best=best)
    best = replace(best, alpha=ours.alpha, mse=ours.mse)
    if list(even) == list(best.indices):
        return replace(best, equidistant=replace(ours, name=name))
    theirs = yield from within(tuned(name, even, pairs, best.recipe, client), 0.82, 0.94, best=best)
    few = 16 * allowed.views < max(grid.shape[1:])
    if len(pairs) == 1 and theirs.mse < (1.5 if few else 1) * ours.mse:  # several pairs come back settled
        # Few views or little noise converge slowly, and the short solves above could decide the race wrongly.
        ours = yield from within(settled(ours, pairs, best.recipe, client), 0.94, 0.97, best=best)
        theirs = yield from within(settled(theirs, pairs, best.recipe, client), 0.97, 1, best=best)
    best = replace(best, mse=ours.mse, equidistant=theirs)
    return best.as_equidistant() if strategy.method == "fast" and theirs.mse < ours.mse else best


def _keeping_best(as_design: Callable[[Found], Design]) -> Callable[[Progress], Progress]:
    """Progress shows the best design of any start so far."""
    best: Found | None = None

    def shown(progress: Progress) -> Progress:
        nonlocal best
        if (found := progress.best) and (not best or found.start == best.start or found.loss < best.loss):
            best = found
        return replace(progress, best=best and as_design(best))

    return shown
