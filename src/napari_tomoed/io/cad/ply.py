"""PLY, binary or as text."""

import re
from pathlib import Path

import numpy as np

from .bodies import Bodies, mesh_from


def read(path: Path) -> Bodies:
    import trimesh

    with path.open("rb") as file:
        header = file.read(2**16).partition(b"end_header")[0]
    counts = {name: int(count) for name, count in re.findall(rb"element\s+(\w+)\s+(\d+)", header)}
    if sum(counts.values()) > path.stat().st_size:
        raise ValueError("it is cut short: its header lists more than the file can hold")
    with np.errstate(all="ignore"):
        mesh = trimesh.load_mesh(path, file_type="ply", skip_materials=True, fix_texture=False, process=False)
    if not isinstance(mesh, trimesh.Trimesh) or not len(mesh.faces):
        return []
    if len(mesh.faces) < counts.get(b"face", 0):
        raise ValueError(f"it is cut short: it has {len(mesh.faces)} of its {counts[b'face']} faces")
    return [("", mesh_from(np.array(mesh.vertices), np.array(mesh.faces)))]
