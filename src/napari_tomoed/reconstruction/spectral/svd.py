"""The singular value decomposition of A: whole for small problems, its leading part for large ones."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...data import Volume
from ...geometry.grid import Floats
from ...progress import Progress, Steps
from ...projection import backends
from ...projection.operator import Projector
from ..results import Spectrum
from .lanczos import basis_length, leading_eigenvectors

LEADING_RANK = 50  # components found for a large problem, unless told otherwise
_DENSE_SIDE, _DENSE_ENTRIES = 3000, 2**25
_NEGLIGIBLE = 1e-6  # of the largest singular value: the projector works in float32


def decompose(A: Projector, measured: Tensor, noise: float, rank: int | None) -> Steps[Spectrum]:
    """Works on the side of A with fewer entries, as B: that is A itself, or for fewer rays than voxels Aᵀ."""
    voxels, rays = A.grid.size, measured.numel()
    size, other = sorted((voxels, rays))
    if rank and rank > size:
        raise ValueError(f"rank must be at most {size} for {voxels} voxels and {rays} rays through them, got {rank}")

    def forward(x: Tensor) -> Tensor:
        return A.kernels.forward(x.reshape(A.domain_shape)).ravel()

    def back(y: Tensor) -> Tensor:
        return A.kernels.back(y.reshape(A.range_shape)).ravel()

    B, transposed = (forward, back) if voxels <= rays else (back, forward)
    if size <= _DENSE_SIDE and size * other <= _DENSE_ENTRIES:
        values, vectors, how = yield from _dense(B, size, measured)
    else:
        rank = min(rank or LEADING_RANK, size)
        backends.require_memory(A.backend, (basis_length(rank) + rank) * size, f"a truncated SVD of rank {rank}")
        squares, vectors, converged = yield from leading_eigenvectors(lambda v: transposed(B(v)), size, rank, measured)
        values, how = np.sqrt(np.maximum(squares, 0)), "converged" if converged else "iteration limit"
    kept = np.count_nonzero(values > _NEGLIGIBLE * values[0])
    values, vectors = values[:kept], vectors[:kept]

    def combine(amounts: Floats) -> Volume:
        mixed = (torch.from_numpy(amounts if voxels <= rays else amounts / values).to(vectors) @ vectors).float()
        return Volume.on(A.grid, (mixed if voxels <= rays else back(mixed)).reshape(A.domain_shape))

    products = (vectors @ (back(measured) if voxels <= rays else measured.ravel()).to(vectors)).double().cpu().numpy()
    return Spectrum(values, products / values if voxels <= rays else products, noise, how, combine)


def _dense(B: Callable[[Tensor], Tensor], size: int, like: Tensor) -> Steps[tuple[Floats, Tensor, str]]:
    columns = []
    for index, unit in enumerate(torch.eye(size, device=like.device)):
        yield Progress("Building the matrix", 0.7 * index / size)
        columns.append(B(unit))
    matrix = torch.stack(columns).double()
    squares, vectors = torch.linalg.eigh(matrix @ matrix.T)  # in float64, as accurate as the float32 matrix is
    return squares.flip(0).clamp(min=0).sqrt().cpu().numpy(), vectors.T.flip(0), "exact"
