"""Evidence for or against a design."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..choices import BackendName
from ..cluster import spread
from ..data import Volume
from ..progress import Steps, within
from ..reconstruction.api import reconstruct
from ..reconstruction.metrics import quality
from .allowed import golden
from .coarsening import COARSE, levels
from .judging import Judge, best_equidistant, tuned
from .lower_level import Example, Pair, Recipe
from .results import Design
from .simplex import Indices
from .tabular import Tabular
from .training import altered, displaced

_GAIN = 1.1  # below this ratio of errors, a design counts as no better
_PORE_RADIUS = 2.5  # voxels
_VISIBLE = 0.5  # of its contrast must remain of a pore


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    indices: Indices
    alpha: float
    mse: float  # on the training parts, with fresh noise
    ssim: float  # of the first part
    unseen_mse: float  # NaN without unseen parts
    misaligned_mse: float
    pore_contrast: float  # the share of an unseen pore's contrast that the reconstruction keeps


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Tabular):
    """The design's row comes first."""

    rows: list[Row]
    turn: float
    shift: float

    def gain(self, column: str = "mse") -> tuple[float, str]:
        """How many times lower the design's error is than the best rival's, and which rival that is."""
        rival = min(self.rows[1:], key=lambda row: getattr(row, column))
        return getattr(rival, column) / max(getattr(self.rows[0], column), 1e-300), rival.name

    @property
    def conclusion(self) -> str:
        def says(column: str, where: str) -> str:
            gain, rival = self.gain(column)
            if gain >= _GAIN:
                return f"{where}, the design's error is {gain:.2g} times lower than that of the best rival, {rival}."
            return f"{where}, design gains nothing: {rival} is {'better' if gain < 1 / _GAIN else 'as good'}."

        pore = self.rows[0].pore_contrast
        fate = "stays visible" if pore >= _VISIBLE else "may be missed"
        sentences = [
            says("mse", "On the training parts"),
            *([] if math.isnan(self.rows[0].unseen_mse) else [says("unseen_mse", "On the unseen parts")]),
            says("misaligned_mse", f"With the part off by {self.turn:g}° and {self.shift:g} mm"),
            f"An unseen pore keeps {pore:.0%} of its contrast, so it {fate}.",
        ]
        return " ".join(sentences)

    def table(self) -> list[list[str]]:
        rows = [
            [
                row.name,
                *(f"{value:.3g}" for value in (row.alpha, row.mse, row.ssim, row.unseen_mse, row.misaligned_mse)),
            ]
            for row in self.rows
        ]
        pores = (f"{row.pore_contrast:.0%}" for row in self.rows)
        table = [["Views", "α", "MSE", "SSIM", "Unseen MSE", "Misaligned MSE", "Pore contrast"]]
        table += [[*row, pore] for row, pore in zip(rows, pores, strict=True)]
        return [row[:4] + row[5:] for row in table] if math.isnan(self.rows[0].unseen_mse) else table


def judge(
    design: Design,
    trained: list[Pair],
    unseen: list[Pair],
    misalignment: tuple[float, float],
    seed: int,
    client: object,
    backend: BackendName,
) -> Steps[Verdict]:
    recipe, allowed, first = replace(design.recipe, backend=backend), design.allowed, trained[0]
    if recipe.regularizer == "custom":
        raise ValueError("this design used a regularizer of your own, which its file does not hold")
    coarse, rng = levels(first, backend, COARSE)[0], np.random.default_rng(seed)
    evens = yield from within(best_equidistant([coarse], recipe, allowed), 0, 0.04)
    draws = [allowed.largest(rng.random(len(allowed.low))) for _ in range(5)]
    draws = yield from within(
        Judge([Example(coarse, recipe)], allowed).ranked(draws, "Trying random views"), 0.04, 0.06
    )
    designs = {"designed": design.indices, **dict(sorted(evens.items(), reverse=True))}
    designs |= {"golden angle": golden(design.geometry.angles, allowed), "random (median of 5)": draws[2]}

    turn, shift = misalignment
    askew = displaced(first, turn, (shift / math.sqrt(2),) * 2, backend)
    pore = _pore(first)
    porous = altered(first, Volume.on(first.truth.grid, first.truth.data * ~pore), first.scan.geometry, backend)
    jobs = [(name, indices, trained, unseen, askew, porous, recipe) for name, indices in designs.items()]
    return Verdict((yield from spread(_row, jobs, client, 0.06, 1)), turn, shift)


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
    alpha = (yield from within(tuned(name, indices, trained, recipe, None), 0, 0.3)).alpha
    pairs, errors = [*trained, *unseen, askew, porous], []
    volumes: list[Volume] = []  # the first and the latest
    for number, pair in enumerate(pairs):
        scan = pair.scan.select(indices)
        steps = reconstruct.steps(
            scan, grid=pair.truth.grid, alpha=alpha, tolerance=0.05, backend=recipe.backend, **recipe.arguments()
        )
        span = 0.3 + 0.7 * np.array([number, number + 1]) / len(pairs)
        volume = (yield from within(steps, *span, stage=f"Testing the views, {name}", preview=None)).volume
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
