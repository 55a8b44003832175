"""The solvers' steps that profiles show to matter.

Each is written here in torch. On float32 host tensors its twin in `fused_cpu` runs instead, in one pass over memory.
"""

import functools
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from ...data import Array
from ...projection.cpu.threads import LOCK
from . import fused_cpu
from .differences import Scales, add_adjoint, differences, dot, normals_of


def _with_cpu_twin[Step: Callable[..., Tensor | None]](
    twin: Callable[..., Array | float | None],
) -> Callable[[Step], Step]:
    def decorate(function: Step) -> Step:
        @functools.wraps(function)
        def dispatch(first: Tensor, *rest: object) -> Tensor | None:
            if first.is_cuda or first.dtype != torch.float32 or first.requires_grad:
                return function(first, *rest)
            with LOCK:
                result = twin(*(value.numpy() if isinstance(value, Tensor) else value for value in (first, *rest)))
            return None if result is None else torch.as_tensor(result, dtype=torch.float32)

        return cast(Step, dispatch)

    return decorate


@_with_cpu_twin(fused_cpu.inner)
def inner(a: Tensor, b: Tensor) -> Tensor:
    """Of two volumes or two scans."""
    return (a * b).sum()  # torch.dot accumulates less accurately


@_with_cpu_twin(fused_cpu.variation)
def variation(x: Tensor, scales: Scales, smoothing: float) -> Tensor:
    slopes = differences(x, scales)
    return ((dot(slopes, slopes) + smoothing**2).sqrt() - smoothing).sum()


@_with_cpu_twin(fused_cpu.variation_gradient)
def variation_gradient(x: Tensor, scales: Scales, smoothing: float) -> Tensor:
    return add_adjoint(torch.zeros_like(x), normals_of(x, scales, smoothing)[0], scales)


@_with_cpu_twin(fused_cpu.bend)
def bend(v: Tensor, normals: Tensor, stiffness: Tensor, scales: Scales) -> Tensor:
    """The Hessian of smoothed TV times v: ∇ᵀ stiffness (1 − n nᵀ) ∇ v."""
    slopes = differences(v, scales)
    slopes.addcmul_(normals, dot(normals, slopes), value=-1).mul_(stiffness)
    return add_adjoint(torch.zeros_like(v), slopes, scales)


@_with_cpu_twin(fused_cpu.primal_step)
def primal_step(
    force: Tensor,
    x: Tensor,
    relaxed: Tensor,
    ahead: Tensor,
    dual: Tensor,
    settings: Tensor,
    scales: Scales,
    relaxation: float,
) -> None:
    """Step from `relaxed` against `force` + ∇ᵀdual to the feasible `x`, and extrapolate. `force` is used up."""
    step, shrink, low, high = settings[:4]
    torch.addcmul(relaxed, add_adjoint(force, dual, scales), -step, out=x).mul_(shrink).clamp_(low, high)
    torch.lerp(relaxed, x, 2, out=ahead)
    relaxed.lerp_(x, relaxation)


@_with_cpu_twin(fused_cpu.dual_step)
def dual_step(ahead: Tensor, dual: Tensor, settings: Tensor, scales: Scales, relaxation: float) -> None:
    """Step along ∇ahead, and project each voxel's dual onto the ball of radius α."""
    step, alpha = settings[4:]
    moved = torch.addcmul(dual, differences(ahead, scales), step)
    dual.lerp_(moved.div_(dot(moved, moved).sqrt_().div_(alpha).clamp_(min=1)), relaxation)
