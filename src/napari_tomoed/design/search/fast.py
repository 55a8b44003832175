"""The default search. The hypergradient proposes, and real reconstructions decide.

1. On the coarse level, add the view of steepest hypergradient until there are half as many again as wanted.
2. On the fine level, thin those out by projected gradient steps on weights raised to a rising power.
3. For few views, also grow a design again from half of the first one.
4. From the best of these and of the best equidistant design, swap views while that lowers the error.

The first three use a larger α than the final reconstruction: solves converge sooner, and designs come out better.
"""

from dataclasses import replace

import numpy as np

from ...geometry.grid import Floats
from ...progress import Improving, Progress, keeping, offering, stages
from ..bilevel import Bilevel, Parameters
from ..evaluate import Evaluation, Starts
from ..simplex import Indices
from .judge import Judge
from .swapping import descend, steady_smoothing
from .task import Selection, Task

# Tuned for the error of the resulting designs, which `benchmarks/design.py` measures.
_STEADY = 0.015  # of the scan's rms: the least noise that α is scaled to while growing and thinning
_GROWING, _REGROWING, _THINNING = 4, 3, 2  # times the noise-matched α
_FEW = 15  # views; with more, single ones matter less and the search spends less on them
_PER_STEP = 12  # for each so many views that it has, a step of growth adds one more
_ALIKE = 0.7  # of its slope remains to a view near one that was just added
_POWERS = np.linspace(2, 3, 10)  # of the weights, one for each step of thinning
_LONGEST_MOVE = 0.3  # of a weight, in one step
_NEGLIGIBLE = 0.02  # of the largest weight; such a view is not projected
_SKETCHY = 0.3  # of the usual effort
_RETURN = 0.05  # a weight counts as at least this in the chain rule, so that a view can come back


def search(task: Task) -> Improving[Selection, Selection]:
    return (yield from _Fast(task).run())


def sketch(task: Task) -> Improving[Selection, Selection]:
    """A rough design from the first step and a few swaps."""
    fast, stage = _Fast(task), stages(grow=5, rank=1, swap=4)
    grown = yield from stage["grow"].run(fast.grow(fast.coarse, fast.first_views(), task.allowed.views, _GROWING))
    judge = Judge(fast.fine, task.allowed, fast.smoothing)
    rivals = yield from stage["rank"].run(judge.ranked([np.sort(grown), task.even], "Comparing designs"))
    yield from stage["swap"].run(descend(judge, rivals, _SKETCHY * task.swapping_effort, fast.starts))
    return fast.best_of(judge)


class _Fast:
    def __init__(self, task: Task) -> None:
        self.task, self.allowed, self.rng = task, task.allowed, task.rng()
        self.coarse, self.fine = task.levels()
        self.angles = task.fine[0].scan.geometry.angles
        self.smoothing = steady_smoothing(self.fine[0])
        self.starts: Starts = {}
        self.best = self.selection(task.even)

    def run(self) -> Improving[Selection, Selection]:
        allowed, views = self.allowed, self.allowed.views
        if views in (allowed.low.sum(), allowed.high.sum()):
            return self.best
        stage = stages(grow=15, thin=25, regrow=10, rank=6, swap=22, rerank=2, polish=20)
        quick = Judge(self.coarse, allowed, self.smoothing)
        careful = quick if self.coarse == self.fine else Judge(self.fine, allowed, self.smoothing)

        ample = int(min(1.5 * views + 3, allowed.high.sum()))
        order = yield from stage["grow"].run(self.grow(self.coarse, self.first_views(), ample, _GROWING))
        grown = np.sort(order[:views])
        thinned = yield from stage["thin"].run(self.thin(order))
        rivals = [self.task.even, grown, thinned]
        if views <= _FEW:
            regrown = yield from stage["regrow"].run(self.grow(self.fine, grown[::2], views, _REGROWING))
            rivals.append(np.sort(regrown))
        rivals = yield from keeping(self.best, stage["rank"].run(careful.ranked(rivals, "Comparing designs")))

        effort = self.task.swapping_effort * (1.5 if quick is careful else min(1, _FEW / views))
        if quick is not careful:
            yield from keeping(self.best_of(careful), stage["swap"].run(descend(quick, rivals, effort, self.starts)))
            ranking = careful.ranked([rivals[0], quick.best], "Comparing designs")
            rivals = yield from keeping(self.best_of(careful), stage["rerank"].run(ranking))
        polishing = stage["polish"].run(descend(careful, rivals, effort, self.starts))
        yield from offering(lambda _: self.best_of(careful), polishing)
        return self.best_of(careful)

    def selection(self, indices: Indices) -> Selection:
        return Selection(self.task.start, self.allowed.indicator(indices), indices)

    def best_of(self, judge: Judge) -> Selection:
        """With the least loss after each design that the judge tried."""
        losses = np.minimum.accumulate(list(judge.losses.values())).tolist()
        return replace(self.selection(judge.best), loss=losses[-1], losses=tuple(losses))

    def first_views(self) -> Indices:
        """None for the first start, and a random third of the design for the others."""
        if not self.task.start:
            return np.array([], np.intp)
        return self.allowed.largest(self.rng.random(len(self.angles)), max(1, self.allowed.views // 3))

    def evaluate(
        self, iterations: int, level: list[Bilevel], weights: Floats, strength: float, warm: Evaluation | None
    ) -> Evaluation:
        natural = np.mean([bilevel.natural_alpha(round(weights.sum()), _STEADY) for bilevel in level])
        parameters = Parameters(weights, strength * float(natural), self.smoothing)
        return Evaluation.after(iterations, self.task.draw(level, self.rng), parameters, warm)

    def grow(self, level: list[Bilevel], first: Indices, count: int, strength: float) -> Improving[Selection, Indices]:
        """Views in the order they were added, the required ones first."""
        chosen = list(dict.fromkeys([*np.flatnonzero(self.allowed.low), *first]))[:count]
        scaffold = [] if chosen else [int(np.argmax(self.allowed.free))]  # something to take a first gradient at
        evaluation = None
        while len(chosen) < count:
            used = self.allowed.indicator(np.array(chosen + scaffold))
            evaluation = self.evaluate(15, level, used, strength, evaluation)
            slopes = np.where(self.allowed.free & (used == 0), evaluation.view_slopes(self.starts, 10), np.inf)
            for _ in range(min(1 + len(chosen) // _PER_STEP, count - len(chosen))):
                steepest = int(slopes.argmin())
                chosen.append(steepest)
                # Views added together should differ, and neighbours and opposites have much the same slope.
                near = np.abs(np.sin(np.deg2rad(self.angles - self.angles[steepest]))) < 1.5 / len(chosen)
                slopes[near & np.isfinite(slopes)] *= _ALIKE
                slopes[steepest] = np.inf
            if scaffold and len(chosen) >= min(3, self.allowed.high.sum() - 1):
                scaffold, evaluation = [], None
            if len(chosen) >= self.allowed.views and level is self.coarse:
                self.best = self.selection(np.sort(chosen[: self.allowed.views]))
            yield Progress("Adding the most telling views", len(chosen) / count, self.best)
        return np.array(chosen)

    def thin(self, indices: Indices) -> Improving[Selection, Indices]:
        """Projected gradient steps on w, where the lower level weighs the views by w to a power."""
        weights, evaluation = self.allowed.project(self.allowed.indicator(indices)), None
        for step, power in enumerate(_POWERS):
            yield Progress("Weighing the views", step / len(_POWERS), replace(self.best, weights=weights))
            powered = weights**power * self.allowed.views / (weights**power).sum()
            powered[powered < _NEGLIGIBLE * powered.max()] = 0
            evaluation = self.evaluate(10 if evaluation else 20, self.fine, powered, _THINNING, evaluation)
            slopes = evaluation.view_slopes(self.starts, 8) * np.maximum(weights, _RETURN) ** (power - 1)
            slopes -= np.average(slopes, weights=weights)
            movable = np.where(slopes < 0, weights < self.allowed.high, weights > self.allowed.low)
            steepest = np.abs(slopes[movable]).max(initial=0) or 1
            weights = self.allowed.project(weights - _LONGEST_MOVE * slopes / steepest)
        return self.allowed.largest(weights)
