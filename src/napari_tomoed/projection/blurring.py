"""A detector's Gaussian blur. Images are mirrored at their edges, so the blur is its own transpose."""

import numba
import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ..data import Array
from ..data.hardening import blur_taps
from .cpu.threads import LOCK, inlined, parallel, serial
from .detector import Kernels


class Blurred:
    """Kernels whose images are blurred by `deviations`, in rows and in columns."""

    def __init__(self, sharp: Kernels, shape: tuple[int, int], deviations: tuple[float, float]) -> None:
        self._sharp, self.device = sharp, sharp.device
        self._taps = [blur_taps(deviation) for deviation in deviations]
        sides = zip(shape, self._taps, strict=True) if self.device.type != "cpu" else ()
        self._matrices = [blur_matrix(*side).to(self.device) for side in sides]

    def forward(self, volume: Tensor) -> Tensor:
        return self._blurred(self._sharp.forward(volume))

    def back(self, images: Tensor) -> Tensor:
        return self._sharp.back(self._blurred(images))

    def _blurred(self, images: Tensor) -> Tensor:
        if self._matrices:
            return self._matrices[0] @ images @ self._matrices[1]
        return torch.from_numpy(blurred(images.numpy(), *self._taps))


def blurred(images: Array, down: Array, across: Array) -> Array:
    """With these taps along the last two axes."""
    stack = np.ascontiguousarray(images, np.float32).reshape(-1, *images.shape[-2:])
    result = np.empty_like(stack)
    with LOCK:
        _blur_all(stack, down, across, result)
    return result.reshape(images.shape)


def blur_matrix(pixels: int, taps: Array) -> Tensor:
    """The blur along one axis, for a GPU."""
    return torch.from_numpy(ndimage.correlate1d(np.eye(pixels, dtype=np.float32), taps, mode="reflect"))


@parallel
def _blur_all(images: Array, down: Array, across: Array, result: Array) -> None:
    for view in numba.prange(len(images)):
        blur(images[view], down, across, np.empty(images.shape[2] + len(across) - 1, np.float32), result[view])


@serial
def blur(image: Array, down: Array, across: Array, padded: Array, result: Array) -> None:
    """`padded` is room for one row and the reach of `across` both ways."""
    (rows, columns), reach = image.shape, len(across) // 2
    line = padded[reach : reach + columns]
    for row in range(rows):
        line[:] = 0
        for tap in range(len(down)):
            _add(line, down[tap], image[_mirrored(row + tap - len(down) // 2, rows)])
        for beyond in range(reach):
            padded[reach - 1 - beyond] = line[_mirrored(-1 - beyond, columns)]
            padded[reach + columns + beyond] = line[_mirrored(columns + beyond, columns)]
        result[row] = 0
        for tap in range(len(across)):
            _add(result[row], across[tap], padded[tap : tap + columns])


@inlined
def _add(total: Array, weight: np.float32, values: Array) -> None:
    for index in range(len(total)):
        total[index] += weight * values[index]


@inlined
def _mirrored(index: int, count: int) -> int:
    index %= 2 * count
    return index if index < count else 2 * count - 1 - index
