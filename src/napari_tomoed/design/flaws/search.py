"""The views that miss the fewest flaws: projected gradient steps on their weights, and then swaps."""

import numpy as np

from ...geometry.grid import Floats
from ...progress import Progress, Steps
from ..allowed import equidistant
from ..score import cost_of
from ..search.task import Selection
from ..simplex import CappedSimplex, Indices
from .misses import Misses

_MOVES = np.geomspace(0.3, 0.02, 30)  # the longest of a weight, in each step
_TRIED, _ROUNDS = 3, 4  # replacements for each view, and times that every view is tried
_WORTHWHILE = 0.998  # of the cost, below which a change is made


def best_even(misses: Misses, angles: Floats, allowed: CappedSimplex) -> tuple[str, Indices]:
    """The equidistant views that miss the fewest, and their name."""
    arcs = (180, 360) if np.ptp(angles) > 270 else (180,)
    evens = [(f"equidistant over {arc}°", views) for arc in arcs for views in equidistant(angles, allowed, arc)]
    return min(evens, key=lambda even: round(misses(allowed.indicator(even[1])), 6))


def search(misses: Misses, allowed: CappedSimplex, even: Indices) -> Steps[Selection]:
    """It keeps the `even` views unless others do better."""
    best, costs = even, [cost_of(misses(allowed.indicator(even)))]

    def consider(views: Indices) -> None:
        nonlocal best
        cost = cost_of(misses(allowed.indicator(views)))
        if cost < _WORTHWHILE * costs[-1]:
            best = np.sort(views)
            costs.append(cost)

    weights = allowed.centre()
    for step, move in enumerate(_MOVES):
        yield Progress("Weighing the views", step / len(_MOVES) / 2)
        slopes = misses.gradient(weights)
        weights = allowed.project(weights - move * slopes / (np.ptp(slopes) or 1))
    consider(allowed.largest(weights))

    for done in range(_ROUNDS):
        earlier = best
        for view in best[allowed.free[best]]:
            yield Progress("Swapping views", (1 + done / _ROUNDS) / 2)
            others = best[best != view]
            unused = np.flatnonzero(allowed.free & (allowed.indicator(best) == 0))
            slopes = misses.gradient(allowed.indicator(others))[unused]
            for new in unused[np.argsort(slopes)[:_TRIED]]:
                consider(np.r_[others, new])
        if best is earlier:
            break
    return Selection(0, allowed.indicator(best), best, loss=costs[-1], losses=tuple(costs))
