"""Lets a result show as a figure in Jupyter and napari's console."""

from collections.abc import Callable
from typing import ClassVar


class Drawable:
    """Figures know results, and results know no figures: the package's root joins the two."""

    as_png: ClassVar[Callable[["Drawable"], bytes]]

    def _repr_png_(self) -> bytes:
        return Drawable.as_png(self)
