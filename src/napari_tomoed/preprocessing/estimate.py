"""A measured correction with its uncertainty."""

import math
from typing import NamedTuple


class Estimate(NamedTuple):
    """A change of the stated value. The true one lies within `margin` of it."""

    change: float = 0.0
    margin: float = math.inf

    def exceeds(self, negligible: float) -> bool:
        return abs(self.change) > negligible + self.margin

    @property
    def bound(self) -> float:
        """On the error of the stated value."""
        return abs(self.change) + self.margin

    def joined(self, other: "Estimate") -> "Estimate":
        """With an independent one. The margin narrows if they agree, and widens if they do not."""
        sharp, vague = sorted((self, other), key=lambda one: one.margin)
        if math.isinf(vague.margin):
            return sharp
        apart, allowed = vague.change - sharp.change, math.hypot(sharp.margin, vague.margin) + 1e-30
        margin = sharp.margin * vague.margin / allowed
        return Estimate(sharp.change + apart * (sharp.margin / allowed) ** 2, margin * max(1, 2 * abs(apart) / allowed))
