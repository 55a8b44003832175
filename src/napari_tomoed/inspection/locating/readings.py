"""A scan as the signal that its detector saw."""

from dataclasses import dataclass

import numpy as np

from ...data import Array, Scan

_DEEPEST = 14.0  # no detector measures a larger line integral, so such a scan is in other units
_FAINT = 0.05  # a line integral so small that signal, blur and noise are all linear in it


@dataclass(frozen=True, eq=False)
class Readings:
    signal: Array  # 1 in the open beam
    straight: bool  # it has no scatter, or has lost it
    removed: float  # scatter that was taken off, and whose noise remains
    unit: float  # of the scan's values

    @classmethod
    def of(cls, scan: Scan, unit: float) -> "Readings":
        """A linearised scan gets its hardening back, and with it noise that is simple."""
        depths = scan.hardening.undone(scan.data) if scan.hardening and scan.linear else scan.data / np.float32(unit)
        return cls(np.exp(-depths), scan.linear or unit != 1, removed_scatter(scan), unit)

    def deviations(self, signal: Array) -> Array:
        """Of the noise where this signal is expected, over that of the open beam."""
        return np.sqrt(np.maximum(signal, 1e-5) * np.float32(1 - self.removed) + np.float32(self.removed))


def unit_of(scan: Scan) -> float:
    """The value that counts as a line integral of 1. It is large where values and noise owe nothing to photons."""
    if scan.hardening and scan.linear:
        return 1.0
    highest = float(np.quantile(scan.data, 0.999))
    return highest / _FAINT if highest > _DEEPEST or (scan.linear and scan.fidelity == "gaussian") else 1.0


def removed_scatter(scan: Scan) -> float:
    return scan.hardening.scatter if scan.hardening and scan.linear else 0.0
