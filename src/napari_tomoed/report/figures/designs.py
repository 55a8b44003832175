"""Figures of designs, and of the evidence for them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...design.evidence.results import Comparison, Verdict, ViewCurve
from ...design.results import Design
from .style import OURS, THEIRS, draw_slice


def draw_design(figure: Figure, design: Design, brief: bool) -> None:
    """The views' weights, and the loss as the search went."""
    _draw_weights(figure.add_subplot(1, 2, 1, projection="polar"), design, y_down=brief)
    axes = figure.add_subplot(1, 2, 2)
    axes.plot(design.work or range(1, len(design.losses) + 1), design.losses, ".-", color=OURS)
    axes.set(title="Loss while searching", xlabel="Solver iterations" if design.work else "Designs tried")
    axes.ticklabel_format(axis="y", scilimits=(-2, 2))
    axes.locator_params(axis="x", integer=True, nbins=4)


def draw_comparison(figure: Figure, comparison: Comparison, brief: bool) -> None:
    """The part's middle slice above the weights, and each reconstruction's above its error."""
    if brief:
        return draw_design(figure, comparison.design, brief)
    middle, sides = len(comparison.truth.data) // 2, comparison.truth.grid.voxel_size[1:]
    truth, peak = comparison.truth.data[middle], float(comparison.truth.data.max())
    draw_slice(figure.add_subplot(2, 3, 1), truth, sides, "The part", peak)
    _draw_weights(figure.add_subplot(2, 3, 4, projection="polar"), comparison.design)
    for column, score in enumerate(comparison.scores, 2):
        found = comparison.results[score.name].volume.data[middle]
        title = f"Error, MSE {score.mse:.3g}"
        draw_slice(figure.add_subplot(2, 3, column), found, sides, score.name.capitalize(), peak)
        draw_slice(figure.add_subplot(2, 3, column + 3), abs(found - truth), sides, title, peak, "magma")


def draw_verdict(figure: Figure, verdict: Verdict) -> None:
    """Bars of the errors of the design and of its rivals."""
    axes, rows = figure.subplots(), verdict.rows
    bars = [
        ("Trained on", OURS, [row.mse for row in rows]),
        ("Worst pose" if verdict.at_worst else "Misaligned", THEIRS, [row.misaligned_mse for row in rows]),
    ]
    if verdict.unseen:
        bars.append(("Unseen", "grey", [row.unseen_mse for row in rows]))
    places = np.arange(len(rows))
    for number, (label, colour, errors) in enumerate(bars):
        axes.barh(places + 0.27 * (number - 1), errors, 0.25, label=label, color=colour)
    axes.set_yticks(places, [row.name.replace(" over ", " ").split(" (")[0] for row in rows])
    axes.invert_yaxis()
    axes.set_xlabel("MSE")
    axes.ticklabel_format(axis="x", scilimits=(-2, 2))
    axes.legend(fontsize="small", frameon=False, loc="upper right")


def draw_view_curve(figure: Figure, curve: ViewCurve) -> None:
    """The error against the number of views, designed and equidistant."""
    axes, views, designs = figure.subplots(), list(curve.designs), curve.designs.values()
    even = [design.equidistant.mse if design.equidistant else np.nan for design in designs]
    axes.semilogy(views, [design.mse for design in designs], "o-", color=OURS, label="Designed")
    axes.semilogy(views, even, "o-", color=THEIRS, label="Equidistant")
    if curve.target:
        axes.axhline(curve.target, color="grey", linestyle=":", label="Target")
    if curve.floor:
        axes.axhline(curve.floor, color="grey", linestyle="--", label="The reference's own error")
    axes.set(xlabel="Views", ylabel="MSE", xticks=views)
    axes.legend(frameon=False)


def _draw_weights(axes: Axes, design: Design, y_down: bool = False) -> None:
    """Each weight points at its source, in the plane of the slices; napari draws those with y downwards."""
    angles = np.deg2rad(design.geometry.angles)
    axes.vlines(angles, 0, design.weights, color=THEIRS, linewidth=1.2)
    axes.plot(angles[design.indices], design.weights[design.indices], "o", color=OURS, markersize=4, clip_on=False)
    axes.set(theta_offset=np.pi / 2 if y_down else -np.pi / 2, theta_direction=-1 if y_down else 1)
    axes.set(title="View weights", yticks=[], ylim=(0, 1.05 * design.weights.max()), xticks=np.arange(4) * np.pi / 2)
