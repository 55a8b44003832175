"""Lets a result show as a figure in Jupyter and napari's console."""

import importlib


class Drawable:
    def _repr_png_(self) -> bytes:
        # Found by name: figures know results, and results need not know matplotlib.
        return importlib.import_module(".report.figures", __package__).as_png(self)
