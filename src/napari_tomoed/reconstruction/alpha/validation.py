"""Cross-validation: the α whose volume best predicts rays that it was not fitted to.

Single rays are held out, not rows or views. A volume that explains inconsistent rays by speckle then predicts badly,
and no view of a design, which may be the only one of its kind, is lost.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...progress import Steps
from ..measurement import NOISE_FLOOR, Measurement
from ..problem import Problem
from ..solvers.solver import Solver
from .prediction import NOISE_EXPONENT
from .trials import search

_SMOOTH = 0.1  # cycles per pixel: the errors of a hard beam lie below this
_DENSE = 0.35  # views for each voxel across
_TAILS = 1.27, 1.42  # rms over mean size: just above that of Gaussian noise, and clearly beyond it
_QUIET = 0.03  # of the scan's rms


class Traits(NamedTuple):
    """The best prediction does not quite give the best volume. These say why, each on a scale of about 1.

    Voxels cannot hold a real part's edges, and many views force that misfit into the volume as a fine ripple.
    Projections hardly show it, so the first three call for a larger α. The last two call for a smaller one.
    """

    edges: float  # that stand out among the errors of dense views, as noise does not
    detail: float  # so fine that it passes for noise
    density: float  # of the views
    exactness: float  # few views that hardly err, and only just determine the edges: held-out rays are missed
    hardness: float  # of the beam in a single row, where a held-out ray leaves a streak of its own


# In log α. `benchmarks/alpha.py fit` gives the last three, and 1.03 for the first two; that does as well on the parts
# it fits, and worse on others.
_WEIGHTS = Traits(0.89, 1.1, 0.44, -0.99, -0.85)


@dataclass(frozen=True)
class Validated:
    alpha: float  # that predicts best
    traits: Traits
    solver: Solver  # the last one used

    def corrected(self, weights: Traits = _WEIGHTS) -> float:
        if self.solver.problem.regularizer.degree >= 1.5:
            return 1.4 * self.alpha  # a quadratic prior does best a little above the minimum
        return self.alpha * math.exp(np.dot(weights, self.traits))


def cross_validate(measurement: Measurement, problem: Problem) -> Steps[Validated]:
    """`problem` has the α that the noise alone calls for."""
    held = _held_out(problem)
    partial = replace(problem, fidelity=replace(problem.fidelity, kept=(1 - held) * problem.fidelity.kept))

    def error(solver: Solver) -> float:
        """Not squared, or the few rays that graze an edge would decide."""
        return float(problem.residual(solver.x).abs_().mul_(held).sum(dtype=torch.float64))

    alpha, solver = yield from search(measurement, partial, "Cross-validating α", error)
    return Validated(alpha, _traits(measurement, problem.residual(solver.x), held, alpha / problem.alpha), solver)


def _traits(measurement: Measurement, residual: Tensor, held: Tensor, over_predicted: float) -> Traits:
    tails = _tails(measurement, residual, held > 0)
    noise, (energy, smooth_energy) = measurement.noise_energy, _energies(residual.mul_(1 - held))
    hardness = max(0, smooth_energy - 2 * _SMOOTH * noise) / (energy + 2 * noise)
    softness = (1 - hardness) ** 2  # in a hard beam, α is large enough already

    true_share = max(measurement.noise.true_share(NOISE_FLOOR * measurement.rms), 0.25)
    quiet = np.clip(math.log(max(_QUIET * measurement.rms / (true_share * math.sqrt(noise)), 1)), 0, 1)
    # Either a large α or a large residual shows that there is more to the misfit than noise.
    beyond_noise = np.clip(math.log2(max(over_predicted / true_share**NOISE_EXPONENT, energy / noise)), 0, 1)

    views, rows, _ = residual.shape
    coverage = views / max(measurement.grid.shape[1:])
    density = softness * np.clip(math.log2(coverage / _DENSE), -1, 1)
    heavy_tails, sparse = np.interp(tails, _TAILS, (0, 1)), np.interp(coverage, (0.5, 1.2), (1, 0))
    by_edges = 0.3 + 0.7 * heavy_tails  # how surely the errors come from edges
    return Traits(
        edges=max(density, 0) * heavy_tails,
        detail=softness * beyond_noise * -math.log2(true_share) * by_edges,
        density=density,
        exactness=quiet * (1 - beyond_noise) * sparse * by_edges,
        hardness=hardness if rows < 3 else 0,
    )


def _tails(measurement: Measurement, residual: Tensor, held: Tensor) -> float:
    """The rms of the held-out errors over their mean size, each in units of its ray's noise."""
    errors, levels = (values[held].cpu().numpy() for values in (residual, measurement.fidelity.measured))
    least = max(NOISE_FLOOR * measurement.rms, 1e-30)
    deviations = np.interp(levels, measurement.noise.levels, measurement.noise.true_deviations(least))
    sizes = np.abs(errors) / deviations.clip(least)
    return float(np.sqrt(np.mean(sizes**2)) / sizes.mean()) if sizes.any() else 0.0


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
