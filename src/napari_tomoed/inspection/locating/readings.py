"""A scan as the signal that its detector saw."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...data import Array, Scan

_DEEPEST = 14.0  # no detector measures a larger line integral, so such a scan is in other units
_FAINT = 0.05  # a line integral so small that signal, blur and noise are all linear in it


@dataclass(frozen=True, eq=False)
class Readings:
    signal: Array  # 1 in the open beam
    straight: bool  # it has no scatter, or has lost it
    removed: float = 0.0  # scatter that was taken off, and whose noise remains
    unit: float = 1.0  # of the scan's values, for a line integral of 1

    @classmethod
    def of(cls, scan: Scan) -> "Readings":
        """A linearised scan gets its hardening back, and with it noise that is simple."""
        highest, curve = float(np.quantile(scan.data[:, ::2, ::2], 0.999)), scan.hardening
        if curve and scan.linear:
            return cls(np.exp(-curve.undone(scan.data)), True, curve.scatter)
        if highest > _DEEPEST or (scan.linear and scan.fidelity == "gaussian"):
            return cls(np.exp(scan.data * np.float32(-_FAINT / highest)), True, unit=highest / _FAINT)
        return cls(np.exp(-scan.data), scan.linear)

    def select(self, views: NDArray[np.intp]) -> "Readings":
        return replace(self, signal=self.signal[views])

    def deviations(self, signal: Array) -> Array:
        """Of the noise where this signal is expected, over that of the open beam."""
        return np.sqrt(np.maximum(signal, 1e-5) * np.float32(1 - self.removed) + np.float32(self.removed))
