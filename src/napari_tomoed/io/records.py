"""What we store beside the values, as JSON: the grid, the geometry, and how the data were made."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ..data import Array, Scan, Volume
from ..data.lazy import Lazy
from ..geometry import ConeBeam, Geometry, ParallelBeam
from ..geometry.grid import Grid
from ..geometry.trajectory import Trajectory

Record = dict[str, Any]  # as `json` gives it
KEY = "napari-tomoed"
VERSION = 2
_GEOMETRIES: dict[str, type[Geometry]] = {"ConeBeam": ConeBeam, "ParallelBeam": ParallelBeam, "Trajectory": Trajectory}


def check_version(record: Record) -> None:
    if record["version"] not in range(1, VERSION + 1):
        raise ValueError(
            f"it has format version {record['version']}, and this release reads up to {VERSION}: update napari-tomoed"
        )


def geometry_record(geometry: Geometry) -> Record:
    name = next(name for name, kind in _GEOMETRIES.items() if type(geometry) is kind)
    return {"type": name, **geometry.arguments()}


def geometry_from(record: Record) -> Geometry:
    return _GEOMETRIES[record["type"]].in_degrees(**{name: value for name, value in record.items() if name != "type"})


def record_of(data: Volume | Scan) -> Record:
    record = {"version": VERSION, "notes": list(data.notes)}
    if isinstance(data, Volume):
        return record | {"grid": asdict(data.grid)} | ({} if data.to_cad is None else {"to_cad": data.to_cad.tolist()})
    grid = data.known_grid and asdict(data.known_grid)
    return record | {"grid": grid, "geometry": geometry_record(data.geometry), "fidelity": data.fidelity}


def restored(values: Array | Lazy, record: Record) -> Volume | Scan:
    check_version(record)
    grid = record["grid"] and Grid(**record["grid"])
    if "geometry" not in record:
        volume = Volume.on(grid, values)
        volume.to_cad = np.reshape(record["to_cad"], (4, 4)).astype(float) if "to_cad" in record else None
        return volume.noted(*record["notes"])
    scan = Scan(values, geometry_from(record["geometry"]), grid)
    scan.fidelity = record.get("fidelity")  # version 1 has none
    return scan.noted(*record["notes"])


def spacing(data: Volume | Scan) -> tuple[float, ...]:
    """For other programs, in mm. A scan's views get its pixel height."""
    return (
        data.grid.voxel_size if isinstance(data, Volume) else (data.geometry.pixel_size[0], *data.geometry.pixel_size)
    )
