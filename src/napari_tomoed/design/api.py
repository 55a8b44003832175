"""The functions that users call to design a scan. They import torch only when called."""

import functools
import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, cast

import numpy as np

from ..data import Scan
from ..data.layers import shown_design
from ..geometry import Geometry
from ..parameters import checks, choices
from ..parameters.choices import Backend, Seed
from ..parameters.options import Option
from ..progress import Improving, Steps, stages, stepwise
from ..reconstruction.recipe import Function
from ..reconstruction.results import Reconstruction
from ..simulation.noise import Noise
from .allowed import Span, allowed_weights
from .evidence.results import Comparison, Verdict, ViewCurve
from .results import Design, Search

MAX_CANDIDATES = 5000


@stepwise
def design_angles(
    parts: Any,
    geometry: Geometry | None = None,
    views: Annotated[int, Option("Views to keep", "K, the number of angles in the short scan")] = 10,
    noise: Noise = None,
    *,
    seed: Seed = 0,
    method: Annotated[
        Literal["fast", "maid"], Option("Method", "maid is the paper's method, and much slower", True)
    ] = "fast",
    regularizer: Annotated[
        choices.RegularizerName | Function, Option("Regularizer", "Of the reconstruction to design for", True)
    ] = "tv",
    bounds: choices.Bounds = "auto",
    fidelity: choices.Fidelity = "gaussian",
    region: Any = None,
    required: Annotated[Sequence[float], Option("Required angles (°)", "These are always used", True)] = (),
    excluded: Annotated[
        Sequence[Span], Option("Excluded angles (°)", "Angles or ranges, such as 90, 170:190", True)
    ] = (),
    turn: Annotated[
        float, Option("Fixture turn (°)", "Train on copies turned by up to this much either way", True)
    ] = 0.0,
    shift: Annotated[float, Option("Fixture shift (mm)", "Train on copies shifted by up to this much", True)] = 0.0,
    starts: Annotated[int, Option("Starts", "Independent searches, of which the best is kept", True)] = 1,
    batch: Annotated[int, Option("Batch", "Training parts in each step", True)] = 5,
    effort: Annotated[float, Option("Effort", "Scales the work that a search may do", True)] = 1.0,
    accuracy: Annotated[
        float, Option("First accuracy ε", "Where MAID's adaptive accuracy starts", True, ("maid",))
    ] = math.exp(6),
    client: Any = None,
    backend: Backend = "auto",
) -> Improving[Design, Design]:
    """The `views` angles of `geometry` from which `parts` are reconstructed best, and the α to use.

    A part is a Volume, which is scanned with `noise`; a measured full Scan, whose own reconstruction is taken as the
    truth; or a (Volume, Scan) pair. Only the error where `region` is non-zero counts. `regularizer` may be a smooth
    torch function. With a Dask `client`, starts and parts run on its cluster.
    """
    from ..projection import backends
    from ..reconstruction.measurement import checked_recipe
    from .plan import design
    from .training import candidates, listed, training_pairs

    parts = listed(parts)
    geometry = candidates(parts, geometry)
    if len(geometry.angles) > MAX_CANDIDATES:
        raise ValueError(f"geometry has {len(geometry.angles)} candidate angles, and the limit is {MAX_CANDIDATES}")
    allowed = allowed_weights(geometry.angles, views, required, excluded)
    search = Search(
        checks.choice("method", method, ("fast", "maid")),
        checks.whole("seed", seed, 0),
        checks.whole("starts", starts),
        checks.whole("batch", batch),
        checks.number("effort", effort, positive=True),
        checks.number("accuracy", accuracy, positive=True),
        backends.for_small_problems(backend),
    )
    recipe = checked_recipe(regularizer, bounds, fidelity, backend)
    stage = stages(pairs=1, design=24)
    tolerances = checks.non_negative("turn", turn), checks.non_negative("shift", shift)
    pairs = yield from stage["pairs"].run(
        training_pairs(parts, geometry, noise, region, *tolerances, seed, recipe.backend)
    )
    return (yield from stage["design"].run(design(pairs, geometry, allowed, recipe, search, client)))


@stepwise
def reconstruct_designed(design: Design, scan: Scan, **changes: Any) -> Steps[Reconstruction]:
    """`design.reconstruct(scan, **changes)`, for a design or the layer that shows one."""
    return (yield from _design_of(design).reconstruction_steps(scan, **changes))


@stepwise
def compare(
    design: Design, part: Any, noise: Noise = None, *, seed: int = 0, backend: Backend = "auto"
) -> Steps[Comparison]:
    """`part` reconstructed from the designed views and from the best equidistant ones, on fresh noise."""
    from .evidence.comparison import compared
    from .training import candidates, listed, training_pairs

    design, parts = _design_of(design), listed(part, "part")[:1]
    fresh = design.seed + 1 + checks.whole("seed", seed, 0)
    steps = training_pairs(parts, candidates(parts, design.geometry), noise, None, 0, 0, fresh, backend)
    stage = stages(pairs=1, solving=9)
    (pair,) = yield from stage["pairs"].run(steps)
    return (yield from stage["solving"].run(compared(design, pair, backend)))


@stepwise
def verdict(
    design: Design,
    parts: Any,
    noise: Noise = None,
    *,
    unseen: Any = (),
    region: Any = None,
    turn: float = 2.0,
    shift: float = 1.0,
    seed: int = 0,
    client: Any = None,
    backend: Backend = "auto",
) -> Steps[Verdict]:
    """`design` beside equidistant, golden-angle and random views, each with α tuned again, on fresh noise.

    `parts` are those it was trained on, and `unseen` others. The first part is also reconstructed turned by `turn`
    degrees and shifted by `shift` mm, and with a pore that the design never saw.
    """
    from ..projection import backends
    from .evidence.verdict import judge
    from .training import candidates, listed, training_pairs

    design = _design_of(design)
    trained, backend = listed(parts), backends.choose(backend)
    everything = trained + ([] if isinstance(unseen, Sequence) and not unseen else listed(unseen, "unseen"))
    fresh = design.seed + 1 + checks.whole("seed", seed, 0)
    steps = training_pairs(everything, candidates(everything, design.geometry), noise, region, 0, 0, fresh, backend)
    stage = stages(pairs=1, solving=24)
    pairs = yield from stage["pairs"].run(steps)
    misalignment = checks.number("turn", turn), checks.number("shift", shift)
    steps_left = judge(design, pairs[: len(trained)], pairs[len(trained) :], misalignment, fresh, client, backend)
    return (yield from stage["solving"].run(steps_left))


@stepwise
def views_needed(
    parts: Any,
    geometry: Geometry | None = None,
    views: Sequence[int] = (5, 10, 20, 40),
    noise: Noise = None,
    *,
    target: Annotated[
        float | None, Option("Target MSE (1/mm²)", "For Error against K: find the fewest views that reach this", True)
    ] = None,
    client: Any = None,
    **options: Any,
) -> Steps[ViewCurve]:
    """A design for each number of `views`. With a `target` MSE, bisection finds the fewest views that reach it.

    `options` go to `design_angles`.
    """
    from .evidence.view_count import view_curve
    from .training import candidates, listed

    parts = listed(parts)
    geometry = candidates(parts, geometry)
    counts = sorted({checks.whole("views", count) for count in np.atleast_1d(views).tolist()})
    if not counts:
        raise ValueError("views must list at least one number of views")
    for count in counts:
        allowed = allowed_weights(geometry.angles, count, options.get("required", ()), options.get("excluded", ()))
    target = None if target is None else checks.number("target", target, positive=True)
    job = functools.partial(design_angles.steps, parts, geometry, noise=noise, **options)
    return (yield from view_curve(job, counts, allowed, target, client))


def _design_of(value: Any) -> "Design":
    checks.instance("design", design := shown_design(value), Design)
    return cast(Design, design)
