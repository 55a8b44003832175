"""What the tests of a design return. Each is a table and a conclusion."""

import math
from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass, field
from operator import attrgetter
from typing import Literal

import numpy as np

from ...data import Volume
from ...drawable import Drawable
from ...reconstruction.metrics import psnr
from ...reconstruction.results import Reconstruction, Residual
from ..fixture import DRAWN, described
from ..goals import Defects
from ..results import Design
from ..score import LEAST_GAIN, Score, gain_of, percent, times_lower
from ..simplex import Indices
from ..study import Part, Study

_VISIBLE = 0.5  # of its contrast must remain of a pore
_NEAR_FLOOR = 2  # times the reference's own error
_DOUBT = 0.05  # the chance that a share lies below its lower bound, and so too above its upper one
Column = Literal["mse", "unseen_mse", "misaligned_mse"]


class Tabular(Drawable, ABC):
    @abstractmethod
    def table(self) -> list[list[str]]:
        """With a header row."""

    @property
    @abstractmethod
    def conclusion(self) -> str: ...

    def __repr__(self) -> str:
        table = self.table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
        return "\n".join([*lines, self.conclusion]).rstrip()


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    """The designed views come first, then the equidistant ones. `scores` hold for the whole `study`, and `results`
    show its first part, the `truth`, in one pose."""

    design: Design
    study: Study
    truth: Volume
    scores: list[Score]
    results: dict[str, Reconstruction]

    @property
    def gain(self) -> float:
        return gain_of(self.scores[0].mse, self.scores[1].mse)

    @property
    def residual(self) -> Residual:
        """The worse of the designed reconstruction's and the training scan's."""
        return max(filter(None, (self.results["designed"].residual, self.design.residual)), key=lambda one: one.excess)

    def table(self) -> list[list[str]]:
        rows, peak = [["Views", "α", "MSE", "PSNR (dB)", "SSIM"]], float(np.ptp(self.truth.data))
        for score, result in zip(self.scores, self.results.values(), strict=True):
            assert result.quality
            figures = f"{score.mse:.3g}", f"{psnr(score.mse, peak):.1f}", f"{result.quality.ssim:.3f}"
            rows.append([score.name, f"{score.alpha:.3g}", *figures])
        return rows

    @property
    def conclusion(self) -> str:
        where = f"With {len(self.design.indices)} views{_scope(self.study)}"
        if self.design.study.goal:
            return f"{self.design}. It was not made for ordinary reconstructions, which these are."
        return _gain_sentence(where, self.gain, self.scores[1].name)


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    indices: Indices
    alpha: float
    mse: float  # in the study
    ssim: float  # of the first part
    unseen_mse: float  # NaN without unseen parts
    misaligned_mse: float
    pore_contrasts: tuple[float, ...]  # the share of each unseen pore's contrast that the reconstruction keeps
    found: tuple[float, ...] = ()  # the share of pores that an inspection is predicted to find, at each of the sizes


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Tabular):
    """The design's row comes first."""

    study: Study
    unseen: tuple[Part, ...]
    rows: list[Row]
    equidistant: str  # the name of the row against which the design's gain is stated
    turn: float
    shift: float
    at_worst: bool  # misaligned means the worst pose within `turn` and `shift`, not the pose at them
    pores: tuple[float, ...]  # diameters in mm
    equal_views: float  # the number of equidistant views that do as well as the design; infinite if none does
    sizes: tuple[float, ...] = ()  # diameters in mm, for which each row has `found`; none without noise

    def gain(self, column: Column = "mse") -> tuple[float, str]:
        """How many times lower the design's error is than the best rival's, and which rival that is.

        In the study itself the rival is the design's own, unless another does as well as the design.
        """
        error = attrgetter(column)
        ours, *rivals = self.rows
        rival = min(rivals, key=error)
        if column == "mse" and gain_of(ours.mse, rival.mse) >= LEAST_GAIN:
            rival = next(row for row in rivals if row.name == self.equidistant)
        elif column == "mse":
            rival = min(rivals, key=lambda row: row.mse / (LEAST_GAIN if row.name == self.equidistant else 1))
        return gain_of(error(ours), error(rival)), rival.name

    @property
    def conclusion(self) -> str:
        if self.study.goal and self.sizes:
            return f"{self._goal_sentence(self.study.goal.diameter)} {self._savings_sentence()}".rstrip()
        askew = f"With the part off by {self.turn:g}° and {self.shift:g} mm"
        clean = ", without noise" if not self.study.noise and not all(part.scan for part in self.unseen) else ""
        sentences = [
            _gain_sentence(f"On the training parts{_scope(self.study)}", *self.gain()),
            self._savings_sentence(),
            self._closest_rival(),
            _gain_sentence(f"On the unseen parts{clean}", *self.gain("unseen_mse")) if self.unseen else "",
            _gain_sentence("At the worst pose" if self.at_worst else askew, *self.gain("misaligned_mse")),
            *map(self._pore_sentence, range(len(self.pores))),
        ]
        return " ".join(filter(None, sentences))

    def found(self, row: Row, diameter: float) -> float:
        """The share of such pores that an inspection is predicted to find from the row's views."""
        return float(np.interp(diameter, self.sizes, row.found))

    def _goal_sentence(self, size: float) -> str:
        rival = max(self.rows[1:], key=lambda row: self.found(row, size))
        ours, theirs = (percent(self.found(row, size)) for row in (self.rows[0], rival))
        return (
            f"On the training parts{_scope(self.study)}, an inspection should find {ours} of the pores of {size:g} mm "
            f"from the designed views, and {theirs} from those of the best rival, {rival.name}."
        )

    def _savings_sentence(self) -> str:
        views = len(self.rows[0].indices)
        if math.isinf(self.equal_views):
            return f"No number of equidistant views among the candidates does as well as these {views}."
        saved = self.equal_views - views
        return f"It does as well as about {self.equal_views} equidistant views, and so saves {saved}." if saved else ""

    def _closest_rival(self) -> str:
        best, named = min(self.rows[1:], key=attrgetter("mse")), self.gain()[1]
        stated = next(row for row in self.rows if row.name == named)
        if gain_of(best.mse, stated.mse) < LEAST_GAIN:
            return ""
        return f"The closest rival is {best.name}, with an MSE of {best.mse:.3g} against {self.rows[0].mse:.3g}."

    def _pore_sentence(self, pore: int) -> str:
        ours, *rivals = (row.pore_contrasts[pore] for row in self.rows)
        fate = "stays visible" if ours >= _VISIBLE else "may be missed"
        others = f"the rivals keep {percent(min(rivals))} to {percent(max(rivals))}"
        return f"An unseen pore of {self.pores[pore]:g} mm keeps {percent(ours)} of its contrast and {fate}; {others}."

    def table(self) -> list[list[str]]:
        columns = {
            "Views": [row.name for row in self.rows],
            "α": [f"{row.alpha:.3g}" for row in self.rows],
            "MSE": [f"{row.mse:.3g}" for row in self.rows],
            "SSIM": [f"{row.ssim:.3g}" for row in self.rows],
        }
        if self.study.goal and self.sizes:
            columns["Pores found"] = [percent(self.found(row, self.study.goal.diameter)) for row in self.rows]
            return _transposed(columns)
        if self.unseen:
            columns["Unseen MSE"] = [f"{row.unseen_mse:.3g}" for row in self.rows]
        columns["Worst MSE" if self.at_worst else "Misaligned MSE"] = [f"{row.misaligned_mse:.3g}" for row in self.rows]
        for number, diameter in enumerate(self.pores):
            columns[f"{diameter:g} mm pore"] = [percent(row.pore_contrasts[number]) for row in self.rows]
        return _transposed(columns)


@dataclass(frozen=True)
class Trial:
    """What inspections made of fresh simulated parts."""

    parts: int = 0
    pores: int = 0
    found: int = 0
    false_calls: int = 0

    def __add__(self, other: "Trial") -> "Trial":
        return Trial(*np.add(astuple(self), astuple(other)).tolist())

    @property
    def bounds(self) -> tuple[float, float]:
        """On the share of all such pores that is found, each with 95% confidence (Clopper and Pearson 1934)."""
        from scipy import special  # forms import this module, and must open at once

        missed = self.pores - self.found
        low = special.betaincinv(self.found, missed + 1, _DOUBT) if self.found else 0
        high = special.betaincinv(self.found + 1, missed, 1 - _DOUBT) if missed else 1
        return float(low), float(high)


@dataclass(frozen=True, eq=False, repr=False)
class ViewCurve(Tabular):
    designs: dict[int, Design]  # by their number of views, rising
    target: float | None
    floor: float = 0.0  # the error that the truths of measured scans have themselves
    trials: dict[int, Trial] = field(default_factory=dict)  # of each design, where the goal is to find flaws

    @property
    def goal(self) -> Defects | None:
        return next(iter(self.designs.values())).study.goal

    @property
    def fewest(self) -> int | None:
        """The smallest number of views tried that reaches the target, or whose trial confirms the goal's rate."""
        if self.goal:
            return next((views for views in self.designs if self.trials[views].bounds[0] >= self.goal.rate), None)
        return next((views for views, design in self.designs.items() if design.mse <= (self.target or -1)), None)

    @property
    def duration(self) -> float | None:
        """The seconds for which the fewest views are exposed, if the noise is an `Exposure`."""
        return self.designs[self.fewest].duration if self.fewest else None

    def _trial_row(self, views: int) -> list[str]:
        design, trial = self.designs[views], self.trials[views]
        assert design.equidistant
        return [
            str(views),
            f"{trial.found} of {trial.pores}",
            " to ".join(map(percent, trial.bounds)),
            f"{trial.false_calls} in {trial.parts}",
            *(percent(1 - score.misses) for score in (design.score, design.equidistant)),
        ]

    def table(self) -> list[list[str]]:
        if self.goal:
            heading = ["Views", "Pores found", "Bounds", "False calls in parts", "Predicted", "For equidistant"]
            table = [heading, *map(self._trial_row, self.designs)]
        else:
            rows = [[str(views), f"{one.mse:.3g}", f"{one.mse * one.gain:.3g}"] for views, one in self.designs.items()]
            table = [["Views", "Designed MSE", "Equidistant MSE"], *rows]
        if not any(design.mountings for design in self.designs.values()):
            return table
        mountings = ["Mounting", *(described(design.pose) for design in self.designs.values())]
        return [[*row, mounting] for row, mounting in zip(table, mountings, strict=True)]

    @property
    def conclusion(self) -> str:
        if self.goal:
            return self._rate_sentence(self.goal)
        return " ".join(filter(None, [self._target_sentence(), self._floor_sentence()]))

    def _rate_sentence(self, goal: Defects) -> str:
        aim = f"at least {100 * goal.rate:g}% of the {goal}"
        if not self.fewest:
            return f"Not even {max(self.designs)} views are sure to find {aim}. Take more photons, or another mounting."
        exposed = f", exposed for {self.duration:.3g} s in all," if self.duration else ""
        possible = next(views for views in self.designs if self.trials[views].bounds[1] >= goal.rate)
        fewer = f" The trials do not rule out that {possible} do." if possible < self.fewest else ""
        return f"With 95% confidence, {self.fewest} designed views{exposed} find {aim}.{fewer}"

    def _target_sentence(self) -> str:
        if not self.target:
            return ""
        if self.fewest:
            return f"{self.fewest} designed views reach an MSE of {self.target:.3g}."
        return f"Not even {max(self.designs)} views reach an MSE of {self.target:.3g}."

    def _floor_sentence(self) -> str:
        if not self.floor:
            return ""
        text = f"The reference, made from the full scan, has an error of its own: a floor of about {self.floor:.2g}."
        near = [views for views, design in self.designs.items() if design.mse < _NEAR_FLOOR * self.floor]
        return f"{text} From {near[0]} views on, the curve shows mostly that." if near else text


def _transposed(columns: dict[str, list[str]]) -> list[list[str]]:
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _scope(study: Study) -> str:
    mounted = f", mounted {described(study.pose)}" if study.pose != DRAWN else ""
    region = ", in the region" if study.region else ""
    return mounted + region + (f", over poses within {study.tolerance}" if study.tolerance else "")


def _gain_sentence(where: str, gain: float, rival: str) -> str:
    if gain >= LEAST_GAIN:
        return f"{where}, the design's error is {times_lower(gain)} than that of {rival}."
    return f"{where}, design gains nothing: {rival} is {'better' if gain < 1 / LEAST_GAIN else 'as good'}."
