"""A design beside its rivals: on its own parts, on others, askew, and with pores."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...cluster import spread
from ...geometry.pose import Pose
from ...parameters import checks
from ...progress import Steps, stages
from ...reconstruction.metrics import quality
from ...reconstruction.recipe import Recipe
from ..allowed import golden
from ..bilevel import Bilevel
from ..poses import shifted_and_turned, testing_poses
from ..results import Design
from ..score import Score
from ..scoring import rescored, scored
from ..search.coarsening import COARSE, levels
from ..search.judge import Judge, best_equidistant
from ..simplex import CappedSimplex, Indices
from ..standing import standing
from ..study import Part, Study
from ..training import TESTING, Pair, altered, scanned
from .comparison import known_scores
from .detection import detection_curve, found_at, views_for_flaws
from .pores import Pores, usual_diameters
from .results import Row, Verdict
from .savings import equal_views

if TYPE_CHECKING:
    from distributed import Client

_USUAL_TURN, _USUAL_SHIFT = 2.0, 1.0  # degrees and mm
_DRAWS = 5  # of random views


def misalignment(study: Study, turn: float | None, shift: float | None) -> tuple[float, float] | None:
    """The turn and the shift to try; None where the study's own poses serve."""
    if turn is None and shift is None and study.tolerance:
        return None
    turn = (study.turn or _USUAL_TURN) if turn is None else checks.number("turn", turn)
    shift = (study.shift or _USUAL_SHIFT) if shift is None else checks.number("shift", shift)
    return turn, shift


@dataclass(frozen=True, eq=False)
class _Trials:
    """The pairs on which every set of views is tried, by part and pose."""

    trained: list[list[Pair]]
    unseen: list[list[Pair]]
    askew: list[list[Pair]]
    porous: Pair
    pores: Pores


def judged(
    design: Design,
    study: Study,
    unseen: tuple[Part, ...],
    askew: tuple[float, float] | None,
    diameters: tuple[float, ...] | None,
    seed: int,
    client: "Client | None",
) -> Steps[Verdict]:
    stage, known = stages(rivals=3, scanning=2, rows=45, flaws=2, savings=8), known_scores(design, study, seed)
    first, stood = study.parts[0], standing(study)
    diameters = diameters or usual_diameters(first.grid)
    rivals, coarse = yield from stage["rivals"].run(_rivals(design, stood, seed))
    if known and design.equidistant:
        rivals[design.equidistant.name] = design.equidistant.indices
    contest = {"designed": design.indices, **rivals}

    views = np.unique(np.concatenate(list(contest.values())))
    others = standing(replace(study, parts=unseen)) if unseen else replace(stood, parts=())
    trials = yield from stage["scanning"].run(_trials(stood, others, askew, diameters, views, seed))
    distinct = {tuple(indices): name for name, indices in reversed(contest.items())}
    jobs = [partial(_row, name, np.array(key), known.get(key), trials, stood.recipe) for key, name in distinct.items()]
    found = dict(zip(distinct, (yield from stage["rows"].run(spread(jobs, client))), strict=True))

    curve = yield from stage["flaws"].run(detection_curve(stood, seed))
    rows = [
        replace(found[tuple(indices)], name=name, found=found_at(curve, design.allowed.indicator(indices)))
        for name, indices in contest.items()
    ]
    evens = [row for row in rows if row.name.startswith("equidistant")]
    even = design.equidistant.name if known and design.equidistant else min(evens, key=lambda row: row.mse).name
    if study.goal and curve:
        saving = views_for_flaws(design, curve[study.goal.diameter])
    else:
        errors = rows[0].mse, next(row.mse for row in rows if row.name == even)
        saving = equal_views(partial(_even_error, stood, coarse, seed), design.allowed, *errors)
    equal = yield from stage["savings"].run(saving)
    turn, shift = askew or (study.turn, study.shift)
    return Verdict(study, unseen, rows, even, turn, shift, askew is None, diameters, equal, tuple(curve))


def _even_error(study: Study, coarse: list[Pair], seed: int, allowed: CappedSimplex) -> Steps[float]:
    stage = stages(ranking=2, scanning=1, scoring=6)
    evens = yield from stage["ranking"].run(best_equidistant(coarse, study.recipe, allowed))
    name, views = next(iter(evens.items()))
    scanning = scanned(study, testing_poses(study), TESTING + seed, lambda pair: pair.select(views))
    pairs = yield from stage["scanning"].run(scanning)
    return (yield from stage["scoring"].run(scored(name, views, pairs, study.recipe)))[0].mse


def _rivals(design: Design, study: Study, seed: int) -> Steps[tuple[dict[str, Indices], list[Pair]]]:
    """By name, and the binned parts that rank the equidistant starts and the random draws."""
    allowed, recipe, stage = design.allowed, study.recipe, stages(scanning=2, even=4, random=1)
    poses = testing_poses(study)
    scanning = scanned(study, poses, TESTING + seed, lambda pair: levels(pair, recipe.backend, COARSE)[0])
    by_part = yield from stage["scanning"].run(scanning)
    coarse = [pair for part in by_part for pair in part]
    evens = yield from stage["even"].run(best_equidistant(coarse, recipe, allowed))

    rng, judge = np.random.default_rng([design.seed, seed]), Judge([Bilevel(pair, recipe) for pair in coarse], allowed)
    draws = [allowed.largest(rng.random(len(allowed.low))) for _ in range(_DRAWS)]
    draws = yield from stage["random"].run(judge.ranked(draws, "Trying random views"))
    others = {
        "golden angle": golden(study.geometry.angles, allowed),
        f"random (median of {_DRAWS})": draws[_DRAWS // 2],
    }
    return dict(sorted(evens.items(), reverse=True)) | others, coarse


def _trials(
    study: Study,
    unseen: Study,
    askew: tuple[float, float] | None,
    diameters: tuple[float, ...],
    views: Indices,
    seed: int,
) -> Steps[_Trials]:
    def pairs(study: Study, poses: list[Pose]) -> Steps[list[list[Pair]]]:
        return scanned(study, poses, TESTING + seed, lambda pair: pair.select(views))

    stage, poses = stages(trained=1, unseen=1, askew=1), testing_poses(study)
    trained = yield from stage["trained"].run(pairs(study, poses))
    others = yield from stage["unseen"].run(pairs(unseen, poses))
    moved = []
    if askew:
        turn, side = askew[0], askew[1] / math.sqrt(2)
        moved = yield from stage["askew"].run(pairs(study, [shifted_and_turned(turn, (0, side, side))]))
    first = trained[0][0]
    pores = Pores(first.truth, first.region, diameters)
    return _Trials(trained, others, moved, altered(first, pores.part, study), pores)


def _row(name: str, indices: Indices, score: Score | None, trials: _Trials, recipe: Recipe) -> Steps[Row]:
    first = trials.trained[0][0]
    stage = stages(trained=0 if score else 3, unseen=len(trials.unseen), askew=len(trials.askew), plain=1, porous=1)
    if score is None:
        score, _ = yield from stage["trained"].run(scored(name, indices, trials.trained, recipe))

    def error(pairs: list[list[Pair]]) -> Steps[float]:
        return (yield from rescored(score, pairs, recipe))[0].mse if pairs else math.nan

    unseen = yield from stage["unseen"].run(error(trials.unseen))
    askew = yield from stage["askew"].run(error(trials.askew))
    # Both start from zero, so that they differ by the pores alone.
    _, plain = yield from stage["plain"].run(rescored(score, [[first]], recipe))
    _, porous = yield from stage["porous"].run(rescored(score, [[trials.porous]], recipe))
    return Row(
        name=name,
        indices=indices,
        alpha=score.alpha,
        mse=score.mse,
        ssim=quality(plain.volume, first.truth).ssim,
        unseen_mse=unseen,
        misaligned_mse=askew if trials.askew else score.worst_mse,
        pore_contrasts=trials.pores.contrasts(plain.volume, porous.volume),
    )
