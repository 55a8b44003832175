"""A linear solver that needs nothing of a matrix but its products."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..kernels.fused import inner
from .solver import Repeated, quotient

_ROUNDING = 1e-13  # of the first residual's squared size; past this, float32 steps are noise


class ConjugateGradients(Repeated):
    """Solves H q = `target` for a symmetric, positive semidefinite H, preconditioned by its `inverse_diagonal`.

    `start` is the solution of a similar system, and is scaled to fit this one.
    """

    def __init__(
        self,
        H: Callable[[Tensor], Tensor],
        target: Tensor,
        inverse_diagonal: Tensor,
        start: Tensor | None = None,
        capturable: bool = False,
    ) -> None:
        super().__init__(target.device, capturable)
        self._H, self._inverse_diagonal = H, inverse_diagonal
        self.q, self.residual, self.target_norm = torch.zeros_like(target), target, target.norm()
        self._rounding = _ROUNDING * inner(inverse_diagonal * target, target)
        if start is not None:
            image = H(start)
            scale = quotient(inner(start, self.residual), inner(start, image))
            self.q.addcmul_(start, scale)
            self.residual.addcmul_(image, -scale)
        self._direction = inverse_diagonal * self.residual
        self._size = inner(self._direction, self.residual)

    def step(self) -> None:
        image = self._H(self._direction)
        length = quotient(self._size, inner(self._direction, image)) * (self._size > self._rounding)
        self.q.addcmul_(self._direction, length)
        self.residual.addcmul_(image, -length)
        scaled = self._inverse_diagonal * self.residual
        size = inner(scaled, self.residual)
        torch.addcmul(scaled, self._direction, quotient(size, self._size), out=self._direction)
        self._size.copy_(size)
