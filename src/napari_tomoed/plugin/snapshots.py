"""Layers as they were at one moment, so that a job is safe from what the user does next."""

import copy
import math
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil
from napari.layers import Layer, Surface
from napari.utils.transforms import Affine

from ..data import Volume
from ..data.volume import Composition
from ..geometry.grid import Floats
from ..parameters.checks import GIB
from .layer_data import Settings

_SLAB = 2**23  # bytes that are copied in one go


class Snapshot:
    """Stands in for a layer wherever `data.layers` takes one. It is made from what napari gives to writers."""

    def __init__(self, data: Any, attributes: Settings) -> None:
        self.data = data
        self.name: str = attributes["name"]
        self.metadata: dict[str, Any] = dict(attributes["metadata"])
        self.units = tuple(attributes["units"])
        self.scale: Floats = np.array(attributes["scale"])
        self.translate: Floats = np.array(attributes["translate"])
        self.rotate: Floats = np.array(attributes["rotate"])
        self.shear: Floats = np.array(attributes["shear"])
        self.affine = Affine(affine_matrix=np.array(attributes["affine"]))
        self.ndim = len(self.scale)
        self.rgb: bool = attributes.get("rgb", False)
        self.multiscale: bool = attributes.get("multiscale", False)


class SurfaceSnapshot(Snapshot):
    """Stands in for a Surface layer."""

    def __init__(self, vertices: Floats, faces: np.ndarray, attributes: Settings) -> None:
        super().__init__((vertices, faces), attributes)
        self.vertices, self.faces = vertices, faces


class Copier:
    """Takes the snapshots for one job: `take` each layer, and then `fill` their arrays.

    An array is copied once, however many layers hold it. Data on disk is not copied, and so not protected.
    """

    def __init__(self) -> None:
        self._snapshots: dict[Layer, Snapshot] = {}
        self._copies: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # source and target, by the source's id

    def take(self, layer: Layer) -> Snapshot:
        """The layer's snapshot, with room for its arrays. Raises ValueError if they do not fit into memory."""
        if layer not in self._snapshots:
            try:
                self._snapshots[layer] = self._snapshot(layer)
            except MemoryError as error:
                raise ValueError(
                    f"A job works on a copy of its layers, and there is no room for {layer.name!r}: {error}. "
                    "Delete other layers, or save this one as .zarr and open that: data on disk is not copied."
                ) from None
        return self._snapshots[layer]

    def fill(self) -> Iterator[float]:
        """Copy the values slab by slab, and yield the share that is done."""
        done, total = 0, self._reserved()
        for source, target in self._copies.values():
            count = max(1, math.ceil(source.nbytes / _SLAB))
            for old, new in zip(_slabs(source, count), _slabs(target, count), strict=True):
                np.copyto(new, old)
                done += new.nbytes
                yield done / max(total, 1)

    def _snapshot(self, layer: Layer) -> Snapshot:
        data, attributes, _ = layer.as_layer_data_tuple()
        attributes["metadata"] = {key: self._entry(value) for key, value in layer.metadata.items()}
        if isinstance(layer, Surface):
            return SurfaceSnapshot(self._array(layer.vertices), self._array(layer.faces), attributes)
        if attributes.get("multiscale"):  # only the finest level is ever read
            return Snapshot([self._data(data[0])], attributes)
        return Snapshot(self._data(data), attributes)

    def _entry(self, value: object) -> object:
        """Of the metadata. Geometries, grids and designs cannot be changed, and need no copy."""
        if isinstance(value, Volume):  # a scan's part may share its array with a layer
            volume = copy.copy(value)
            volume.data = self._data(value.data)
            volume.composition = value.composition and value.composition.mapped(self._data)
            return volume
        if isinstance(value, Composition):
            return value.mapped(self._data)
        if isinstance(value, np.ndarray):
            return self._array(value)
        return list(value) if isinstance(value, list) else value

    def _data(self, data: Any) -> Any:
        """Of any array library that napari accepts."""
        if isinstance(data, np.ndarray):
            return self._array(data)
        if hasattr(data, "__dask_graph__"):  # an assignment changes the graph, and this copies only that
            return data.copy()
        if hasattr(data, "detach"):  # a tensor
            return self._array((data.float() if data.is_floating_point() else data).detach().cpu().numpy())
        return data

    def _array(self, array: np.ndarray) -> np.ndarray:
        if _is_mapped(array):
            return array
        if id(array) not in self._copies:
            needed, free = self._reserved() + array.nbytes, psutil.virtual_memory().available
            if needed > free:
                raise MemoryError(f"that takes {needed / GIB:.1f} GiB, and {free / GIB:.1f} GiB is free")
            self._copies[id(array)] = array, np.empty_like(array, subok=False)
        return self._copies[id(array)][1]

    def _reserved(self) -> int:
        return sum(target.nbytes for _, target in self._copies.values())


def _slabs(array: np.ndarray, count: int) -> list[np.ndarray]:
    return np.array_split(np.atleast_1d(array.squeeze()), count)


def _is_mapped(array: object) -> bool:
    """Whether this is a file's memory map, or a view of one."""
    return _is_mapped(array.base) if isinstance(array, np.ndarray) else isinstance(array, mmap.mmap)
