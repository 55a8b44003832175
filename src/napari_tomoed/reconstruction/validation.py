"""Cross-validation: the α whose volume best predicts rays that it was not fitted to.

Single rays are held out, not rows or views. A volume that explains inconsistent rays by speckle then predicts badly,
and no view of a design, which may be the only one of its kind, is lost.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..progress import Steps
from .driver import Stopping
from .problem import Problem
from .setting import NOISE_FLOOR, Setting
from .solver import Solver
from .trials import pace, search

_CONSTANTS = (0.1, 1.5, 0.75)  # of `Validated.corrected`; from `benchmarks/alpha.py fit`
_SMOOTH = 0.1  # cycles per pixel: the errors of a hard beam lie below this
_SPARSE, _DENSE = 0.1, 0.3  # views for each voxel across, between which a ripple sets in


@dataclass(frozen=True)
class Validated:
    """The best prediction does not quite give the best volume, for two reasons. Each is rated from 0 to 1.

    `ripple`: voxels cannot hold a real part's edges, and many views force that misfit into the volume as a fine
    pattern. Projections hardly show it, so the volume needs a larger α.
    `hardness`: where a smooth error pulls on all rays, a held-out one leaves a streak that the full scan would not.
    """

    alpha: float  # that predicts best
    ripple: float
    hardness: float
    solver: Solver  # the last one used

    def corrected(self, constants: tuple[float, float, float] = _CONSTANTS) -> float:
        if self.solver.problem.regularizer.degree >= 1.5:
            return 1.4 * self.alpha  # a quadratic prior does best a little above the minimum
        always, for_ripple, for_hardness = constants
        return self.alpha * math.exp(always + for_ripple * self.ripple - for_hardness * self.hardness)


def cross_validate(setting: Setting, problem: Problem) -> Steps[Validated]:
    """`problem` has the α that the noise alone calls for."""
    held = _held_out(problem)
    partial = replace(problem, fidelity=replace(problem.fidelity, kept=(1 - held) * problem.fidelity.kept))

    def error(solver: Solver) -> float:
        """Not squared, or the few rays that graze an edge would decide."""
        return float(problem.residual(solver.x).abs_().mul_(held).sum(dtype=torch.float64))

    first, later = (Stopping(iterations * pace(problem), 0.01) for iterations in (40, 20))
    alpha, solver = yield from search(setting, partial, "Cross-validating α", error, first, later)

    noise, (energy, smooth_energy) = setting.noise_energy, _energies(partial.residual(solver.x))
    hardness = max(0, smooth_energy - 2 * _SMOOTH * noise) / (energy + 2 * noise)
    for_true_noise = problem.alpha * max(setting.noise.true_share(NOISE_FLOOR * setting.rms), 1e-3) ** 1.35
    # Either a large α or a large residual shows that there is more to the misfit than noise.
    beyond_noise = np.clip(math.log2(max(alpha / (2 * for_true_noise), energy / noise)), 0, 1)
    coverage = np.interp(problem.A.range_shape[0] / max(setting.grid.shape[1:]), (_SPARSE, _DENSE), (0, 1))
    return Validated(alpha, float(beyond_noise * coverage * (1 - hardness) ** 2), hardness, solver)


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
