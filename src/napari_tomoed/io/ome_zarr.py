"""OME-Zarr. We write version 0.5, with our record among the group's attributes, and read 0.4 too."""

from pathlib import Path
from typing import Any

import numpy as np

from ..data import Scan, Volume
from ..data.lazy import EAGER_IF_PACKED, Lazy
from ..parameters.units import NO_SPACING, millimetres
from ..progress import Progress, Steps
from . import records

SLAB = 8  # slices to a chunk


def is_store(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup"))


def recognises(path: Path) -> bool:
    attributes, array, _ = _open(path)
    return sum(length > 1 for length in array.shape) == 3 or records.KEY in attributes


def read(path: Path) -> Volume | Scan:
    attributes, array, scales = _open(path)
    if any(length > 1 for length in array.shape[:-3]) or array.ndim < 3:
        raise ValueError(f"it should hold one volume, and has shape {array.shape}")
    leading = (0,) * (array.ndim - 3)
    values: Any = Lazy(array.shape[-3:], lambda index, rows: array[(*leading, index, rows)])
    values = array[leading] if values.size <= EAGER_IF_PACKED else values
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
    return (
        Volume(values, sides * np.array(units)) if all(units) else Volume(values, sides / sides.min()).noted(NO_SPACING)
    )


def write(data: Volume | Scan, path: Path) -> Steps[None]:
    array = create(data, path)
    for first in range(0, len(data.data), array.chunks[0]):
        yield Progress("Writing", first / len(data.data))
        array[first : first + array.chunks[0]] = data.data[first : first + array.chunks[0]]


def create(data: Volume | Scan, path: Path) -> Any:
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


def _open(path: Path) -> tuple[dict[str, Any], Any, dict[str, Any]]:
    import zarr

    group = zarr.open_group(path, mode="r")
    attributes: Any = dict(group.attrs)
    scales = attributes.get("ome", attributes)["multiscales"][0]
    return attributes, group[scales["datasets"][0]["path"]], scales
