"""Ways to choose α."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from .. import checks
from ..grid import Floats
from ..progress import Progress, Steps, within
from .coupling import view_norm
from .driver import Stopping, solve, solver_for
from .gradient_methods import Nesterov
from .problem import Problem
from .regularizers import Regularizer, SmoothedTV, Tikhonov
from .setting import Setting
from .solver import Solver

_NOISE_FLOOR = 2e-3  # of the scan's rms: no model of a scanner fits better
_SEARCH = Stopping(iterations=300, tolerance=0.05)  # for the trial solves of a search
_MOST_TRIALS = 14


def alpha_from_widths(noise: float, prior: float, *, gibbs: bool = False) -> float:
    """The α of the MAP estimate, for Gaussian noise of deviation η = `noise` and a prior of width β = `prior`.

    A Gaussian prior gives η²/β², for `tikhonov`. A Gibbs prior exp(−J/β) gives η²/β.
    """
    noise, prior = checks.number("noise", noise, positive=True), checks.number("prior", prior, positive=True)
    return noise**2 / (prior if gibbs else prior**2)


def _noise(setting: Setting, least: float) -> tuple[float, float]:
    """The noise in a ray through the part, at least this share of the scan's rms, and the data term's weight there."""
    noise = setting.noise.through_part()
    weight = setting.noise.through_part(setting.level_weights) / noise if noise else setting.level_weights.mean()
    return max(noise, least * setting.rms) or 1e-12, float(weight)


def noise_matched_alpha(
    setting: Setting, regularizer: Regularizer, views: int, least_noise: float = _NOISE_FLOOR
) -> float:
    """The α at which the prior pulls on a voxel as hard as the back-projected noise of so many views does."""
    noise, weight = _noise(setting, least_noise)
    pull = weight * noise * math.sqrt(views * setting.reach_squared)
    if isinstance(regularizer, SmoothedTV):
        return pull
    typical = setting.rough_volume()
    return pull * float(setting.regularizer("tv").gradient(typical).norm() / regularizer.gradient(typical).norm())


def predicted_alpha(setting: Setting, regularizer: Regularizer, views: int) -> float:
    """From the scan's noise, its contrast and its number of views, with no solve.

    Searches start here. Less than the noise-matched α is better when the contrast is high or views are few;
    the constants are fitted to simulated scans of ten parts.
    """
    noise, weight = _noise(setting, _NOISE_FLOOR)
    contrast = setting.attenuation * math.sqrt(views * setting.reach_squared) / noise
    coverage = min(1.5, views / max(setting.grid.shape[1:]))
    if isinstance(regularizer, Tikhonov):
        return 2.1 * weight * view_norm(setting.A.geometry, setting.grid) * coverage / contrast**1.3
    fineness = math.sqrt(max(setting.grid.shape[1:]) / 100)
    return 0.8 * noise_matched_alpha(setting, regularizer, views) * fineness * (coverage / contrast) ** 0.35


class Trials:
    """Solves of one problem at several α, each started from the one before."""

    def __init__(
        self,
        problem: Problem,
        stage: str,
        score: Callable[[Solver], float],
        first: Stopping = _SEARCH,
        later: Stopping = _SEARCH,
    ) -> None:
        self._problem, self._stage, self._score, self._stoppings = problem, stage, score, (first, later)
        self.last: Solver | None = None
        self.scores: dict[float, float] = {}

    def at(self, alpha: float) -> Steps[float]:
        if alpha not in self.scores:
            done = 1 - 0.75 ** len(self.scores)
            steps = solve(
                replace(self._problem, alpha=alpha),
                self._stoppings[bool(self.scores)],
                f"{self._stage}: α = {alpha:.3g}",
                self.last,
            )
            self.last = (yield from within(steps, done, done + (1 - done) / 4)).solver
            self.scores[alpha] = self._score(self.last)
        return self.scores[alpha]


def least_score(
    trials: Trials, alpha: float, factor: float = 2.0, most: int = _MOST_TRIALS, plateau: float = 0.005
) -> Steps[float]:
    """Walk downhill from `alpha`, then take the bottom of a parabola through the last three trials."""
    here = yield from trials.at(alpha)
    if (yield from trials.at(alpha / factor)) < here:
        factor, alpha, here = 1 / factor, alpha / factor, trials.scores[alpha / factor]
    behind = trials.scores[max(trials.scores) if factor < 1 else min(trials.scores)]
    while len(trials.scores) < most:
        ahead = yield from trials.at(alpha * factor)
        if ahead >= here:
            bend = ahead - 2 * here + behind
            return alpha * factor ** ((behind - ahead) / (2 * bend) if bend > 0 else 0)
        if behind - ahead < 2 * plateau * here:  # as without noise
            return alpha * factor
        alpha, behind, here = alpha * factor, here, ahead
    return alpha


def best_alpha(problem: Problem, reference: Tensor) -> Steps[tuple[float, Solver | None]]:
    """The α of least mean squared error against `reference`."""
    trials = Trials(problem, "Searching for the best α", lambda solver: float((solver.x - reference).square_().mean()))
    return (yield from least_score(trials, problem.alpha)), trials.last


def validated_alpha(problem: Problem) -> Steps[tuple[float, Solver | None]]:
    """Cross-validation: the α that best predicts a tenth of the detector rows from the other rows.

    The prediction's error is ramp-filtered, which by Parseval's theorem makes it a measure of the volume's error.
    A scan of few rows holds out single pixels instead.
    """
    measured, (_, rows, columns) = problem.fidelity.measured, problem.A.range_shape
    rank = torch.from_numpy(np.argsort(np.argsort(problem.A.geometry.angles % 360, kind="stable")))[:, None, None]
    place = torch.arange(rows)[:, None] if rows >= 4 else torch.arange(columns)
    held = ((3 * rank + place) % 10 == 0).to(measured)
    ramp = torch.fft.rfftfreq(columns).to(measured) + 0.25 / columns if rows >= 4 else 1.0

    def error(solver: Solver) -> float:
        spectrum = torch.fft.rfft(problem.forward(solver.x).sub_(measured).mul_(held))
        return float(spectrum.abs().square_().mul_(ramp).sum(dtype=torch.float64))

    partial = replace(problem, fidelity=replace(problem.fidelity, kept=1 - held))
    pace = 3 if solver_for(problem) is Nesterov else 1
    trials = Trials(partial, "Cross-validating α", error, Stopping(50 * pace, 0.01), Stopping(25 * pace, 0.01))
    linear = problem.regularizer.degree < 1.5
    alpha = yield from least_score(trials, problem.alpha, 2 if linear else 4, 8, plateau=0)
    return alpha * (1 if linear else 2), trials.last  # a quadratic prior does best a little above the minimum


def discrepancy_alpha(setting: Setting, problem: Problem) -> Steps[tuple[float, Solver | None]]:
    """Morozov's principle: the α at which the residual is as large as the noise."""
    measured = problem.fidelity.measured
    floor = _NOISE_FLOOR**2 * float((problem.fidelity.weights * measured.square()).mean()) or 1e-24
    expected = measured.numel() * max(setting.noise.mean_square(setting.level_weights), floor) / 2

    def excess(solver: Solver) -> float:
        return math.log(max(float(solver.problem.terms(solver.x)[1]) / expected, 1e-30))

    trials, alpha = Trials(problem, "Matching the residual to the noise", excess), problem.alpha
    factor = 1 / 3 if (yield from trials.at(alpha)) > 0 else 3
    while len(trials.scores) < _MOST_TRIALS:
        here, ahead = trials.scores[alpha], (yield from trials.at(alpha * factor))
        if here * ahead <= 0:
            middle = alpha * math.sqrt(factor)
            yield from trials.at(middle)
            alphas = np.sort([alpha, middle, alpha * factor])
            return math.exp(np.interp(0, [trials.scores[a] for a in alphas], np.log(alphas))), trials.last
        if factor < 1 and ahead > here - 0.005:  # the model's own error keeps the residual above the noise
            break
        alpha *= factor
    yield Progress("The residual does not reach the noise", 1)
    return alpha, trials.last


def corner(alphas: Floats, misfits: Floats, priors: Floats) -> float:
    """The α at which the L-curve, log J against the log of the data term, bends most."""
    t = np.log(alphas)
    curve = np.log(np.maximum([misfits, priors], 1e-30))
    velocity = np.gradient(curve, t, axis=1)
    acceleration = np.gradient(velocity, t, axis=1)
    speed = np.hypot(*velocity)
    turning = velocity[0] * acceleration[1] - velocity[1] * acceleration[0]
    # Where the curve stands still it has no corner.
    curvature = turning / np.maximum(speed, 0.1 * speed.max() + 1e-30) ** 3
    return float(alphas[1 + np.argmax(curvature[1:-1])])
