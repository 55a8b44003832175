"""STL, OBJ and PLY meshes."""

from pathlib import Path

import numpy as np

from ..data import Mesh


def recognises(path: Path) -> bool:
    return bool(len(read(path).faces))


def read(path: Path) -> Mesh:
    import trimesh

    mesh = trimesh.load_mesh(path, file_type=path.suffix.lower()[1:], skip_materials=True)
    if not len(getattr(mesh, "faces", ())):
        raise ValueError("it holds no triangles, or is cut short")
    mesh = trimesh.Trimesh(mesh.vertices, mesh.faces)  # without the seams of a texture
    if not mesh.is_winding_consistent:
        trimesh.repair.fix_winding(mesh)
    return Mesh(np.array(mesh.vertices[:, ::-1]), np.array(mesh.faces))
