"""The method of Fathi, Skorikov and van Leeuwen: projected gradient descent on the view weights w and the logarithms
of the regularization parameters, with the accuracies adapted by MAID (Salehi, Mukherjee, Roberts and Ehrhardt).

The lower level weighs view i by wᵢ² and has an ℓ2 term that makes it μ-strongly convex. The loss is ½‖x̂ − x_true‖².
ε bounds the distance to x̂, and δ the residual of the conjugate gradients. Both are in the paper's units,
where voxels have side 1 and the part's largest value is 1.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...geometry.grid import Floats
from ...progress import Improving, Progress, keeping, stages
from ...reconstruction.coupling import view_norm
from ...reconstruction.kernels.fused import inner
from ...reconstruction.solvers.conjugate_gradients import ConjugateGradients
from ...reconstruction.solvers.primal_dual import PrimalDual
from ...reconstruction.solvers.solver import Solver
from ..bilevel import Bilevel, Parameters
from ..evaluate import Evaluation, Starts
from .judge import Judge
from .swapping import descend, steady_smoothing
from .task import Selection, Task

_GAMMA, _TV_SMOOTHING = math.exp(-3), math.exp(-6)
_TIKHONOV_FLOOR = 0.05  # of ‖Aᵢ‖²; were α free to vanish, all views at a small weight would be best, and round badly
_DELTA_PER_EPSILON = math.exp(-3)
_CG_SHIFT = 0.1  # of μ
_SOLVER_CAP, _CHECK_EVERY = 60, 10  # the paper caps at 500, for solvers without our preconditioning
_ITERATIONS = 6000  # of both solvers together, at effort 1
_TIE = 0.15  # weights within this share of each other count as equal
_BACKTRACKS, _SUFFICIENT = 4, 1e-4
_LONGEST = np.array([0.5, 1.0])  # that one step may move a weight, and a logarithm


@dataclass(frozen=True, eq=False)
class _Point:
    weights: Floats
    logs: Floats  # of α and of the smoothing


@dataclass(frozen=True)
class _Loss:
    value: float
    slope: float  # the norm of its gradient by x
    error: float  # the bound on the distance to x̂ that was reached

    def bounds(self, epsilon: float) -> tuple[float, float]:
        """On the true loss. A solver that met its cap before reaching ε is trusted to ε."""
        error = min(self.error, epsilon)
        return self.value - error * self.slope, self.value + error * self.slope + error**2 / 2

    def below(self, other: "_Loss", margin: float, epsilon: float) -> bool:
        return self.bounds(epsilon)[1] <= other.bounds(epsilon)[0] - margin


def search(task: Task) -> Improving[Selection, Selection]:
    """Rounding keeps the largest weights. Among nearly equal ones it would be chance, so reconstructions decide."""
    binned, level = task.levels()
    stage = stages(descent=19, ties=1)
    found = yield from stage["descent"].run(_Maid(task, level).run())
    tied = task.allowed.among_ties(found.weights, _TIE)
    if tied.high.sum() == tied.views:
        return found
    judge = Judge(binned[: task.search.batch], tied, found.smoothing or steady_smoothing(binned[0]))
    yield from keeping(found, stage["ties"].run(descend(judge, [found.indices], 2 * task.search.effort, {})))
    return replace(found, indices=judge.best)


def distance_bound(solver: Solver, convexity: float) -> float:
    """√(2 · duality gap / μ), which for a smooth problem without bounds is ‖gradient‖ / μ."""
    if isinstance(solver, PrimalDual):
        return math.sqrt(2 * solver.duality_gap() / convexity)
    gradient = solver.problem.gradient(solver.x)
    move = (solver.x - gradient / convexity).clamp(*solver.problem.bounds) - solver.x
    return math.sqrt(max(0.0, -2 * float(inner(move, gradient + convexity / 2 * move)) / convexity))


class _Maid:
    def __init__(self, task: Task, level: list[Bilevel]) -> None:
        self.task, self.allowed, self.rng = task, task.allowed, task.rng()
        self.level = level
        self.unit = max(float(bilevel.loss.truth.abs().max()) for bilevel in self.level)
        measurement = self.level[0].measurement
        self.convexity = (
            _TIKHONOV_FLOOR * view_norm(measurement.A.geometry, measurement.grid)
            if measurement.regularizer.ridge
            else _GAMMA * min(measurement.grid.voxel_size) ** 2
        )
        self.epsilon, self.spent, self.budget = task.search.accuracy, 0, task.search.effort * _ITERATIONS
        self.starts: Starts = {}
        self.mixed: dict[Bilevel, tuple[Tensor, Tensor, float]] = {}
        self.batch = task.draw(self.level, self.rng)
        self.signs = self.rng.choice([-1.0, 1.0], len(self.allowed.low))

    def run(self) -> Improving[Selection, Selection]:
        weights = self.allowed.project(self.rng.random(len(self.signs)) * bool(self.task.start) * self.allowed.centre())
        alpha = self.level[0].natural_alpha(self.allowed.views, 0.005)
        smoothing = self.unit * (0.02 if self.level[0].measurement.regularizer.smooth else _TV_SMOOTHING)
        point = _Point(weights, np.log([0.1 * alpha, self.task.recipe.smoothing or smoothing]))
        self.found = Selection(self.task.start, weights, self.allowed.largest(weights))
        evaluation, steps = self.evaluate(point, None), np.zeros(2)
        while self.spent < self.budget and self.epsilon > 1e-6:
            loss, gradient = yield from self.descent_direction(evaluation, point)
            self.record(point, evaluation)
            sizes = np.array([np.ptp(gradient.weights[self.allowed.high > 0]), np.abs(gradient.logs).max()]) + 1e-300
            steps = np.minimum(np.where(steps > 0, steps, np.inf), _LONGEST / sizes)
            moved = False
            for block in (0, 1):  # w and the parameters have their own steps
                for attempt in range(_BACKTRACKS):
                    trial, promised = self.stepped(point, gradient, block, steps[block])
                    if promised < 1e-5 * loss.value or self.spent >= self.budget:
                        break
                    trial_evaluation = self.evaluate(trial, evaluation)
                    trial_loss = yield from self.solve(trial_evaluation)
                    if not any(solver.iterations for solver in trial_evaluation.solvers):
                        break  # at this accuracy the step changes nothing, and a shorter one would not either
                    least = _SUFFICIENT * promised
                    # Better, but not provably: the accuracy is at fault, not the step.
                    while trial_loss.value + 2 * least < loss.value and not trial_loss.below(loss, least, self.epsilon):
                        self.epsilon /= 2
                        loss = yield from self.solve(evaluation)
                        trial_loss = yield from self.solve(trial_evaluation)
                    if trial_loss.below(loss, least, self.epsilon):
                        point, evaluation, loss, moved = trial, trial_evaluation, trial_loss, True
                        steps[block] *= 10 / 9 if attempt else 2
                        break
                    steps[block] /= 2
            self.epsilon *= 1.05 if moved else 0.5
            if len(self.batch) < len(self.level):
                self.batch = self.task.draw(self.level, self.rng)
                evaluation = self.evaluate(point, evaluation)
        self.record(point, evaluation)
        return self.found

    def record(self, point: _Point, evaluation: Evaluation) -> None:
        loss, found, learnt = evaluation.error, self.found, self.level[0].measurement.regularizer.tunable
        history = (*found.losses, loss), (*found.work, self.spent)
        smoothing = evaluation.parameters.smoothing if learnt else None
        self.found = Selection(
            self.task.start, point.weights, self.allowed.largest(point.weights), loss, *history, smoothing=smoothing
        )

    def evaluate(self, point: _Point, warm: Evaluation | None) -> Evaluation:
        emphasis = np.where(point.weights > 1e-4, point.weights**2, 0)
        alpha, smoothing = np.exp(point.logs).tolist()
        return Evaluation.after(0, self.batch, Parameters(emphasis, alpha, smoothing, self.convexity), warm)

    def stepped(self, point: _Point, gradient: _Point, block: int, step: float) -> tuple[_Point, float]:
        """The projected step, and the decrease that its length promises."""
        if block:
            return replace(point, logs=point.logs - step * gradient.logs), step * float(gradient.logs @ gradient.logs)
        weights = self.allowed.project(point.weights - step * gradient.weights)
        return replace(point, weights=weights), float(np.square(weights - point.weights).sum()) / step

    def scale(self, bilevel: Bilevel) -> float:
        """From a pair's mean squared error to the paper's loss."""
        return 1 / bilevel.loss.lipschitz / self.unit**2

    def iterate(self, solver: Solver | ConjugateGradients) -> Improving[Selection, None]:
        yield Progress(f"MAID, ε = {self.epsilon:.3g}", min(1, self.spent / self.budget), self.found)
        solver.advance(_CHECK_EVERY)
        self.spent += _CHECK_EVERY // len(self.batch) or 1

    def solve(self, evaluation: Evaluation) -> Improving[Selection, _Loss]:
        losses, errors = [], []
        for bilevel, solver in zip(evaluation.batch, evaluation.solvers, strict=True):
            while (
                error := distance_bound(solver, self.convexity) / self.unit
            ) > self.epsilon and solver.iterations < _SOLVER_CAP:
                yield from self.iterate(solver)
            losses.append(self.scale(bilevel) * float(bilevel.loss.value(solver.x)))
            errors.append(error)
        return _Loss(float(np.mean(losses)), float(np.sqrt(2 * np.array(losses)).mean()), max(errors))

    def descent_direction(self, evaluation: Evaluation, point: _Point) -> Improving[Selection, tuple[_Loss, _Point]]:
        """Halve both accuracies until the hypergradient's error bound lies below its norm."""
        while True:
            loss = yield from self.solve(evaluation)
            solved, bounds = evaluation.adjoints(self.starts, _CG_SHIFT * self.convexity), []
            for bilevel, solver, adjoint in zip(evaluation.batch, evaluation.solvers, solved, strict=True):
                to_paper = self.scale(bilevel) * self.unit
                while to_paper * float(adjoint.residual.norm()) > self.epsilon * _DELTA_PER_EPSILON:
                    if adjoint.iterations >= _SOLVER_CAP or self.spent >= self.budget:
                        break
                    yield from self.iterate(adjoint)
                bounds.append(self.error_bound(bilevel, solver, adjoint, point, min(loss.error, self.epsilon)))
            found = evaluation.hypergradient(solved)
            scale = np.mean([self.scale(bilevel) for bilevel in evaluation.batch])
            gradient = _Point(
                2 * point.weights * scale * found.view_weights, scale * np.array([found.log_alpha, found.log_smoothing])
            )
            norm = math.hypot(np.linalg.norm(gradient.weights), np.linalg.norm(gradient.logs))
            capped = any(one.iterations >= _SOLVER_CAP for one in (*evaluation.solvers, *solved))
            if np.mean(bounds) < norm or capped or self.spent >= self.budget or self.epsilon < 1e-6:
                return loss, gradient
            self.epsilon /= 2

    def error_bound(
        self, bilevel: Bilevel, solver: Solver, adjoint: ConjugateGradients, point: _Point, epsilon: float
    ) -> float:
        """(‖B‖ (ε + δ) + L ε (‖∇loss‖ + ε)) ‖H⁻¹‖, with B the derivative by w of the lower level's gradient and L its
        Lipschitz constant. Random signs probe B; ‖H⁻¹‖ is estimated from q, and is at most 1/μ."""
        problem, x = solver.problem, solver.x
        probe = (2 * point.weights * self.signs)[point.weights > 1e-4]
        residual = problem.fidelity.gradient(problem.forward(x)) * torch.from_numpy(probe).to(x)[:, None, None]
        mixed = problem.back(residual) / math.sqrt(len(probe))
        before, mixed_before, lipschitz = self.mixed.get(bilevel, (x, mixed, 0.0))
        if moved := float((x - before).norm()):
            lipschitz = float((mixed - mixed_before).norm()) / moved
        self.mixed[bilevel] = x.clone(), mixed, lipschitz
        to_paper = self.scale(bilevel) * self.unit
        slope, delta = to_paper * float(adjoint.target_norm), to_paper * float(adjoint.residual.norm())
        inverse = min(1 / self.convexity, float(adjoint.q.norm() / adjoint.target_norm) or math.inf) if slope else 0
        return inverse * (float(mixed.norm()) / self.unit * (epsilon + delta) + lipschitz * epsilon * (slope + epsilon))
