"""MATLAB files of the Finnish Inverse Problems Society and HelTomo: structs with a sinogram and its parameters."""

from functools import partial
from pathlib import Path
from typing import NotRequired, TypedDict, TypeGuard

import numpy as np

from ...data import Scan
from ...geometry import ConeBeam
from ..several import Several
from .rehearsal import rehearse


class _Parameters(TypedDict):
    distanceSourceOrigin: float
    distanceSourceDetector: float
    distanceUnit: NotRequired[str]
    pixelSizePost: NotRequired[float]
    effectivePixelSize: NotRequired[float]
    angles: np.ndarray


class _Struct(TypedDict):
    sinogram: np.ndarray
    parameters: _Parameters


def recognises(path: Path) -> bool:
    """Whether the file holds such a struct."""
    return bool(_structs(path))


def read(path: Path) -> Several:
    """Each struct is a fan-beam scan of one detector row. Its sinogram holds line integrals already."""
    structs = _structs(path)
    if not structs:
        raise ValueError("it holds no struct with 'sinogram' and 'parameters'")
    return Several("structs", {name: partial(_scan, struct) for name, struct in structs.items()})


def _scan(struct: _Struct) -> Scan:
    sinogram, parameters = struct["sinogram"], struct["parameters"]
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
        pixel_size=_pitch(parameters),
        angles=np.atleast_1d(parameters["angles"]),
    )
    return Scan(images, geometry)


def _pitch(parameters: _Parameters) -> float:
    """HelTomo 1 gives only the size at the axis. `pixelSize` is that of the unbinned panel."""
    if "pixelSizePost" in parameters or "effectivePixelSize" not in parameters:
        return parameters["pixelSizePost"]
    return parameters["effectivePixelSize"] * parameters["distanceSourceDetector"] / parameters["distanceSourceOrigin"]


def _structs(path: Path) -> dict[str, _Struct]:
    """By their names in MATLAB, such as `CtData`, or `CtData(2)` in an array of structs."""
    rehearse("scipy.io", _variables, path)
    found: dict[str, object] = {}
    for name, value in _variables(path).items():
        if isinstance(value, list):
            found |= {f"{name}({number})": one for number, one in enumerate(value, 1)}
        else:
            found[name] = value
    return {name: value for name, value in found.items() if _is_struct(value)}


def _variables(path: Path) -> dict[str, object]:
    from scipy.io import loadmat

    return loadmat(path, simplify_cells=True)


def _is_struct(value: object) -> TypeGuard[_Struct]:
    return isinstance(value, dict) and {"sinogram", "parameters"} <= value.keys()
