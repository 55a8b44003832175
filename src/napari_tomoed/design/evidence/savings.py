"""How many equidistant views do as well as a design."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...progress import WHOLE_JOB, Steps
from ..score import LEAST_GAIN, gain_of
from ..simplex import CappedSimplex


def equal_views(
    cost_of: Callable[[CappedSimplex], Steps[float]], allowed: CappedSimplex, ours: float, even: float
) -> Steps[float]:
    """Their number doubles until they cost no more than `ours`, and the last step is taken as a power law.

    `even` is their cost at the design's own number. The result is infinite if all the candidates fall short.
    """
    counts, costs, most = [allowed.views], [even], int(allowed.high.sum())
    if gain_of(ours, even) < LEAST_GAIN:
        return allowed.views
    while costs[-1] > ours:
        if counts[-1] == most:
            return math.inf
        counts.append(min(2 * counts[-1], most))
        trying = cost_of(replace(allowed, views=counts[-1]))
        costs.append((yield from WHOLE_JOB.round(len(costs) - 1, share=0.6).run(trying)))
    return round(math.exp(np.interp(-math.log(ours), -np.log(costs[-2:]), np.log(counts[-2:]))))
