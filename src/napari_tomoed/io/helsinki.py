"""MATLAB files of the Finnish Inverse Problems Society and HelTomo: one struct with a sinogram and its parameters."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from ..data import Scan
from ..geometry import ConeBeam


def recognises(path: Path) -> bool:
    return bool(_structs(path))


def read(path: Path) -> Scan:
    if len(structs := _structs(path)) != 1:
        raise ValueError(f"it should hold one struct with 'sinogram' and 'parameters', and holds {len(structs)}")
    sinogram, parameters = structs[0]["sinogram"], structs[0]["parameters"]
    if np.ndim(sinogram) > 2:
        raise ValueError(f"only 2D sinograms are supported, and this one has shape {np.shape(sinogram)}")
    if (unit := parameters.get("distanceUnit", "mm")) != "mm":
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


def _structs(path: Path) -> list[dict[str, Any]]:
    values = loadmat(path, simplify_cells=True).values()
    return [value for value in values if isinstance(value, dict) and {"sinogram", "parameters"} <= value.keys()]
