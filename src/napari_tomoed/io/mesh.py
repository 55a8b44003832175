"""Mesh and CAD files, whose bodies are read together or one by one."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..data import Mesh
from .cad import obj, ply, step, stl, three_mf
from .cad.bodies import Bodies
from .several import Several

_READERS: dict[str, Callable[[Path], Bodies]] = {
    ".stl": stl.read,
    ".obj": obj.read,
    ".ply": ply.read,
    ".3mf": three_mf.read,
    ".step": step.read,
    ".stp": step.read,
}


def recognises(path: Path) -> bool:
    """Whether the file has triangles, as opposed to points alone. STEP, slow to tessellate, goes by its start."""
    reader = _READERS[path.suffix.lower()]
    return step.recognises(path) if reader is step.read else bool(reader(path))


def read(path: Path) -> Mesh | Several:
    """The triangles as they are stored; `voxelize` makes a solid of them."""
    bodies = _READERS[path.suffix.lower()](path)
    if not bodies:
        raise ValueError("it holds no triangles, or is cut short")
    meshes = [mesh for _, mesh in bodies]
    if len(meshes) == 1:
        return _together(meshes)
    openers = {f"all {len(meshes)} bodies": partial(_together, meshes)}
    seen: Counter[str] = Counter()
    for given, mesh in bodies:
        name = stem = given or "body"
        while name in openers:
            seen[stem] += 1
            name = f"{stem} ({seen[stem] + 1})"
        openers[name] = partial(_together, [mesh])
    return Several("bodies", openers)


def _together(meshes: list[Mesh]) -> Mesh:
    """In STEP and 3MF, which state a unit, a body is a solid. In the others it may be a piece of a solid's surface."""
    whole = Mesh.joined(meshes)
    are_solids = whole.stated_unit and len(meshes) > 1
    return (whole if are_solids else replace(whole, bodies=None)).welded()
