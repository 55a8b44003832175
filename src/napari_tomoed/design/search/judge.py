"""Ranks sets of views quickly, on binned parts."""

import math

import numpy as np

from ...progress import WHOLE_JOB, Progress, Steps
from ...reconstruction.recipe import Recipe
from ..allowed import equidistant
from ..bilevel import Bilevel, Parameters
from ..evaluate import Evaluation
from ..simplex import CappedSimplex, Indices
from ..training import Pair

SMALL = 2**15  # voxels; below this, accuracy costs nothing worth saving
# Tuned for the error of the resulting designs, which `benchmarks/design.py` measures.
_ITERATIONS, _ITERATIONS_IF_SMALL = 40, 100
_QUIET = 0.0035  # of the scan's rms: the least noise that α is scaled to
_STRENGTH = 0.7  # of the noise-matched α


class Judge:
    """Ranks designs by the error after a fixed number of iterations from zero.

    A warm start would be cheaper, but it remembers the views that were taken away, and so flatters every swap.
    """

    def __init__(self, batch: list[Bilevel], allowed: CappedSimplex, smoothing: float | None = None) -> None:
        self.batch, self.allowed, self._smoothing = batch, allowed, smoothing
        self.alpha = float(np.mean([_working_alpha(bilevel, allowed.views) for bilevel in batch]))
        self.iterations = (
            _ITERATIONS_IF_SMALL if max(one.measurement.grid.size for one in batch) <= SMALL else _ITERATIONS
        )
        self.losses: dict[tuple[int, ...], float] = {}
        self._of_best: dict[tuple[int, ...], Evaluation] = {}  # which is asked for again

    @property
    def best(self) -> Indices:
        """Of the designs tried so far."""
        return np.array(min(self.losses, key=self.losses.__getitem__))

    def parameters(self, indices: Indices) -> Parameters:
        return Parameters(self.allowed.indicator(indices), self.alpha, self._smoothing)

    def evaluate(self, indices: Indices) -> Evaluation:
        key = tuple(indices)
        if key in self._of_best:
            return self._of_best[key]
        evaluation = Evaluation.after(self.iterations, self.batch, self.parameters(indices))
        loss = evaluation.error
        self.losses[key] = loss if math.isfinite(loss) else math.inf
        if self.losses[key] == min(self.losses.values()):
            self._of_best = {key: evaluation}
        return evaluation

    def ranked(self, designs: list[Indices], label: str) -> Steps[list[Indices]]:
        for number, design in enumerate(designs):
            if tuple(design) not in self.losses:
                yield Progress(label, number / len(designs))
                self.evaluate(design)
        return sorted(designs, key=lambda design: self.losses[tuple(design)])


def best_equidistant(pairs: list[Pair], recipe: Recipe, allowed: CappedSimplex) -> Steps[dict[str, Indices]]:
    """The best start over 360° and over 180°, by name, the better first."""
    judge, best = Judge([Bilevel(pair, recipe) for pair in pairs], allowed), {}
    for arc, stage in WHOLE_JOB.among((360, 180)):
        starts = equidistant(pairs[0].scan.geometry.angles, allowed, arc)
        ranking = yield from stage.run(judge.ranked(starts, "Trying equidistant views"))
        best[f"equidistant over {arc}°"] = ranking[0]
    return dict(sorted(best.items(), key=lambda entry: judge.losses[tuple(entry[1])]))


def _working_alpha(bilevel: Bilevel, views: int) -> float:
    """Smooths a binned part as much as the real reconstruction will be. Its own best α would rank designs wrongly."""
    hidden = bilevel.pair.hidden_noise
    return _STRENGTH * hidden * bilevel.natural_alpha(views, _QUIET, hidden)
