"""The leading eigenvectors of a symmetric map, by block Lanczos with restarts. Vectors are rows."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...geometry.grid import Floats
from ...progress import Progress, Steps

_BLOCK = 6  # starting vectors; a symmetric scan repeats singular values, and one vector would find each only once
_MOST_BASES = 8  # the products allowed, in lengths of the basis
_AT_ONCE = 2**14  # entries of each vector that a restart mixes


def basis_length(rank: int) -> int:
    return _BLOCK * (rank // 4 + 7)


def leading_eigenvectors(
    apply: Callable[[Tensor], Tensor], size: int, rank: int, like: Tensor
) -> Steps[tuple[Floats, Tensor, bool]]:
    """The eigenvalues, largest first, their vectors, and whether all converged."""
    length = basis_length(rank)
    if length >= size:
        return (yield from _all_eigenvectors(apply, size, rank, like))
    basis, reduced = like.new_empty((length, size)), np.zeros((length, length))
    basis[:_BLOCK] = torch.randn(_BLOCK, size, generator=torch.Generator().manual_seed(0))
    _orthonormalise(basis[:_BLOCK])
    coupled = done = 0
    for step in range(_MOST_BASES * length // _BLOCK):
        for index in range(done, done + _BLOCK):
            yield Progress("Finding singular vectors", 1 - 0.4 ** (step * _BLOCK / length))
            basis[index + _BLOCK] = apply(basis[index])
        reduced[: done + 2 * _BLOCK, done : done + _BLOCK] = _extend(basis[: done + 2 * _BLOCK], coupled)
        coupled, done = done, done + _BLOCK
        values, mixing = _eigenvectors(torch.from_numpy(reduced[:done, :done]))
        residuals = reduced[done : done + _BLOCK, :done] @ mixing
        errors = np.linalg.norm(residuals[:, :rank], axis=0)
        converged = done >= rank and bool((errors <= 1e-4 * values[:rank] + 1e-6 * values[0]).all())
        if converged:
            break
        if done + 2 * _BLOCK > length:  # start again from the best vectors
            kept = (rank + done) // 2
            _mix(basis[:done], mixing[:, :kept])
            basis[kept : kept + _BLOCK] = basis[done : done + _BLOCK]
            reduced[:] = 0
            reduced[: kept + _BLOCK, :kept] = np.vstack([np.diag(values[:kept]), residuals[:, :kept]])
            coupled, done, mixing = 0, kept, np.eye(kept)
    return values[:rank], torch.from_numpy(mixing[:, :rank].T).to(basis) @ basis[:done], converged


def _all_eigenvectors(
    apply: Callable[[Tensor], Tensor], size: int, rank: int, like: Tensor
) -> Steps[tuple[Floats, Tensor, bool]]:
    matrix = torch.eye(size).to(like)
    for index, unit in enumerate(matrix):
        yield Progress("Building the matrix", index / size)
        unit.copy_(apply(unit))
    values, vectors = _eigenvectors((matrix + matrix.T).double() / 2)
    return values[:rank], torch.from_numpy(vectors.T[:rank]).to(like), True


def _eigenvectors(lower: Tensor) -> tuple[Floats, Floats]:
    """As columns, largest first. Not by NumPy, whose threads would then compete with the projector's."""
    values, vectors = torch.linalg.eigh(lower)
    return values.flip(0).cpu().numpy(), vectors.flip(1).cpu().numpy()


def _extend(basis: Tensor, coupled: int) -> Floats:
    """Make the last block orthonormal to the rest, and return what it was as columns of coefficients.

    Only the vectors from `coupled` on overlap it much, so one pass over the whole basis is enough.
    """
    old, new = basis[:-_BLOCK], basis[-_BLOCK:]
    coefficients = np.eye(len(basis), _BLOCK, -len(old))
    for first in (coupled, 0):
        overlaps = old[first:] @ new.T
        new.addmm_(overlaps.T, old[first:], alpha=-1)
        coefficients[first:-_BLOCK] += overlaps.cpu().numpy() @ coefficients[-_BLOCK:]
        coefficients[-_BLOCK:] = _orthonormalise(new) @ coefficients[-_BLOCK:]
    return coefficients


def _orthonormalise(vectors: Tensor) -> Floats:
    """Gram-Schmidt in place; returns the triangular factor. A vector of zeros stays one."""
    factor = vectors.new_zeros((len(vectors),) * 2)
    for index, vector in enumerate(vectors):
        factor[:index, index] = vectors[:index] @ vector
        vector.addmv_(vectors[:index].T, factor[:index, index], alpha=-1)
        factor[index, index] = vector.square().sum().sqrt()
        vector /= factor[index, index].clamp(min=1e-30)
    return factor.cpu().numpy()


def _mix(vectors: Tensor, mixing: Floats) -> None:
    """Overwrite the first vectors with these combinations of all, without a second copy."""
    weights = torch.from_numpy(mixing.T.copy()).to(vectors)
    for part in vectors.split(_AT_ONCE, dim=1):
        part[: len(weights)] = weights @ part
