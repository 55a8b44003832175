"""Filters along detector rows."""

import torch
from torch import Tensor

_AT_ONCE = {"cpu": 2**19, "cuda": 2**25}  # values


def filtered(images: Tensor, response: Tensor, length: int) -> Tensor:
    """Rows padded with zeros to `length`, with their spectrum multiplied by `response`."""
    return torch.fft.irfft(torch.fft.rfft(images, length).mul_(response), length)


def views_in_cache(device: torch.device, values_per_view: int) -> int:
    """How many views to filter at once."""
    return max(1, _AT_ONCE[device.type] // values_per_view)
