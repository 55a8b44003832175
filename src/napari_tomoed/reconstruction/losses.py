"""How far a reconstruction lies from the truth. Histories, the best α and designs all ask a `Loss`.

A new one is a class here and an entry in `LOSSES`.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from ..data import Volume
from ..projection.operator import as_tensor


class Loss(ABC):
    """A mean over the voxels, which `region` weighs."""

    def __init__(self, truth: Volume, region: Volume | None, device: torch.device) -> None:
        self.truth = as_tensor(truth.data, device)
        weights = self.truth.new_ones(()) if region is None else as_tensor(region.data, device)
        self.weights = weights / weights.expand_as(self.truth).sum()

    @abstractmethod
    def value(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def gradient(self, x: Tensor) -> Tensor: ...

    @property
    @abstractmethod
    def lipschitz(self) -> float:
        """Of the gradient."""


class SquaredError(Loss):
    """The mean squared error, MSE."""

    def value(self, x: Tensor) -> Tensor:
        return (x - self.truth).square_().mul_(self.weights).sum()

    def gradient(self, x: Tensor) -> Tensor:
        return 2 * self.weights * (x - self.truth)

    @property
    def lipschitz(self) -> float:
        return 2 * float(self.weights.max())


LOSSES: dict[str, type[Loss]] = {"mse": SquaredError}
