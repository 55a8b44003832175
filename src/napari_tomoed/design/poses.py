"""The poses that a fixture's tolerance allows: some to train on, and others between them to test on."""

import math

import numpy as np

from ..geometry.pose import Pose
from .study import Study

_STEP = 5  # degrees between poses; a design's gain halves within a few
_FEWEST, _MOST = 4, 24  # steps
_TINY = 2**12  # voxels; from one draw of the noise, the error of such a part can be 20% off
_GOLDEN = (math.sqrt(5) - 1) / 2


def shifted_and_turned(turn: float, shift: tuple[float, float, float]) -> Pose:
    """The shift is along the part's own axes."""
    return Pose(turn, shift=Pose(turn).rotation @ shift)


def training_poses(study: Study) -> list[Pose]:
    """Turns from end to end of the range. All but the middle one have the full shift."""
    turn, shift = study.turn, study.shift
    if not (turn or shift):
        return [Pose()]
    turns = np.linspace(-turn, turn, _steps(turn) + 1)
    return [_pose(angle, shift * (2 * n != len(turns) - 1), n * _GOLDEN) for n, angle in enumerate(turns)]


def testing_poses(study: Study) -> list[Pose]:
    """One turn somewhere in each step between the training poses, with shifts that fill the disc evenly.

    Their mean is then that of a part which sits anywhere within the tolerance. The first lies half way out.
    A part of very few voxels is tested several times even without a tolerance, since its error varies with the noise.
    """
    turn, shift = study.turn, study.shift
    if not (turn or shift):
        return [Pose()] * (_FEWEST if all(part.grid.size <= _TINY for part in study.parts) else 1)
    count = _steps(turn)
    cells = np.roll(np.arange(count), count // 4)
    scatter = (0.5 + cells * _GOLDEN) % 1  # which keeps the turns out of step with the candidates
    turns = turn * (2 * (cells + 0.2 + 0.6 * scatter) / count - 1)
    radii = shift * np.sqrt((np.argsort(np.argsort(scatter)) + 0.5) / count)
    return [_pose(*each) for each in zip(turns, radii, (cells + 0.5) * (math.sqrt(2) - 1), strict=True)]


def _steps(turn: float) -> int:
    """An even number."""
    return int(np.clip(2 * math.ceil(turn / _STEP), _FEWEST, _MOST))


def _pose(turn: float, distance: float, direction: float) -> Pose:
    """`direction` counts whole turns."""
    y, x = math.sin(2 * math.pi * direction), math.cos(2 * math.pi * direction)
    return shifted_and_turned(float(turn), (0.0, distance * y, distance * x))
