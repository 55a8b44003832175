"""What volumes and scans share: an array of images that knows how it was made."""

import copy
from typing import Protocol, Self, cast, runtime_checkable

import numpy as np
from numpy.typing import DTypeLike

from ..drawable import Drawable
from ..parameters import checks
from .lazy import Array, Lazy, Sliceable, Values


@runtime_checkable
class Chunked(Sliceable, Protocol):
    """An array of Dask, Zarr or HDF5, which is left on disk."""

    @property
    def chunks(self) -> object: ...


class Stack(Drawable):
    """`data` is a float32 array, or for a large file a `Lazy` one. `notes` tell where it came from, oldest first."""

    data: Array  # to type checkers, since a `Lazy` works as one
    notes: tuple[str, ...] = ()
    energy: float | None = None  # keV, at which the values are attenuation, where that is known

    def __init__(self, name: str, data: Values, axes: tuple[str, ...]) -> None:
        self._name, self._axes = name, axes
        if isinstance(data, (Lazy, Chunked)) and len(data.shape) == 3:
            self.data = cast(Array, Lazy.over(data))
        else:
            self.data = checks.finite_array(name, data, axes)

    def _with(self, **changes: object) -> Self:
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def noted(self, *notes: str) -> Self:
        """With these notes after its own."""
        return self._with(notes=(*self.notes, *notes))

    def loaded(self) -> Self:
        """With all its data in memory."""
        if not isinstance(self.data, Lazy):
            return self
        return self._with(data=checks.finite_array(self._name, self.data[:], self._axes))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype=dtype, copy=copy)
