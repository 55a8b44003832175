"""What the tests of a design return. Each is a table and a conclusion."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from ...data import Volume
from ...drawable import Drawable
from ...reconstruction.results import Reconstruction, Residual
from ..results import Design
from ..simplex import Indices

_GAIN = 1.1  # below this ratio of errors, a design counts as no better
_VISIBLE = 0.5  # of its contrast must remain of a pore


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
    design: Design
    truth: Volume
    results: dict[str, Reconstruction]  # the designed one, then the equidistant one

    @property
    def residual(self) -> Residual:
        """The worse of the designed reconstruction's and the training scan's."""
        return max(filter(None, (self.results["designed"].residual, self.design.residual)), key=lambda one: one.excess)

    def table(self) -> list[list[str]]:
        rows = [
            [name, f"{result.alpha:.3g}", f"{quality.mse:.3g}", f"{quality.psnr:.1f}", f"{quality.ssim:.3f}"]
            for name, result in self.results.items()
            if (quality := result.quality)
        ]
        return [["Views", "α", "MSE", "PSNR (dB)", "SSIM"], *rows]

    @property
    def conclusion(self) -> str:
        ours, theirs = (result.quality.mse for result in self.results.values() if result.quality)
        views = len(self.design.indices)
        if theirs < 1.05 * ours:
            return f"With {views} views, design gains nothing on this part."
        return f"With {views} views, the design's error is {theirs / max(ours, 1e-300):.1f} times lower."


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


@dataclass(frozen=True, eq=False, repr=False)
class ViewCurve(Tabular):
    designs: dict[int, Design]  # by their number of views, rising
    target: float | None

    @property
    def fewest(self) -> int | None:
        """The smallest number of views tried that reaches the target."""
        return next((views for views, design in self.designs.items() if design.mse <= (self.target or -1)), None)

    def table(self) -> list[list[str]]:
        rows = [[str(views), f"{one.mse:.3g}", f"{one.mse * one.gain:.3g}"] for views, one in self.designs.items()]
        return [["Views", "Designed MSE", "Equidistant MSE"], *rows]

    @property
    def conclusion(self) -> str:
        if not self.target:
            return ""
        if self.fewest:
            return f"{self.fewest} designed views reach an MSE of {self.target:.3g}."
        return f"Not even {max(self.designs)} views reach an MSE of {self.target:.3g}."
