"""DXchange: images, flats, darks and angles in the HDF5 group `/exchange`."""

from typing import TYPE_CHECKING

import numpy as np

from ...geometry import ParallelBeam
from ...geometry.grid import Floats
from ..raw import Images, Raw
from . import datasets

if TYPE_CHECKING:
    from h5py import File

IMAGES = "exchange/data"
_INSTRUMENT = "measurement/instrument"
_NO_ANGLES = "the file has no angles, so 0° to 180° were assumed"


def read(file: "File") -> Raw:
    """The scan in an open file."""
    stack, flat, dark = (datasets.stack(file.get(IMAGES + kind)) for kind in ("", "_white", "_dark"))
    if stack is None:
        raise ValueError(f"its /{IMAGES} holds no images")
    pitch = datasets.length(file.get(f"{_INSTRUMENT}/detection_system/objective/resolution"), "um")
    pitch = pitch or datasets.length(file.get(f"{_INSTRUMENT}/detector/actual_pixel_size_x"), "um")
    theta = file.get("exchange/theta")
    angles = np.linspace(0, 180, len(stack)) if theta is None else datasets.degrees(theta)
    notes = [datasets.NO_PITCH] * (not pitch) + [_NO_ANGLES] * (theta is None)
    geometry = ParallelBeam(detector_shape=stack.shape[1:], pixel_size=pitch or 1, angles=angles)
    times = _flat_times(file, angles, len(flat)) if flat else None
    return Raw(geometry, lambda: Images(stack, flat, dark, True if flat else None, times), tuple(notes))


def _flat_times(file: "File", angles: Floats, count: int) -> Floats | None:
    """From areaDetector's list of where each frame went, or else from the angles at which the flats were taken."""
    places = file.get("defaults/HDF5FrameLocation")
    if places is not None:
        names = np.array([datasets.text(place).strip("\0 ").rpartition("/")[2] for place in places[()]])
        if np.count_nonzero(names == "data_white") == count:
            return datasets.flat_times(names == "data_white", names == "data")
    theta = file.get("exchange/theta_white")
    if theta is not None and theta.size == count:
        return np.array([np.abs(angles - angle).argmin() for angle in datasets.degrees(theta)], float)
    return None
