"""Projections that know their geometry."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..geometry import Geometry
from ..geometry.grid import Floats, Grid
from ..geometry.scanners import Indices
from ..parameters import checks
from ..parameters.choices import FidelityName
from .hardening import Hardening
from .lazy import Lazy, Values, block_means
from .stack import Stack
from .volume import Volume

type Correction = Callable[[Geometry], tuple[Geometry, tuple[str, ...]]]
_LEAST_BLUR = 0.3  # pixels; less moves under 1% of a pixel's signal to its neighbours


@dataclass(frozen=True)
class Checked:
    """What the check of a scan's geometry against its images did, so that it can be undone and is not repeated."""

    stated: Geometry
    found: Geometry
    notes: tuple[str, ...] = ()


class Scan(Stack):
    """Line integrals as (view, row, column). `grid` is where the part lies; by default, what the detector sees.

    A large scan opens before its axis has been checked against its images. It then has a `correction`,
    which `settled` applies and every reconstruction asks for. After that it is `checked`, and `as_stated` goes back.
    """

    correction: Correction | None = None
    checked: Checked | None = None
    part: Volume | None = None  # that it was simulated from
    fidelity: FidelityName | None = None  # the data term that suits its noise, where that is known
    repaired: int | None = None  # unusable pixels that were filled in, where all were read
    hardening: Hardening | None = None  # its curve, where that is known
    linear: bool = False  # its values grow in step with the path: the curve was applied, or the beam had one energy
    exposure: float | None = None  # seconds for each view

    def __init__(self, data: Values, geometry: Geometry, grid: Grid | None = None) -> None:
        checks.instance("geometry", geometry, Geometry)
        super().__init__("scan data", data, ("view", "row", "column"))
        if self.data.shape != geometry.shape:
            raise ValueError(
                f"scan data has shape {self.data.shape}, but the geometry has (view, row, column) = {geometry.shape}"
            )
        self.geometry, self.known_grid = geometry, grid

    @property
    def grid(self) -> Grid:
        return self.known_grid or self.geometry.default_grid()

    @property
    def duration(self) -> float | None:
        """The seconds for which all views are exposed, where that is known."""
        return self.exposure and self.exposure * len(self.data)

    @property
    def blur(self) -> tuple[float, float]:
        """The deviations, in rows and in columns, that a reconstruction allows for: those of an applied curve."""
        known = self.hardening.blur if self.hardening and self.linear else (0, 0)
        down, across = (
            value if value >= _LEAST_BLUR else 0.0 for value in np.divide(known, self.geometry.pixel_size).tolist()
        )
        return down, across

    def photon_weights(self, values: np.ndarray) -> Floats:
        """The inverse variance of counting noise in rays with these values, where that of air is 1."""
        return self.hardening.weights(values) if self.hardening and self.linear else np.exp(-values)

    def with_images(self, data: Values, geometry: Geometry, grid: Grid | None = None) -> Scan:
        """Other images of the same beam, such as ones that were padded or binned."""
        scan = Scan(data, geometry, grid)
        scan.hardening, scan.linear, scan.energy = self.hardening, self.linear, self.energy
        return scan

    def settled(self) -> Scan:
        """With a pending check of its geometry carried out."""
        if not self.correction:
            return self
        found, notes = self.correction(self.geometry)
        return self._with(geometry=found, correction=None, checked=Checked(self.geometry, found, notes)).noted(*notes)

    def as_stated(self) -> Scan:
        """With the geometry that its file or its user gave: a pending check is dropped, and a past one undone."""
        if not self.checked or self.checked.found == self.checked.stated:
            return self._with(correction=None)
        notes = [note for note in self.notes if note not in self.checked.notes]
        kept = "the geometry is kept as stated, although the images contradict it"
        return self._with(geometry=self.checked.stated, checked=None, notes=(*notes, kept))

    def accepted(self) -> Scan:
        """Settled, with the outcome counting as stated from now on."""
        scan = self.settled()
        return scan._with(checked=scan.checked and Checked(scan.geometry, scan.geometry))

    def changed(self, data: Values | None = None, geometry: Geometry | None = None) -> Scan:
        """With other values, or with another geometry of the same shape, which counts as stated."""
        valid = Scan(self.data if data is None else data, geometry or self.geometry)
        scan = self._with(data=valid.data)
        return scan if geometry is None else scan._with(geometry=geometry, correction=None, checked=None)

    def select(self, indices: Indices) -> Scan:
        """The scan with some of its views."""
        scan = self._reshaped(lambda geometry: geometry.select(indices))
        chosen = np.atleast_1d(np.arange(len(self.data))[indices])
        return scan._with(data=self.data.picked(chosen) if isinstance(self.data, Lazy) else self.data[chosen])

    def cropped(self, rows: slice, columns: slice) -> Scan:
        """The scan with some of its pixels."""
        scan = self._reshaped(lambda geometry: geometry.cropped(rows, columns))
        if isinstance(self.data, Lazy):
            return scan._with(data=self.data.cropped(rows, columns))
        return scan._with(data=np.ascontiguousarray(self.data[:, rows, columns]))

    def binned(self, rows: int, columns: int | None = None) -> Scan:
        """Pixels merged in blocks of `rows` × `columns`, or of `rows` both ways, where the detector has that many."""
        height, width = self.geometry.detector_shape
        columns = min(width, checks.whole("binning", columns or rows))
        rows = min(height, checks.whole("binning", rows))
        scan = self._reshaped(lambda geometry: geometry.binned(rows, columns))
        if isinstance(self.data, Lazy):
            return scan._with(data=self.data.binned(rows, columns))
        whole = self.data[:, : height // rows * rows, : width // columns * columns]
        return scan._with(data=block_means(whole, (1, rows, columns)))

    def _reshaped(self, change: Callable[[Geometry], Geometry]) -> Scan:
        """The same change to the geometry in use and to the stated one."""
        geometry = change(self.geometry)
        checked = self.checked and replace(self.checked, stated=change(self.checked.stated), found=geometry)
        return self._with(geometry=geometry, checked=checked)

    def __repr__(self) -> str:
        return f"Scan({len(self.data)} views, {self.geometry})"
