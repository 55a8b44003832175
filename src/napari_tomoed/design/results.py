"""A design."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ..data import ScanLike, Volume
from ..data.parts import posed
from ..drawable import Drawable
from ..geometry import Geometry
from ..geometry.grid import Floats, Grid
from ..geometry.pose import Pose
from ..parameters import checks
from ..progress import Steps, finish
from ..reconstruction.recipe import Recipe
from ..reconstruction.results import Reconstruction, Residual
from ..simulation.noise import Exposure
from .fixture import DRAWN, Mounting, described
from .score import LEAST_GAIN, Score, cost_of, gain_of, percent, times_lower
from .simplex import CappedSimplex, Indices
from .study import Study
from .turning import angles_for
from .turntable import Turntable


@dataclass(frozen=True, eq=False, repr=False)
class Design(Drawable):
    """`indices` pick from `geometry.angles`, and `weights` has an entry for each of those.

    `mse` is the error in the `study`, and `equidistant` the best even design there. A design that was cancelled has
    neither, and its `alpha` is an estimate.
    """

    study: Study
    allowed: CappedSimplex
    weights: Floats
    score: Score
    equidistant: Score | None = None
    losses: tuple[float, ...] = ()  # as the search went, on the problem it worked on
    work: tuple[int, ...] = ()  # for `maid`, the solver iterations up to each of `losses`
    accuracies: tuple[float, ...] = ()  # for `maid`, the ε that each of `losses` really had
    mountings: tuple[Mounting, ...] = ()  # all that were considered, if there was a choice
    turntable: Turntable = field(default_factory=Turntable)  # for which its angle list is written

    @property
    def indices(self) -> Indices:
        return self.score.indices

    @property
    def angles(self) -> Floats:
        return self.geometry.angles[self.indices]

    @property
    def alpha(self) -> float:
        return self.score.alpha

    @property
    def mse(self) -> float:
        return self.score.mse

    @property
    def cost(self) -> float:
        """What it was made to lower."""
        return cost_of(self.score.misses) if self.study.goal else self.mse

    @property
    def gain(self) -> float:
        """How many times lower the error is than with equidistant views."""
        return gain_of(self.mse, self.equidistant.mse) if self.equidistant else math.nan

    @property
    def duration(self) -> float | None:
        """The seconds for which its views are exposed, if it was made with an `Exposure`."""
        noise = self.study.noise
        return noise.time * len(self.indices) if isinstance(noise, Exposure) else None

    @property
    def pose(self) -> Pose:
        """How to stand the part."""
        return self.study.pose

    def mounted_part(self) -> Volume | None:
        """The first part as it must stand, if that is not as drawn and the design holds it."""
        part = self.study.parts[0].truth if self.pose != DRAWN else None
        return part and posed(part, self.pose)

    @property
    def geometry(self) -> Geometry:
        return self.study.geometry

    @property
    def grid(self) -> Grid:
        return self.study.grid

    @property
    def recipe(self) -> Recipe:
        return self.study.recipe

    @property
    def method(self) -> str:
        return self.study.search.method

    @property
    def seed(self) -> int:
        return self.study.search.seed

    @property
    def residual(self) -> Residual | None:
        """The worst of the measured scans that it was trained on."""
        residuals = [part.residual for part in self.study.parts if part.residual]
        return max(residuals, key=lambda one: one.excess, default=None)

    def angles_for(self, pose: Pose) -> Floats:
        """The angles that give the designed views of a part which sits in `pose`, as `ted.locate` finds it."""
        return angles_for(self.angles, pose, self.pose)

    def on(self, turntable: Turntable) -> "Design":
        """The same design, with its angle list in the readings of this turntable."""
        checks.instance("turntable", turntable, Turntable)
        turntable.readings(self.angles)  # which refuses steps that are too coarse
        return replace(self, turntable=turntable)

    def reconstruct(self, scan: ScanLike, **changes: object) -> Reconstruction:
        """From the designed views of `scan`, by the design's method. The grid follows the part, and α the scan's
        contrast and noise. `changes` go to `ted.reconstruct`.

        The scan may be one at `angles_for` some pose. Given that as `pose`, the volume lies on the part's own grid.
        Otherwise it shows the part as it stood in the scanner.
        """
        return finish(self.reconstruction_steps(scan, **changes))

    def reconstruction_steps(self, scan: ScanLike, **changes: object) -> Steps[Reconstruction]:
        from .short_scan import reconstructed

        return reconstructed(scan, self.score, self.study, changes)

    def as_equidistant(self) -> "Design":
        """The even design that this one was compared with."""
        if not self.equidistant:
            raise ValueError("this design was cancelled before its comparison with equidistant views")
        score = replace(self.equidistant, name=self.score.name)
        return replace(
            self, weights=self.allowed.indicator(score.indices), score=score, losses=(), work=(), accuracies=()
        )

    def __repr__(self) -> str:
        angles = ", ".join(f"{angle:g}" for angle in np.sort(self.angles))
        mounted = f", with the part {described(self.pose)}" if self.mountings or self.pose != DRAWN else ""
        text = f"Design of {len(self.indices)} of {len(self.weights)} views at {angles}°{mounted}, α = {self.alpha:.3g}"
        if self.residual and not self.residual.explained:
            return f"{text}, which cannot be trusted: the full scan's volume {self.residual}"
        if not self.equidistant:
            return f"{text} (unfinished)"
        within = f" within {self.study.tolerance}" if self.study.tolerance else ""
        if self.study.goal:
            ours, theirs = (percent(1 - score.misses) for score in (self.score, self.equidistant))
            pores = f"pores of {self.study.goal.diameter:g} mm{within}"
            return f"{text}: it should find {ours} of the {pores}, and {self.equidistant.name} {theirs}"
        outcome = f"{times_lower(self.gain)} than" if self.gain >= LEAST_GAIN else "no gain over"
        rival = f"{self.equidistant.name} ({self.equidistant.mse:.3g})"
        unsettled = "" if self.score.converged and self.equidistant.converged else "; the solves did not converge"
        return f"{text}: MSE {self.mse:.3g}{within}, {outcome} {rival}{unsettled}"
