"""What the two design methods take and give."""

from dataclasses import dataclass

import numpy as np

from ...geometry.grid import Floats
from ...reconstruction.recipe import Recipe
from ..bilevel import Bilevel
from ..simplex import CappedSimplex, Indices
from ..study import Search
from ..training import Pair


@dataclass(frozen=True, eq=False)
class Task:
    """One start of a search; it can be sent to another machine."""

    search: Search
    start: int  # 0 begins from no preference, the others at random
    coarse: list[Pair]
    fine: list[Pair]
    recipe: Recipe
    allowed: CappedSimplex
    even: Indices  # the best equidistant design

    @property
    def swapping_effort(self) -> float:
        """Every pair judges a swap, so more pairs than a batch leave fewer swaps."""
        return self.search.effort * min(1, self.search.batch / len(self.fine))

    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.search.seed, self.start])

    def levels(self) -> tuple[list[Bilevel], list[Bilevel]]:
        """The coarse and the fine pairs, on the device."""
        made = {pair: Bilevel(pair, self.recipe) for pair in {*self.coarse, *self.fine}}
        return [made[pair] for pair in self.coarse], [made[pair] for pair in self.fine]

    def draw(self, level: list[Bilevel], rng: np.random.Generator) -> list[Bilevel]:
        """A mini-batch."""
        return [level[index] for index in np.sort(rng.permutation(len(level))[: self.search.batch])]


@dataclass(frozen=True, eq=False)
class Selection:
    """Where a search stands. Its losses are those of the problem it works on, which may be a binned one."""

    start: int
    weights: Floats
    indices: Indices
    loss: float = np.inf  # by which starts are compared
    losses: tuple[float, ...] = ()  # after each step
    work: tuple[int, ...] = ()  # solver iterations so far, at each step
    accuracies: tuple[float, ...] = ()  # for `maid`, the bound on the distance to the minimiser at each step
    smoothing: float | None = None  # where it was learnt
