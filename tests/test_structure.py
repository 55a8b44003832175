"""What editors, type checkers and `help()` make of the public names, and what importing them costs."""

import ast
import inspect
import os
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import napari_tomoed as ted
from napari_tomoed.geometry.trajectory import Trajectory
from napari_tomoed.simulation.defaults import ConeSettings

ROOT = Path(__file__).parent.parent

SETTING = """
import numpy as np, torch
from napari.layers import Image, Surface
import napari_tomoed as ted
image: Image
surface: Surface
beam = ted.ConeBeam(source_origin=50, source_detector=99, detector_shape=(4, 8), pixel_size=1, angles=[0, 90])
part = ted.Volume(np.ones((4, 4, 4)), voxel_size=(1, 2, 2))
scan = ted.simulate(part, beam, ted.GaussianNoise(20))
A = ted.projector(beam, part.grid)
"""
TYPES = {
    "ted.reconstruct(scan)": r"\.Reconstruction$",
    "ted.reconstruct(scan).volume.data": r"^numpy\.ndarray.*_32Bit",
    "ted.design_angles([part], beam, 10).angles": r"^numpy\.ndarray.*float64",
    "ted.ConeBeam": r"^def \(\*, source_origin: .*detector_roll: .*\.ConeBeam$",
    "ted.ParallelBeam(detector_shape=[1, 8], pixel_size=0.5, angles=np.arange(9)).select([0])": r"\.ParallelBeam$",
    "ted.scanner_for(part.grid, pixel_size=2)": r"\.ConeBeam$",
    "ted.simulate(image, beam)": r"\.Scan$",
    "ted.voxelize(surface)": r"\.Volume$",
    "ted.as_volume(np.ones((4, 4, 4)))": r"\.Volume$",
    "ted.preview(image)": r"\.Reconstruction$",
    "A(np.ones((4, 4, 4)))": r"^numpy\.ndarray.*_32Bit",
    "A.T(torch.ones(2, 4, 8))": r"\.Tensor$",
}
MISTAKES = {
    "ted.reconstruct(scan, alhpa=1)": 'Unexpected keyword argument "alhpa"',
    "ted.ParallelBeam(detector_shape=(1, 8), pixel_size=1, angles=[0], axis_ofset=1)": 'argument "axis_ofset"',
    "ted.ConeBeam(source_origin=5, detector_shape=(1, 8), pixel_size=1, angles=[0])": 'argument "source_detector"',
    "ted.scanner_for(part.grid, pixel_sise=2)": 'Unexpected keyword argument "pixel_sise"',
    "ted.projector(beam, part.grid, 'gpu')": "incompatible type",
    "ted.prepare(part)": "incompatible type",
    "ted.reconstuct": "has no attribute",
}
SCRIPT = [*SETTING.splitlines(), *(f"reveal_type({expression})" for expression in TYPES), *MISTAKES]


@pytest.fixture(scope="module")
def remarks(tmp_path_factory):
    """What mypy says of each line of the script. It runs as for the project itself, and so shares that cache."""
    script = tmp_path_factory.mktemp("user") / "script.py"
    script.write_text("\n".join(SCRIPT))
    command = [sys.executable, "-m", "mypy", script]
    environment = os.environ | {"MYPYPATH": "src", "PYTHONUTF8": "1"}
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, encoding="utf-8")
    assert run.returncode == 1, run.stdout + run.stderr
    found = dict.fromkeys(SCRIPT, "")
    for number, remark in re.findall(r"script\.py:(\d+): (.*)", run.stdout):
        found[SCRIPT[int(number) - 1]] += remark
    return found


def test_a_type_checker_accepts_a_script_and_knows_its_types(remarks):
    assert [remarks[line] for line in SETTING.splitlines() if remarks[line]] == []
    for expression, expected in TYPES.items():
        revealed = re.fullmatch(r'note: Revealed type is "(.*)"', remarks[f"reveal_type({expression})"])
        assert revealed, remarks[f"reveal_type({expression})"]
        assert re.search(expected, revealed[1]), expression


def test_a_type_checker_finds_mistakes(remarks):
    for line, complaint in MISTAKES.items():
        assert complaint in remarks[line], line


@pytest.mark.parametrize("kind", [ted.ParallelBeam, ted.ConeBeam, Trajectory])
def test_editors_see_the_keywords_that_a_geometry_takes(kind):
    """The dataclass writes the real `__init__`; editors read the one in the source."""
    nodes = (node for base in kind.__mro__ for node in ast.walk(ast.parse(inspect.getsource(base))))
    written = next(node.args for node in nodes if isinstance(node, ast.FunctionDef) and node.name == "__init__")
    defaults = [ast.literal_eval(node) if node else inspect.Parameter.empty for node in written.kw_defaults]
    real = {name: one.default for name, one in inspect.signature(kind).parameters.items() if name != "replaced"}
    assert dict(zip((argument.arg for argument in written.kwonlyargs), defaults, strict=True)) == real


def test_editors_see_that_any_part_of_a_default_scanner_can_be_given():
    assert set(ConeSettings.__annotations__) == set(inspect.signature(ted.ConeBeam).parameters)


@pytest.mark.parametrize("name", ted.__all__)
def test_help_shows_a_signature_and_a_docstring(name):
    thing = getattr(ted, name)
    text = pydoc.render_doc(thing, renderer=pydoc.plaintext)
    assert f"{name}(" in text
    parameters = inspect.signature(thing).parameters
    assert not {"args", "kwargs"} & set(parameters), "a wrapper hides the signature"
    assert [parameter for parameter in parameters if f"{parameter}: " not in text] == []
    assert thing.__doc__, "it has no docstring"
    assert not thing.__doc__.startswith(f"{name}("), "a dataclass's default docstring only repeats the signature"
    assert thing.__doc__.splitlines()[0] in text


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("", {"numpy", "torch"}),
        ("ted.simulate, ted.voxelize, ted.prepare, ted.reconstruct", {"torch", "numba", "napari"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, unwanted):
    script = f"import sys, napari_tomoed as ted\n{code}\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not unwanted & set(loaded)
