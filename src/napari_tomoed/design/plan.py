"""A whole design: the rivals, the searches, and α for the result."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ..cluster import spread
from ..geometry import Geometry
from ..progress import Improving, keeping, offering, stages
from ..reconstruction.recipe import Recipe
from .bilevel import Bilevel
from .results import Design, Search
from .scoring import settled, tuned
from .search import fast, maid
from .search.coarsening import COARSE, FINE, levels
from .search.judge import best_equidistant
from .search.task import Selection, Task
from .simplex import CappedSimplex
from .training import Pair

if TYPE_CHECKING:
    from distributed import Client


def design(
    pairs: list[Pair],
    geometry: Geometry,
    allowed: CappedSimplex,
    recipe: Recipe,
    search: Search,
    client: "Client | None",
) -> Improving[Design, Design]:
    stage = stages(rivals=7, search=63, ours=12, theirs=12, ours_again=3, theirs_again=3)
    coarse, fine = map(list, zip(*(levels(pair, search.backend, COARSE, FINE) for pair in pairs), strict=True))
    searching = replace(recipe, backend=search.backend)
    evens = yield from stage["rivals"].run(best_equidistant(coarse[: search.batch], searching, allowed))
    name, even = next(iter(evens.items()))
    grid = pairs[0].truth.grid
    estimate = Bilevel(replace(pairs[0], scan=pairs[0].scan.select(even)), recipe).predicted_alpha()

    def as_design(found: Selection) -> Design:
        learnt, how = replace(recipe, smoothing=found.smoothing), (search.method, search.seed)
        return Design(
            geometry,
            grid,
            allowed,
            found.indices,
            found.weights,
            estimate,
            learnt,
            *how,
            found.losses,
            found.work,
            accuracies=found.accuracies,
        )

    if search.method == "maid":  # as in the paper, at full resolution
        coarse, fine, searching = fine, pairs, recipe
    method = maid.search if search.method == "maid" else fast.search
    tasks = [Task(search, start, coarse, fine, searching, allowed, even) for start in range(search.starts)]
    jobs = [partial(method, task) for task in tasks]
    results = yield from offering(_leader(as_design), stage["search"].run(spread(jobs, client)))
    residual = max((pair.residual for pair in pairs if pair.residual), key=lambda one: one.excess, default=None)
    best = replace(as_design(min(results, key=lambda found: found.loss)), residual=residual)

    ours = yield from keeping(best, stage["ours"].run(tuned("designed", best.indices, pairs, best.recipe, client)))
    best = replace(best, alpha=ours.alpha, mse=ours.mse)
    if list(even) == list(best.indices):
        return replace(best, equidistant=replace(ours, name=name))
    theirs = yield from keeping(best, stage["theirs"].run(tuned(name, even, pairs, best.recipe, client)))
    few = 16 * allowed.views < max(grid.shape[1:])
    if len(pairs) == 1 and theirs.mse < (1.5 if few else 1) * ours.mse:  # several pairs come back settled
        # Few views or little noise converge slowly, and the short solves above could decide the race wrongly.
        ours = yield from keeping(best, stage["ours_again"].run(settled(ours, pairs, best.recipe, client)))
        theirs = yield from keeping(best, stage["theirs_again"].run(settled(theirs, pairs, best.recipe, client)))
    best = replace(best, mse=ours.mse, equidistant=theirs)
    return best.as_equidistant() if search.method == "fast" and theirs.mse < ours.mse else best


def _leader(as_design: Callable[[Selection], Design]) -> Callable[[Selection | None], Design | None]:
    """Progress shows the best design of any start so far."""
    best: Selection | None = None

    def shown(found: Selection | None) -> Design | None:
        nonlocal best
        if found and (not best or found.start == best.start or found.loss < best.loss):
            best = found
        return as_design(best) if best else None

    return shown
