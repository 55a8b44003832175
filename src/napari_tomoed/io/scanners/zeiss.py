"""Zeiss Xradia `.txrm`: an OLE container of little-endian streams."""

import threading
import weakref
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...data.lazy import Lazy
from ...geometry import ConeBeam, Geometry, ParallelBeam
from ...preprocessing.missing_flat import brightest
from ..raw import Images, Raw

_TYPES = {5: "<u2", 10: "<f4"}
_NO_REFERENCE = "the file has no reference image, so its brightest area stands in for the flat field"


def recognises(path: Path) -> bool:
    """Whether the file is an OLE container."""
    import olefile

    return olefile.isOleFile(str(path))


class _Container:
    """Opened once, because that reads the whole allocation table; a copy on another machine opens it again."""

    def __init__(self, path: Path) -> None:
        import olefile

        self._path, self._lock, self._file = path, threading.Lock(), olefile.OleFileIO(str(path))
        weakref.finalize(self, self._file.close)

    def values(self, name: str, kind: str, default: ArrayLike | None = None) -> np.ndarray:
        """The stream `name` as numbers of this `kind`. Without a `default` it must be there."""
        with self._lock:
            if self._file.exists(name):
                return np.frombuffer(self._file.openstream(name).read(), kind)
        if default is None:
            raise ValueError(f"it lacks {name}")
        return np.array(default, ndmin=1)

    def __reduce__(self) -> tuple:
        return _Container, (self._path,)


def read(path: Path) -> Raw:
    """A cone or parallel beam, with images that are divided by the reference and corrected for drift."""
    file = _Container(path)
    views, rows, columns, kind = (
        int(file.values(f"ImageInfo/{name}", "<u4")[0])
        for name in ("NoOfImages", "ImageHeight", "ImageWidth", "DataType")
    )
    voxel = float(file.values("ImageInfo/PixelSize", "<f4")[0]) / 1000
    angles = file.values("ImageInfo/Angles", "<f4")[:views]
    near, behind = (abs(float(file.values(f"ImageInfo/{end}toRADistance", "<f4", 1)[0])) for end in "SD")
    if file.values("ImageInfo/XrayGeometry", "<u4", 1)[0] == 1 and (near, behind) != (1, 1):
        geometry: Geometry = ConeBeam(
            source_origin=near,
            source_detector=near + behind,
            pixel_size=voxel * (near + behind) / (near or 1),
            detector_shape=(rows, columns),
            angles=angles,
        )
    else:
        geometry = ParallelBeam(pixel_size=voxel, detector_shape=(rows, columns), angles=angles)

    def image(name: str, code: int) -> np.ndarray:
        if code not in _TYPES:
            raise ValueError(f"its data type {code} is neither 5 (uint16) nor 10 (float32)")
        values = file.values(name, _TYPES[code])
        if len(values) != rows * columns:
            raise ValueError(f"{name} of {path.name} has {len(values)} pixels, and should have {rows} × {columns}")
        return values.reshape(rows, columns).astype(np.float32)

    has_flat = file.values("ReferenceData/Image", "u1", []).size

    def images() -> Images:
        from scipy import ndimage

        flat = image("ReferenceData/Image", file.values("ReferenceData/DataType", "<u4", kind)[0]) if has_flat else None
        shifts = np.transpose(
            [file.values(f"Alignment/{axis}-Shifts", "<f4", np.zeros(views))[:views] for axis in "YX"]
        )

        def read_view(index: int, part: slice) -> np.ndarray:
            counts = image(f"ImageData{index // 100 + 1}/Image{index + 1}", kind)
            if flat is not None:  # the flat belongs to the detector, so it comes before the drift correction
                counts = np.divide(counts, flat, out=np.ones_like(counts), where=flat > 0)
            if shifts[index].any():
                counts = ndimage.shift(counts, shifts[index].round(), order=0, mode="nearest")
            return counts[part]

        read_view(views - 1, slice(1))  # a truncated file fails now, and not in mid-reconstruction
        stack = Lazy((views, rows, columns), read_view)
        return Images(stack, 1.0 if has_flat else brightest(stack))

    return Raw(geometry, images, () if has_flat else (_NO_REFERENCE,))
