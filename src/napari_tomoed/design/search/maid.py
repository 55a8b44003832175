"""The method of Fathi, Skorikov and van Leeuwen. Over view weights w on the capped simplex, log α and log η, it

    minimises the mean over the pairs of ½‖x̂ − x_true‖²,
    where x̂ minimises Σᵢ wᵢ² · fidelity(Aᵢx) + α J(x) + ½ μ ‖x‖² within the bounds,

by projected gradient descent. The accuracy of x̂ adapts by MAID (Salehi, Mukherjee, Roberts and Ehrhardt).

A step is certified when the bounds on the true losses prove that it descends. For TV they are seldom that tight within
the iteration cap. There the computed losses decide, and the step is counted as not certified.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.grid import Floats
from ...progress import Improving, Progress, Steps, keeping, relayed, stages
from ...reconstruction.coupling import view_norm
from ...reconstruction.measurement import Measurement
from ..bilevel import Bilevel, Parameters
from ..evaluate import Evaluation
from .gradient_error import GradientError
from .inexact import Accuracy, InexactLoss, Limit
from .judge import Judge
from .swapping import descend, steady_smoothing
from .task import Selection, Task

# From the paper, for voxels of side 1 and a part whose largest value is 1.
_CONVEXITY = math.exp(-3)  # μ
_TV_SMOOTHING = math.exp(-6)  # η, in TV's Hessian
# From MAID's authors.
_LENGTHEN = 10 / 9  # a step that was accepted; we double one that was accepted at once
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
_NEGLIGIBLE = 5e-4  # of the loss: a step that promises less is not tried; 1e-5 gave no better designs
_LONGEST = np.array([0.5, 1.0])  # that one step may move a weight, and a logarithm
_WEIGHTS, _LOGS = 0, 1  # the two blocks of variables, each with its own step length


@dataclass(frozen=True, eq=False)
class _Point:
    """The upper level's variables, or the gradient by them."""

    weights: Floats
    logs: Floats  # of α and of the smoothing

    @property
    def norm(self) -> float:
        return float(np.linalg.norm(np.r_[self.weights, self.logs]))


def search(task: Task) -> Improving[Selection, Selection]:
    """Rounding keeps the largest weights. Among nearly equal ones it would be chance, so reconstructions decide."""
    binned, level = task.levels()
    stage = stages(descent=19, ties=1)
    found = yield from stage["descent"].run(Descent(task, level).run())
    tied = task.allowed.among_ties(found.weights, _TIE)
    if tied.high.sum() == tied.views:
        return found
    judge = Judge(binned, tied, found.smoothing or steady_smoothing(binned[0]))
    effort = 2 * task.swapping_effort
    yield from keeping(found, stage["ties"].run(descend(judge, [found.indices], effort, {})))
    return replace(found, indices=judge.best)


class Descent:
    """Stands at `point`, where the loss is `loss`. `found` is its record so far."""

    def __init__(self, task: Task, level: list[Bilevel]) -> None:
        self.task, self.level, self.rng = task, level, task.rng()
        self.convexity = _convexity(level[0].measurement)
        self.batch = task.draw(level, self.rng)
        unit = max(float(bilevel.loss.truth.abs().max()) for bilevel in level)
        self.accuracy = Accuracy(unit, task.search.accuracy, task.search.effort * _ITERATIONS)
        self.gradient_error = GradientError(self.rng.choice(np.array([-1.0, 1.0]), len(task.allowed.low)))
        self.point = self._first_point(unit)
        self.loss = self._unsolved(self.point, None)
        self.lengths = np.full(2, np.inf)  # of the two blocks' steps
        self.certified: list[bool] = []  # for each step taken
        self.found = Selection(task.start, self.point.weights, task.allowed.largest(self.point.weights))

    def run(self) -> Improving[Selection, Selection]:
        yield from relayed(self._descend(), lambda step: self._progress("MAID", step.fraction))
        reason = "its effort is spent" if self.accuracy.exhausted else "no step is left"
        yield self._progress(f"MAID ends, as {reason}", 1)
        return self.found

    def _descend(self) -> Steps[None]:
        batches_change = len(self.batch) < len(self.level)
        yield from self.accuracy.solve(self.loss)
        while not self.accuracy.exhausted:
            gradient = yield from self._gradient()
            self._record()
            self._limit_lengths(gradient)
            moved_weights = yield from self._backtrack(gradient, _WEIGHTS)
            moved_logs = yield from self._backtrack(gradient, _LOGS)
            if moved_weights or moved_logs:
                self.accuracy.loosen()
            elif batches_change or any(self._worth_trying(gradient, block) for block in (_WEIGHTS, _LOGS)):
                yield from self._refine()
            else:
                break
            if batches_change and not self.accuracy.exhausted:
                yield from self._next_batch()
        self._record()

    def _gradient(self) -> Steps[_Point]:
        """Tighten ε and δ until the hypergradient's error lies below its norm. If a limit comes first, the direction
        may be wrong, and backtracking will find that out."""
        while True:
            adjoints = yield from self.accuracy.adjoints(self.loss)
            found = self.loss.evaluation.hypergradient(adjoints)
            gradient = _Point(2 * self.point.weights * found.view_weights, np.r_[found.log_alpha, found.log_smoothing])
            if self.gradient_error.estimate(self.loss, adjoints) < gradient.norm:
                return gradient
            if not (yield from self.accuracy.tighten(self.loss)):
                return gradient

    def _backtrack(self, gradient: _Point, block: int) -> Steps[bool]:
        """Halve the block's step until it lowers the loss, and take it. Returns whether there was such a step."""
        for attempt in range(_BACKTRACKS):
            if self.accuracy.exhausted or not self._worth_trying(gradient, block):
                break
            point, promised = self._stepped(gradient, block)
            trial, margin = self._unsolved(point, self.loss.evaluation), _SUFFICIENT * promised
            yield from self.accuracy.solve(trial)
            if (yield from self._accepts(trial, margin)):
                self.certified.append(trial.certainly_below(self.loss, margin))
                self.point, self.loss = point, trial
                self.lengths[block] *= _LENGTHEN if attempt else 2
                return True
            self.lengths[block] /= 2
        return False

    def _accepts(self, trial: InexactLoss, margin: float) -> Steps[bool]:
        """Both losses get more work until the bounds prove a descent, or else until their values and their outlooks
        agree. Values alone mislead, since a warm start lags behind its minimiser."""
        while not trial.certainly_below(self.loss, margin):
            leads, will_lead = trial.value < self.loss.value - margin, trial.outlook < self.loss.outlook - margin
            if not leads and not will_lead:
                return False
            if (yield from self.accuracy.tighten(self.loss, trial)):
                continue
            if leads and will_lead and trial.limit is Limit.CAP:
                return True
            if not (yield from self.accuracy.prolong(self.loss, trial)):
                return False
        return True

    def _refine(self) -> Steps[None]:
        """After a search that failed. If no more work can help, the next search still has shorter steps."""
        if not (yield from self.accuracy.tighten(self.loss)):
            yield from self.accuracy.prolong(self.loss)

    def _next_batch(self) -> Steps[None]:
        self.batch = self.task.draw(self.level, self.rng)
        loss = self._unsolved(self.point, self.loss.evaluation)
        yield from self.accuracy.solve(loss)
        self.loss = loss

    def _worth_trying(self, gradient: _Point, block: int) -> bool:
        _, promised = self._stepped(gradient, block)
        return promised > _NEGLIGIBLE * self.loss.value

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

    def _unsolved(self, point: _Point, warm: Evaluation | None) -> InexactLoss:
        view_weights = np.where(point.weights > _UNUSED, point.weights**2, 0)
        alpha, smoothing = np.exp(point.logs).tolist()
        parameters = Parameters(view_weights, alpha, smoothing, self.convexity)
        return InexactLoss(Evaluation.after(0, self.batch, parameters, warm))

    def _record(self) -> None:
        learnt = self.level[0].measurement.regularizer.tunable
        self.found = replace(
            self.found,
            weights=self.point.weights,
            indices=self.task.allowed.largest(self.point.weights),
            loss=self.loss.value,
            losses=(*self.found.losses, self.loss.value),
            work=(*self.found.work, self.accuracy.spent),
            accuracies=(*self.found.accuracies, self.accuracy.reached(self.loss.solves)),
            smoothing=self.loss.evaluation.parameters.smoothing if learnt else None,
        )

    def _progress(self, title: str, fraction: float) -> Progress[Selection]:
        epsilon = self.accuracy.reached(self.loss.solves)
        if math.isinf(epsilon):  # before the first round
            return Progress(title, fraction, self.found)
        limit = f" (held by {self.loss.limit.value})" if self.loss.limit else ""
        steps = f"{sum(self.certified)} of {len(self.certified)} steps certified"
        return Progress(f"{title}: ε = {epsilon:.3g}{limit}, {steps}", fraction, self.found)


def _convexity(measurement: Measurement) -> float:
    """μ, in the scan's units. A data term that counts photons trusts the rays through the part less, and μ follows."""
    material = measurement.fidelity.measured.clamp(min=1e-30)
    trust = float((measurement.fidelity.weights * material).sum() / material.sum())
    if measurement.regularizer.ridge:
        return trust * _TIKHONOV_FLOOR * view_norm(measurement.A.geometry, measurement.grid)
    return trust * _CONVEXITY * min(measurement.grid.voxel_size[1:]) ** 2
