"""The functions that users call to design a scan. They import torch only when called."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal, cast

import numpy as np

from ..data import Layer, ScanLike, VolumeLike
from ..data.layers import shown_design
from ..geometry import Geometry
from ..geometry.pose import Pose
from ..inspection.results import LEAST_VIEWS
from ..parameters import checks, choices
from ..parameters.choices import Backend, BackendName, Seed
from ..parameters.options import Option
from ..progress import Improving, Steps, stages, stepwise
from ..reconstruction.nominal import Nominal
from ..reconstruction.recipe import CUSTOM, Function
from ..reconstruction.results import Reconstruction
from ..simulation.beam import Beam
from ..simulation.noise import Noise, checked_noise, counted
from ..version import VERSION
from .allowed import Span, allowed_weights
from .evidence.results import Comparison, Verdict, ViewCurve
from .fixture import DRAWN, fixture_for
from .goals import Defects
from .inputs import Given, PartLike, candidates, hardening_of, listed, prepared, region_of, scans_of
from .results import Design
from .study import Search, Study, natural_fidelity

if TYPE_CHECKING:
    from distributed import Client

# Signatures name long unions in quotes, or help() would spell them out.
Parts = PartLike | Sequence[PartLike]
Poses = Pose | Sequence[Pose]
Own = Literal["study"]  # what the design was made for
MAX_CANDIDATES = 5000


@stepwise
def design_angles(
    parts: "Parts",
    geometry: Geometry | None = None,
    views: Annotated[int, Option("Views to keep", "K, the number of angles in the short scan")] = 10,
    noise: Noise = None,
    *,
    beam: Beam | None = None,
    goal: Defects | None = None,
    mounting: Annotated[
        Literal["drawn", "best"] | Poses, Option("Mounting", "best also chooses the side on which the part stands")
    ] = "drawn",
    up: Annotated[
        Sequence[str], Option("Axes that may point up", "For the best mounting, such as z, -y; empty allows any", True)
    ] = (),
    max_tilt: Annotated[float, Option("Largest tilt (°)", "By which the fixture can lean the part", True)] = 0.0,
    seed: Seed = 0,
    method: Annotated[
        Literal["fast", "maid"], Option("Method", "maid is the paper's method, and much slower", True)
    ] = "fast",
    regularizer: Annotated[
        choices.RegularizerName | Function, Option("Regularizer", "Of the reconstruction to design for", True)
    ] = "tv",
    bounds: choices.Bounds = "auto",
    fidelity: choices.Fidelity = "auto",
    loss: str = "mse",
    region: "VolumeLike | None" = None,
    required: Annotated[Sequence[float], Option("Required angles (°)", "These are always used", True)] = (),
    excluded: Annotated[
        Sequence[Span], Option("Excluded angles (°)", "Angles or ranges, such as 90, 170:190", True)
    ] = (),
    turn: Annotated[
        float, Option("Fixture turn (°)", "The part may sit turned by up to this much either way", True)
    ] = 0.0,
    shift: Annotated[float, Option("Fixture shift (mm)", "The part may sit shifted by up to this much", True)] = 0.0,
    refine: Annotated[
        int, Option("Refine", "Scan on voxels this many times finer, so that no solver meets its own model", True)
    ] = 2,
    starts: Annotated[int, Option("Starts", "Independent searches, of which the best is kept", True)] = 1,
    batch: Annotated[int, Option("Batch", "Parts and poses in each gradient step", True)] = 5,
    effort: Annotated[float, Option("Effort", "Scales the work that a search may do", True)] = 1.0,
    accuracy: Annotated[
        float, Option("First accuracy ε", "Where MAID's adaptive accuracy starts", True, ("maid",))
    ] = math.exp(6),
    client: "Client | None" = None,
    backend: Backend = "auto",
) -> Improving[Design, Design]:
    """The `views` angles of `geometry` from which `parts` are reconstructed best, and the α to use.

    A part is a Volume, which is scanned with `noise`; a measured full Scan, whose own reconstruction is taken as the
    truth; or a (Volume, Scan) pair. Only the error where `region` is non-zero counts. `regularizer` may be a smooth
    torch function. With a Dask `client`, starts and parts run on its cluster.

    With a `beam`, volumes must be `made_of` materials. Their hardening is corrected, as in `design.reconstruct`.

    With `goal=Defects(diameter)`, the views are those from which `inspect` misses the fewest such pores.

    `mounting` may also be a Pose, or a list of poses to choose from. The choice is `design.pose`.
    """
    from ..projection import backends
    from ..reconstruction.losses import LOSSES
    from ..reconstruction.measurement import checked_recipe
    from .flaws.plan import least_cost
    from .mounting import best_mounted, rough_error
    from .plan import design

    given = listed(parts)
    geometry = candidates(given, geometry)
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
    )
    natural = natural_fidelity(scans_of(given), checked_noise(noise))
    counted(noise, _checked_beam(beam), geometry)  # which refuses an exposure without a tube
    recipe = checked_recipe(regularizer, bounds, fidelity, natural, backend)
    turn, shift = checks.non_negative("turn", turn), checks.non_negative("shift", shift)
    if shift and isinstance(regularizer, Nominal):
        raise ValueError("a Nominal prior needs the part's pose, so it is designed for without a shift")
    loss = checks.choice("loss", loss, LOSSES)
    _check_goal(goal, noise, given, allowed.views)

    stage = stages(truths=1, design=24)
    trained = yield from stage["truths"].run(prepared(given, beam, recipe.backend))
    study = Study(
        geometry=geometry,
        grid=trained[0].grid,
        recipe=recipe,
        search=search,
        parts=trained,
        noise=noise,
        beam=beam,
        refine=checks.whole("refine", refine),
        hardening=hardening_of(trained[0], beam, geometry),
        region=region_of(region, trained[0]),
        turn=turn,
        shift=shift,
        loss=loss,
        goal=goal,
        version=VERSION,
        date=datetime.now(UTC).replace(microsecond=0),
    )
    fixture, binned = fixture_for(mounting, up, max_tilt, study.grid), backends.for_small_problems(backend)
    rough = functools.partial(rough_error, backend=binned)
    estimate = functools.partial(least_cost if goal else rough, allowed=allowed)
    designing = functools.partial(design, allowed=allowed, binned_backend=binned, client=client)
    return (yield from stage["design"].run(best_mounted(study, fixture, estimate, designing, client=client)))


@stepwise
def reconstruct_designed(design: "Design | Layer", scan: "ScanLike", **changes: object) -> Steps[Reconstruction]:
    """`design.reconstruct(scan, **changes)`, for a design or the layer that shows one."""
    return (yield from _design_of(design).reconstruction_steps(scan, **changes))


@stepwise
def compare(
    design: "Design | Layer",
    part: "Parts | Own" = "study",
    noise: Noise | Own = "study",
    *,
    beam: Beam | Own | None = "study",
    region: "VolumeLike | Own | None" = "study",
    seed: int = 0,
    backend: Backend = "auto",
) -> Steps[Comparison]:
    """The designed views beside the best equidistant ones, with pictures of the first part.

    Whatever is not given is the design's own, and then the errors are the design's too. Another `seed` draws
    other noise.
    """
    from .evidence.comparison import compared

    design, stage, seed = _design_of(design), stages(truths=1, solving=9), checks.whole("seed", seed, 0)
    study = yield from stage["truths"].run(_study_for(design, part, noise, beam, region, backend))
    return (yield from stage["solving"].run(compared(design, study, seed)))


@stepwise
def verdict(
    design: "Design | Layer",
    parts: "Parts | Own" = "study",
    noise: Noise | Own = "study",
    *,
    beam: Beam | Own | None = "study",
    unseen: "Parts" = (),
    region: "VolumeLike | Own | None" = "study",
    turn: float | None = None,
    shift: float | None = None,
    pores: Sequence[float] | None = None,
    seed: int = 0,
    client: "Client | None" = None,
    backend: Backend = "auto",
) -> Steps[Verdict]:
    """`design` beside equidistant, golden-angle and random views, each with its own α.

    Whatever is not given is the design's own, and then its errors are the design's too. `unseen` are other parts.
    The parts are also tried off by `turn` degrees and `shift` mm: by default at the worst pose within the design's
    tolerance, or without one at 2° and 1 mm. The first part also gets `pores` of these diameters in mm.
    """
    from .evidence.verdict import judged, misalignment

    design, stage, seed = _design_of(design), stages(truths=1, unseen=1, solving=48), checks.whole("seed", seed, 0)
    others = [] if isinstance(unseen, Sequence) and not unseen else listed(unseen, "unseen")
    askew = misalignment(design.study, turn, shift)
    diameters = None if pores is None else checks.numbers("pores", pores, np.size(pores), positive=True)
    study = yield from stage["truths"].run(_study_for(design, parts, noise, beam, region, backend, others))
    unseen_parts = yield from stage["unseen"].run(prepared(others, study.beam, study.recipe.backend))
    return (yield from stage["solving"].run(judged(design, study, unseen_parts, askew, diameters, seed, client)))


@stepwise
def views_needed(
    parts: "Parts",
    geometry: Geometry | None = None,
    views: Sequence[int] = (5, 10, 20, 40),
    noise: Noise = None,
    *,
    beam: Beam | None = None,
    goal: Defects | None = None,
    target: Annotated[
        float | None, Option("Target MSE (1/mm²)", "For Views needed: find the fewest views that reach this", True)
    ] = None,
    required: Sequence[float] = (),
    excluded: Sequence[Span] = (),
    client: "Client | None" = None,
    backend: BackendName = "auto",
    **options: object,
) -> Steps[ViewCurve]:
    """A design for each number of `views`. With a `target` MSE, bisection finds the fewest views that reach it.

    With a `goal`, it finds the fewest from which inspections of fresh simulated parts confirm the goal's rate.

    The other arguments go to `design_angles`.
    """
    from .evidence.view_count import view_curve

    given = listed(parts)
    geometry = candidates(given, geometry)
    counts = sorted({checks.whole("views", count) for count in np.atleast_1d(views).tolist()})
    if not counts:
        raise ValueError("views must list at least one number of views")
    for count in counts:
        allowed = allowed_weights(geometry.angles, count, required, excluded)
    target = None if target is None else checks.number("target", target, positive=True)
    _check_goal(goal, noise, given, counts[0])
    if goal and (target or not noise):
        raise ValueError("a goal takes the place of a target, and needs noise with which to simulate its parts")

    stage = stages(truths=1, designs=24)
    trained = yield from stage["truths"].run(prepared(given, _checked_beam(beam), backend))
    designing: Callable[..., Improving[Design, Design]] = design_angles.steps
    options |= {
        "noise": noise,
        "beam": beam,
        "goal": goal,
        "required": required,
        "excluded": excluded,
        "backend": backend,
    }
    design_for = functools.partial(designing, trained, geometry, **options)
    return (yield from stage["designs"].run(view_curve(design_for, counts, allowed, target, client)))


def _check_goal(goal: object, noise: Noise, parts: Sequence[Given], views: int) -> None:
    if goal is None:
        return
    checks.instance("goal", goal, Defects)
    if views < LEAST_VIEWS:
        raise ValueError(f"views must be at least {LEAST_VIEWS}, for a flaw to have a position")
    if not noise and None in scans_of(parts):
        raise ValueError("which flaws a scan shows depends on its noise: give noise, such as PoissonNoise(10_000)")


def _checked_beam(beam: object) -> Beam | None:
    if not isinstance(beam, Beam | None):
        raise ValueError(f"beam must be a Beam or None, got {type(beam).__name__}")
    return beam


def _design_of(value: Design | Layer) -> Design:
    design = shown_design(value)
    checks.instance("design", design, Design)
    return cast(Design, design)


def _study_for(
    design: Design,
    parts: "Parts | Own",
    noise: Noise | Own,
    beam: Beam | Own | None,
    region: "VolumeLike | Own | None",
    backend: BackendName,
    unseen: Sequence[Given] = (),
) -> Steps[Study]:
    """The design's study, with what the user gave in place of its own."""
    from ..projection import backends

    own, backend = design.study, backends.choose(backend)
    for name, value in {"parts": parts, "region": region}.items():
        if isinstance(value, str) and value != "study":
            raise ValueError(f"{name} must be opened first, as by ted.read({value!r})")
    if own.recipe.regularizer == CUSTOM:
        raise ValueError("this design used a regularizer of your own, which its file does not hold")
    given = list(own.parts) if isinstance(parts, str) else listed(parts)
    if not given:
        raise ValueError("a design from format version 1 does not know its parts: pass them, and their noise")
    if noise == "study" and not own.knows_noise and None in scans_of([*given, *unseen]):
        raise ValueError("the design does not know with what noise to simulate a part: pass noise, or None for none")
    if own.pose != DRAWN and own.region and isinstance(region, str) and any(scans_of([*given, *unseen])):
        raise ValueError("the design's region is on the part as drawn, and a scan shows it mounted: pass region")
    candidates([*given, *unseen], own.geometry)
    beam = own.beam if beam == "study" else _checked_beam(beam)
    tested = yield from prepared(given, beam, backend)
    return replace(
        own,
        recipe=replace(own.recipe, backend=backend),
        parts=tested,
        beam=beam,
        hardening=hardening_of(tested[0], beam, own.geometry),
        noise=own.noise if noise == "study" else checked_noise(noise),
        region=own.region if isinstance(region, str) else region_of(region, tested[0]),
    )
