"""How many views are needed."""

from collections.abc import Callable
from dataclasses import dataclass

from ..cluster import spread
from ..progress import Steps, within
from .results import Design
from .simplex import CappedSimplex
from .tabular import Tabular


@dataclass(frozen=True, eq=False, repr=False)
class ViewCurve(Tabular):
    designs: dict[int, Design]  # by their number of views, rising
    target: float | None

    @property
    def fewest(self) -> int | None:
        """The smallest number of views tried that reaches the target."""
        return next((views for views, design in self.designs.items() if design.mse <= (self.target or -1)), None)

    def table(self) -> list[list[str]]:
        rows = [[str(views), f"{one.mse:.3g}", f"{one.mse * one.gain:.3g}"] for views, one in self.designs.items()]
        return [["Views", "Designed MSE", "Equidistant MSE"], *rows]

    @property
    def conclusion(self) -> str:
        if not self.target:
            return ""
        if self.fewest:
            return f"{self.fewest} designed views reach an MSE of {self.target:.3g}."
        return f"Not even {max(self.designs)} views reach an MSE of {self.target:.3g}."


def view_curve(
    job: Callable[[int], Steps[Design]], counts: list[int], allowed: CappedSimplex, target: float | None, client: object
) -> Steps[ViewCurve]:
    done = 0.6 if target else 1
    found = yield from within(spread(job, [(count,) for count in counts], client), 0, done, best=None)
    designs = dict(zip(counts, found, strict=True))
    while target:
        enough = min((count for count in designs if designs[count].mse <= target), default=None)
        too_few = max(
            (count for count in designs if not enough or count < enough), default=max(0, int(allowed.low.sum()) - 1)
        )
        count = (too_few + enough) // 2 if enough else min(2 * too_few, int(allowed.high.sum()))
        if count == too_few:
            break
        (designs[count],) = yield from within(
            spread(job, [(count,)], client), done, done := (1 + 2 * done) / 3, best=None
        )
    return ViewCurve(dict(sorted(designs.items())), target)
