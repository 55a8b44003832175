"""A mounted part on its own voxels.

Quarter turns rearrange voxels exactly, and keep the rays near the level that the projector is fast for. So the part is
put on the nearest side of its grid, and the scanner takes whatever rotation is left. Nothing is interpolated.
"""

import math
from dataclasses import replace

import numpy as np

from ..data import Volume
from ..data.parts import posed
from ..geometry import Geometry
from ..geometry.pose import Pose
from ..reconstruction.nominal import Nominal
from ..reconstruction.recipe import Function
from ..simulation.noise import GaussianNoise
from ..simulation.simulate import simulate
from .fixture import DRAWN, split
from .study import Part, Study

_VIEWS = 25  # that tell a scan's rms


def standing(study: Study) -> Study:
    """The same study, with its parts moved so that the least rotation is left of its pose."""
    if study.pose == DRAWN:
        return study
    move, rest = split(study.pose)
    parts = tuple(_moved(part, move) for part in study.parts)
    return replace(
        study,
        pose=rest,
        parts=parts,
        grid=parts[0].grid,
        region=study.region and posed(study.region, move),
        recipe=replace(study.recipe, regularizer=moved_prior(study.recipe.regularizer, move)),
        noise=_as_loud(study.noise, study, parts, rest) if isinstance(study.noise, GaussianNoise) else study.noise,
    )


def moved_prior(regularizer: str | Function, pose: Pose) -> str | Function:
    return Nominal(regularizer.part, pose) if isinstance(regularizer, Nominal) else regularizer


def _moved(part: Part, move: Pose) -> Part:
    """One that comes with its scan stays as it was scanned."""
    if part.scan or not part.truth:
        return part
    truth = posed(part.truth, move)
    return replace(part, truth=truth, grid=truth.grid)


def _as_loud(noise: GaussianNoise, study: Study, moved: tuple[Part, ...], rest: Pose) -> GaussianNoise:
    """With the deviation that it has for the parts as drawn. An SNR would favour mountings whose shadows are faint."""
    scanner = study.geometry.select(np.s_[:: math.ceil(len(study.geometry.angles) / _VIEWS)])
    louder = [
        _decibels(now.truth, rest.seen_from_part(scanner), study) - _decibels(drawn.truth, scanner, study)
        for drawn, now in zip(study.parts, moved, strict=True)
        if drawn.truth and now.truth and not drawn.scan
    ]
    return GaussianNoise(noise.snr_db + float(np.mean(louder or 0)))


def _decibels(part: Volume, geometry: Geometry, study: Study) -> float:
    images = simulate(part, geometry, beam=study.beam, backend=study.recipe.backend).data
    return 10 * math.log10(np.square(images).mean(dtype=float))
