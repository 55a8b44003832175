"""What we store beside the values, as JSON: the grid, the geometry, and how the data were made."""

from dataclasses import asdict
from typing import Any

from ..data import Scan, Volume
from ..geometry import ConeBeam, Geometry, ParallelBeam
from ..geometry.grid import Grid
from ..geometry.trajectory import Trajectory

KEY = "napari-tomoed"
VERSION = 1
_GEOMETRIES: dict[str, Any] = {kind.__name__: kind for kind in (ConeBeam, ParallelBeam, Trajectory)}


def check_version(record: dict[str, Any]) -> None:
    if record["version"] != VERSION:
        raise ValueError(
            f"it has format version {record['version']}, and this release reads {VERSION}: update napari-tomoed"
        )


def geometry_record(geometry: Geometry) -> dict[str, Any]:
    return {"type": type(geometry).__name__, **geometry.arguments()}


def geometry_from(record: dict[str, Any]) -> Geometry:
    return _GEOMETRIES[record["type"]].in_degrees(**{name: value for name, value in record.items() if name != "type"})


def record_of(data: Volume | Scan) -> dict[str, Any]:
    record = {"version": VERSION, "notes": list(data.notes)}
    if isinstance(data, Volume):
        return record | {"grid": asdict(data.grid)}
    return record | {"grid": data.known_grid and asdict(data.known_grid), "geometry": geometry_record(data.geometry)}


def restored(values: Any, record: dict[str, Any]) -> Volume | Scan:
    check_version(record)
    grid = record["grid"] and Grid(**record["grid"])
    data = Scan(values, geometry_from(record["geometry"]), grid) if "geometry" in record else Volume.on(grid, values)
    return data.noted(*record["notes"])


def spacing(data: Volume | Scan) -> tuple[float, ...]:
    """For other programs, in mm. A scan's views get its pixel height."""
    return (
        data.grid.voxel_size if isinstance(data, Volume) else (data.geometry.pixel_size[0], *data.geometry.pixel_size)
    )
