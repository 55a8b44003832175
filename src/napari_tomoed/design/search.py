"""What the two design methods take and give."""

from dataclasses import dataclass

import numpy as np

from ..choices import BackendName
from ..grid import Floats
from .lower_level import Example, Pair, Recipe
from .simplex import CappedSimplex, Indices


@dataclass(frozen=True)
class Strategy:
    """How to search; `design_angles` describes each."""

    method: str
    seed: int
    starts: int
    batch: int
    effort: float
    accuracy: float
    backend: BackendName  # for the binned problems


@dataclass(frozen=True, eq=False)
class Task:
    """One start of a search; it can be sent to another machine."""

    coarse: list[Pair]
    fine: list[Pair]
    recipe: Recipe
    allowed: CappedSimplex
    even: Indices  # the best equidistant design
    strategy: Strategy
    start: int  # 0 begins from no preference, the others at random

    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.strategy.seed, self.start])

    def examples(self) -> tuple[list[Example], list[Example]]:
        made = {pair: Example(pair, self.recipe) for pair in {*self.coarse, *self.fine}}
        return [made[pair] for pair in self.coarse], [made[pair] for pair in self.fine]

    def draw(self, examples: list[Example], rng: np.random.Generator) -> list[Example]:
        """A mini-batch."""
        return [examples[index] for index in np.sort(rng.permutation(len(examples))[: self.strategy.batch])]


@dataclass(frozen=True, eq=False)
class Found:
    """Where a search stands. Its losses are those of the problem it works on, which may be a binned one."""

    start: int
    weights: Floats
    indices: Indices
    loss: float = np.inf  # by which starts are compared
    losses: tuple[float, ...] = ()  # after each step
    work: tuple[int, ...] = ()  # solver iterations so far, at each step
    smoothing: float | None = None  # where it was learnt
