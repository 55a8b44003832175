"""A stack of images that is read only where it is indexed."""

import math
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..geometry.scanners import Indices
from ..parameters import checks

type Array = NDArray[np.float32]
EAGER = 2**24  # values; smaller stacks are simply loaded
EAGER_IF_PACKED = 2**26  # the same for compressed files, which are slow to read image by image


@runtime_checkable
class Sliceable(Protocol):
    """An array of any library. Each has its own types for keys and for what they give."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: Any, /) -> Any: ...


type Values = ArrayLike | Sliceable
type Key = Indices | EllipsisType


@dataclass(frozen=True, eq=False, repr=False)
class Lazy(NDArrayOperatorsMixin):
    """`read(index, rows)` gives a range of rows of one image, so a slab costs only its own rows.

    Arithmetic and reductions work as on an array, and read everything.
    """

    shape: tuple[int, ...]
    read: Callable[[int, slice], np.ndarray]
    dtype = np.dtype(np.float32)
    ndim = 3

    @classmethod
    def over(cls, stack: Sliceable) -> "Lazy":
        """Anything with three axes that can be sliced."""
        return stack if isinstance(stack, Lazy) else cls(tuple(stack.shape), lambda index, rows: stack[index, rows])

    @classmethod
    def reopening(cls, open_map: Callable[[], np.ndarray]) -> "Lazy":
        """Over a memory map that is opened for each read: one that stayed open would keep its pages resident."""
        return cls(open_map().shape, lambda index, rows: np.array(open_map()[index, rows]))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Key | tuple[Key, ...]) -> Array:
        parts = _for_each_axis(key)
        images, rows, columns = (np.arange(length)[part] for length, part in zip(self.shape, parts, strict=False))
        checks.require_memory(4 * images.size * rows.size * columns.size, f"loading images of shape {self.shape}")
        result = np.empty((images.size, *rows.shape, *columns.shape), np.float32)

        def load(place: int) -> None:
            block = np.asarray(self.read(int(images.flat[place]), slice(int(rows.min()), int(rows.max()) + 1)))
            if block.dtype.kind not in "buif":
                raise ValueError(f"images must hold real numbers, got {block.dtype}")
            wanted = block if np.array_equal(rows, np.arange(rows.min(), rows.max() + 1)) else block[rows - rows.min()]
            result[place] = wanted[..., parts[2]]

        with ThreadPoolExecutor(4) as pool:  # decoders and disks release the interpreter
            list(pool.map(load, range(images.size if result.size else 0)))
        return result.reshape(images.shape + result.shape[1:])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: object, **options: Any) -> Any:
        if any(isinstance(target, Lazy) for target in options.get("out", ())):
            raise ValueError("data that is still on disk cannot be changed in place: call .loaded() first")
        return getattr(ufunc, method)(*(one[:] if isinstance(one, Lazy) else one for one in inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name not in ("min", "max", "mean", "std", "sum", "any", "all", "astype", "ravel"):
            raise AttributeError(name)
        return lambda *arguments, **options: getattr(self[:], name)(*arguments, **options)

    def picked(self, indices: Indices) -> "Lazy":
        chosen = np.atleast_1d(np.arange(len(self))[indices])
        return Lazy((len(chosen), *self.shape[1:]), lambda index, rows: self.read(int(chosen[index]), rows))

    def cropped(self, rows: slice, columns: slice) -> "Lazy":
        kept, width = range(self.shape[1])[rows], len(range(self.shape[2])[columns])

        def read(index: int, part: slice) -> np.ndarray:
            wanted = kept[part]
            first, last = sorted((wanted[0], wanted[-1]))
            return self.read(index, slice(first, last + 1))[:: wanted.step, columns]

        return Lazy((len(self), len(kept), width), read)

    def binned(self, rows: int, columns: int) -> "Lazy":
        height, width = self.shape[1] // rows, self.shape[2] // columns

        def read(index: int, part: slice) -> Array:
            block = np.asarray(self.read(index, slice(part.start * rows, part.stop * rows)), np.float32)
            return block_means(block[:, : width * columns], (rows, columns))

        return Lazy((len(self), height, width), read)

    def mapped(self, change: Callable[[Array, int, slice], Array], halo: int = 0) -> "Lazy":
        """`change(block, index, rows)` for each read, on `halo` more rows at either end than were asked for."""

        def read(index: int, part: slice) -> Array:
            rows = slice(max(0, part.start - halo), min(self.shape[1], part.stop + halo))
            block = change(np.asarray(self.read(index, rows), np.float32), index, rows)
            return block[part.start - rows.start : part.stop - rows.start]

        return Lazy(self.shape, read)

    def upside_down(self) -> "Lazy":
        height = self.shape[1]
        return Lazy(
            self.shape, lambda index, rows: self.read(index, slice(height - rows.stop, height - rows.start))[::-1]
        )

    def loaded_if_small(self) -> "Lazy | Array":
        return self[:] if self.size <= EAGER else self

    def __repr__(self) -> str:
        return f"Lazy(shape={self.shape})"


def _for_each_axis(key: Key | tuple[Key, ...]) -> list[Key]:
    """With whole slices for an ellipsis, and for the axes that `key` leaves out."""
    parts: list[Key] = list(key) if isinstance(key, tuple) else [key]
    for place, part in enumerate(parts):
        if part is Ellipsis:
            parts[place : place + 1] = [slice(None)] * (4 - len(parts))
            break
    return parts + [slice(None)] * (3 - len(parts))


def block_means(data: Array, blocks: Collection[int]) -> Array:
    for axis, block in enumerate(blocks):
        if block > 1:
            data = np.add.reduce([data[(slice(None),) * axis + (slice(first, None, block),)] for first in range(block)])
    return data / np.float32(math.prod(blocks))
