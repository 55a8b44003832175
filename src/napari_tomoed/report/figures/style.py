"""The colours of all figures, and how they show a slice."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

OURS, THEIRS = "#e8833a", "#5b8fd1"


def draw_slice(
    axes: Axes, values: ArrayLike, sides: Sequence[float], title: str, peak: float | None = None, colours: str = "gray"
) -> None:
    """A cut through voxels of these two `sides`, first row at the bottom. A `peak` fixes the top of the scale."""
    low = None if peak is None else 0
    axes.imshow(values, cmap=colours, aspect=sides[0] / sides[1], origin="lower", vmin=low, vmax=peak)
    axes.set(title=title, xticks=[], yticks=[])
