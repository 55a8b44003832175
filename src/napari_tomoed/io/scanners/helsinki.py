"""MATLAB files of the Finnish Inverse Problems Society and HelTomo: one struct with a sinogram and its parameters."""

from pathlib import Path
from typing import NotRequired, TypedDict, TypeGuard

import numpy as np

from ...data import Scan
from ...geometry import ConeBeam


class _Parameters(TypedDict):
    distanceSourceOrigin: float
    distanceSourceDetector: float
    distanceUnit: NotRequired[str]
    pixelSizePost: float
    angles: np.ndarray


class _Struct(TypedDict):
    sinogram: np.ndarray
    parameters: _Parameters


def recognises(path: Path) -> bool:
    """Whether the file holds such a struct."""
    return bool(_structs(path))


def read(path: Path) -> Scan:
    """A fan-beam scan of one detector row. The sinogram holds line integrals already."""
    structs = _structs(path)
    if len(structs) != 1:
        raise ValueError(f"it should hold one struct with 'sinogram' and 'parameters', and holds {len(structs)}")
    sinogram, parameters = structs[0]["sinogram"], structs[0]["parameters"]
    if np.ndim(sinogram) > 2:
        raise ValueError(f"only 2D sinograms are supported, and this one has shape {np.shape(sinogram)}")
    unit = parameters.get("distanceUnit", "mm")
    if unit != "mm":
        raise ValueError(f"its distances are in {unit!r}, and mm are expected")
    images = np.atleast_2d(sinogram)[:, None]
    geometry = ConeBeam(
        source_origin=parameters["distanceSourceOrigin"],
        source_detector=parameters["distanceSourceDetector"],
        detector_shape=images.shape[1:],
        pixel_size=parameters["pixelSizePost"],  # `pixelSize` is that of the unbinned panel
        angles=np.atleast_1d(parameters["angles"]),
    )
    return Scan(images, geometry)


def _structs(path: Path) -> list[_Struct]:
    from scipy.io import loadmat

    values = loadmat(path, simplify_cells=True).values()
    return [value for value in values if _is_struct(value)]


def _is_struct(value: object) -> TypeGuard[_Struct]:
    return isinstance(value, dict) and {"sinogram", "parameters"} <= value.keys()
