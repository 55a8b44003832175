"""Shorter CT scans: simulate, reconstruct, and design the best projection angles.

The public names are listed in `__init__.pyi`. They load on first use, so that importing the package costs nothing.
"""

import lazy_loader

from .drawable import Drawable

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _as_png(result: Drawable) -> bytes:
    from .report.figures import as_png

    return as_png(result)


Drawable.as_png = _as_png
