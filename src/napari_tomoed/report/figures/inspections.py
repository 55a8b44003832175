"""The figure of an inspection."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Circle

from ...data import Array
from ...geometry.grid import Grid
from ...inspection.results import Inspection
from ..inspections import KIND_COLOURS, OUTCOME_COLOURS, about_zero, projections


def draw_inspection(figure: Figure, found: Inspection, brief: bool) -> None:
    """The flaws, the deviation and the sensitivity from above, over the view that differs most from the expected."""
    figure.suptitle(found.outcome.capitalize(), color=OUTCOME_COLOURS[found.outcome], weight="bold")
    heights = [1] if brief else [3, 2]
    (flaws, deviation, detectable), *below = figure.subplots(len(heights), 3, squeeze=False, height_ratios=heights)
    _draw_flaws(flaws, found)

    values, grid = found.deviation.data, found.deviation.grid
    level = int(np.abs(values).max(axis=(1, 2)).argmax())
    title = "Deviation in its worst slice\n(mm, outwards)"
    image = _from_above(deviation, np.ma.masked_equal(values[level], 0), grid, title, "coolwarm")
    image.set_clim(*about_zero(values))
    figure.colorbar(image, shrink=0.7)

    worst = np.ma.masked_equal(found.detectable.data.max(axis=0), 0)
    title = "Smallest detectable flaw\n(mm, worst along z)"
    figure.colorbar(_from_above(detectable, worst, grid, title, "viridis"), shrink=0.7)
    for panels in below:
        _draw_projections(panels, found)


def _from_above(axes: Axes, values: Array, grid: Grid, title: str, colours: str) -> AxesImage:
    (_, front, left), (_, back, right) = grid.offset - grid.extent / 2, grid.offset + grid.extent / 2
    axes.set(title=title, xticks=[], yticks=[], xlabel="x", ylabel="y")
    on_black = colormaps[colours].with_extremes(bad="black")
    return axes.imshow(values, on_black, origin="lower", extent=(left, right, front, back), interpolation="nearest")


def _draw_flaws(axes: Axes, found: Inspection) -> None:
    title = "Flaws, seen through\nthe part from above"
    _from_above(axes, found.volume.data.sum(axis=0), found.volume.grid, title, "gray")
    for number, flaw in enumerate(found.defects, 1):
        (_, y, x), colour = flaw.position, KIND_COLOURS[flaw.kind]
        axes.add_patch(Circle((x, y), flaw.diameter, fill=False, color=colour, linewidth=1.5))
        label = {"facecolor": "black", "edgecolor": "none", "pad": 1}
        axes.annotate(str(number), (x + flaw.diameter, y), (3, 0), textcoords="offset points", color=colour, bbox=label)


def _draw_projections(panels: list[Axes], found: Inspection) -> None:
    stacks = projections(found)
    measured, _, difference = stacks.values()
    view = int(np.square(difference).sum(axis=(1, 2)).argmax())
    is_sinogram = found.measured.data.shape[1] == 1
    for axes, (name, stack) in zip(panels, stacks.items(), strict=True):
        colours, limits = ("coolwarm", about_zero(stack)) if stack is difference else ("gray", (0, measured.max()))
        axes.imshow(stack[view], colours, interpolation="nearest").set_clim(*limits)
        axes.set_aspect("auto" if is_sinogram else "equal")
        axes.set(title=name.capitalize(), xlabel="All views" if is_sinogram else f"View {view}", xticks=[], yticks=[])
