"""The gradient ∇ of total variation: forward differences, zero across the boundary."""

import math

import torch
from torch import Tensor

from ...geometry.grid import Grid

type Scales = tuple[float, ...]


def axis_scales(grid: Grid) -> Scales:
    """The smallest voxel side over each axis's own. An axis with nothing to differ has zero, and does not count."""
    sides = [side if count > 1 else math.inf for side, count in zip(grid.voxel_size, grid.shape, strict=True)]
    return tuple(min(sides) / side if side < math.inf else 0.0 for side in sides)


def norm_squared(scales: Scales) -> float:
    """A bound on ‖∇‖²."""
    return max(4 * sum(scale**2 for scale in scales), 1e-12)


def differences(x: Tensor, scales: Scales) -> Tensor:
    slopes = x.new_zeros((3, *x.shape))
    for axis, scale in enumerate(scales):
        inner = x.shape[axis] - 1
        slopes[axis].narrow(axis, 0, inner).add_(x.diff(dim=axis), alpha=scale)
    return slopes


def add_adjoint(total: Tensor, slopes: Tensor, scales: Scales) -> Tensor:
    """Add ∇ᵀ slopes to `total`."""
    for axis, scale in enumerate(scales):
        inner = total.shape[axis] - 1
        along = slopes[axis].narrow(axis, 0, inner)
        total.narrow(axis, 0, inner).sub_(along, alpha=scale)
        total.narrow(axis, 1, inner).add_(along, alpha=scale)
    return total


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Voxel by voxel, of two fields of slopes."""
    return torch.addcmul(a[0] * b[0], a[1], b[1]).addcmul_(a[2], b[2])


def normals_of(x: Tensor, scales: Scales, smoothing: float) -> tuple[Tensor, Tensor]:
    """∇x times its stiffness, and that stiffness: 1 / √(‖∇x‖² + η²)."""
    slopes = differences(x, scales)
    stiffness = dot(slopes, slopes).add_(smoothing**2).rsqrt_()
    return slopes.mul_(stiffness), stiffness
