"""The method of Fathi, Skorikov and van Leeuwen. Over view weights w on the capped simplex, log α and log η, it

    minimises the mean over the pairs of ½‖x̂ − x_true‖²,
    where x̂ minimises Σᵢ wᵢ² · fidelity(Aᵢx) + α J(x) + ½ μ ‖x‖² within the bounds,

by projected gradient descent. The accuracy of x̂ adapts by MAID (Salehi, Mukherjee, Roberts and Ehrhardt).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.grid import Floats
from ...progress import Improving, Steps, keeping, offering, stages
from ...reconstruction.coupling import view_norm
from ...reconstruction.measurement import Measurement
from ..bilevel import Bilevel, Parameters
from ..evaluate import Evaluation
from .inexact import Inexact, InexactLoss
from .judge import Judge
from .swapping import descend, steady_smoothing
from .task import Selection, Task

# From the paper, for voxels of side 1 and a part whose largest value is 1.
_CONVEXITY = math.exp(-3)  # μ
_TV_SMOOTHING = math.exp(-6)  # η, in TV's Hessian
# From MAID's authors.
_LOOSEN = 1.05  # ε, after a step
_LENGTHEN = 10 / 9  # a step that was accepted
# Our own.
_TIKHONOV_FLOOR = 0.05  # of ‖Aᵢ‖²; were α free to vanish, all views at a small weight would be best, and round badly
_FIRST_ALPHA = 0.1  # of the noise-matched α; the paper starts low too
_QUIET = 0.005  # of the scan's rms: the least noise that α is matched to
_FIRST_SMOOTHING = 0.02  # of the part's largest value
_ITERATIONS = 6000  # of both solvers together, at effort 1
_UNUSED = 1e-4  # a view with less weight is left out of the solves
_TIE = 0.15  # weights within this share of each other count as equal
_BACKTRACKS = 4
_SUFFICIENT = 1e-4  # of the promised decrease; the usual constant of Armijo's rule
_NEGLIGIBLE = 1e-5  # of the loss: a step that promises less is not tried
_LONGEST = np.array([0.5, 1.0])  # that one step may move a weight, and a logarithm
_WEIGHTS, _LOGS = 0, 1  # the two blocks of variables, each with its own step length


@dataclass(frozen=True, eq=False)
class _Point:
    """The upper level's variables, or the gradient by them."""

    weights: Floats
    logs: Floats  # of α and of the smoothing


def search(task: Task) -> Improving[Selection, Selection]:
    """Rounding keeps the largest weights. Among nearly equal ones it would be chance, so reconstructions decide."""
    binned, level = task.levels()
    stage = stages(descent=19, ties=1)
    descent = Descent(task, level)
    yield from offering(lambda _: descent.found, stage["descent"].run(descent.run()))
    found = descent.found
    tied = task.allowed.among_ties(found.weights, _TIE)
    if tied.high.sum() == tied.views:
        return found
    judge = Judge(binned[: task.search.batch], tied, found.smoothing or steady_smoothing(binned[0]))
    yield from keeping(found, stage["ties"].run(descend(judge, [found.indices], 2 * task.search.effort, {})))
    return replace(found, indices=judge.best)


class Descent:
    """Stands at `point`, where `evaluation` holds the reconstructions. `found` is its record so far."""

    loss: InexactLoss

    def __init__(self, task: Task, level: list[Bilevel]) -> None:
        self.task, self.level, self.rng = task, level, task.rng()
        self.convexity = _convexity(level[0].measurement)
        self.batch = task.draw(level, self.rng)
        unit = max(float(bilevel.loss.truth.abs().max()) for bilevel in level)
        signs = self.rng.choice([-1.0, 1.0], len(task.allowed.low))
        self.inexact = Inexact(unit, task.search.accuracy, task.search.effort * _ITERATIONS, signs)
        self.point = self._first_point(unit)
        self.evaluation = self._evaluate(self.point, None)
        self.lengths = np.full(2, np.inf)
        self.found = Selection(task.start, self.point.weights, task.allowed.largest(self.point.weights))

    def run(self) -> Steps[None]:
        while not self.inexact.exhausted:
            self.loss, by_weights, by_logs = yield from self.inexact.gradient(self.evaluation, self.point.weights)
            gradient = _Point(by_weights, by_logs)
            self._record()
            self._limit_lengths(gradient)
            moved_weights = yield from self._backtrack(gradient, _WEIGHTS)
            moved_logs = yield from self._backtrack(gradient, _LOGS)
            self.inexact.epsilon *= _LOOSEN if moved_weights or moved_logs else 0.5
            if len(self.batch) < len(self.level):
                self.batch = self.task.draw(self.level, self.rng)
                self.evaluation = self._evaluate(self.point, self.evaluation)
        self._record()

    def _backtrack(self, gradient: _Point, block: int) -> Steps[bool]:
        """Halve the block's step until it lowers the loss, and take it. Returns whether there was such a step."""
        for attempt in range(_BACKTRACKS):
            point, promised = self._stepped(gradient, block)
            if promised < _NEGLIGIBLE * self.loss.value or self.inexact.spent >= self.inexact.budget:
                break
            trial = self._evaluate(point, self.evaluation)
            loss = yield from self.inexact.loss(trial)
            if not any(solver.iterations for solver in trial.solvers):
                break  # at this accuracy the step changes nothing, and a shorter one would not either
            least = _SUFFICIENT * promised
            # Better, but not provably: the accuracy is at fault, not the step.
            while loss.value + 2 * least < self.loss.value and not loss.below(self.loss, least, self.inexact.epsilon):
                self.inexact.epsilon /= 2
                self.loss = yield from self.inexact.loss(self.evaluation)
                loss = yield from self.inexact.loss(trial)
            if loss.below(self.loss, least, self.inexact.epsilon):
                self.point, self.evaluation, self.loss = point, trial, loss
                self.lengths[block] *= _LENGTHEN if attempt else 2
                return True
            self.lengths[block] /= 2
        return False

    def _stepped(self, gradient: _Point, block: int) -> tuple[_Point, float]:
        """The projected step, and the decrease that its length promises."""
        point, length = self.point, self.lengths[block]
        if block == _LOGS:
            logs = point.logs - length * gradient.logs
            return replace(point, logs=logs), length * float(gradient.logs @ gradient.logs)
        weights = self.task.allowed.project(point.weights - length * gradient.weights)
        return replace(point, weights=weights), float(np.square(weights - point.weights).sum()) / length

    def _limit_lengths(self, gradient: _Point) -> None:
        spread = np.ptp(gradient.weights[self.task.allowed.high > 0])  # the projection undoes a common shift
        sizes = np.array([spread, np.abs(gradient.logs).max()])
        self.lengths = np.minimum(self.lengths, _LONGEST / (sizes + 1e-300))

    def _first_point(self, unit: float) -> _Point:
        allowed, first = self.task.allowed, self.level[0]
        preference = self.rng.random(len(allowed.low)) * bool(self.task.start)
        alpha = _FIRST_ALPHA * first.natural_alpha(allowed.views, _QUIET)
        smoothing = unit * (_FIRST_SMOOTHING if first.measurement.regularizer.smooth else _TV_SMOOTHING)
        logs = np.log([alpha, self.task.recipe.smoothing or smoothing])
        return _Point(allowed.project(preference * allowed.centre()), logs)

    def _evaluate(self, point: _Point, warm: Evaluation | None) -> Evaluation:
        """Before the first iteration."""
        view_weights = np.where(point.weights > _UNUSED, point.weights**2, 0)
        alpha, smoothing = np.exp(point.logs).tolist()
        return Evaluation.after(0, self.batch, Parameters(view_weights, alpha, smoothing, self.convexity), warm)

    def _record(self) -> None:
        error, learnt = self.evaluation.error, self.level[0].measurement.regularizer.tunable
        self.found = replace(
            self.found,
            weights=self.point.weights,
            indices=self.task.allowed.largest(self.point.weights),
            loss=error,
            losses=(*self.found.losses, error),
            work=(*self.found.work, self.inexact.spent),
            smoothing=self.evaluation.parameters.smoothing if learnt else None,
        )


def _convexity(measurement: Measurement) -> float:
    """μ, in the scan's units."""
    if measurement.regularizer.ridge:
        return _TIKHONOV_FLOOR * view_norm(measurement.A.geometry, measurement.grid)
    return _CONVEXITY * min(measurement.grid.voxel_size) ** 2
