"""The container of Zeiss Xradia's files: an OLE compound file of little-endian streams."""

import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...data.lazy import Lazy
from ...geometry import MAX_VIEWS
from ...geometry.grid import Floats

_TYPES = {3: "u1", 4: "<i2", 5: "<u2", 10: "<f4"}


class Container:
    """Opened once, because that reads the whole allocation table; a copy on another machine opens it again."""

    def __init__(self, path: Path) -> None:
        import olefile

        self.path, self._lock, self._file = path, threading.Lock(), olefile.OleFileIO(str(path))
        weakref.finalize(self, self._file.close)
        self.image_shape = (self.count("ImageInfo/ImageHeight"), self.count("ImageInfo/ImageWidth"))

    def has(self, name: str) -> bool:
        """Whether there is such a stream, with something in it."""
        return self._file.exists(name) and self._file.get_size(name) > 0

    def values(self, name: str, kind: str | np.dtype) -> np.ndarray:
        """The stream `name` as an array of this `kind`."""
        if not self.has(name):
            raise ValueError(f"{self.path.name} lacks {name}")
        with self._lock:
            content = self._file.openstream(name).read()
        if len(content) != self._file.get_size(name):
            raise ValueError(f"{name} of {self.path.name} is cut short")
        return np.frombuffer(content, kind)

    def numbers(self, name: str, count: int, default: float | None = None) -> Floats:
        """The first `count` floats of a stream. Without a `default` it must be there."""
        if default is not None and not self.has(name):
            return np.full(count, default, float)
        numbers = self.values(name, "<f4")[:count]
        if len(numbers) < count or not np.isfinite(numbers).all():
            raise ValueError(f"{name} should hold {count} finite numbers")
        return numbers.astype(float)

    def number(self, name: str, default: float | None = None) -> float:
        """The first float of a stream."""
        return float(self.numbers(name, 1, default)[0])

    def integer(self, name: str, default: int | None = None) -> int:
        """The first whole number of a stream."""
        return default if default is not None and not self.has(name) else int(self.values(name, "<u4")[0])

    def count(self, name: str) -> int:
        """That as a number of images or pixels."""
        count = self.integer(name)
        if not 1 <= count <= MAX_VIEWS:
            raise ValueError(f"{name} must be from 1 to {MAX_VIEWS}, and is {count}")
        return count

    def data_type(self, storage: str = "ImageInfo") -> np.dtype:
        """Of the images that `storage` describes. References may have another than the views."""
        code = self.integer(f"{storage}/DataType", self.integer("ImageInfo/DataType"))
        if code not in _TYPES:
            raise ValueError(f"its data type {code} is none of 3 (uint8), 4 (int16), 5 (uint16) and 10 (float32)")
        return np.dtype(_TYPES[code])

    def images(self, count: int) -> Lazy:
        """The first `count` views or slices, which are kept in hundreds."""
        names = [f"ImageData{index // 100 + 1}/Image{index + 1}" for index in range(count)]
        return self.stack(names, self.data_type())

    def stack(self, names: Sequence[str], kind: np.dtype) -> Lazy:
        """One image from each of these streams."""
        rows, columns = self.image_shape
        for name in names:
            if not self.has(name) or self._file.get_size(name) != rows * columns * kind.itemsize:
                raise ValueError(f"{self.path.name} lacks {name} with {rows} × {columns} pixels of {kind}")

        def read(index: int, part: slice) -> np.ndarray:
            return self.values(names[index], kind).reshape(rows, columns)[part]

        read(len(names) - 1, slice(1))  # a truncated file fails now, and not in mid-reconstruction
        return Lazy((len(names), rows, columns), read)

    def __reduce__(self) -> tuple[type["Container"], tuple[Path]]:
        return Container, (self.path,)
