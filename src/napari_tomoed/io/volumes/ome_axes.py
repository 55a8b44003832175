"""What an OME-Zarr image's metadata say of its axes. Version 0.6 moved them into named coordinate systems."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...geometry.grid import Floats
from ...parameters.units import millimetres
from ..records import Record

_WORDS = {"t": "time", "c": "channel"}


@dataclass(frozen=True, eq=False)
class Axes:
    """The axes of the finest level."""

    spatial: list[int]  # which are z, y and x
    others: list[tuple[str, int]]  # the names and lengths of the rest
    steps: Floats  # a column for each spatial axis, in (z, y, x)
    in_mm: bool
    notes: tuple[str, ...]


def axes_of(levels: Record, shape: tuple[int, ...]) -> Axes:
    """From one entry of `multiscales`, which is empty for a plain array."""
    finest = levels["datasets"][0] if levels else {}
    changes = list(finest.get("coordinateTransformations") or [])
    for change in levels.get("coordinateTransformations") or []:
        # Each that starts where the last one ended; the others lead to further coordinate systems.
        if not changes or _system(change, "input") == _system(changes[-1], "output"):
            changes.append(change)

    matrix, skipped = np.eye(len(shape)), []
    for change in _flattened(changes):
        linear = _linear_part(change, len(shape))
        if linear is None:
            skipped.append(f"its transformation of type {change['type']} was not applied")
        else:
            matrix = linear @ matrix

    axes = _described(levels, _system(changes[-1], "output") if changes else None, len(shape))
    names = [axis["name"].lower() for axis in axes]
    spatial = [number for number, axis in enumerate(axes) if axis.get("type") == "space"]
    if set("zyx") <= set(names):
        spatial = [names.index(name) for name in "zyx"]
    if len(spatial) != 3:
        raise ValueError(f"it should hold a volume, and has the axes {', '.join(names)} with shape {shape}")
    others = [(_WORDS.get(name, name), shape[axis]) for axis, name in enumerate(names) if axis not in spatial]
    units = [millimetres(axes[axis].get("unit", "")) for axis in spatial]
    steps = matrix[np.ix_(spatial, spatial)]
    return Axes(spatial, others, np.diag(np.array(units)) @ steps if all(units) else steps, all(units), tuple(skipped))


def _system(change: Record, end: str) -> str | None:
    """The name of the coordinate system at one end of a transformation; None before version 0.6."""
    system = change.get(end)
    return system.get("name") if isinstance(system, dict) else system


def _described(levels: Record, system: str | None, count: int) -> list[Record]:
    """The name, type and unit of each axis. The earliest versions have only names, or only a fixed order."""
    systems = {one["name"]: one["axes"] for one in levels.get("coordinateSystems", [])}
    axes = systems.get(system) or next(iter(systems.values()), None) or levels.get("axes") or "tczyx"[-count:]
    if len(axes) != count:
        raise ValueError(f"it describes {len(axes)} axes, and its array has {count}")
    return [axis if isinstance(axis, dict) else {"name": axis} for axis in axes]


def _flattened(changes: list[Record]) -> Iterator[Record]:
    for change in changes:
        yield from _flattened(change["transformations"]) if change["type"] == "sequence" else [change]


def _linear_part(change: Record, count: int) -> Floats | None:
    """None for a warp, or for a matrix that is kept outside the metadata."""
    kind = change["type"]
    if kind in ("identity", "translation"):
        return np.eye(count)
    if kind == "scale" and kind in change:
        return np.diag(np.array(change[kind], float))
    if kind in ("affine", "rotation") and kind in change:
        return np.array(change[kind], float)[:count, :count]
    if kind == "mapAxis":
        return np.eye(count)[change[kind]]
    return None
