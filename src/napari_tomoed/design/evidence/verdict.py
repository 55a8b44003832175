"""Evidence for or against a design."""

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from ...cluster import spread
from ...data import Volume
from ...parameters.choices import BackendName
from ...progress import Steps, stages
from ...reconstruction.api import reconstruct
from ...reconstruction.metrics import quality
from ...reconstruction.recipe import Recipe
from ..allowed import golden
from ..bilevel import Bilevel
from ..results import Design, arguments
from ..scoring import tuned
from ..search.coarsening import COARSE, levels
from ..search.judge import Judge, best_equidistant
from ..simplex import Indices
from ..training import Pair, altered, displaced
from .results import Row, Verdict

if TYPE_CHECKING:
    from distributed import Client

_PORE_RADIUS = 2.5  # voxels


def judge(
    design: Design,
    trained: list[Pair],
    unseen: list[Pair],
    misalignment: tuple[float, float],
    seed: int,
    client: "Client | None",
    backend: BackendName,
) -> Steps[Verdict]:
    recipe, allowed, first = replace(design.recipe, backend=backend), design.allowed, trained[0]
    if recipe.regularizer == "custom":
        raise ValueError("this design used a regularizer of your own, which its file does not hold")
    coarse, rng = levels(first, backend, COARSE)[0], np.random.default_rng(seed)
    stage = stages(even=2, random=1, rows=47)
    evens = yield from stage["even"].run(best_equidistant([coarse], recipe, allowed))
    draws = [allowed.largest(rng.random(len(allowed.low))) for _ in range(5)]
    draws = yield from stage["random"].run(
        Judge([Bilevel(coarse, recipe)], allowed).ranked(draws, "Trying random views")
    )
    designs = {"designed": design.indices, **dict(sorted(evens.items(), reverse=True))}
    designs |= {"golden angle": golden(design.geometry.angles, allowed), "random (median of 5)": draws[2]}

    turn, shift = misalignment
    askew = displaced(first, turn, (shift / math.sqrt(2),) * 2, backend)
    pore = _pore(first)
    porous = altered(first, Volume.on(first.truth.grid, first.truth.data * ~pore), first.scan.geometry, backend)
    jobs = [partial(_row, name, indices, trained, unseen, askew, porous, recipe) for name, indices in designs.items()]
    return Verdict((yield from stage["rows"].run(spread(jobs, client))), turn, shift)


def _pore(pair: Pair) -> np.ndarray:
    """A small ball where the material is thickest, within the region if there is one."""
    solid = pair.truth.data > 0.5 * np.quantile(pair.truth.data[pair.truth.data > 0], 0.9)
    depth = ndimage.gaussian_filter(solid.astype(np.float32), _PORE_RADIUS, mode="constant")
    centre = np.unravel_index(np.argmax((depth + solid) * (pair.region.data if pair.region else 1)), depth.shape)
    axes = np.ogrid[tuple(map(slice, depth.shape))]
    return np.asarray(sum((axis - middle) ** 2 for axis, middle in zip(axes, centre, strict=True))) <= _PORE_RADIUS**2


def _row(
    name: str, indices: Indices, trained: list[Pair], unseen: list[Pair], askew: Pair, porous: Pair, recipe: Recipe
) -> Steps[Row]:
    stage = stages(tuning=3, testing=7)
    alpha = (yield from stage["tuning"].run(tuned(name, indices, trained, recipe, None))).alpha
    pairs, errors = [*trained, *unseen, askew, porous], []
    volumes: list[Volume] = []  # the first and the latest
    for pair, share in stage["testing"].among(pairs):
        scan = pair.scan.select(indices)
        steps = reconstruct.steps(
            scan, grid=pair.truth.grid, alpha=alpha, tolerance=0.05, backend=recipe.backend, **arguments(recipe)
        )
        volume = (yield from share.run(steps, f"Testing the views, {name}", previews=False)).volume
        weights = pair.region.data if pair.region else None
        errors.append(float(np.average(np.square(volume.data - pair.truth.data, dtype=float), weights=weights)))
        volumes = [*volumes[:1], volume]
    removed = trained[0].truth.data - porous.truth.data
    contrast = float(np.vdot(volumes[0].data - volumes[1].data, removed) / max(np.vdot(removed, removed), 1e-30))
    seen, others = np.mean(errors[: len(trained)]), np.mean(errors[len(trained) : -2]) if unseen else math.nan
    return Row(
        name,
        indices,
        alpha,
        float(seen),
        quality(volumes[0], trained[0].truth).ssim,
        float(others),
        errors[-2],
        contrast,
    )
