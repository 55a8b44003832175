"""The projector as users hold it: `A(x)` and `A.T(y)`."""

import math
from types import SimpleNamespace
from typing import Protocol, overload

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..data import Array, Scan
from ..geometry import Geometry
from ..geometry.grid import Grid
from ..parameters import checks
from ..parameters.choices import Backend
from . import backends
from .blurring import Blurred


class Projector:
    """Line integrals through a volume. NumPy arrays or torch tensors go in, and the same kind comes out.

    Tensors keep their device, and autograd differentiates through both directions. `kernels` is the same pair
    for solvers, without checks or conversions.
    """

    def __init__(
        self, geometry: Geometry, grid: Grid, backend: str = "auto", blur: tuple[float, float] = (0, 0)
    ) -> None:
        checks.instance("geometry", geometry, Geometry)
        checks.instance("grid", grid, Grid)
        self.geometry, self.grid, self.blur = geometry, grid, blur
        self.backend = backends.choose(backend)
        self.domain_shape, self.range_shape = grid.shape, geometry.shape
        job = f"projecting a {grid.shape} volume to {geometry.shape} images"
        backends.require_memory(self.backend, 2 * grid.size + math.prod(geometry.shape), job)
        vectors = geometry.vectors()
        vectors.shadow(grid)  # refuses a volume that holds the source or misses the beam
        self.kernels = backends.make_kernels(self.backend, vectors, grid)
        if any(blur):
            self.kernels = Blurred(self.kernels, geometry.detector_shape, blur)
        self.device = self.kernels.device

    @classmethod
    def of(cls, scan: Scan, grid: Grid, backend: str) -> "Projector":
        """The model of this scan: its rays, and its detector's blur where that is known."""
        return cls(scan.geometry, grid, backend, scan.blur)

    @overload
    def __call__(self, volume: Tensor) -> Tensor: ...
    @overload
    def __call__(self, volume: ArrayLike) -> Array: ...
    def __call__(self, volume: Tensor | ArrayLike) -> Tensor | Array:
        """The projections, as (view, row, column)."""
        return self._apply(volume, transposed=False)

    @overload
    def T(self, projections: Tensor) -> Tensor: ...
    @overload
    def T(self, projections: ArrayLike) -> Array: ...
    def T(self, projections: Tensor | ArrayLike) -> Tensor | Array:
        """The back projection, as (z, y, x)."""
        return self._apply(projections, transposed=True)

    def _apply(self, values: Tensor | ArrayLike, transposed: bool) -> Tensor | Array:
        name, shape = ("projections", self.range_shape) if transposed else ("volume", self.domain_shape)
        tensor = values if isinstance(values, Tensor) else as_tensor(values)
        if tensor.shape != shape:
            raise ValueError(f"{name} must have shape {shape}, got shape {tuple(tensor.shape)}")
        result = _Projection.apply(tensor.to(self.device, torch.float32), self, transposed).to(tensor.device)
        smaller = min(tensor, result, key=torch.numel).detach()  # any value that matters spreads to the result
        if not smaller.is_cuda and not smaller.sum(dtype=torch.float32).isfinite():  # a GPU would have to wait
            raise ValueError(f"{name} has NaN or infinite values")
        return result if isinstance(values, Tensor) else result.numpy()

    def __repr__(self) -> str:
        return f"Projector({self.domain_shape} → {self.range_shape} on {backends.describe(self.backend)})"


class _Context(Protocol):
    """What autograd keeps from the forward pass for the backward one."""

    projector: Projector
    transposed: bool


class _Projection(torch.autograd.Function):
    @staticmethod
    def forward(context: _Context, values: Tensor, projector: Projector, transposed: bool) -> Tensor:
        context.projector, context.transposed = projector, transposed
        project = projector.kernels.back if transposed else projector.kernels.forward
        return project(values.detach().contiguous())

    @staticmethod
    def backward(context: _Context, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Projection.apply(gradient, context.projector, not context.transposed), None, None


def as_tensor(array: ArrayLike, device: torch.device | None = None) -> Tensor:
    """A float32 tensor that may share the array's memory, and so must only be read."""
    array = np.ascontiguousarray(array, dtype=np.float32)
    if min(array.strides) < 0:  # NumPy calls a reversed axis of length one contiguous
        array = array.copy()
    return torch.from_numpy(array if array.flags.writeable else _as_if_writeable(array)).to(device)


def _as_if_writeable(array: Array) -> Array:
    """A view of a read-only array, about which torch does not warn. Silencing it would affect every thread."""
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, kept_alive=array))


def projector(geometry: Geometry, grid: Grid, backend: Backend = "auto") -> Projector:
    """The linear map A from a volume on `grid` to its projections under `geometry`."""
    return Projector(geometry, grid, backend)
