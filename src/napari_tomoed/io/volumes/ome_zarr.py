"""OME-Zarr. We write version 0.5, with our record among the group's attributes, and read 0.4 to 0.6 and plain Zarr."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...data import Scan, Volume
from ...data.lazy import EAGER_IF_PACKED, Lazy
from ...progress import Progress, Steps
from .. import records
from ..records import Record
from ..several import Several
from ..stamps import watched
from .axes import each_volume, placed
from .ome_axes import Axes, axes_of

if TYPE_CHECKING:
    from zarr import Array

SLAB = 8  # slices to a chunk

type Image = tuple[Path, Record]  # the folder of the finest level, and the JSON that describes the levels


def is_store(path: Path) -> bool:
    """Whether `path` is a Zarr folder, of version 2 or 3."""
    return _marker(path) is not None


def holds_our_volume(path: Path) -> bool:
    """Whether we wrote this store, and for a volume."""
    with suppress(Exception):  # Zarr fails in many ways on what is not such a store
        return "geometry" not in _attributes(path)[records.KEY]
    return False


def recognises(path: Path) -> bool:
    """Whether the store is ours, or its first image has three axes longer than one."""
    _, (folder, _) = next(_images(path, path))
    return sum(length > 1 for length in _array(folder).shape) == 3 or records.KEY in _attributes(path)


def read(path: Path) -> Volume | Scan | Several:
    """What we stored, or else the finest level of each image, time point and channel."""
    if records.KEY in _attributes(path):
        return read_ours(path)
    images = dict(_images(path, path))
    openers = {}
    for image_name, (folder, levels) in images.items():
        array = _array(folder)
        if array.ndim < 3 and len(images) > 1:
            continue  # a table or a photograph beside the volumes
        axes = axes_of(levels, array.shape)
        volumes = each_volume(axes.others, partial(_volume, path, array, axes)).openers
        for name, opener in volumes.items():
            openers[", ".join([image_name] * (len(images) > 1) + [name] * (len(volumes) > 1))] = opener
    if not openers:
        raise ValueError("it holds no volume")
    return Several("volumes", openers)


def read_ours(path: Path) -> Volume | Scan:
    """What `write` stored."""
    array = _array(path / "0")
    if array.nchunks_initialized < array.nchunks:  # Zarr would fill in zeros
        raise ValueError(f"{array.nchunks - array.nchunks_initialized} of its {array.nchunks} chunks are missing")
    return records.restored(_values(path, array, [slice(None)] * 3), _attributes(path)[records.KEY])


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
    """The file that makes a folder a group or an array."""
    return next((path / name for name in ("zarr.json", ".zgroup", ".zarray") if (path / name).is_file()), None)


def _attributes(path: Path) -> Record:
    import zarr

    return dict(zarr.open(path, mode="r").attrs)


def _array(path: Path) -> "Array":
    import zarr

    return zarr.open_array(path, mode="r")


def _images(store: Path, path: Path) -> Iterator[tuple[str, Image]]:
    """By name, at any depth: converters, plates and labels all nest their images in groups."""
    import zarr

    node, name = zarr.open(path, mode="r"), path.relative_to(store).as_posix()
    if isinstance(node, zarr.Array):
        yield name, (path, {})
        return
    attributes: Record = dict(node.attrs)
    pyramids = attributes.get("ome", attributes).get("multiscales", [])
    for number, levels in enumerate(pyramids, 1):
        own = (levels.get("name") or "image") if path == store else name
        yield own if number == 1 else f"{own} ({number})", (path / levels["datasets"][0]["path"], levels)
    children = [path / "labels"] if pyramids else sorted(path.iterdir(), key=lambda child: (len(child.name), child))
    for child in filter(is_store, children):
        yield from _images(store, child)


def _volume(store: Path, array: "Array", axes: Axes, indices: tuple[int, ...]) -> Volume:
    others = iter(indices)
    key = [slice(None) if axis in axes.spatial else next(others) for axis in range(array.ndim)]
    order = tuple(np.argsort(np.argsort(axes.spatial)).tolist())
    return placed(_values(store, array, key, order), np.flip(axes.steps), in_mm=axes.in_mm).noted(*axes.notes)


def _values(
    store: Path, array: "Array", key: list[int | slice], order: tuple[int, ...] = (0, 1, 2)
) -> Lazy | np.ndarray:
    """The three axes that `key` leaves whole, in this order."""
    whole = [axis for axis, part in enumerate(key) if isinstance(part, slice)]
    z, y, x = (whole[place] for place in order)

    def block(slices: slice, rows: slice) -> np.ndarray:
        parts = tuple({z: slices, y: rows}.get(axis, part) for axis, part in enumerate(key))
        return np.transpose(np.asarray(array[parts]), order)

    lazy = Lazy(
        (array.shape[z], array.shape[y], array.shape[x]), lambda index, rows: block(slice(index, index + 1), rows)[0]
    )
    return block(slice(None), slice(None)) if lazy.size <= EAGER_IF_PACKED else watched(lazy, _marker(store) or store)
