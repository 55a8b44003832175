"""A search along α, by solves that each start from the one before."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..progress import Steps, within
from .alpha import generous_alpha
from .driver import Stopping, solve, solver_for
from .gradient_methods import Nesterov
from .problem import Problem
from .setting import Setting
from .solver import Solver

ROUGH = Stopping(iterations=300, tolerance=0.05)
MOST_TRIALS = 20  # enough for seven orders of magnitude
_DEPTH = 300  # a search goes no further below the α that the noise calls for
_STEADY = 0.01
_PLATEAU = 0.002  # of the score
_CLEARLY = 1.8  # a score that falls by this factor in one step is far from its least


def pace(problem: Problem) -> int:
    """Nesterov's method needs several iterations for what the others do in one."""
    return 3 if solver_for(problem) is Nesterov else 1


class Trials:
    """The `score` of one problem's solution at several α.

    With `steady`, a solve ends early once its score changes by less than that share in ten iterations.
    """

    def __init__(
        self, problem: Problem, stage: str, score: Callable[[Solver], float], stopping: Stopping, steady: float = 0
    ) -> None:
        self.problem, self._stage, self._score, self._stopping, self._steady = problem, stage, score, stopping, steady
        self.last: Solver | None = None
        self.scores: dict[float, float] = {}

    def at(self, alpha: float) -> Steps[float]:
        if alpha not in self.scores:
            done = 1 - 0.75 ** len(self.scores)
            stopping = replace(self._stopping, good_enough=self._watch() if self._steady else None)
            steps = solve(replace(self.problem, alpha=alpha), stopping, f"{self._stage}: α = {alpha:.3g}", self.last)
            self.last = (yield from within(steps, done, done + (1 - done) / 4)).solver
            self.scores[alpha] = self._score(self.last)
        return self.scores[alpha]

    def _watch(self) -> Callable[[Solver], bool]:
        scores, to_beat = [], min(self.scores.values(), default=0)

        def good_enough(solver: Solver) -> bool:
            if solver.iterations % (10 * pace(self.problem)):
                return False
            scores.append(self._score(solver))
            if len(scores) < 2:
                return False
            steady = self._steady * (1 if self.scores else 3)  # the first only has to show the way
            return abs(scores[-1] - scores[-2]) < steady * scores[-1] or scores[-1] < to_beat / _CLEARLY

        return good_enough


def least_score(trials: Trials, start: float, lowest: float) -> Steps[float]:
    """Walk until the least score has a close neighbour on either side, and take the bottom of their parabola.

    `start` should be too large. From there each solve needs few iterations. At too small an α short solves are
    still drifting, and a walk that began there would stop at a false minimum.

    Without noise the score falls with α for ever, so a walk downwards ends at `lowest`, or it levels off.
    """
    factor = 2.5 if trials.problem.regularizer.degree < 1.5 else 4.0
    yield from trials.at(start)
    yield from trials.at(start / factor)
    while True:
        alphas = sorted(trials.scores)
        scores = [trials.scores[alpha] for alpha in alphas]
        best = int(np.argmin(scores))
        level = len(alphas) > 2 and scores[1] <= scores[0] * (1 + _PLATEAU)
        if len(alphas) >= MOST_TRIALS or (best == 0 and (level or alphas[0] <= lowest)):
            return alphas[best]
        if best == 0:
            step = factor**2 if scores[1] > _CLEARLY * scores[0] else factor
            yield from trials.at(max(alphas[0] / step, lowest))
        elif best == len(alphas) - 1:
            yield from trials.at(alphas[-1] * factor)
        else:
            logs = np.log(alphas[best - 1 : best + 2])
            gaps = np.diff(logs)
            if gaps.max() < 1.5 * math.log(factor):
                bend, slope, _ = np.polyfit(logs - logs[1], scores[best - 1 : best + 2], 2)
                return alphas[best] * math.exp(-slope / (2 * bend) if bend > 0 else 0)
            yield from trials.at(math.exp(logs[gaps.argmax()] + gaps.max() / 2))


def search(
    setting: Setting, problem: Problem, stage: str, score: Callable[[Solver], float]
) -> Steps[tuple[float, Solver]]:
    """The α of least score, and the last solver used. `problem` has the α that the noise alone calls for.

    Where the rays disagree by more than their noise, solves settle slowly, and a second walk takes its time.
    """
    start, lowest = generous_alpha(setting, problem.regularizer, problem.A.range_shape[0]), problem.alpha / _DEPTH
    stopping = Stopping(100 * pace(problem), 0.01)
    trials = Trials(problem, stage, score, stopping, _STEADY)
    alpha = yield from within(least_score(trials, start, lowest), 0, 0.8)
    assert trials.last
    if setting.model_error(problem.residual(trials.last.x)):
        trials = Trials(problem, stage, score, stopping)
        alpha = yield from within(least_score(trials, 2.5 * alpha, lowest), 0.8, 1)
        assert trials.last
    return alpha, trials.last
