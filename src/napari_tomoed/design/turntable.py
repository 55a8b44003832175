"""A scanner's own way of counting angles."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.grid import Floats
from ..parameters import checks
from ..parameters.options import Option
from .turning import MOST_SCOUTS, SAME_IF_TURNED


@dataclass(frozen=True)
class Turntable:
    """How a design's angle list is written. The defaults are our own convention."""

    zero: Annotated[
        float, Option("Turntable's zero (°)", "Its reading when the beam runs along the mounted part's +y", True)
    ] = 0.0
    direction: Annotated[
        Literal["clockwise", "counter-clockwise"],
        Option("Turntable's direction", "In which it turns the part as its reading grows, seen from above", True),
    ] = "clockwise"
    step: Annotated[float, Option("Turntable's step (°)", "Readings are rounded to this; 0 keeps them", True)] = 0.0
    scouts: Annotated[int, Option("Scout views", "Listed first, for locating the part; up to 3", True)] = 0

    def __post_init__(self) -> None:
        checks.assign(
            self,
            zero=checks.number("zero", self.zero),
            direction=checks.choice("direction", self.direction, ("clockwise", "counter-clockwise")),
            step=checks.non_negative("step", self.step),
            scouts=checks.whole("scouts", self.scouts, 0),
        )
        if self.scouts > MOST_SCOUTS:
            raise ValueError(f"scouts is limited to {MOST_SCOUTS}, got {self.scouts}")

    def readings(self, angles: ArrayLike) -> Floats:
        """What it shows at our `angles`. With another zero or direction, that lies between 0 and 360."""
        exact = self.zero + self._sign * np.asarray(angles, float)
        exact = exact.round(9) % 360 if self.zero or self._sign < 0 else exact
        rounded = np.round(exact / self.step) * self.step + 0.0 if self.step else exact
        missed = np.abs(rounded - exact).max()
        if missed > SAME_IF_TURNED + 1e-9:
            raise ValueError(
                f"steps of {self.step:g}° miss an angle by {missed:.2g}°, which can cost a design its gain: "
                "design for candidate angles that the turntable reaches"
            )
        return rounded

    def angles(self, readings: ArrayLike) -> Floats:
        """Ours, for a scan that was taken at these `readings`."""
        return self._sign * (np.asarray(readings, float) - self.zero) % 360

    @property
    def _sign(self) -> int:
        return 1 if self.direction == "clockwise" else -1
