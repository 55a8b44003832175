"""The binary glTF in which OpenCASCADE hands over a tessellation: one primitive for each face of the CAD model."""

import json
from collections.abc import Iterator

import numpy as np

from ...data.mesh import Indices
from ...geometry.grid import Floats

type Face = tuple[Floats, Indices]  # vertices as (x, y, z), and triangles
_TYPES = {5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TRIANGLES = 4


class Tessellation:
    """Lengths are in metres. The axes are CAD's own: OpenCASCADE does not turn them to glTF's y-up."""

    def __init__(self, data: bytes) -> None:
        end = 20 + int.from_bytes(data[12:16], "little")
        self._tree, self._buffer = json.loads(data[20:end]), data[end + 8 :]
        self._faces = [
            [
                (face["attributes"]["POSITION"], face["indices"])
                for face in mesh["primitives"]
                if face["mode"] == _TRIANGLES
            ]
            for mesh in self._tree.get("meshes", [])
        ]

    def face_count(self) -> int:
        """Those of a part count once, however often it is placed."""
        return len({face for faces in self._faces for face in faces})

    def parts(self) -> Iterator[tuple[str, list[Face], Floats]]:
        """The name, the faces and the matrix, which acts on rows, of each part as it is placed."""
        for node in self._tree["scenes"][0].get("nodes", []):
            yield from self._below(node, np.eye(4), "")

    def _below(self, number: int, outer: Floats, name: str) -> Iterator[tuple[str, list[Face], Floats]]:
        node = self._tree["nodes"][number]
        matrix = np.reshape(node.get("matrix", np.eye(4)), (4, 4)) @ outer
        if "mesh" in node and self._faces[node["mesh"]]:
            faces = [
                (self._rows(points).astype(float), self._rows(triangles).astype(np.intp))
                for points, triangles in self._faces[node["mesh"]]
            ]
            own = self._tree["meshes"][node["mesh"]].get("name", "")
            yield name if own in ("", "SOLID", "SHELL", "COMPOUND") else own, faces, matrix
        for child in node.get("children", []):
            yield from self._below(child, matrix, node.get("name", name))

    def _rows(self, number: int) -> Floats:
        accessor = self._tree["accessors"][number]
        start = self._tree["bufferViews"][accessor["bufferView"]].get("byteOffset", 0) + accessor.get("byteOffset", 0)
        count = accessor["count"] * (3 if accessor["type"] == "VEC3" else 1)
        return np.frombuffer(self._buffer, _TYPES[accessor["componentType"]], count, start).reshape(-1, 3)
