"""How the whole numbers in a file stand for values."""

from dataclasses import dataclass

from ...data.lazy import Lazy
from ...parameters import checks


@dataclass(frozen=True)
class GreyScale:
    """value = offset + scale × grey"""

    offset: float
    scale: float

    @classmethod
    def between(cls, greys: tuple[float, ...], values: tuple[float, ...]) -> "GreyScale":
        """The one that takes a range of grey values to a range of values."""
        for low, high in (greys, values):
            if low >= high:
                raise ValueError(f"its range of values, from {low:g} to {high:g}, is empty")
        scale = (values[1] - values[0]) / (greys[1] - greys[0])
        return cls(values[0] - scale * greys[0], scale)

    def applied(self, greys: Lazy) -> Lazy:
        """The values, worked out as they are read."""
        offset, scale = checks.numbers("the scale of its grey values", (self.offset, self.scale), 2)
        return greys.mapped(lambda block, index, rows: offset + scale * block.astype(float))

    def __str__(self) -> str:
        return f"{self.offset:.6g} + {self.scale:.6g} × grey"
