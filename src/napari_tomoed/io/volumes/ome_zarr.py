"""OME-Zarr. We write version 0.5, with our record among the group's attributes, and read 0.4 too."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...data import Scan, Volume
from ...data.lazy import EAGER_IF_PACKED, Lazy
from ...parameters.units import NO_SPACING, millimetres
from ...progress import Progress, Steps
from .. import records
from ..stamps import watched

if TYPE_CHECKING:
    from zarr import Array

SLAB = 8  # slices to a chunk


def is_store(path: Path) -> bool:
    """Whether `path` is a Zarr folder, of version 2 or 3."""
    return _marker(path) is not None


def holds_our_volume(path: Path) -> bool:
    """Whether we wrote this store, and for a volume."""
    with suppress(Exception):  # Zarr fails in many ways on what is not such a store
        attributes, _, _ = _open(path)
        return "geometry" not in attributes[records.KEY]
    return False


def recognises(path: Path) -> bool:
    """Whether the store is ours, or has three axes longer than one."""
    attributes, array, _ = _open(path)
    return sum(length > 1 for length in array.shape) == 3 or records.KEY in attributes


def read(path: Path) -> Volume | Scan:
    """What we stored, or else the finest level as a volume."""
    attributes, array, scales = _open(path)
    if any(length > 1 for length in array.shape[:-3]) or array.ndim < 3:
        raise ValueError(f"it should hold one volume, and has shape {array.shape}")
    leading: tuple[int | slice, ...] = (0,) * (array.ndim - 3)
    lazy = Lazy(array.shape[-3:], lambda index, rows: np.asarray(array[(*leading, index, rows)]))
    values = np.asarray(array[leading]) if lazy.size <= EAGER_IF_PACKED else watched(lazy, _marker(path) or path)
    if records.KEY in attributes:
        if array.nchunks_initialized < array.nchunks:  # Zarr would fill in zeros
            raise ValueError(f"{array.nchunks - array.nchunks_initialized} of its {array.nchunks} chunks are missing")
        return records.restored(values, attributes[records.KEY])
    sides = np.ones(3)
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in scales.get("axes", "zyx")[-3:]]
    for change in (
        *scales["datasets"][0].get("coordinateTransformations", ()),
        *scales.get("coordinateTransformations", ()),
    ):
        sides *= change.get("scale", [1] * 3)[-3:]
    if [axis["name"].lower() for axis in axes] != list("zyx"):
        raise ValueError(f"its last axes should be z, y, x, and are {[axis['name'] for axis in axes]}")
    units = [millimetres(axis.get("unit", "")) for axis in axes]
    if all(units):
        return Volume(values, sides * np.array(units))
    return Volume(values, sides / sides.min()).noted(NO_SPACING)


def write(data: Volume | Scan, path: Path) -> Steps[None]:
    """Make a new store at `path`."""
    array = create(data, path)
    for first in range(0, len(data.data), array.chunks[0]):
        yield Progress("Writing", first / len(data.data))
        array[first : first + array.chunks[0]] = data.data[first : first + array.chunks[0]]


def create(data: Volume | Scan, path: Path) -> "Array":
    """The store for `data`, with its values still to be filled in."""
    import zarr

    changes = [{"type": "scale", "scale": list(records.spacing(data))}]
    if isinstance(data, Volume):
        changes.append({"type": "translation", "translation": data.grid.origin.tolist()})
    axes = [{"name": name, "type": "space", "unit": "millimeter"} for name in "zyx"]
    scales = [{"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": changes}]}]
    group = zarr.create_group(
        path, attributes={"ome": {"version": "0.5", "multiscales": scales}, records.KEY: records.record_of(data)}
    )
    chunks = np.minimum((SLAB, 256, 256) if isinstance(data, Volume) else (1, 256, 4096), data.data.shape).tolist()
    return group.create_array(
        "0",
        shape=data.data.shape,
        dtype="float32",
        chunks=tuple(chunks),
        dimension_names=tuple("zyx"),
        config={"write_empty_chunks": True},
    )


def _marker(path: Path) -> Path | None:
    """The file that makes a folder a store."""
    return next((file for file in (path / "zarr.json", path / ".zgroup") if file.is_file()), None)


def _open(path: Path) -> tuple[dict[str, Any], "Array", dict[str, Any]]:
    """The group's attributes, its finest level, and the description of its levels. The first and last are JSON."""
    import zarr

    group = zarr.open_group(path, mode="r")
    attributes: dict[str, Any] = dict(group.attrs)
    scales = attributes.get("ome", attributes)["multiscales"][0]
    finest = group[scales["datasets"][0]["path"]]
    if not isinstance(finest, zarr.Array):
        raise ValueError("its finest level is not an array")
    return attributes, finest, scales
