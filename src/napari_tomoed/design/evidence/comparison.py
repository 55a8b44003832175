"""A design's reconstruction beside the equidistant one."""

from ...progress import WHOLE_JOB, Steps
from ..results import Design
from ..training import Pair
from .results import Comparison


def compared(design: Design, pair: Pair, backend: str) -> Steps[Comparison]:
    even, results = design.as_equidistant(), {}
    assert design.equidistant
    for (name, views), stage in WHOLE_JOB.among([("designed", design), (design.equidistant.name, even)]):
        steps = views.reconstruction_steps(
            pair.scan, grid=pair.truth.grid, reference=pair.truth, tolerance=0.05, backend=backend
        )
        results[name] = yield from stage.run(steps, f"Reconstructing, {name}")
    return Comparison(design, pair.truth, results)
