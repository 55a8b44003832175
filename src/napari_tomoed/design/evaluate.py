"""The error of a set of views. Searches, designs, comparisons and verdicts all take it from here."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..geometry.grid import Floats
from ..progress import Progress, Steps
from ..reconstruction.solvers.conjugate_gradients import ConjugateGradients
from ..reconstruction.solvers.driver import solver_for
from ..reconstruction.solvers.solver import Solver
from .bilevel import Bilevel, Parameters
from .implicit import Hypergradient, adjoint, hypergradient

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
    def converged(cls, bilevel: Bilevel, parameters: Parameters, most: int, label: str) -> Steps["Evaluation"]:
        """Iterates until the error has stayed within 5% for the latter half of the run. A tolerance on x would not do:
        a small error can still change many times over while x hardly moves."""
        evaluation, errors = cls.after(0, [bilevel], parameters), []
        for done in range(most):
            yield Progress(label, done / most)
            evaluation.solvers[0].advance(10 * evaluation.solvers[0].pace)
            errors.append(evaluation.error)
            if done >= 4 and max(errors[done // 2 :]) <= 1.05 * min(errors[done // 2 :]):
                break
        return evaluation

    @property
    def solvers(self) -> list[Solver]:
        return [self.latest[bilevel] for bilevel in self.batch]

    @property
    def error(self) -> float:
        """The mean loss."""
        return float(sum(bilevel.loss.value(self.latest[bilevel].x) for bilevel in self.batch)) / len(self.batch)

    def adjoints(self, starts: Starts, shift: float = 0) -> list[ConjugateGradients]:
        """One for each pair, before its first step."""
        found = []
        for bilevel, solver in zip(self.batch, self.solvers, strict=True):
            found.append(adjoint(solver.problem, solver.x, bilevel.loss.gradient(solver.x), starts.get(bilevel), shift))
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
