"""DXchange: images, flats, darks and angles in the HDF5 group `/exchange`, and more in `/exchange_1` onwards."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...data import Volume
from ...data.lazy import Lazy
from ...geometry import ParallelBeam
from ...geometry.grid import Floats
from ..raw import Field, Images, Raw
from . import datasets

if TYPE_CHECKING:
    from h5py import Dataset, File, Group

_INSTRUMENT, _ACQUISITION = "/measurement/instrument", "/process/acquisition"
# As tomoscan, its later versions and dxfile name them.
_START = "rotation/rotation_start", "rotation/start", "setup/rotation_start_angle"
_STEP = "rotation/rotation_step", "rotation/step", "setup/angular_step"
_END = "rotation/rotation_stop", "setup/rotation_end_angle"
_COUNT = "rotation/num_angles", "setup/number_of_projections"


def groups(file: "File") -> list[str]:
    """The exchange groups that have images."""
    return [name for name in datasets.in_order(file) if re.fullmatch(r"exchange_?\d*", name) and f"{name}/data" in file]


def read(file: "File", name: str) -> Raw | Volume:
    """The scan in one group of an open file, or the volume that was reconstructed into it."""
    notes: list[str] = []
    path, group = Path(file.filename), file[name]
    data = datasets.first(group, "data")
    if data is None:
        datasets.require_images(group, "data")
        raise ValueError(f"its /{name}/data holds no images")
    stack, pitch = _stack(data), _pitch(file, notes)
    if "z" in _axes(data) and not {"theta", "data_white"} & set(group):
        datasets.require_images(group, "data")
        return Volume(stack.loaded_if_small(), pitch[[0, 1, 1]]).noted(*notes)
    angles = _angles(file, group, len(stack), notes)
    geometry = ParallelBeam(detector_shape=stack.shape[1:], pixel_size=pitch, angles=angles)
    flat, dark = _field(group, "data_white", "flat", notes), _field(group, "data_dark", "dark", notes)
    times = _flat_times(group, angles, len(flat)) if isinstance(flat, Lazy) else None

    def images() -> Images:
        with datasets.opened(path) as reopened:
            datasets.require_images(reopened, f"{name}/data")
        return Images(stack, flat, dark, None if flat is None and dark is None else True, times)

    return Raw(geometry, images, tuple(notes))


def _axes(dataset: "Dataset") -> list[str]:
    """As stored, such as y, theta and x for sinograms; none if they are not stated."""
    return re.findall(r"[^:,\s]+", ":".join(map(datasets.text, np.ravel(dataset.attrs.get("axes", "")))))


def _stack(dataset: "Dataset") -> Lazy:
    axes = [axis if axis in ("x", "y") else "frame" for axis in _axes(dataset)]
    if dataset.ndim == 2 and len(axes) == 3:  # one image, under the label of a stack
        axes = [axis for axis in axes if axis != "frame"]
    if axes and (len(set(axes)) != len(axes) or len(axes) != dataset.ndim or "x" not in axes):
        raise ValueError(f"{dataset.name} has the axes {':'.join(_axes(dataset))}, and should have theta, y and x")
    return datasets.stack(dataset, axes)


def _field(group: "Group", name: str, kind: str, notes: list[str]) -> Field | None:
    """The flats or darks. Where none were taken, areaDetector leaves a frame of zeros, and a number may stand in."""
    if name in group:
        datasets.require_images(group, name)
    dataset = datasets.first(group, name)
    if dataset and dataset.size > 1:
        frames = _stack(dataset)
        if frames[0].any() or frames[-1].any():
            return frames
    if group.name != "/exchange" and group["data"].dtype.kind == "f":  # processed, so no longer the camera's counts
        return None
    value = datasets.number(dataset) if dataset and dataset.size == 1 else 0
    value = value or datasets.number(_setting(group, f"{kind}_fields/{kind}_field_value"))
    if value <= 0:
        return None
    notes.append(f"the file has no {kind} images, so its {kind} value of {value:g} was used")
    return value


def _setting(group: "Group", *names: str) -> "Dataset | None":
    return datasets.first(group, *(f"{_ACQUISITION}/{name}" for name in names))


def _angles(file: "File", group: "Group", views: int, notes: list[str]) -> Floats:
    """From the list that the images' axes name, or else from the scan's settings. A list of zeros was never filled."""
    named = [axis for axis in _axes(group["data"]) if axis not in ("x", "y")]
    theta = datasets.first(group, *named, "theta", "/exchange/theta")
    if theta and (views == 1 or datasets.listed(theta).any()):
        return datasets.degrees(theta)
    settings = (_setting(file, *names) for names in (_START, _STEP, _END))
    start, step, end = (datasets.degrees(found)[0] if found and datasets.number(found) else 0.0 for found in settings)
    planned = datasets.number(_setting(file, *_COUNT)) or views
    if not step and not end:
        notes.append("the file has no angles, so 0° to 180° were assumed")
        return np.linspace(0, 180, views)
    step = step or (end - start) / max(planned - 1, 1)
    notes.append(f"the file lists no angles, so they follow its settings: from {start:g}° in steps of {step:g}°")
    if planned != views:
        notes.append(f"{planned:g} views were planned and there are {views}; none was taken to be lost on the way")
    return start + step * np.arange(views)


def _pitch(file: "File", notes: list[str]) -> Floats:
    """Height and width at the sample: as stated, or else the camera's over the objective's magnification."""
    detector, objective = f"{_INSTRUMENT}/detector", f"{_INSTRUMENT}/detection_system/objective"
    for name in (f"{objective}/resolution", f"{_INSTRUMENT}/objective/resolution"):
        resolution = datasets.pixel_size(file, name, notes, "um")
        if resolution:
            return np.full(2, resolution)
    sizes = np.array([datasets.pixel_size(file, f"{detector}/actual_pixel_size_{axis}", notes) for axis in "yx"])
    magnification = datasets.number(datasets.first(file, f"{objective}/magnification"))
    if not sizes.any() and magnification > 0:
        sizes = np.array([_binned_pixel(file, detector, axis, notes) for axis in "yx"]) / magnification
    if not sizes.any():
        notes.append(datasets.NO_PITCH)
    return np.where(sizes > 0, sizes, sizes.max() or 1)


def _binned_pixel(file: "File", detector: str, axis: str, notes: list[str]) -> float:
    size = datasets.pixel_size(file, f"{detector}/pixel_size_{axis}", notes)
    size = size or datasets.pixel_size(file, f"{detector}/pixel_size", notes)
    return size * max(1, datasets.number(datasets.first(file, f"{detector}/binning_{axis}")))


def _flat_times(group: "Group", angles: Floats, count: int) -> Floats | None:
    """From areaDetector's list of where each frame went, or else from the angles at which the flats were taken."""
    places = datasets.first(group, "/defaults/HDF5FrameLocation")
    if places:
        names = np.array([datasets.text(place).rpartition("/")[2] for place in datasets.listed(places)])
        if np.count_nonzero(names == "data_white") == count:
            return datasets.flat_times(names == "data_white", names == "data")
    theta = datasets.first(group, "theta_white")
    if theta and theta.size == count:
        return np.array([np.abs(angles - angle).argmin() for angle in datasets.degrees(theta)], float)
    return None
