"""Arrays that know where they are, and how they were made."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..drawable import Drawable
from ..geometry import Geometry
from ..geometry.grid import Floats, Grid
from ..parameters import checks
from ..parameters.choices import FidelityName
from .lazy import Array, Lazy, block_means

Correction = Callable[[Geometry], tuple[Geometry, tuple[str, ...]]]


@dataclass(frozen=True)
class Checked:
    """What the check of a scan's geometry against its images did, so that it can be undone and is not repeated."""

    stated: Geometry
    found: Geometry
    notes: tuple[str, ...] = ()


class _Stack(Drawable):
    """`data` is a float32 array, or for a large file a `Lazy` one. `notes` tell where it came from, oldest first."""

    data: Any
    notes: tuple[str, ...] = ()

    def __init__(self, name: str, data: Any, axes: tuple[str, ...]) -> None:
        self._name, self._axes = name, axes
        on_disk = hasattr(data, "chunks") and len(data.shape) == 3  # Dask, Zarr or HDF5
        self.data = Lazy.over(data) if on_disk or isinstance(data, Lazy) else checks.finite_array(name, data, axes)

    def _with(self, **changes: Any) -> Self:
        vars(other := copy.copy(self)).update(changes)
        return other

    def noted(self, *notes: str) -> Self:
        return self._with(notes=(*self.notes, *notes))

    def loaded(self) -> Self:
        """With all its data in memory."""
        lazy = isinstance(self.data, Lazy)
        return self._with(data=checks.finite_array(self._name, self.data[:], self._axes)) if lazy else self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype=dtype, copy=copy)


class Volume(_Stack):
    """Attenuation in 1/mm, as (z, y, x)."""

    def __init__(self, data: Any, voxel_size: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> None:
        super().__init__("volume data", data, ("z", "y", "x"))
        self.grid = Grid(self.data.shape, voxel_size, offset)

    @classmethod
    def on(cls, grid: Grid, data: Any) -> "Volume":
        return cls(data, grid.voxel_size, grid.offset)

    def binned(self, factors: ArrayLike) -> "Volume":
        """Block means, with zeros beyond the far faces."""
        grid, blocks = self.grid.binned(factors), np.broadcast_to(np.asarray(factors), 3)
        padding = [(0, -length % block) for length, block in zip(self.grid.shape, blocks, strict=True)]
        return self._with(grid=grid, data=block_means(np.pad(self.loaded().data, padding), blocks))

    def __repr__(self) -> str:
        values = "on disk" if isinstance(self.data, Lazy) else f"values {self.data.min():.3g} to {self.data.max():.3g}"
        return f"Volume({self.grid}, {values})"


class Scan(_Stack):
    """Line integrals as (view, row, column). `grid` is where the part lies; by default, what the detector sees.

    A large scan opens before its axis has been checked against its images. It then has a `correction`,
    which `settled` applies and every reconstruction asks for. After that it is `checked`, and `as_stated` goes back.
    """

    correction: Correction | None = None
    checked: Checked | None = None
    part: Volume | None = None  # that it was simulated from
    fidelity: FidelityName | None = None  # the data term that suits its noise, where that is known
    repaired: int | None = None  # unusable pixels that were filled in, where all were read

    def __init__(self, data: Any, geometry: Geometry, grid: Grid | None = None) -> None:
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

    def settled(self) -> "Scan":
        if not self.correction:
            return self
        found, notes = self.correction(self.geometry)
        return self._with(geometry=found, correction=None, checked=Checked(self.geometry, found, notes)).noted(*notes)

    def as_stated(self) -> "Scan":
        """With the geometry that its file or its user gave: a pending check is dropped, and a past one undone."""
        if not self.checked or self.checked.found == self.checked.stated:
            return self._with(correction=None)
        notes = [note for note in self.notes if note not in self.checked.notes]
        kept = "the geometry is kept as stated, although the images contradict it"
        return self._with(geometry=self.checked.stated, checked=None, notes=(*notes, kept))

    def accepted(self) -> "Scan":
        """Settled, with the outcome counting as stated from now on."""
        scan = self.settled()
        return scan._with(checked=scan.checked and Checked(scan.geometry, scan.geometry))

    def changed(self, data: Any = None, geometry: Geometry | None = None) -> "Scan":
        """With other values, or with another geometry of the same shape, which counts as stated."""
        valid = Scan(self.data if data is None else data, geometry or self.geometry)
        scan = self._with(data=valid.data)
        return scan if geometry is None else scan._with(geometry=geometry, correction=None, checked=None)

    def select(self, indices: Any) -> "Scan":
        """The scan with some of its views."""
        scan = self._reshaped(lambda geometry: geometry.select(indices))
        chosen = np.atleast_1d(np.arange(len(self.data))[indices])
        return scan._with(data=self.data.picked(chosen) if isinstance(self.data, Lazy) else self.data[chosen])

    def cropped(self, rows: slice, columns: slice) -> "Scan":
        scan = self._reshaped(lambda geometry: geometry.cropped(rows, columns))
        lazy = isinstance(self.data, Lazy)
        data = self.data.cropped(rows, columns) if lazy else np.ascontiguousarray(self.data[:, rows, columns])
        return scan._with(data=data)

    def binned(self, rows: int, columns: int | None = None) -> "Scan":
        """Pixels merged in blocks of `rows` × `columns`, or of `rows` both ways, where the detector has that many."""
        (height, width), sides = self.geometry.detector_shape, (rows, columns or rows)
        rows = min(height, checks.whole("binning", sides[0]))
        columns = min(width, checks.whole("binning", sides[1]))
        scan = self._reshaped(lambda geometry: geometry.binned(rows, columns))
        if isinstance(self.data, Lazy):
            return scan._with(data=self.data.binned(rows, columns))
        whole = self.data[:, : height // rows * rows, : width // columns * columns]
        return scan._with(data=block_means(whole, (1, rows, columns)))

    def _reshaped(self, change: Callable[[Geometry], Geometry]) -> "Scan":
        """The same change to the geometry in use and to the stated one."""
        geometry = change(self.geometry)
        checked = self.checked and replace(self.checked, stated=change(self.checked.stated), found=geometry)
        return self._with(geometry=geometry, checked=checked)

    def __repr__(self) -> str:
        return f"Scan({len(self.data)} views, {self.geometry})"


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """Triangles. Vertices are (z, y, x), in whatever unit the file has."""

    vertices: Floats
    faces: NDArray[np.intp]

    def __repr__(self) -> str:
        return f"Mesh({len(self.faces)} triangles, extent {np.ptp(self.vertices, axis=0).round(4).tolist()})"
