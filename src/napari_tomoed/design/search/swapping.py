"""Improves a set of views by single swaps. The hypergradient orders them, and a judge decides."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...progress import Progress, Steps
from ..allowed import apart
from ..bilevel import Bilevel
from ..evaluate import Evaluation, Starts
from ..simplex import Indices
from .judge import Judge

_SMOOTHING = 0.1  # of the attenuation
_ROUGH_ITERATIONS, _ADJOINT_STEPS = 30, 15
_AMPLE = 5  # swaps for each view, from which thorough ones pay
_THOROUGH_COST = 1.4  # of a plain swap's
_IN_A_TURN = 2  # replacements that are tried for one view
_NEIGHBOURS = 8  # degrees
_WORK = 2.4e9  # voxel-views of solver iterations, at effort 1
_CALL_WORK = 4e5  # what an iteration costs however small it is


def steady_smoothing(bilevel: Bilevel) -> float | None:
    """For a regularizer that has no Hessian of its own: enough that a few conjugate gradients rank the views."""
    return None if bilevel.measurement.regularizer.smooth else _SMOOTHING * bilevel.measurement.attenuation


def descend(judge: Judge, seeds: list[Indices], effort: float, starts: Starts) -> Steps[None]:
    """From each seed in turn to a design that no single swap improves, while the budget lasts.
    `judge.best` holds the outcome."""
    voxels = float(np.mean([bilevel.measurement.grid.size for bilevel in judge.batch]))
    work = judge.iterations * (voxels * judge.allowed.views + _CALL_WORK)
    budget, spent = round(effort * _WORK / work), 0
    swaps = functools.partial(_swaps, judge, starts)
    if budget >= _AMPLE * judge.allowed.views:
        swaps, budget = functools.partial(_thorough_swaps, judge, starts, Counter()), round(budget / _THOROUGH_COST)
    for design in seeds:
        proposals = swaps(design, judge.evaluate(design))
        while spent < budget and (trial := next(proposals, None)) is not None:
            evaluation = None
            if tuple(trial) not in judge.losses:
                yield Progress("Swapping views", spent / budget)
                evaluation = judge.evaluate(trial)
                spent += 1
            if judge.losses[tuple(trial)] < judge.losses[tuple(design)]:
                design = trial
                proposals = swaps(design, evaluation or judge.evaluate(design))
        if spent == budget:
            break


def _swaps(judge: Judge, starts: Starts, design: Indices, evaluation: Evaluation) -> Iterator[Indices]:
    """Every single swap, starting with those that take the least useful view out and put the most useful in."""
    slopes = evaluation.view_slopes(starts, _ADJOINT_STEPS)
    inside, free = judge.allowed.indicator(design) > 0, judge.allowed.free
    leaving = [view for view in np.argsort(-slopes) if inside[view] and free[view]]
    entering = [view for view in np.argsort(slopes) if not inside[view] and free[view]]
    ranks = itertools.product(range(len(leaving)), range(len(entering)))
    for out, into in sorted(ranks, key=lambda rank: (rank[0] + 1) * (rank[1] + 1)):
        yield np.sort(np.where(design == leaving[out], entering[into], design))


def _thorough_swaps(
    judge: Judge, starts: Starts, tries: Counter[int], design: Indices, evaluation: Evaluation
) -> Iterator[Indices]:
    """Every single swap. The views take turns to leave: first those with the fewest `tries`, and of least use."""
    slopes = evaluation.view_slopes(starts, _ADJOINT_STEPS)
    leaving = sorted(design[judge.allowed.free[design]], key=lambda view: (tries[view], -slopes[view]))
    replacements = functools.cache(functools.partial(_replacements, judge, design, starts))
    for first in range(0, len(slopes), _IN_A_TURN):
        for view in leaving:
            tries[view] += 1
            for other in replacements(view)[first : first + _IN_A_TURN]:
                yield np.sort(np.where(design == view, other, design))


def _replacements(judge: Judge, design: Indices, starts: Starts, leaving: int) -> list[int]:
    """By their slope once that view has left, since only then is it missed. A steeper view's neighbours come last."""
    rest = design[design != leaving] if len(design) > 1 else design
    without = Evaluation.after(_ROUGH_ITERATIONS, judge.batch, judge.parameters(rest))
    angles = judge.batch[0].pair.scan.geometry.angles
    peaks: list[int] = []
    others: list[int] = []
    for view in np.argsort(without.view_slopes(starts, _ADJOINT_STEPS)):
        if judge.allowed.free[view] and view not in design:
            (others if (apart(angles[peaks], angles[view]) <= _NEIGHBOURS).any() else peaks).append(view)
    return peaks + others
