"""STL, binary or as text. Text may hold several named solids."""

import io
import re
from pathlib import Path

import numpy as np

from .bodies import Bodies, mesh_from

_HEADER, _FACET = 84, 50  # bytes


def read(path: Path) -> Bodies:
    """A binary file is known by its length, since many start with the word `solid` too."""
    from trimesh.exchange.stl import load_stl_binary

    data = path.read_bytes()
    count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    size = _HEADER + _FACET * count
    if count and 0 <= len(data) - size < _FACET:  # some programs pad the end
        found = load_stl_binary(io.BytesIO(data[:size]))
        with np.errstate(invalid="ignore"):
            return [("", mesh_from(found["vertices"].astype(float), found["faces"]))]
    if b"\0" in data[:_HEADER] and b"facet" not in data[:1000].lower():
        raise ValueError(f"it is cut short or is no STL: its header gives {count} triangles, for {len(data)} bytes")
    return _solids("\n" + path.read_text("utf-8-sig", errors="replace"))


def _solids(text: str) -> Bodies:
    """Every facet is accounted for, where trimesh would pass over a solid that is cut short."""
    before, *parts = re.split(r"(?i)\n[ \t]*solid(.*)", text)
    if "vertex" in before.lower():
        raise ValueError("it has facets before its first line with 'solid'")
    bodies = []
    for name, block in zip(parts[::2], parts[1::2], strict=True):
        facets, end, rest = block.lower().partition("endsolid")
        if not end or "vertex" in rest.partition("\n")[2]:
            raise ValueError("it is cut short or damaged: its facets must lie between 'solid' and 'endsolid'")
        corners = re.findall(r"vertex\s(.*)", facets)
        if len(corners) != 3 * facets.count("endloop"):
            raise ValueError("it has a facet without exactly three vertices")
        if corners:
            xyz = np.loadtxt(corners, ndmin=2, comments=None).reshape(len(corners), 3)
            bodies.append((name.strip(), mesh_from(xyz, np.arange(len(xyz)).reshape(-1, 3))))
    return bodies
