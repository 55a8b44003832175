"""Improves a set of views by single swaps. The hypergradient orders them, and a judge decides."""

import itertools
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from ..progress import Progress, Steps
from .hypergradient import view_slopes
from .judging import Judge
from .lower_level import Example, Fit
from .simplex import Indices

_SMOOTHING = 0.1  # of the attenuation
_WORK = 2.4e9  # voxel-views of solver iterations, at effort 1
_CALL_WORK = 4e5  # what an iteration costs however small it is


def steady_smoothing(example: Example) -> float | None:
    """For TV's Hessian: enough that a few conjugate gradients rank the views."""
    return _SMOOTHING * example.setting.attenuation if example.recipe.regularizer == "tv" else None


def descend(judge: Judge, seeds: list[Indices], effort: float, starts: dict[Example, Tensor]) -> Steps[None]:
    """From each seed in turn to a design that no single swap improves, while the budget lasts.
    `judge.best` holds the outcome."""
    work = judge.iterations * (judge.examples[0].setting.grid.cost * judge.allowed.views + _CALL_WORK)
    budget, spent = round(effort * _WORK / work), 0
    for design in seeds:
        proposals = _swaps(judge, design, judge.fit(design), starts)
        while spent < budget and (trial := next(proposals, None)) is not None:
            fit = None
            if tuple(trial) not in judge.losses:
                yield Progress("Swapping views", spent / budget)
                fit, spent = judge.fit(trial), spent + 1
            if judge.losses[tuple(trial)] < judge.losses[tuple(design)]:
                design, proposals = trial, _swaps(judge, trial, fit or judge.fit(trial), starts)
        if spent == budget:
            break


def _swaps(judge: Judge, design: Indices, fit: Fit, starts: dict[Example, Tensor]) -> Iterator[Indices]:
    """Every single swap, starting with those that take the least useful view out and put the most useful in."""
    slopes, inside, free = view_slopes(fit, starts, 15), judge.allowed.indicator(design) > 0, judge.allowed.free
    leaving = [view for view in np.argsort(-slopes) if inside[view] and free[view]]
    entering = [view for view in np.argsort(slopes) if not inside[view] and free[view]]
    ranks = itertools.product(range(len(leaving)), range(len(entering)))
    for out, into in sorted(ranks, key=lambda rank: (rank[0] + 1) * (rank[1] + 1)):
        yield np.sort(np.where(design == leaving[out], entering[into], design))
