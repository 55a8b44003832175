"""A nominal part and a scan, brought into agreement."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..data import Array, MeshLike, Scan, ScanLike, Volume, VolumeLike
from ..geometry.grid import Floats
from ..geometry.pose import Pose
from ..parameters.choices import BackendName
from ..progress import Steps, stages
from ..simulation.beam import Beam
from .locating.api import checked


@dataclass(frozen=True, eq=False)
class Match:
    """`Projector.of(scan, nominal.grid, backend)(nominal.data)` is `expected`: what a perfect part would give.

    The scanner is turned in place of the part, so the voxels of `nominal` keep the axes of the part's own.
    """

    pose: Pose  # from the part's grid to the scanner
    scale: float  # the real part over the nominal one
    nominal: Volume  # in 1/mm; its grid is stretched by `scale` about its middle, and moved by `pose.shift_in_part`
    scan: Scan  # linearised into the units of `nominal`, and seen from the part
    expected: Array
    noise: float  # the deviation of a ray whose `scan.photon_weights` is 1
    misfit: float  # the usual size of scan − expected in the part's shadow, in deviations of the noise; 1 at best
    cause: str = ""  # why the scan is not of this part, if it is not

    @property
    def belongs(self) -> bool:
        """Whether the scan is of this part, flawed or not."""
        return not self.cause

    def in_part(self, points: ArrayLike) -> Floats:
        """From (..., 3) coordinates of `nominal` to those of the part's own grid."""
        middle = np.array(self.nominal.grid.offset)
        return (np.asarray(points, float) - middle) / self.scale + middle - self.pose.shift_in_part


def matched(
    scan: ScanLike, part: VolumeLike | MeshLike, guess: Pose | None, beam: Beam | None, backend: BackendName
) -> Steps[Match]:
    """Finds the pose and calibrates the beam. Flaws neither pull the fit nor vanish in it."""
    from .locating.finding import found
    from .locating.linearising import linearised, noise_and_misfit

    scan, part = checked(scan, part, guess, beam)
    stage = stages(finding=10, linearising=len(scan.data) / 3)
    fit, shadows, cause = yield from stage["finding"].run(found(scan, part, guess, beam, backend))
    nominal, scan, expected = yield from stage["linearising"].run(linearised(scan, shadows, fit))
    return Match(fit.pose, fit.scale, nominal, scan, expected, *noise_and_misfit(scan, expected), cause)
