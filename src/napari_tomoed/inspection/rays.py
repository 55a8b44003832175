"""How a small change of the part shows in its linearised scan."""

import numpy as np

from ..data import Array, Scan
from ..data.hardening import blur_taps
from ..geometry.grid import Grid
from ..projection.blurring import blurred
from ..projection.operator import Projector

_DARKEST = 12  # line integral: no detector tells darker rays apart


def brightness(scan: Scan, paths: Array) -> Array:
    """The share of the open beam that passes, for these linearised values."""
    assert scan.hardening
    measured = np.interp(paths, scan.hardening.linear, scan.hardening.measured)
    return np.exp(-measured.clip(max=_DARKEST)).astype(np.float32)


class Rays:
    """A detector blurs intensities, so a pixel follows its brighter neighbours more than its darker ones.

    That moves the sign of a change at a long edge by about a pixel. `paths` are the nominal part's, without blur.
    """

    def __init__(self, scan: Scan, paths: Array, grid: Grid, backend: str) -> None:
        self._A, self._taps = Projector(scan.geometry, grid, backend), [blur_taps(width) for width in scan.blur]
        self._bright = brightness(scan, paths)
        self._total = blurred(self._bright, *self._taps)

    def __call__(self, change: np.ndarray) -> Array:
        return blurred(self._A(change) * self._bright, *self._taps) / self._total

    def T(self, images: Array) -> Array:
        return self._A.T(blurred(np.asarray(images / self._total, np.float32), *self._taps) * self._bright)
