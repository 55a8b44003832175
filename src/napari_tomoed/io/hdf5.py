"""Parallel-beam scans in HDF5: DXchange and NXtomo."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from ..data.lazy import Lazy
from ..geometry import ParallelBeam
from ..geometry.grid import Floats
from ..parameters.units import millimetres
from .raw import UNSTATED, Images, Raw

_NO_PITCH = "the file states no pixel size, so pixels were taken as 1 mm"


def recognises(path: Path) -> bool:
    with h5py.File(path) as file:
        return "exchange/data" in file or _nxtomo_entry(file) is not None


def read(path: Path) -> Raw:
    with h5py.File(path) as file:
        if (entry := _nxtomo_entry(file)) is not None:
            return _nxtomo(path, entry)
        if "exchange/data" not in file:
            raise ValueError("it has neither /exchange/data (DXchange) nor an NXtomo entry")
        return _dxchange(file)


def _dxchange(file: h5py.File) -> Raw:
    stack, flat, dark = (_lazy(file.get(f"exchange/{name}")) for name in ("data", "data_white", "data_dark"))
    assert stack is not None
    theta, instrument = file.get("exchange/theta"), "measurement/instrument"
    pitch = _length(file.get(f"{instrument}/detection_system/objective/resolution"), "um")
    pitch = pitch or _length(file.get(f"{instrument}/detector/actual_pixel_size_x"), "um")
    angles = np.linspace(0, 180, len(stack)) if theta is None else _degrees(theta)
    notes = [_NO_PITCH] * (not pitch) + ["the file has no angles, so 0° to 180° were assumed"] * (theta is None)
    geometry = ParallelBeam(detector_shape=stack.shape[1:], pixel_size=pitch or 1, angles=angles)
    times = _dxchange_flat_times(file, angles, len(flat)) if flat else None
    return Raw(geometry, lambda: Images(stack, flat, dark, True if flat else None, times), tuple(notes))


def _dxchange_flat_times(file: h5py.File, angles: Floats, count: int) -> Floats | None:
    """From areaDetector's list of where each frame went, or else from the angles at which the flats were taken."""
    if (places := file.get("defaults/HDF5FrameLocation")) is not None:
        names = np.array([_text(place).strip("\0 ").rpartition("/")[2] for place in places[()]])
        if np.count_nonzero(names == "data_white") == count:
            return _times(names == "data_white", names == "data")
    if (theta := file.get("exchange/theta_white")) is not None and theta.size == count:
        return np.array([np.abs(angles - angle).argmin() for angle in _degrees(theta)], float)
    return None


def _times(flats: NDArray[np.bool_], views: NDArray[np.bool_]) -> Floats:
    """When the flats among a sequence of frames were taken, counted in views."""
    return np.cumsum(views, dtype=float)[flats] - 0.5


def _nxtomo(path: Path, entry: h5py.Group) -> Raw:
    detector, angles = entry["instrument/detector"], _degrees(entry["sample/rotation_angle"])
    keys = detector.get("image_key_control", detector["image_key"])[()].astype(int)
    if len(keys) != len(angles):
        raise ValueError(f"it has {len(keys)} image keys and {len(angles)} angles")
    stack, link = _lazy(detector.get("data")), detector.get("data", getlink=True)
    if isinstance(link, h5py.SoftLink):
        link = entry.file.get(link.path, getlink=True)
    sources = detector["data"].virtual_sources() if stack and detector["data"].is_virtual else []
    absent = [
        source.file_name
        for source in sources
        if source.file_name != "." and not (path.parent / source.file_name).exists()
    ]
    flipped = [bool(np.any(detector.get(f"{axis}_flipped", False))) for axis in "yx"]
    height, width = (_length(detector.get(f"{axis}_pixel_size"), "m") for axis in "yx")
    pitch = (height or width, width) if width else 1
    geometry = ParallelBeam(
        detector_shape=stack.shape[1:] if stack else UNSTATED, pixel_size=pitch, angles=angles[keys == 0]
    )

    def images() -> Images:
        if stack is None or absent:  # HDF5 would fill a missing source with zeros
            raise ValueError(
                f"the link to its images is dangling: {(absent or [getattr(link, 'filename', 'data')])[0]} is missing"
            )
        if len(stack) != len(keys):
            raise ValueError(f"it has {len(stack)} images and {len(keys)} image keys")
        frames = stack.upside_down() if flipped[0] else stack
        frames = frames.cropped(slice(None), slice(None, None, -1)) if flipped[1] else frames
        flat, dark = (frames.picked(keys == key) if key in keys else None for key in (1, 2))
        return Images(frames.picked(keys == 0), flat, dark, True if flat else None, _times(keys == 1, keys == 0))

    return Raw(geometry, images, () if width else (_NO_PITCH,))


def _nxtomo_entry(group: h5py.Group, depth: int = 2) -> h5py.Group | None:
    if isinstance(definition := group.get("definition"), h5py.Dataset) and "nxtomo" in _text(definition[()]):
        return group
    children = (child for name in group if depth and isinstance(child := group.get(name), h5py.Group))
    return next((found for child in children if (found := _nxtomo_entry(child, depth - 1)) is not None), None)


def _lazy(dataset: h5py.Dataset | None) -> Lazy | None:
    if dataset is None or not dataset.size:
        return None
    if dataset.ndim not in (2, 3):
        raise ValueError(f"{dataset.name} has shape {dataset.shape}, and should be (view, row, column)")
    holder, name, single = Path(dataset.file.filename).resolve(), dataset.name, dataset.ndim == 2

    def read(index: int, rows: slice) -> Any:
        with h5py.File(holder) as file:
            return file[name][rows] if single else file[name][index, rows]

    return Lazy((1, *dataset.shape)[-3:], read)


def _text(value: Any) -> str:
    first = np.ravel(value)[0]
    return (first.decode() if isinstance(first, bytes) else str(first)).lower()


def _degrees(dataset: h5py.Dataset) -> Floats:
    values = np.ravel(dataset[()]).astype(float)
    return np.rad2deg(values) if _text(dataset.attrs.get("units", "")).startswith("rad") else values


def _length(dataset: h5py.Dataset | None, usual_unit: str) -> float:
    """In mm; zero where the file has no usable value."""
    if dataset is None or dataset.dtype.kind not in "fiu" or not (value := float(np.ravel(dataset[()])[0])) > 0:
        return 0.0
    return value * (millimetres(_text(dataset.attrs.get("units", dataset.attrs.get("unit", usual_unit)))) or 0)
