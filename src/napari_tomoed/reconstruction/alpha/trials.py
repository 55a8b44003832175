"""A search along α, by solves that each start from the one before."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...progress import WHOLE_JOB, Steps, stages
from ..measurement import Measurement
from ..problem import Problem
from ..solvers.driver import Stopping, solve, solver_for
from ..solvers.solver import Solver
from .prediction import generous_alpha

ROUGH = Stopping(iterations=300, tolerance=0.05)
MOST_TRIALS = 20  # enough for seven orders of magnitude
STEP, _QUADRATIC_STEP = 2.5, 4.0  # between trials; a quadratic prior's error is flatter in log α
_DEPTH = 300  # a search goes no further below the α that the noise calls for
_STEADY = 0.01  # of the score, in ten iterations
_PATIENCE = 4  # a solve goes on while it could win in so many more tens of iterations
_PLATEAU = 0.002  # of the score
_CLEARLY = 1.8  # a score that falls by this factor in one step is far from its least


class Trials:
    """The `score` of one problem's solution at several α.

    If `hasty`, a solve ends as soon as its place among the others is plain.
    """

    def __init__(
        self, problem: Problem, label: str, score: Callable[[Solver], float], stopping: Stopping, hasty: bool = False
    ) -> None:
        self.problem, self._label, self._score, self._stopping, self._hasty = problem, label, score, stopping, hasty
        self.last: Solver | None = None
        self.scores: dict[float, float] = {}

    def at(self, alpha: float) -> Steps[float]:
        if alpha not in self.scores:
            stage = WHOLE_JOB.round(len(self.scores), share=0.25)
            stopping = replace(self._stopping, good_enough=self._watch() if self._hasty else None)
            steps = solve(replace(self.problem, alpha=alpha), stopping, f"{self._label}: α = {alpha:.3g}", self.last)
            self.last = (yield from stage.run(steps)).solver
            self.scores[alpha] = self._score(self.last)
        return self.scores[alpha]

    def _watch(self) -> Callable[[Solver, float], bool]:
        scores, to_beat = [], min(self.scores.values(), default=0)
        slow = len(self.scores) >= 3  # α is small by now, and scores compare only once they are steady

        def decided(solver: Solver, drift: float) -> bool:
            if solver.iterations % (10 * solver_for(self.problem).pace):
                return False
            scores.append(self._score(solver))
            if len(scores) < 2:
                return False
            score, gain = scores[-1], scores[-2] - scores[-1]
            if not to_beat:  # the first only has to show the way
                return abs(gain) < 5 * _STEADY * score
            if slow:
                return abs(gain) < _STEADY * score or score < to_beat / _CLEARLY
            return score < to_beat or score - _PATIENCE * gain > to_beat

        return decided


def least_score(trials: Trials, start: float, lowest: float) -> Steps[tuple[float, Solver]]:
    """Walk until the least score has a close neighbour on either side, and take the bottom of their parabola.
    The solver is the last one used.

    `start` should be too large. From there each solve needs few iterations. At too small an α short solves are
    still drifting, and a walk that began there would stop at a false minimum.

    Without noise the score falls with α for ever, so a walk downwards ends at `lowest`, or where it levels off.
    """
    factor = STEP if trials.problem.regularizer.degree < 1.5 else _QUADRATIC_STEP
    yield from trials.at(start)
    yield from trials.at(start / factor)
    while True:
        assert trials.last
        alphas = sorted(trials.scores)
        scores = [trials.scores[alpha] for alpha in alphas]
        best = int(np.argmin(scores))
        level = len(alphas) > 2 and scores[1] <= scores[0] * (1 + _PLATEAU)
        if len(alphas) >= MOST_TRIALS or (best == 0 and (level or alphas[0] <= lowest)):
            return alphas[best], trials.last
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
                return alphas[best] * math.exp(-slope / (2 * bend) if bend > 0 else 0), trials.last
            yield from trials.at(math.exp(logs[gaps.argmax()] + gaps.max() / 2))


def search(
    measurement: Measurement, problem: Problem, label: str, score: Callable[[Solver], float]
) -> Steps[tuple[float, Solver]]:
    """The α of least score, and the last solver used. `problem` has the α that the noise alone calls for.

    Where the rays disagree by more than their noise, solves settle slowly, and a second walk takes its time.
    """
    start, lowest = generous_alpha(measurement), problem.alpha / _DEPTH
    stopping = Stopping(100 * solver_for(problem).pace, 0.01)
    hasty = Trials(problem, label, score, stopping, hasty=True)
    stage = stages(hasty=4, patient=1)
    alpha, last = yield from stage["hasty"].run(least_score(hasty, start, lowest))
    if not measurement.model_error(problem.residual_energy(last.x)):
        return alpha, last
    patient = Trials(problem, label, score, stopping)
    return (yield from stage["patient"].run(least_score(patient, STEP * alpha, lowest)))
