"""A quick reconstruction whose voxels can be drawn to air, at 0, or to one material, at 1."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ...data import Array
from ...geometry.grid import Floats
from ...parameters.choices import BackendName
from ...projection.operator import Projector, as_tensor
from ...reconstruction.coupling import view_coupling
from ...reconstruction.kernels.differences import add_adjoint, axis_scales, normals_of
from ...reconstruction.kernels.filtering import filtered
from .bands import Band

# Tuned on simulated scans of five parts, and on one measured casting.
_STEP = 0.7  # of the longest that plain gradient descent could take
_FLATTENING, _SMOOTHING = 0.01, 0.15  # TV's step, and the contrast below which it is quadratic
_PULL = 0.02  # the step of the pull at its strongest
_MOMENTUM = 0.9
_INNERMOST = 0.95  # of the largest smoothed value


class Solid:
    """Accelerated projected gradients on ½ ‖Ax − paths‖² in a ramp metric, plus smoothed TV, plus pull · Σ x (1 − x).

    The last term keeps a wrong curve from hiding in grey values. Unlike a threshold, it leaves edges, thin walls and
    pores their partial voxels.
    """

    def __init__(self, band: Band, backend: BackendName) -> None:
        geometry = band.geometry
        self._A = Projector(geometry, band.grid, backend)
        self._hull = as_tensor(band.hull, self._A.device)
        self._length = 2 * geometry.detector_shape[1]
        coupling = view_coupling(geometry, band.grid, np.ones(len(geometry.angles)), self._length)
        self._metric = as_tensor(1 / coupling[:, None], self._A.device)
        self._metric = self._metric * (_STEP / self._norm())
        self.start(np.zeros(band.grid.shape, np.float32))

    def start(self, values: Array) -> None:
        self._x = self._ahead = as_tensor(values, self._A.device)
        self._steps = 0

    @property
    def values(self) -> Array:
        return self._x.cpu().numpy()

    def paths(self) -> Floats:
        """In mm."""
        return self._A(self.values).clip(min=0).astype(float)

    def approach(self, paths: Floats, iterations: int, pull: float = 0.0) -> None:
        """`pull` goes from 0 to 1. Without any, values may exceed the material's."""
        target, scales = as_tensor(paths, self._A.device), axis_scales(self._A.grid)
        for _ in range(iterations):
            x = self._ahead - self._back(self._A.kernels.forward(self._ahead) - target)
            add_adjoint(x, normals_of(self._ahead, scales, _SMOOTHING)[0].mul_(-_FLATTENING), scales)
            x.add_(2 * self._ahead - 1, alpha=pull * _PULL).clamp_(0, 1 if pull else None).mul_(self._hull)
            self._ahead = x + min(self._steps / (self._steps + 3), _MOMENTUM) * (x - self._x)
            self._x, self._steps = x, self._steps + 1

    def level(self, paths: Floats) -> float:
        """What the innermost voxels would hold, if they were free to follow these paths."""
        misfit = self._A.kernels.forward(self._x) - as_tensor(paths, self._A.device)
        free = (self._x - self._back(misfit) / _STEP).cpu().numpy()
        depths = ndimage.gaussian_filter(self.values, 1)
        return max(float(free[depths >= min(_INNERMOST * depths.max(), quantile_by_mass(depths, 0.5))].mean()), 1e-6)

    def _back(self, rays: Tensor) -> Tensor:
        mirrored = torch.cat([rays, rays.flip(2)], dim=2)  # so that a shadow which is cut off has no step
        return self._A.kernels.back(filtered(mirrored, self._metric, self._length)[..., : rays.shape[2]].contiguous())

    def _norm(self) -> float:
        """Of the data term's curvature, by power iteration."""
        x = as_tensor(np.random.default_rng(0).normal(size=self._hull.shape), self._A.device)
        for _ in range(10):
            x = self._back(self._A.kernels.forward(x / x.norm()))
        return float(x.norm())


def quantile_by_mass(values: Array, share: float) -> float:
    """The value below which this share of the sum lies."""
    ordered = np.sort(values, axis=None)
    masses = ordered.cumsum(dtype=float)
    return float(ordered[np.searchsorted(masses, share * masses[-1])])
