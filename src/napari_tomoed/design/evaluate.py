"""The error of a set of views. Searches, designs, comparisons and verdicts all take it from here."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from ..geometry.grid import Floats
from ..progress import Steps
from ..reconstruction.solvers.conjugate_gradients import ConjugateGradients
from ..reconstruction.solvers.driver import Solution, Stopping, solve, solver_for
from ..reconstruction.solvers.solver import Solver
from .bilevel import Bilevel, Parameters
from .implicit import Hypergradient, adjoint, hypergradient

_FEWEST_IF_WARM, _FEWEST, _FEWEST_IF_CLEAN, _MOST = 40, 50, 200, 4000  # iterations
_SLOW = 0.05  # see `Stopping`
_LEVEL = 1.08  # on simulated parts, the error then lies within about 10% of its limit
_NEGLIGIBLE = 1e-7  # of an empty volume's error: float32 solves resolve no less

Starts = dict[Bilevel, Tensor]  # each pair's latest q, from which its next adjoint starts


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The reconstructions of a `batch` of training pairs, at some parameters."""

    batch: list[Bilevel]
    parameters: Parameters
    latest: dict[Bilevel, Solver]  # also of earlier batches, for warm starts

    @classmethod
    def after(
        cls, iterations: int, batch: list[Bilevel], parameters: Parameters, warm: "Evaluation | None" = None
    ) -> "Evaluation":
        """For searches, which compare errors after equal work."""
        latest = dict(warm.latest) if warm else {}
        for bilevel in batch:
            problem = bilevel.problem(parameters)
            solver = latest[bilevel] = solver_for(problem)(problem, latest.get(bilevel))
            solver.advance(iterations * solver.pace)
        return cls(batch, parameters, latest)

    @classmethod
    def converged(
        cls, bilevel: Bilevel, parameters: Parameters, label: str, warm: Solver | None = None
    ) -> Steps[tuple["Evaluation", Solution]]:
        """For the figures that users see. It iterates until x has slowed and the error has stayed level for the latter
        half of the run. Neither alone would do: a small error can change many times over while x hardly moves, and an
        error can pause on its way. A `warm` start, from a like α, is past that pause."""
        problem = bilevel.problem(parameters)
        pace = solver_for(problem).pace
        fewest = pace * (_FEWEST_IF_WARM if warm else _FEWEST if bilevel.is_noisy else _FEWEST_IF_CLEAN)
        floor = _NEGLIGIBLE * float(bilevel.loss.value(problem.zeros()))
        errors: dict[int, float] = {}  # by iteration

        def settled(solver: Solver, drift: float) -> bool:
            done = solver.iterations
            errors[done] = float(bilevel.loss.value(solver.x)) + floor
            latter = [error for iteration, error in errors.items() if done <= 2 * iteration <= 2 * done]
            return done >= fewest and (drift < _SLOW or warm is not None) and max(latter) <= _LEVEL * min(latter)

        solution = yield from solve(problem, Stopping(pace * _MOST, good_enough=settled), label, warm, bilevel.loss)
        if solution.solver.iterations < pace * _MOST:
            solution = replace(solution, stopped="converged")
        return cls([bilevel], parameters, {bilevel: solution.solver}), solution

    @property
    def solvers(self) -> list[Solver]:
        return [self.latest[bilevel] for bilevel in self.batch]

    @property
    def error(self) -> float:
        """The mean loss."""
        return float(sum(bilevel.loss.value(self.latest[bilevel].x) for bilevel in self.batch)) / len(self.batch)

    def adjoints(self, starts: Starts) -> list[ConjugateGradients]:
        """One for each pair, before its first step."""
        found = []
        for bilevel, solver in zip(self.batch, self.solvers, strict=True):
            found.append(adjoint(solver.problem, solver.x, bilevel.loss.gradient(solver.x), starts.get(bilevel)))
            starts[bilevel] = found[-1].q
        return found

    def hypergradient(self, adjoints: list[ConjugateGradients]) -> Hypergradient:
        """Of `error`."""
        each = zip(self.batch, self.solvers, adjoints, strict=True)
        return Hypergradient.mean([hypergradient(s.problem, s.x, a.q, bilevel.measurement) for bilevel, s, a in each])

    def view_slopes(self, starts: Starts, iterations: int) -> Floats:
        """The error's derivative by each view's weight, after so many conjugate gradients."""
        adjoints = self.adjoints(starts)
        for solver in adjoints:
            solver.advance(iterations)
        return np.nan_to_num(self.hypergradient(adjoints).view_weights)
