"""What DXchange and NeXus share: HDF5 datasets as images, angles, lengths and text."""

import math
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...data.lazy import Lazy
from ...geometry import MAX_VIEWS
from ...geometry.grid import Floats
from ...parameters.units import millimetres

if TYPE_CHECKING:
    from h5py import Dataset, File, Group

NO_PITCH = "the file states no pixel size, so pixels were taken as 1 mm"
MAX_FRAMES = 2 * MAX_VIEWS  # with flats and darks
USUAL_AXES = ("frame", "y", "x")
_LARGEST_PIXEL = 10  # mm
_DEEPEST_VIRTUAL = 4  # datasets made of datasets; a deeper chain is a loop


def opened(path: Path) -> "File":
    """For reading, with the compression filters that beamlines' cameras use."""
    import h5py
    import hdf5plugin  # noqa: F401

    return h5py.File(path)


def first(group: "Group", *names: str) -> "Dataset | None":
    """The first of these that is a dataset and not empty."""
    import h5py

    return next((found for found in map(group.get, names) if isinstance(found, h5py.Dataset) and found.size), None)


def in_order(group: "Group") -> list[str]:
    """The names of its members, with entry2 before entry10."""
    names = [name for name in group if isinstance(name, str)]  # h5py gives a damaged name as bytes
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name))


def dangling(group: "Group") -> dict[str, str]:
    """The members that link to something absent, and what that is."""
    return {name: _target(group, name) for name in in_order(group) if group.get(name) is None}


def _target(group: "Group", name: str) -> str:
    import h5py

    link = group.get(name, getlink=True)
    if isinstance(link, h5py.SoftLink):
        link = group.get(link.path, getlink=True)
    return link.filename if isinstance(link, h5py.ExternalLink) else name


def require_images(group: "Group", name: str) -> None:
    """Refuse images that are kept in files which are missing."""
    dataset = group.get(name)
    missing = _target(group, name) if dataset is None else _missing_source(dataset, _DEEPEST_VIRTUAL)
    if missing:
        raise ValueError(f"the link to its images is dangling: {missing} is missing")


def _missing_source(dataset: "Dataset", depth: int) -> str | None:
    """Of a virtual dataset, which HDF5 would fill with zeros."""
    if not dataset.is_virtual:
        return None
    if not depth:
        raise ValueError(f"the virtual dataset {dataset.name} is made of itself")
    holder = Path(dataset.file.filename)
    for file_name, name in sorted({(source.file_name, source.dset_name) for source in dataset.virtual_sources()}):
        # HDF5 looks beside the holder for a file that has left its stated folder.
        places = [holder.parent / file_name, holder.parent / PureWindowsPath(file_name).name]
        place = holder if file_name == "." else next(filter(Path.is_file, places), None)
        if place is None:
            return file_name
        with opened(place) as file:
            source = file.get(name)
            missing = f"{name} in {place.name}" if source is None else _missing_source(source, depth - 1)
        if missing:
            return missing
    return None


def stack(dataset: "Dataset", axes: Sequence[str] = ()) -> Lazy:
    """Its images, which can still be read once the file is closed. `axes` are some of `USUAL_AXES`, as stored."""
    axes = axes or USUAL_AXES[-dataset.ndim :]
    lengths = dict(zip(axes, dataset.shape, strict=False))
    if dataset.ndim not in (2, 3) or len(lengths) != dataset.ndim or max(dataset.shape) > MAX_FRAMES:
        raise ValueError(f"{dataset.name} has shape {dataset.shape}, and should be (view, row, column)")
    holder, name = Path(dataset.file.filename).resolve(), dataset.name
    transposed = [axis for axis in axes if axis != "frame"] == ["x", "y"]

    def read(index: int, rows: slice) -> np.ndarray:
        wanted = {"frame": index, "y": rows, "x": slice(None)}
        with opened(holder) as file:
            block = file[name][tuple(wanted[axis] for axis in axes)]
        return block.T if transposed else np.atleast_2d(block)

    return Lazy(tuple(lengths.get(axis, 1) for axis in USUAL_AXES), read)


def listed(dataset: "Dataset") -> np.ndarray:
    """A value, or one for each frame, as a flat array."""
    if dataset.nbytes > 2**8 * MAX_FRAMES:
        raise ValueError(f"{dataset.name} has shape {dataset.shape}, and should have one value for each image at most")
    return np.ravel(dataset[()])


def text(value: ArrayLike) -> str:
    """A string in lower case, whether it was stored as text, as bytes or as an array of one."""
    word = np.ravel(value)[0]
    return (word.decode(errors="replace") if isinstance(word, bytes) else str(word)).strip("\0 ").lower()


def unit(dataset: "Dataset") -> str:
    """Empty where none is stated."""
    return text(dataset.attrs.get("units", dataset.attrs.get("unit", "")))


def number(dataset: "Dataset | None") -> float:
    """Its first value; zero where the file has no usable one."""
    if dataset is None or dataset.dtype.kind not in "bfiu":
        return 0.0
    value = float(listed(dataset)[0])
    return value if math.isfinite(value) else 0.0


def degrees(dataset: "Dataset") -> Floats:
    """Angles, converted if their unit is radians."""
    values = listed(dataset).astype(float)
    return np.rad2deg(values) if unit(dataset).startswith("rad") else values


def scale(dataset: "Dataset", usual_unit: str) -> float:
    """Its unit in mm; zero if that is no length."""
    return millimetres(unit(dataset) or usual_unit) or 0.0


def length(dataset: "Dataset | None", usual_unit: str) -> float:
    """In mm; zero where the file has no usable value."""
    return 0.0 if dataset is None else number(dataset) * scale(dataset, usual_unit)


def pixel_size(group: "Group", name: str, notes: list[str], usual_unit: str = "m") -> float:
    """In mm; zero where the file has no usable value. What is assumed is added to `notes`."""
    dataset = first(group, name)
    size = max(0.0, length(dataset, usual_unit))
    if dataset is None or unit(dataset) or size <= _LARGEST_PIXEL:
        return size
    notes.append(f"{name} has no unit and is too large for metres, so it was taken as {number(dataset):g} µm")
    return length(dataset, "um")


def flat_times(flats: NDArray[np.bool_], views: NDArray[np.bool_]) -> Floats:
    """When the flats among a sequence of frames were taken, counted in views."""
    return np.cumsum(views, dtype=float)[flats] - 0.5
