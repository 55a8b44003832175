"""The default search. The hypergradient proposes, and real reconstructions decide.

1. On the coarse level, add the view of steepest hypergradient until there are half as many again as wanted.
2. On the fine level, thin those out by projected gradient steps on weights raised to a rising power.
3. For few views, also grow a design again from half of the first one.
4. From the best of these and of the best equidistant design, swap views while that lowers the error.

The first three use a larger α than the final reconstruction: solves converge sooner, and designs come out better.
"""

from dataclasses import replace

import numpy as np
from torch import Tensor

from ..grid import Floats
from ..progress import Progress, Steps, relayed, within
from .hypergradient import view_slopes
from .judging import Judge
from .lower_level import Example, Fit, Parameters
from .search import Found, Task
from .simplex import Indices
from .swapping import descend, steady_smoothing

_STEADY = 0.015  # of the scan's rms: the least noise that α is scaled to while growing and thinning
_FEW = 15  # views; with more, single ones matter less and the search spends less on them


def search(task: Task) -> Steps[Found]:
    return (yield from _Search(task).run())


class _Search:
    def __init__(self, task: Task) -> None:
        self.task, self.allowed, self.rng = task, task.allowed, task.rng()
        self.coarse, self.fine = task.examples()
        self.angles = task.fine[0].scan.geometry.angles
        self.smoothing = steady_smoothing(self.fine[0])
        self.starts: dict[Example, Tensor] = {}
        self.found = Found(self.task.start, self.allowed.indicator(task.even), task.even)

    def run(self) -> Steps[Found]:
        allowed, views = self.allowed, self.allowed.views
        if views in (allowed.low.sum(), allowed.high.sum()):
            return self.found
        quick, careful = (
            Judge(level[: self.task.strategy.batch], allowed, self.smoothing) for level in (self.coarse, self.fine)
        )
        careful = quick if self.coarse == self.fine else careful

        seed: Indices | list[int] = (
            allowed.largest(self.rng.random(len(self.angles)), max(1, views // 3)) if self.task.start else []
        )
        order = yield from within(
            self.grow(self.coarse, seed, int(min(1.5 * views + 3, allowed.high.sum())), 4), 0, 0.15
        )
        grown = np.sort(order[:views])
        rivals = [self.task.even, grown, (yield from within(self.thin(order), 0.15, 0.4))]
        if views <= _FEW:
            rivals.append(np.sort((yield from within(self.grow(self.fine, grown[::2], views, 3), 0.4, 0.5))))
        rivals = yield from within(careful.ranked(rivals, "Comparing designs"), 0.5, 0.56, best=self.found)

        def keeping_best(progress: Progress) -> Progress:
            return replace(progress, best=self.keep(careful))

        effort = self.task.strategy.effort * (1.5 if quick is careful else min(1, _FEW / views))
        if quick is not careful:
            yield from relayed(within(descend(quick, rivals, effort, self.starts), 0.56, 0.78), keeping_best)
            ranking = careful.ranked([rivals[0], quick.best], "Comparing designs")
            rivals = yield from within(ranking, 0.78, 0.8, best=self.found)
        yield from relayed(within(descend(careful, rivals, effort, self.starts), 0.8, 1), keeping_best)
        return self.keep(careful)

    def keep(self, judge: Judge) -> Found:
        """The judge's best design, with the least loss after each one that it tried."""
        losses, best = np.minimum.accumulate(list(judge.losses.values())).tolist(), judge.best
        self.found = Found(self.task.start, self.allowed.indicator(best), best, losses[-1], tuple(losses))
        return self.found

    def fit(self, level: list[Example], emphasis: Floats, strength: float, warm: Fit | None) -> Fit:
        alpha = strength * float(np.mean([example.natural_alpha(round(emphasis.sum()), _STEADY) for example in level]))
        return Fit(self.task.draw(level, self.rng), Parameters(emphasis, alpha, self.smoothing), warm)

    def grow(self, level: list[Example], seed: Indices | list[int], count: int, strength: float) -> Steps[Indices]:
        """Views in the order they were added, the required ones first."""
        chosen = list(dict.fromkeys([*np.flatnonzero(self.allowed.low), *seed]))[:count]
        scaffold = [] if chosen else [int(np.argmax(self.allowed.free))]  # something to take a first gradient at
        fit = None
        while len(chosen) < count:
            used = self.allowed.indicator(np.array(chosen + scaffold))
            fit = self.fit(level, used, strength, fit).advance(15)
            slopes = np.where(self.allowed.free & (used == 0), view_slopes(fit, self.starts, 10), np.inf)
            for _ in range(min(1 + len(chosen) // 12, count - len(chosen))):
                chosen.append(best := int(slopes.argmin()))
                # Views added together should differ, and neighbours and opposites have much the same slope.
                near = np.abs(np.sin(np.deg2rad(self.angles - self.angles[best]))) < 1.5 / len(chosen)
                slopes[near & np.isfinite(slopes)] *= 0.7
                slopes[best] = np.inf
            if scaffold and len(chosen) >= min(3, self.allowed.high.sum() - 1):
                scaffold, fit = [], None
            if len(chosen) >= self.allowed.views and self.found.loss == np.inf and level is self.coarse:
                indices = np.sort(chosen[: self.allowed.views])
                self.found = Found(self.task.start, self.allowed.indicator(indices), indices)
            yield Progress("Adding the most telling views", len(chosen) / count, self.found)
        return np.array(chosen)

    def thin(self, indices: Indices, steps: int = 10) -> Steps[Indices]:
        weights, fit = self.allowed.project(self.allowed.indicator(indices)), None
        for step, power in enumerate(np.linspace(2, 3, steps)):
            yield Progress("Weighing the views", step / steps, replace(self.found, weights=weights))
            emphasis = weights**power * self.allowed.views / (weights**power).sum()
            emphasis[emphasis < 0.02 * emphasis.max()] = 0
            fit = self.fit(self.fine, emphasis, 2, fit).advance(10 if fit else 20)
            slopes = view_slopes(fit, self.starts, 8)
            slopes *= np.maximum(weights, 0.05) ** (power - 1)  # the floor lets a view return
            slopes -= np.average(slopes, weights=weights)
            movable = np.where(slopes < 0, weights < self.allowed.high, weights > self.allowed.low)
            weights = self.allowed.project(weights - 0.3 * slopes / (np.abs(slopes[movable]).max(initial=0) or 1))
        return self.allowed.largest(weights)
