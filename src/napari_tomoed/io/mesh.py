"""STL, OBJ and PLY meshes."""

from pathlib import Path

import numpy as np

from ..data import Mesh


def recognises(path: Path) -> bool:
    """Whether the file has triangles, as opposed to points alone."""
    return bool(len(read(path).faces))


def read(path: Path) -> Mesh:
    """The triangles, all wound the same way."""
    import trimesh

    mesh = trimesh.load_mesh(path, file_type=path.suffix.lower()[1:], skip_materials=True)
    if not isinstance(mesh, trimesh.Trimesh) or not len(mesh.faces):
        raise ValueError("it holds no triangles, or is cut short")
    mesh = trimesh.Trimesh(mesh.vertices, mesh.faces)  # without the seams of a texture
    if not mesh.is_winding_consistent:
        trimesh.repair.fix_winding(mesh)
    return Mesh(np.array(mesh.vertices[:, ::-1]), np.array(mesh.faces))
