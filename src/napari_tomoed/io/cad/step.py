"""STEP, tessellated by OpenCASCADE through cascadio."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import numpy as np

from ...data import Mesh
from ...data.mesh import Indices
from ...geometry.grid import Floats
from .bodies import Bodies, mesh_from, placed
from .glb import Face, Tessellation

# A circle gets about 126 sides, which stray from it by 0.03% of its radius. Without trimesh, cascadio loads faster.
_TESSELLATE = """
import sys
sys.modules["trimesh"] = None
import cascadio
cascadio.step_to_glb(*sys.argv[1:], tol_linear=1e-3, tol_angular=0.1, tol_relative=True, merge_primitives=False)
"""
_PATIENCE, _PATIENCE_PER_BYTE = 60, 1e-4  # seconds
_TO_MILLIMETRES = np.diag([1e3, 1e3, 1e3, 1])
_UNITS = {  # an inch is defined by a metric unit, so it comes first
    "inch": rb"CONVERSION_BASED_UNIT\s*\(\s*'(?i:inch)",
    "foot": rb"CONVERSION_BASED_UNIT\s*\(\s*'(?i:foot)",
    "mm": rb"\.MILLI\.\s*,\s*\.METRE\.",
    "cm": rb"\.CENTI\.\s*,\s*\.METRE\.",
    "µm": rb"\.MICRO\.\s*,\s*\.METRE\.",
    "m": rb"\$\s*,\s*\.METRE\.",
}


def recognises(path: Path) -> bool:
    with path.open("rb") as file:
        return b"ISO-10303-21" in file.read(4096)


def read(path: Path) -> Bodies:
    """Each solid of each part, in mm, where the assembly places it."""
    data = path.read_bytes()
    if not recognises(path) or b"END-ISO-10303-21" not in data:
        raise ValueError("it is cut short, or is no STEP file")
    for name in re.findall(rb"DOCUMENT_FILE\s*\(\s*'([^']+\.(?i:stp|step))'", data):
        other = PureWindowsPath(name.decode(errors="replace"))
        if not (path.parent / other.as_posix()).exists() and not (path.parent / other.name).exists():
            raise ValueError(f"it is an assembly of other files, and {other.name} is not beside it")
    tessellation = _tessellated(path)
    lost = len(re.findall(rb"=\s*(?:ADVANCED_FACE|FACE_SURFACE)\s*\(", data)) - tessellation.face_count()
    notes = [f"{lost} of the file's faces gave no triangles and are missing"] if lost > 0 else []
    unit = next((unit for unit, pattern in _UNITS.items() if re.search(pattern, data)), None)
    if unit is None:
        notes.append("the file states no known unit, so it was taken to be in mm")
    return [
        (name, mesh_from(*placed(xyz, triangles, matrix @ _TO_MILLIMETRES), unit or "mm", notes))
        for name, faces, matrix in tessellation.parts()
        for xyz, triangles in _solids(faces)
    ]


def _tessellated(path: Path) -> Tessellation:
    """In a process of its own, since a damaged file can make OpenCASCADE print, crash or never finish."""
    patience = _PATIENCE + _PATIENCE_PER_BYTE * path.stat().st_size
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "tessellation.glb"
        command = [sys.executable, "-P", "-c", _TESSELLATE, str(path), str(result)]
        try:
            run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=patience)
        except subprocess.TimeoutExpired:
            raise ValueError(f"it was not tessellated within {patience:.0f} s: export it as 3MF or STL") from None
        said = re.sub(r"\x1b\[[\d;]*m", "", (run.stdout + run.stderr).decode(errors="replace"))
        if "Traceback" in said:
            raise ValueError(f"cascadio, which reads STEP, failed: {said.strip().splitlines()[-1]}")
        fault = re.search(r"ERR \w+ *:? *([^*\n]+)", said)
        if run.returncode or fault or not result.exists():
            detail = f" ({fault[1].strip()})" if fault else ""
            raise ValueError(f"it is damaged or holds no shape{detail}: export it again")
        return Tessellation(result.read_bytes())


def _solids(faces: list[Face]) -> Iterator[tuple[Floats, Indices]]:
    """A part's faces come shell by shell. A shell ends where no edge is left open, and a solid's voids follow it."""
    whole = Mesh.joined([Mesh(*face) for face in faces])
    whole = Mesh(whole.vertices, whole.faces).welded()
    tails, heads = whole.faces, np.roll(whole.faces, 1, axis=1)
    tags = np.random.default_rng(0).integers(2**62, size=(2, len(whole.vertices)))
    open_edges = (tags[0, tails] * tags[1, heads] - tags[0, heads] * tags[1, tails]).sum(axis=1).cumsum()
    solids: list[Indices] = []
    for shell in filter(len, np.split(whole.faces, np.flatnonzero(open_edges == 0) + 1)):
        corners = whole.vertices[shell]
        if solids and np.linalg.det(corners - corners[0, 0]).sum() <= 0:
            solids[-1] = np.r_[solids[-1], shell]
        else:
            solids.append(shell)
    for solid in solids:
        used, triangles = np.unique(solid.ravel(), return_inverse=True)
        yield whole.vertices[used], triangles.reshape(-1, 3)
