"""Total variation by the method of Chambolle and Pock (2011), over-relaxed, with a ramp filter as the data's metric."""

import numpy as np
import torch
from scipy import fft

from ...geometry.grid import Floats
from ..coupling import aliasing, view_coupling, view_norm
from ..kernels import fused
from ..kernels.differences import add_adjoint, axis_scales, differences, dot, norm_squared
from ..kernels.filtering import filtered, views_in_cache
from ..problem import Problem
from .solver import Solver

_RELAXATION = 1.8
_NOISE_SHARE = 0.24  # of the noise's pull; more would slow solves at 20 dB, and less those of few views at 40 dB
# The shares of the step condition ‖Σ^½ K τ^½‖ ≤ 1 that the two duals take. They may add to more than 1,
# because interpolation makes A small at the high frequencies where ∇ is large.
_DATA_SHARE, _SLOPES_SHARE = 0.75, 0.55
# The primal step, in units of attenuation / α, tuned on simulated scans for the fewest iterations. The fewer the
# views, the more of the volume only TV decides, and the longer the best step.
_STEP_PER_SPARSITY = 0.006  # for each voxel across and view
_STEP_RANGE = 0.01, 0.06
_LONGEST_STEP = 1000  # over ‖Aᵢ‖², which keeps the data's dual moving as α vanishes


class PrimalDual(Solver):
    """Minimises a `Problem` with TV, as the saddle point

        min over x within the bounds and z, max over y and ‖p‖ ≤ α, of
        Σᵢ cᵢ · fidelity(zᵢ) + ⟨y, Ax − z⟩ + ⟨p, ∇x⟩ + ½ l2 ‖x‖².

    The constraint z = Ax splits the data term off, so that any data term with a prox can use the ramp metric. With
    K = (A, ∇), it converges when the primal step τ and the dual metric Σ have ‖Σ^½ K τ^½‖ ≤ 1.

    A warm start may come from other views, weights or α; the views that both have keep their dual.
    """

    _slopes_dual: torch.Tensor  # p
    _data_dual: torch.Tensor  # y

    def __init__(self, problem: Problem, warm: Solver | None = None, caution: float = 1.0) -> None:
        super().__init__(problem, warm)
        geometry, grid, x = problem.A.geometry, problem.A.grid, self.x
        self._relaxed, self._ahead, self._scales = x.clone(), torch.empty_like(x), axis_scales(grid)
        self._z = problem.forward(x) if warm else problem.fidelity.measured.clone()
        self._data_dual = torch.zeros_like(self._z)
        if isinstance(warm, PrimalDual):
            self._inherit_duals(warm)
        else:
            self._slopes_dual = x.new_zeros((3, *x.shape))

        # A shadow that the detector cuts off would end in a step, which the ramp amplifies beyond the step condition.
        columns, (first, last) = geometry.detector_shape[1], geometry.vectors().outline(grid)
        self._mirrored = first[1] < -1 or last[1] > columns
        self._length = 2 * columns if self._mirrored else fft.next_fast_len(columns, real=True)

        weights = np.array(problem.view_weights or np.ones(len(geometry.angles)))
        norm = view_norm(geometry, grid)
        step = _primal_step(problem, weights, norm)
        self._z_step = 1 / problem.fidelity.weights.mean()
        self._z_steps = self._z_step / problem.weights
        self._metric = self._ramp_metric(weights, norm, step * caution)
        dual_step = _SLOPES_SHARE / (step * caution * norm_squared(self._scales))
        self._settings = x.new_tensor([step, 1 / (1 + step * problem.l2), *problem.bounds, dual_step, problem.alpha])
        self._relaxation = 1 + (_RELAXATION - 1) / caution

    def _inherit_duals(self, warm: "PrimalDual") -> None:
        self._slopes_dual = warm._slopes_dual * (self.problem.alpha / warm.problem.alpha)
        before = {angle: view for view, angle in enumerate(warm.problem.A.geometry.angles)}
        for view, angle in enumerate(self.problem.A.geometry.angles):
            if angle in before:
                self._data_dual[view] = warm._data_dual[before[angle]]

    def _ramp_metric(self, weights: Floats, norm: float, step: float) -> torch.Tensor:
        """Σ for y, as (view, 1, frequency): the largest that the step condition allows beside this τ."""
        geometry, grid = self.problem.A.geometry, self.problem.A.grid
        coupling = norm * aliasing(geometry, grid)[:, None] * view_coupling(geometry, grid, weights, self._length)
        metric = weights[:, None] / (step * coupling / _DATA_SHARE + float(self._z_step))
        return torch.from_numpy(metric[:, None]).to(self.x)

    def step(self) -> None:
        problem, y = self.problem, self._data_dual
        shared = self._ahead, self._slopes_dual, self._settings, self._scales, self._relaxation
        fused.primal_step(problem.back(y), self.x, self._relaxed, *shared)
        fused.dual_step(*shared)
        z = self._next_z()
        gap = problem.forward(self._ahead).add_(self._z).sub_(z, alpha=2)
        self._z.lerp_(z, self._relaxation)
        few = views_in_cache(y.device, y.shape[1] * self._length)
        for dual, rays, metric in zip(y.split(few), gap.split(few), self._metric.split(few), strict=True):
            rows = torch.cat([rays, rays.flip(2)], dim=2) if self._mirrored else rays
            dual.add_(filtered(rows, metric, self._length)[..., : y.shape[2]], alpha=self._relaxation)

    def _next_z(self) -> torch.Tensor:
        return self.problem.fidelity.prox(torch.addcmul(self._z, self._z_steps, self._data_dual), self._z_step, self._z)

    def retire(self) -> None:
        super().retire()
        del self._relaxed, self._ahead, self._z

    def duality_gap(self) -> float:
        """A sum of three Fenchel-Young gaps, none of them negative, so nothing cancels between them."""
        problem, x = self.problem, self.x
        y, data_gap = self._data_gap()

        p = self._slopes_dual / (dot(self._slopes_dual, self._slopes_dual).sqrt() / problem.alpha).clamp(min=1)
        slopes = differences(x, self._scales)
        variation_gap = (problem.alpha * dot(slopes, slopes).sqrt() - dot(p, slopes)).sum()

        pull = -add_adjoint(problem.back(y), p, self._scales)
        best = (pull / problem.l2).clamp(*problem.bounds)
        l2_gap = fused.inner(x - best, problem.l2 * (x + best) / 2 - pull)
        return float(data_gap + variation_gap + l2_gap)

    def _data_gap(self) -> tuple[torch.Tensor, torch.Tensor]:
        """A dual y near the solver's, and its gap. This y is the data term's slope at the next z, so the gap is the
        term's height above that tangent, and any convex data term will do."""
        problem, fidelity = self.problem, self.problem.fidelity
        z = self._next_z().double()  # the gap is a small difference of large values
        projected = problem.forward(self.x).double()
        slope = fidelity.gradient(z)
        heights = fidelity.value(projected) - fidelity.value(z) - slope * (projected - z)
        return (problem.weights * slope).to(self.x), (problem.weights * heights).sum()


def _primal_step(problem: Problem, weights: Floats, norm: float) -> float:
    """τ. The best is the size of x over that of the duals, which α sets until noise takes over."""
    sparsity = _STEP_PER_SPARSITY * max(problem.A.grid.shape[1:]) * weights.max() / weights.sum()
    duals = max(problem.alpha, _NOISE_SHARE * problem.noise_pull)
    return min(np.clip(sparsity, *_STEP_RANGE) * problem.attenuation / duals, _LONGEST_STEP / norm)
