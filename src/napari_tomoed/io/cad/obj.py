"""Wavefront OBJ. Its bodies are its objects, or its groups if it has one object at most."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from .bodies import Bodies, mesh_from


def read(path: Path) -> Bodies:
    """A negative index counts back from the vertices read so far; trimesh counts from the file's last."""
    points: list[list[str]] = []
    corners: dict[tuple[str, str], list[int]] = defaultdict(list)  # three to a triangle, by object and group
    thing = group = ""
    for line in path.read_text("utf-8-sig", errors="replace").replace("\\\n", " ").split("\n"):
        match line.partition("#")[0].split():
            case ["v", *numbers]:
                if len(numbers) not in (3, 4, 6, 7):  # a weight or a colour may follow
                    raise ValueError(f"a vertex needs three coordinates, and one is {line[:60]!r}")
                points.append(numbers[:3])
            case ["f", *words]:
                corners[thing, group] += _fan(words, len(points))
            case ["o", *words]:
                thing = " ".join(words)
            case ["g", *words]:
                group = " ".join(words)
            case ["surf", *_]:
                raise ValueError("it holds free-form surfaces: export it as polygons, or as STEP")
            case [word, *_] if not (word.isascii() and word.isidentifier()) and word != "\x1a" and word.strip("\0"):
                raise ValueError(f"it has a line that is no OBJ: {line[:60]!r}")

    by_object = len({thing for thing, _ in corners}) > 1
    named: dict[str, list[int]] = defaultdict(list)
    for (thing, group), indices in corners.items():
        named[thing if by_object else group] += indices
    xyz, bodies = np.array(points, dtype=float), []
    for name, indices in named.items():
        used, faces = np.unique(indices, return_inverse=True)
        if used[0] < 0 or used[-1] >= len(xyz):
            raise ValueError(f"a face names a vertex that is not among the file's {len(xyz)}")
        bodies.append((name, mesh_from(xyz[used], faces.reshape(-1, 3))))
    return bodies


def _fan(words: list[str], known: int) -> list[int]:
    """A polygon as triangles. Where it is concave they overlap with opposite windings, which cancel."""
    numbers = [int(word.partition("/")[0]) for word in words]
    polygon = [known + number if number < 0 else number - 1 for number in numbers]
    if len(polygon) == 3:
        return polygon
    if len(polygon) < 3:
        raise ValueError(f"a face needs three vertices, and one has {len(polygon)}")
    return [index for n in range(2, len(polygon)) for index in (polygon[0], polygon[n - 1], polygon[n])]
