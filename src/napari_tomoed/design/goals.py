"""What a design may aim at, other than the least error."""

from dataclasses import dataclass
from typing import Annotated

from ..parameters import checks
from ..parameters.options import Option

_HIGHEST_RATE = 0.99  # it takes some 600 pores to confirm


@dataclass(frozen=True)
class Defects:
    """That `ted.inspect` misses the fewest pores of this diameter, anywhere in the part or its region.

    A pore counts as found if it fails the part, at these `false_calls`, and is listed within a diameter of its place.
    """

    diameter: Annotated[float, Option("Flaw to find (mm)", "The diameter of the pores that the scan must show")] = 2.0
    false_calls: Annotated[
        float, Option("False calls", "The share of good parts in which noise may be called a flaw", True)
    ] = 0.03
    rate: Annotated[float, Option("Detection rate", "The share of pores that the fewest views must find", True)] = 0.95

    def __post_init__(self) -> None:
        checks.assign(
            self,
            diameter=checks.number("diameter", self.diameter, positive=True),
            false_calls=checks.share("false_calls", self.false_calls),
            rate=checks.share("rate", self.rate),
        )
        if self.rate > _HIGHEST_RATE:
            raise ValueError(f"rate is limited to {_HIGHEST_RATE}, got {self.rate}")

    def __str__(self) -> str:
        return f"pores of {self.diameter:g} mm, with false calls in {100 * self.false_calls:g}% of good parts"
