"""Improves a set of views by single swaps. The hypergradient orders them, and a judge decides."""

import itertools
from collections.abc import Iterator

import numpy as np

from ...progress import Progress, Steps
from ..bilevel import Bilevel
from ..evaluate import Evaluation, Starts
from ..simplex import Indices
from .judge import Judge

_SMOOTHING = 0.1  # of the attenuation
_ADJOINT_STEPS = 15
_WORK = 2.4e9  # voxel-views of solver iterations, at effort 1
_CALL_WORK = 4e5  # what an iteration costs however small it is


def steady_smoothing(bilevel: Bilevel) -> float | None:
    """For a regularizer that has no Hessian of its own: enough that a few conjugate gradients rank the views."""
    return None if bilevel.measurement.regularizer.smooth else _SMOOTHING * bilevel.measurement.attenuation


def descend(judge: Judge, seeds: list[Indices], effort: float, starts: Starts) -> Steps[None]:
    """From each seed in turn to a design that no single swap improves, while the budget lasts.
    `judge.best` holds the outcome."""
    voxels = float(np.mean([bilevel.measurement.grid.cost for bilevel in judge.batch]))
    work = judge.iterations * (voxels * judge.allowed.views + _CALL_WORK)
    budget, spent = round(effort * _WORK / work), 0
    for design in seeds:
        proposals = _swaps(judge, design, judge.evaluate(design), starts)
        while spent < budget and (trial := next(proposals, None)) is not None:
            evaluation = None
            if tuple(trial) not in judge.losses:
                yield Progress("Swapping views", spent / budget)
                evaluation = judge.evaluate(trial)
                spent += 1
            if judge.losses[tuple(trial)] < judge.losses[tuple(design)]:
                design = trial
                proposals = _swaps(judge, design, evaluation or judge.evaluate(design), starts)
        if spent == budget:
            break


def _swaps(judge: Judge, design: Indices, evaluation: Evaluation, starts: Starts) -> Iterator[Indices]:
    """Every single swap, starting with those that take the least useful view out and put the most useful in."""
    slopes = evaluation.view_slopes(starts, _ADJOINT_STEPS)
    inside, free = judge.allowed.indicator(design) > 0, judge.allowed.free
    leaving = [view for view in np.argsort(-slopes) if inside[view] and free[view]]
    entering = [view for view in np.argsort(slopes) if not inside[view] and free[view]]
    ranks = itertools.product(range(len(leaving)), range(len(entering)))
    for out, into in sorted(ranks, key=lambda rank: (rank[0] + 1) * (rank[1] + 1)):
        yield np.sort(np.where(design == leaving[out], entering[into], design))
