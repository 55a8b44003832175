"""The error that a set of views gives: quickly on a binned problem, and in earnest with α tuned."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..cluster import spread
from ..progress import Progress, Steps, within
from ..reconstruction.alpha import generous_alpha
from ..reconstruction.driver import Stopping
from ..reconstruction.trials import Trials, least_score
from .allowed import equidistant
from .lower_level import Example, Fit, Pair, Parameters, Recipe
from .simplex import CappedSimplex, Indices

_SMALL = 2**15  # voxels; below this, accuracy costs nothing worth saving
_QUIET = 0.0035  # of the scan's rms: the least noise that α is scaled to


def _working_alpha(example: Example, views: int) -> float:
    """Smooths a binned part as much as the real reconstruction will be. Its own best α would rank designs wrongly."""
    hidden = example.pair.hidden_noise
    return 0.7 * hidden * example.natural_alpha(views, _QUIET, hidden)


class Judge:
    """Ranks designs by the error after a fixed number of iterations from zero.

    A warm start would be cheaper, but it remembers the views that were taken away, and so flatters every swap.
    """

    def __init__(self, examples: list[Example], allowed: CappedSimplex, smoothing: float | None = None) -> None:
        self.examples, self.allowed, self._smoothing = examples, allowed, smoothing
        self.alpha = float(np.mean([_working_alpha(example, allowed.views) for example in examples]))
        self.iterations = 100 if examples[0].truth.numel() <= _SMALL else 40
        self.losses: dict[tuple[int, ...], float] = {}
        self._best_fit: dict[tuple[int, ...], Fit] = {}  # of the best design, which is asked for again

    @property
    def best(self) -> Indices:
        """Of the designs tried so far."""
        return np.array(min(self.losses, key=self.losses.__getitem__))

    def fit(self, indices: Indices) -> Fit:
        if (key := tuple(indices)) in self._best_fit:
            return self._best_fit[key]
        parameters = Parameters(self.allowed.indicator(indices), self.alpha, self._smoothing)
        fit = Fit(self.examples, parameters).advance(self.iterations)
        self.losses[key] = loss if math.isfinite(loss := fit.loss()) else math.inf
        if self.losses[key] == min(self.losses.values()):
            self._best_fit = {key: fit}
        return fit

    def ranked(self, designs: list[Indices], stage: str) -> Steps[list[Indices]]:
        for number, design in enumerate(designs):
            if tuple(design) not in self.losses:
                yield Progress(stage, number / len(designs))
                self.fit(design)
        return sorted(designs, key=lambda design: self.losses[tuple(design)])


@dataclass(frozen=True, eq=False)
class Tuned:
    """Some views, the α that suits them, and the mean squared error that they give."""

    name: str
    indices: Indices
    alpha: float
    mse: float


def best_equidistant(pairs: list[Pair], recipe: Recipe, allowed: CappedSimplex) -> Steps[dict[str, Indices]]:
    """The best start over 360° and over 180°, by name, the better first."""
    judge, best = Judge([Example(pair, recipe) for pair in pairs], allowed), {}
    for number, arc in enumerate((360, 180)):
        ranking = judge.ranked(equidistant(pairs[0].scan.geometry.angles, allowed, arc), "Trying equidistant views")
        best[f"equidistant over {arc}°"] = (yield from within(ranking, number / 2, (number + 1) / 2))[0]
    return dict(sorted(best.items(), key=lambda entry: judge.losses[tuple(entry[1])]))


def tuned(name: str, indices: Indices, pairs: list[Pair], recipe: Recipe, client: object) -> Steps[Tuned]:
    """One α for all the pairs, at full resolution."""
    span = 1 if len(pairs) == 1 else 0.6
    jobs = [(name, indices, pair, recipe) for pair in pairs]
    alphas, errors = np.transpose((yield from spread(_tune, jobs, client, 0, span)))
    found = Tuned(name, indices, math.exp(np.average(np.log(alphas), weights=errors + 1e-300)), float(errors.mean()))
    return found if len(pairs) == 1 else (yield from within(settled(found, pairs, recipe, client), span, 1))


def settled(views: Tuned, pairs: list[Pair], recipe: Recipe, client: object) -> Steps[Tuned]:
    """With the error measured again at its α, by solves that run until they converge."""
    jobs = [(views, pair, recipe) for pair in pairs]
    return replace(views, mse=float(np.mean((yield from spread(_converged_error, jobs, client)))))


def _example_of(indices: Indices, pair: Pair, recipe: Recipe) -> tuple[Example, int]:
    """The pair with only these views, and how many times the usual iterations its solves may take."""
    example = Example(replace(pair, scan=pair.scan.select(indices)), recipe)
    return example, 3 if example.truth.numel() <= _SMALL or example.model_error else 1


def _tune(name: str, indices: Indices, pair: Pair, recipe: Recipe) -> Steps[tuple[float, float]]:
    """The best α for one pair, and the error there. Without noise there is no best, and the walk ends at
    a share of its start; that is alike for all sets of views, so they end at the same α."""
    example, pace = _example_of(indices, pair, recipe)
    pace *= 1 if recipe.regularizer == "tv" else 3
    problem = example.problem(Parameters(np.ones(len(indices)), 1.0))
    stopping = Stopping(pace * 50, 0.01)
    trials = Trials(
        problem,
        f"Trying the views, {name}",
        lambda solver: float(example.loss(solver.x)),
        stopping,
        hasty=not example.model_error,
    )
    start, lowest = generous_alpha(example.setting, problem.regularizer, len(indices)), example.predicted_alpha() / 500
    if not example.is_noisy:
        start = 2 * example.predicted_alpha()
        lowest = start / 2 ** (5 * pace - 1)
    alpha, _ = yield from least_score(trials, start, lowest)
    return alpha, min(trials.scores.values())


def _converged_error(views: Tuned, pair: Pair, recipe: Recipe) -> Steps[float]:
    """Iterates until the error has stayed within 5% for the latter half of the run. A tolerance on x would not do:
    a small error can still change many times over while x hardly moves."""
    example, pace = _example_of(views.indices, pair, recipe)
    fit, errors, most = Fit([example], Parameters(np.ones(len(views.indices)), views.alpha)), [], pace * 50
    for done in range(most):
        yield Progress(f"Converging, {views.name}", done / most)
        errors.append(fit.advance(10).loss())
        if done >= 4 and max(errors[done // 2 :]) <= 1.05 * min(errors[done // 2 :]):
            break
    return errors[-1]
