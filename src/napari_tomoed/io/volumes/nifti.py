"""NIfTI-1 and NIfTI-2, through nibabel."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from ...data import Volume
from ...data.lazy import EAGER_IF_PACKED, Lazy
from ...geometry.grid import Floats
from ...parameters import checks
from ..several import Several
from ..stamps import watched
from .axes import each_volume, placed, require_bytes

if TYPE_CHECKING:
    from nibabel import Nifti1Header, Nifti1Image
    from nibabel.arrayproxy import ArrayProxy

_MILLIMETRES = {1: 1e3, 3: 1e-3}  # by the lowest three bits of `xyzt_units`; all else means mm
_FROM_RAS = np.diag([-1, -1, 1])  # NIfTI's x grows to the right, and its y to the front
_NOT_FINITE = "values that are NaN or infinite were taken as 0"


def recognises(path: Path) -> bool:
    """Whether the image has three dimensions or more."""
    return len(_open(path).shape) >= 3


def read(path: Path) -> Several:
    """A volume for each time point and component, with the file's slope and intercept applied."""
    image = _open(path)
    shape, stored = image.shape, image.get_data_dtype()
    if len(shape) < 3 or min(shape) < 1:
        raise ValueError(f"it should hold a volume, and has shape {shape[::-1]}")
    if stored.kind not in "uif":
        raise ValueError(f"it must hold real numbers, not colours or complex ones, and has {stored}")
    is_packed = path.suffix.lower() == ".gz"
    if not is_packed:
        require_bytes(
            path.stat().st_size - cast("ArrayProxy", image.dataobj).offset, math.prod(shape) * stored.itemsize
        )
    steps = _steps(image.header)

    def volume(indices: tuple[int, ...]) -> Volume:
        def read_rows(index: int, rows: slice) -> np.ndarray:
            return _finite(image.dataobj[(slice(None), rows, index, *indices)].T)

        if not is_packed and math.prod(shape[:3]) > EAGER_IF_PACKED:
            found = placed(watched(Lazy(shape[2::-1], read_rows), path), steps)
            return found.noted(f"any {_NOT_FINITE}") if stored.kind == "f" else found
        checks.require_memory(16 * math.prod(shape[:3]), f"a volume of {shape[2::-1]}")
        values = image.dataobj[(..., *indices)].T
        return placed(values, steps) if np.isfinite(values).all() else placed(_finite(values), steps).noted(_NOT_FINITE)

    return each_volume([("component" if axis else "time", length) for axis, length in enumerate(shape[3:])], volume)


def _open(path: Path) -> "Nifti1Image":
    import nibabel

    image = nibabel.load(path, mmap=False)
    if not isinstance(image, nibabel.Nifti1Image):  # of which NIfTI-2 is a kind
        raise ValueError("it holds no NIfTI volume")
    return image


def _steps(header: "Nifti1Header") -> Floats:
    """From the sform, or else the qform. A file with neither stays as it is stored."""
    unit = _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)
    if header["sform_code"] or header["qform_code"]:
        return unit * _FROM_RAS @ header.get_best_affine()[:3, :3]
    return unit * np.diag(header.get_zooms()[:3]).astype(float)


def _finite(values: np.ndarray) -> np.ndarray:
    """NaN marks what lies outside a mask."""
    return np.nan_to_num(values, posinf=0, neginf=0)
