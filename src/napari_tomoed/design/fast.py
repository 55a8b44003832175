"""The default search. The hypergradient proposes, and real reconstructions decide.

1. On the coarse level, add the view of steepest hypergradient until there are half as many again as wanted.
2. On the fine level, thin those out by projected gradient steps on weights raised to a rising power.
3. For few views, also grow a design again from half of the first one.
4. From the best of these and of the best equidistant design, swap views while that lowers the error.

The first three use a larger α than the final reconstruction: solves converge sooner, and designs come out better.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import Tensor

from ..geometry import Floats
from ..progress import Progress, Steps, within
from .hypergradient import adjoints, mean_hypergradient
from .judging import Judge
from .lower_level import Example, Fit, Parameters
from .search import Found, Task
from .simplex import Indices

_STEADY = 0.015  # of the scan's rms: the least noise that α is scaled to while growing and thinning
_SMOOTHING = 0.1  # of the attenuation, for TV's Hessian
_FEW = 15  # views; with more, single ones matter less and the search spends less on them
_SWAP_WORK = 2.4e9  # voxel-views of solver iterations for each round of swaps
_CALL_WORK = 4e5  # what an iteration costs however small it is


def search(task: Task) -> Steps[Found]:
    return (yield from _Search(task).run())


class _Search:
    def __init__(self, task: Task) -> None:
        self.task, self.allowed, self.rng = task, task.allowed, task.rng()
        self.coarse, self.fine = task.examples()
        self.angles = task.fine[0].scan.geometry.angles
        self.smoothing = _SMOOTHING * self.fine[0].setting.attenuation if task.recipe.regularizer == "tv" else None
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
        rivals = [grown, (yield from within(self.thin(order), 0.15, 0.4)), self.task.even]
        if views <= _FEW:
            rivals.append(np.sort((yield from within(self.grow(self.fine, grown[::2], views, 3), 0.4, 0.5))))
        rivals = yield from within(careful.ranked(rivals, "Comparing designs"), 0.5, 0.56, best=self.found)

        self.keep(rivals[0], careful)
        if quick is not careful:
            explored = yield from within(self.swap(quick, rivals), 0.56, 0.78)
            rivals = yield from within(
                careful.ranked([rivals[0], explored], "Comparing designs"), 0.78, 0.8, best=self.found
            )
            self.keep(rivals[0], careful)
        best = yield from within(self.swap(careful, rivals, keep=True), 0.8, 1)
        self.keep(best, careful)
        return self.found

    def keep(self, indices: Indices, judge: Judge) -> None:
        if (loss := judge.losses[tuple(indices)]) < self.found.loss:
            self.found = Found(
                self.task.start, self.allowed.indicator(indices), indices, loss, (*self.found.losses, loss)
            )

    def slopes(self, fit: Fit, iterations: int) -> Floats:
        solved = adjoints(fit, self.starts)
        for adjoint in solved:
            adjoint.advance(iterations)
        return np.nan_to_num(mean_hypergradient(solved).emphasis)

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
            slopes = np.where(self.allowed.free & (used == 0), self.slopes(fit, 10), np.inf)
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
            slopes = self.slopes(fit, 8) * np.maximum(weights, 0.05) ** (power - 1)  # the floor lets a view return
            slopes -= np.average(slopes, weights=weights)
            movable = np.where(slopes < 0, weights < self.allowed.high, weights > self.allowed.low)
            weights = self.allowed.project(weights - 0.3 * slopes / (np.abs(slopes[movable]).max(initial=0) or 1))
        return self.allowed.largest(weights)

    def swap(self, judge: Judge, seeds: list[Indices], keep: bool = False) -> Steps[Indices]:
        """Descend from each seed in turn to a design that no single swap improves, while the budget lasts."""
        slices, *across = judge.examples[0].truth.shape
        work = judge.iterations * (max(8, slices) * int(np.prod(across)) * self.allowed.views + _CALL_WORK)
        rounds = 1.5 if self.coarse == self.fine else min(1, _FEW / self.allowed.views)
        budget = round(self.task.strategy.effort * rounds * _SWAP_WORK / work)
        best, spent = seeds[0], 0
        for design in seeds:
            proposals = self.swaps_of(design, judge.fit(design)) if spent < budget else iter(())
            while spent < budget and (trial := next(proposals, None)) is not None:
                fit = None
                if tuple(trial) not in judge.losses:
                    yield Progress("Swapping views", spent / budget, self.found)
                    fit, spent = judge.fit(trial), spent + 1
                if judge.losses[tuple(trial)] < judge.losses[tuple(design)]:
                    design, proposals = trial, self.swaps_of(trial, fit or judge.fit(trial))
                    if keep:
                        self.keep(design, judge)
            best = min(best, design, key=lambda each: judge.losses.get(tuple(each), np.inf))
        return best

    def swaps_of(self, design: Indices, fit: Fit) -> Iterator[Indices]:
        """Every single swap, starting with those that take the least useful view out and put the most useful in."""
        slopes, inside = self.slopes(fit, 15), self.allowed.indicator(design) > 0
        leaving = [view for view in np.argsort(-slopes) if inside[view] and self.allowed.free[view]]
        entering = [view for view in np.argsort(slopes) if not inside[view] and self.allowed.free[view]]
        ranks = itertools.product(range(len(leaving)), range(len(entering)))
        for out, into in sorted(ranks, key=lambda rank: (rank[0] + 1) * (rank[1] + 1)):
            yield np.sort(np.where(design == leaving[out], entering[into], design))
