"""NRRD, for Slicer and ITK. SimpleITK's writer needs the whole volume in memory, so we write the header."""

import json
import re
from pathlib import Path

import numpy as np

from ...data import Volume
from ...progress import Steps
from .. import records
from .encoding import Encoding

_UNESCAPED = {"\\\\": "\\u005c", "\\n": "\\u000a"}  # NRRD has these two escapes too, and only some readers undo them


def write(volume: Volume, path: Path, encoding: Encoding) -> Steps[None]:
    """Make a new file at `path`."""
    grid = volume.grid
    record = re.sub(r"\\[\\n]", lambda escape: _UNESCAPED[escape[0]], json.dumps(records.record_of(volume)))
    lines = [
        "NRRD0004",
        f"type: {'unsigned short' if encoding.scale else 'float'}",
        "dimension: 3",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, grid.shape[::-1]))}",
        f"space directions: {' '.join(map(_vector, np.diag(grid.voxel_size[::-1])))}",
        "kinds: domain domain domain",
        "endian: little",
        "encoding: raw",
        'space units: "mm" "mm" "mm"',
        f"space origin: {_vector(grid.origin[::-1])}",
        f"{records.KEY}:={record}",
    ]
    if encoding.scale:
        lines += [f"value_scale:={encoding.scale.scale!r}", f"value_offset:={encoding.scale.offset!r}"]
    with path.open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode("ascii"))
        yield from encoding.each_image(volume.data, lambda image: file.write(image.data))


def _vector(numbers: np.ndarray) -> str:
    return f"({','.join(map(repr, numbers.tolist()))})"
