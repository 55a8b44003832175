"""What solvers share: a step that works in place, which a CUDA graph can then repeat."""

import math
import threading
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from ..kernels.fused import inner
from ..problem import Problem

_recent = threading.local()  # a thread's graphs share one stream and one pool of memory


class Repeated(ABC):
    """`step` must keep its state in tensors that it updates in place, and must not wait for the device."""

    def __init__(self, device: torch.device, capturable: bool) -> None:
        self._device, self._capturable = device, capturable
        self._graph: torch.cuda.CUDAGraph | None = None
        self.iterations = 0

    @abstractmethod
    def step(self) -> None: ...

    def advance(self, count: int = 1) -> None:
        for _ in range(count):
            if self._capturable and self.iterations == 1:  # the first step has compiled all it needs
                self._graph = self._capture()
            if self._graph:
                self._graph.replay()
            else:
                self.step()
            self.iterations += 1

    def _capture(self) -> torch.cuda.CUDAGraph:
        if getattr(_recent, "device", None) != self._device:
            _recent.device, _recent.stream, _recent.graph = self._device, torch.cuda.Stream(), None
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(_recent.stream):
            graph.capture_begin(_recent.graph and _recent.graph.pool(), capture_error_mode="thread_local")
            try:
                self.step()
            finally:
                graph.capture_end()
        _recent.graph = graph
        return graph


class Solver(Repeated):
    """Improves `x`, which is always feasible. With `warm`, it starts where a solver of a similar problem ended."""

    x: Tensor
    tolerance = 0.01  # see `Stopping`
    most_iterations = 2000
    pace = 1  # the iterations that it needs for what the primal-dual method does in one
    records_each_step = False  # in its history, since it has A x at no cost

    def __init__(self, problem: Problem, warm: "Solver | None" = None, caution: float = 1.0) -> None:
        """`caution` shortens the steps by that factor."""
        super().__init__(problem.A.device, problem.capturable)
        self.problem = problem
        self.x = warm.x.clone() if warm else problem.start()

    def retire(self) -> None:
        """Keep only what a warm start needs. The solver cannot advance after this."""
        self._graph = None

    def projected(self) -> Tensor | None:
        """A x, where the solver has it anyway."""
        return None

    def duality_gap(self) -> float:
        """A bound on how far the objective lies above its minimum, for a problem with l2 > 0.

        Here the problem is smooth, so it lies above a parabola of curvature l2 that touches it at x.
        """
        convexity, gradient = self.problem.l2, self.problem.gradient(self.x)
        to_lowest = (self.x - gradient / convexity).clamp(*self.problem.bounds) - self.x
        return -float(inner(to_lowest, gradient + convexity / 2 * to_lowest))

    def distance_bound(self) -> float:
        """On ‖x − x̂‖: √(2 · duality gap / l2), which for a smooth problem without bounds is ‖gradient‖ / l2."""
        return math.sqrt(2 * abs(self.duality_gap()) / self.problem.l2)  # only rounding makes a gap negative


def quotient(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Zero where the denominator is not positive, so that a solved problem stays solved."""
    return torch.where(denominator > 0, numerator / denominator, 0)
