"""What we store beside the values, as JSON: the grid, the geometry, and how the data were made."""

from dataclasses import asdict

import numpy as np

from ..data import Array, Scan, Volume
from ..data.hardening import Hardening
from ..data.lazy import Lazy
from ..data.material import Material
from ..data.volume import Composition
from ..geometry import ConeBeam, Geometry, ParallelBeam
from ..geometry.grid import Grid
from ..geometry.trajectory import Trajectory
from .packing import Record, packed, unpacked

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
    """What is not known of a beam, of materials or of CAD coordinates is left out."""
    record = {"version": VERSION, "notes": list(data.notes)}
    known: Record = {"energy": data.energy}
    if isinstance(data, Volume):
        record |= {"grid": asdict(data.grid)}
        known |= {"to_cad": None if data.to_cad is None else data.to_cad.tolist(), "solid": data.solid}
        known |= {"materials": data.composition and _materials_record(data.composition)}
    else:
        grid = data.known_grid and asdict(data.known_grid)
        record |= {"grid": grid, "geometry": geometry_record(data.geometry), "fidelity": data.fidelity}
        known |= {"hardening": data.hardening and asdict(data.hardening), "linear": data.linear}
        known |= {"exposure": data.exposure}
    return record | {name: value for name, value in known.items() if value}


def restored(values: Array | Lazy, record: Record) -> Volume | Scan:
    check_version(record)
    grid = record["grid"] and Grid(**record["grid"])
    stack = _scan_from(values, grid, record) if "geometry" in record else _volume_from(values, grid, record)
    stack.energy = record.get("energy")
    return stack.noted(*record["notes"])


def hardening_from(record: Record) -> Hardening | None:
    return Hardening(**record["hardening"]) if record.get("hardening") else None


def _scan_from(values: Array | Lazy, grid: Grid | None, record: Record) -> Scan:
    scan = Scan(values, geometry_from(record["geometry"]), grid)
    scan.fidelity, scan.exposure = record.get("fidelity"), record.get("exposure")
    scan.hardening, scan.linear = hardening_from(record), record.get("linear", False)
    return scan


def _volume_from(values: Array | Lazy, grid: Grid, record: Record) -> Volume:
    volume = Volume.on(grid, values)
    volume.to_cad = np.reshape(record["to_cad"], (4, 4)).astype(float) if "to_cad" in record else None
    volume.solid = record.get("solid")
    if "materials" in record:
        main, *others = record["materials"]
        shares = tuple((_material_from(other), unpacked(other["shares"])) for other in others)
        volume.composition = Composition(_material_from(main), shares)
    return volume


def _materials_record(composition: Composition) -> list[Record]:
    others = [asdict(material) | {"shares": packed(shares)} for material, shares in composition.others]
    return [asdict(composition.material), *others]


def _material_from(record: Record) -> Material:
    return Material(record["name"], record["density"], tuple((number, share) for number, share in record["elements"]))


def spacing(data: Volume | Scan) -> tuple[float, ...]:
    """For other programs, in mm. A scan's views get its pixel height."""
    return (
        data.grid.voxel_size if isinstance(data, Volume) else (data.geometry.pixel_size[0], *data.geometry.pixel_size)
    )
