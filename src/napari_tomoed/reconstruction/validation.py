"""Cross-validation: the α whose volume best predicts rays that it was not fitted to.

Single rays are held out, not rows or views. A volume that explains inconsistent rays by speckle then predicts badly,
and no view of a design, which may be the only one of its kind, is lost.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..progress import Steps, within
from .alpha import INCONSISTENT, NOISE_FLOOR, generous_alpha
from .driver import Stopping
from .problem import Problem
from .setting import Setting
from .solver import Solver
from .trials import Trials, least_score, pace

# Logarithms of the factors on the best predictor's α; from `benchmarks/alpha.py fit`.
_ALWAYS, _FOR_RIPPLE = 0.1, 2.0
_SMOOTH = 0.1  # cycles per pixel: the errors of a hard beam lie below this


@dataclass(frozen=True)
class Validated:
    """Voxels cannot hold a real part's edges, and many views force that misfit into the volume as a fine ripple.
    Projections hardly show it, so the best volume needs a larger α than the best prediction."""

    alpha: float  # that predicts best
    ripple: float  # from 0 to 1: how much such a misfit is to be expected
    solver: Solver  # the last one used

    def corrected(self, always: float = _ALWAYS, for_ripple: float = _FOR_RIPPLE) -> float:
        if self.solver.problem.regularizer.degree >= 1.5:
            return 1.4 * self.alpha  # a quadratic prior does best a little above the minimum
        return self.alpha * math.exp(always + for_ripple * self.ripple)


def cross_validate(setting: Setting, problem: Problem) -> Steps[Validated]:
    """`problem` has the α that the noise alone calls for."""
    held = _held_out(problem)
    partial = replace(problem, fidelity=replace(problem.fidelity, kept=(1 - held) * problem.fidelity.kept))

    def residual(solver: Solver) -> Tensor:
        return problem.forward(solver.x).sub_(problem.fidelity.measured)

    def error(solver: Solver) -> float:
        return float(residual(solver).square_().mul_(held).sum(dtype=torch.float64))

    def walk(start: float, iterations: int) -> Steps[tuple[float, Solver]]:
        first, later = (Stopping(share * iterations * pace(problem), 0.01) for share in (2, 1))
        trials = Trials(partial, "Cross-validating α", error, first, later)
        alpha = yield from least_score(trials, start, problem.alpha / 100, plateau=0)
        assert trials.last
        return alpha, trials.last

    views = problem.A.range_shape[0]
    alpha, solver = yield from within(walk(generous_alpha(setting, problem.regularizer, views), 20), 0, 0.8)
    noise = max(setting.noise.mean_square(), (NOISE_FLOOR * setting.rms) ** 2, 1e-30)
    energy, smooth_energy = _energies(residual(solver).mul_(1 - held))
    if energy > INCONSISTENT**2 * noise:  # solves of such a scan settle slowly
        alpha, solver = yield from within(walk(2.5 * alpha, 70), 0.8, 1)

    beyond_noise = np.clip(math.log(alpha / problem.alpha, 3), 0, 1)
    coverage = min(1, views / max(setting.grid.shape[1:]))
    smooth = max(0, smooth_energy - 2 * _SMOOTH * noise) / (energy + 2 * noise)
    return Validated(alpha, float(beyond_noise * math.sqrt(coverage) * (1 - smooth) ** 2), solver)


def _held_out(problem: Problem) -> Tensor:
    """A tenth of the rays, in scattered blocks of a voxel's size."""
    geometry, (_, rows, columns) = problem.A.geometry, problem.A.range_shape
    height, width = (max(1, round(1 / size)) for size in geometry.vectors().footprint(problem.A.grid))
    rank = torch.from_numpy(np.argsort(np.argsort(geometry.angles % 360, kind="stable")))
    place = 3 * rank[:, None, None] + 4 * (torch.arange(rows)[:, None] // height) + torch.arange(columns) // width
    return (place % 10 == 0).to(problem.fidelity.measured)


def _energies(images: Tensor) -> tuple[float, float]:
    """Their mean square, and that of their smooth part."""
    columns = images.shape[2]
    spectrum = torch.fft.rfft(images, norm="forward")[..., : math.ceil(_SMOOTH * columns)].abs().square_()
    return float(images.square().mean()), float((2 * spectrum.sum(dim=2) - spectrum[..., 0]).mean())
