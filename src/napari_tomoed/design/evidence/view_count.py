"""How many views are needed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch

from ...cluster import spread
from ...inspection.results import LEAST_VIEWS
from ...progress import WHOLE_JOB, Improving, Steps, keeping, stages
from ...projection.operator import as_tensor
from ...reconstruction.losses import LOSSES
from ..inputs import reference
from ..results import Design
from ..simplex import CappedSimplex
from ..study import Study
from ..training import region_on
from .results import Trial, ViewCurve
from .trials import tried

if TYPE_CHECKING:
    from distributed import Client


def view_curve(
    design_for: Callable[[int], Improving[Design, Design]],
    counts: list[int],
    allowed: CappedSimplex,
    target: float | None,
    client: "Client | None",
) -> Steps[ViewCurve]:
    designs: dict[int, Design] = {}
    trials: dict[int, Trial] = {}

    def extended(counts: list[int]) -> Steps[ViewCurve]:
        jobs = [partial(_design_and_trial, design_for, count) for count in counts]
        for count, (design, trial) in zip(counts, (yield from keeping(None, spread(jobs, client))), strict=True):
            designs[count] = design
            trials.update({count: trial} if trial else {})
        return ViewCurve(dict(sorted(designs.items())), target, trials=trials)

    stage = stages(listed=3, bisection=2, floor=0.1)
    curve = yield from stage["listed"].run(extended(counts))
    while (target or trials) and (count := _next_count(curve, allowed)):
        curve = yield from stage["bisection"].round(len(designs) - len(counts), share=1 / 3).run(extended([count]))
    measuring = stage["floor"].run(_floor(designs[counts[0]].study), "Measuring the reference's error", previews=False)
    return replace(curve, floor=(yield from measuring))


def _design_and_trial(
    design_for: Callable[[int], Improving[Design, Design]], count: int
) -> Steps[tuple[Design, Trial | None]]:
    stage = stages(design=1, trial=1)
    design = yield from keeping(None, stage["design"].run(design_for(count)))
    return design, (yield from keeping(None, stage["trial"].run(tried(design)))) if design.study.goal else None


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


def _next_count(curve: ViewCurve, allowed: CappedSimplex) -> int | None:
    """Doubles until the target is reached, then bisects. None when nothing is left to try."""
    enough = curve.fewest
    below = [count for count in curve.designs if not enough or count < enough]
    too_few = max(below, default=max(LEAST_VIEWS if curve.goal else 1, int(allowed.low.sum())) - 1)
    count = (too_few + enough) // 2 if enough else min(2 * too_few, int(allowed.high.sum()))
    return None if count == too_few else count
