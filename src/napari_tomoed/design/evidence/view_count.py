"""How many views are needed."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch

from ...cluster import spread
from ...progress import WHOLE_JOB, Improving, Steps, keeping, stages
from ...projection.operator import as_tensor
from ...reconstruction.losses import LOSSES
from ..inputs import reference
from ..results import Design
from ..simplex import CappedSimplex
from ..study import Study
from ..training import region_on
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

    stage = stages(listed=3, bisection=2 if target else 0, floor=0.1)
    found = yield from stage["listed"].run(designed(counts))
    designs = dict(zip(counts, found, strict=True))
    while target and (count := _next_count(designs, target, allowed)):
        share = stage["bisection"].round(len(designs) - len(counts), share=1 / 3)
        (designs[count],) = yield from share.run(designed([count]))
    floor = yield from stage["floor"].run(_floor(found[0].study), "Measuring the reference's error", previews=False)
    return ViewCurve(dict(sorted(designs.items())), target, floor)


def _floor(study: Study) -> Steps[float]:
    """The mean error of the truths. A measured one is like the mean of two from alternate views, so its error is
    half their difference."""
    errors = []
    for part, stage in WHOLE_JOB.among(study.parts):
        if part.kind != "measured" or not part.scan or len(part.scan.data) < 2:
            continue
        order, halves = np.argsort(part.scan.geometry.angles), []
        for views, share in stage.among([order[::2], order[1::2]]):
            half = yield from share.run(reference(part.scan.select(views), len(order), study.recipe.backend))
            halves.append(half.volume)
        loss = LOSSES[study.loss](halves[0], region_on(part.grid, study.region), torch.device("cpu"))
        errors.append(float(loss.value(as_tensor((halves[0].data + halves[1].data) / 2))))
    return sum(errors) / len(study.parts)


def _next_count(designs: dict[int, Design], target: float, allowed: CappedSimplex) -> int | None:
    """Doubles until the target is reached, then bisects. None when nothing is left to try."""
    enough = min((count for count in designs if designs[count].mse <= target), default=None)
    below = [count for count in designs if not enough or count < enough]
    too_few = max(below, default=max(0, int(allowed.low.sum()) - 1))
    count = (too_few + enough) // 2 if enough else min(2 * too_few, int(allowed.high.sum()))
    return None if count == too_few else count
