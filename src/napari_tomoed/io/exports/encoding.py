"""Values as the numbers that a file stores: floats, or 16-bit grey values with their scale."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...data.lazy import Array
from ...progress import Progress, Steps
from ..volumes.grey import GreyScale

WHITE = 2**16 - 1


@dataclass(frozen=True)
class Encoding:
    """Little-endian float32, or with a `scale` uint16."""

    scale: GreyScale | None = None

    @property
    def dtype(self) -> np.dtype:
        return np.dtype("<u2" if self.scale else "<f4")

    def stored(self, image: Array) -> np.ndarray:
        """One image's numbers."""
        if self.scale is None:
            return np.ascontiguousarray(image, self.dtype)
        return np.rint((image.astype(float) - self.scale.offset) / self.scale.scale).astype(self.dtype, order="C")

    def each_image(self, values: Array, use: Callable[[np.ndarray], object]) -> Steps[None]:
        """Hand the stored images to `use` in turn, so that only one is ever in memory."""
        for index in range(len(values)):
            yield Progress("Writing", index / len(values))
            use(self.stored(values[index]))


def sixteen_bits(values: Array) -> Steps[Encoding]:
    """From the least value to the greatest, so that nothing is clipped. Whole numbers that fit stay exact."""
    low, high, whole = math.inf, -math.inf, True
    for index in range(len(values)):
        yield Progress("Finding the range of values", index / len(values))
        image = values[index]
        if not np.isfinite(image).all():
            raise ValueError(f"slice {index} has NaN or infinite values, which 16 bits cannot hold")
        low, high = min(low, float(image.min())), max(high, float(image.max()))
        whole = whole and bool((image == np.rint(image)).all())
    if whole and low >= 0 and high <= WHITE:
        return Encoding(GreyScale(0.0, 1.0))
    if low == high or (whole and high - low <= WHITE):
        return Encoding(GreyScale(low, 1.0))
    return Encoding(GreyScale.between((0, WHITE), (low, high)))
