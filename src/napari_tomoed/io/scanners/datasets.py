"""What DXchange and NXtomo share: HDF5 datasets as images, angles, lengths and text."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...data.lazy import Lazy
from ...geometry.grid import Floats
from ...parameters.units import millimetres

if TYPE_CHECKING:
    from h5py import Dataset

NO_PITCH = "the file states no pixel size, so pixels were taken as 1 mm"


def stack(dataset: "Dataset | None") -> Lazy | None:
    """Its images, which can still be read once the file is closed; None if there are none."""
    if dataset is None or not dataset.size:
        return None
    if dataset.ndim not in (2, 3):
        raise ValueError(f"{dataset.name} has shape {dataset.shape}, and should be (view, row, column)")
    holder, name, single = Path(dataset.file.filename).resolve(), dataset.name, dataset.ndim == 2

    def read(index: int, rows: slice) -> np.ndarray:
        import h5py

        with h5py.File(holder) as file:
            return file[name][rows] if single else file[name][index, rows]

    return Lazy((1, *dataset.shape)[-3:], read)


def text(value: ArrayLike) -> str:
    """A string in lower case, whether it was stored as text, as bytes or as an array of one."""
    first = np.ravel(value)[0]
    return (first.decode() if isinstance(first, bytes) else str(first)).lower()


def degrees(dataset: "Dataset") -> Floats:
    """Angles, converted if their unit is radians."""
    values = np.ravel(dataset[()]).astype(float)
    return np.rad2deg(values) if text(dataset.attrs.get("units", "")).startswith("rad") else values


def length(dataset: "Dataset | None", usual_unit: str) -> float:
    """In mm; zero where the file has no usable value."""
    if dataset is None or dataset.dtype.kind not in "fiu":
        return 0.0
    value = float(np.ravel(dataset[()])[0])
    if not value > 0:  # NaN included
        return 0.0
    unit = text(dataset.attrs.get("units", dataset.attrs.get("unit", usual_unit)))
    return value * (millimetres(unit) or 0)


def flat_times(flats: NDArray[np.bool_], views: NDArray[np.bool_]) -> Floats:
    """When the flats among a sequence of frames were taken, counted in views."""
    return np.cumsum(views, dtype=float)[flats] - 0.5
