"""A design's reconstruction beside the equidistant one."""

from dataclasses import replace

import numpy as np

from ...data import Volume
from ...data.parts import posed
from ...progress import Steps, stages
from ...reconstruction.metrics import quality
from ..fixture import split
from ..poses import testing_poses
from ..results import Design
from ..score import Score
from ..scoring import rescored, scored
from ..standing import standing
from ..study import Study
from ..training import TESTING, scanned
from .results import Comparison


def known_scores(design: Design, study: Study, seed: int) -> dict[tuple[int, ...], Score]:
    """By their views: those that the design holds, if they are what this test would find."""
    if seed or not design.equidistant or not study.has_conditions_of(design.study):
        return {}
    return {tuple(score.indices): score for score in (design.equidistant, design.score)}


def compared(design: Design, study: Study, seed: int) -> Steps[Comparison]:
    if not design.equidistant:
        raise ValueError("this design was cancelled before its comparison with equidistant views")
    stage, known = stages(scanning=1, solving=9), known_scores(design, study, seed)
    stood, back = standing(study), split(study.pose)[0].inverse
    parts, poses = stood.parts, testing_poses(study)
    if known:  # only the pictures are missing
        parts, poses = parts[:1], poses[:1]
    views = np.union1d(design.indices, design.equidistant.indices)
    scanning = scanned(stood, poses, TESTING + seed, lambda pair: pair.select(views), parts)
    pairs = yield from stage["scanning"].run(scanning)

    scores, results, truth = [], {}, study.parts[0].truth
    assert truth
    for score, share in stage["solving"].among([design.score, design.equidistant]):
        if known:
            _, result = yield from share.run(rescored(score, pairs, stood.recipe))
        else:
            score, result = yield from share.run(scored(score.name, score.indices, pairs, stood.recipe))
        scores.append(score)
        volume = result.volume if study.parts[0].scan else posed(result.volume, back)
        volume = Volume.on(truth.grid, volume.data)  # back from its pose
        results[score.name] = replace(result, volume=volume, quality=quality(volume, truth))
    return Comparison(design, study, truth, scores, results)
