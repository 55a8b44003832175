"""How many views are needed."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ...cluster import spread
from ...progress import Improving, Steps, keeping, stages
from ..results import Design
from ..simplex import CappedSimplex
from .results import ViewCurve

if TYPE_CHECKING:
    from distributed import Client


def view_curve(
    design_for: Callable[[int], Improving[Design, Design]],
    counts: list[int],
    allowed: CappedSimplex,
    target: float | None,
    client: "Client | None",
) -> Steps[ViewCurve]:
    def designed(counts: list[int]) -> Steps[list[Design]]:
        return keeping(None, spread([partial(design_for, count) for count in counts], client))

    stage = stages(listed=3, bisection=2 if target else 0)
    found = yield from stage["listed"].run(designed(counts))
    designs = dict(zip(counts, found, strict=True))
    while target and (count := _next_count(designs, target, allowed)):
        share = stage["bisection"].round(len(designs) - len(counts), share=1 / 3)
        (designs[count],) = yield from share.run(designed([count]))
    return ViewCurve(dict(sorted(designs.items())), target)


def _next_count(designs: dict[int, Design], target: float, allowed: CappedSimplex) -> int | None:
    """Doubles until the target is reached, then bisects. None when nothing is left to try."""
    enough = min((count for count in designs if designs[count].mse <= target), default=None)
    below = [count for count in designs if not enough or count < enough]
    too_few = max(below, default=max(0, int(allowed.low.sum()) - 1))
    count = (too_few + enough) // 2 if enough else min(2 * too_few, int(allowed.high.sum()))
    return None if count == too_few else count
