"""In processes of their own: bounds checking, limits under a cap on memory, a read-only install, and clashes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import napari_tomoed as ted

BOUNDED = """
import numpy as np, pytest
import napari_tomoed as ted
from napari_tomoed.projection.cpu.simd import load, store
from napari_tomoed.projection.cpu.threads import serial
import numba
with pytest.raises(IndexError):  # the check is on, for vectors too
    numba.njit(lambda a: store(a, 0, load(a, 1)))(np.zeros(8, np.float32))

# An exception inside a parallel loop is lost, so run the same loops on one thread.
import napari_tomoed.projection.cpu.threads as threads
threads.parallel = serial
rng = np.random.default_rng(0)
for _ in range(150):
    grid = ted.Grid(rng.integers(1, (rng.choice([5, 40]), 40, 40)), rng.uniform(0.3, 3, 3))
    near = np.hypot(*grid.corners()[0, 1:]) * rng.choice([1.02, 1.5, 20])
    geometry = ted.ConeBeam(
        source_origin=near, source_detector=2 * near, detector_shape=rng.integers(1, 50, 2),
        pixel_size=rng.uniform(0.4, 6, 2), angles=rng.uniform(0, 360, 3), detector_roll=rng.choice([0, 0, 25]),
    )
    scan = ted.simulate(ted.Volume.on(grid, rng.random(grid.shape)), geometry, backend="cpu")
    ted.reconstruct(scan, "fdk", backend="cpu")
    ted.reconstruct(scan, alpha=1, iterations=2, backend="cpu")
    ted.reconstruct(scan, "smoothed-tv", alpha=1, iterations=1, backend="cpu")
"""

CAPPED = """
import resource, numpy as np, pytest, torch
import napari_tomoed as ted
from napari_tomoed.reconstruction import methods
from napari_tomoed.design import plan
import psutil
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
part, huge = ted.Volume(np.ones((4, 4, 4))), ted.Grid((9000,) * 3, 1e-4)
scan = ted.simulate(part, ted.scanner_for(part.grid, 4), backend="cpu")
for job in [
    lambda: ted.reconstruct(scan, grid=huge, backend="cpu"),
    lambda: ted.reconstruct(scan, "fdk", huge, backend="cpu"),
    lambda: ted.simulate(part, scan.geometry, refine=3000),
    lambda: ted.simulate(part, ted.scanner_for(part.grid, 90_000, detector_shape=(30_000, 30_000))),
    lambda: ted.scanner_for(part.grid, 10**10),
    lambda: ted.shepp_logan(9000),
    lambda: ted.design_angles(part, ted.scanner_for(part.grid, 6000)),
]:
    with pytest.raises(ValueError, match="would fit|limit"):
        job()
"""

READ_ONLY = """
import os, numpy as np, napari_tomoed as ted
assert ted.__file__.startswith(os.environ["PYTHONPATH"])
beam = ted.ParallelBeam(detector_shape=(1, 3), pixel_size=1, angles=[0])
assert np.allclose(ted.simulate(np.ones((1, 9, 9)), beam, backend="cpu").data, 9)
"""

BESIDE_A_CANVAS = """
import sys, napari, numpy as np, napari_tomoed as ted
viewer, part = napari.Viewer(), ted.Volume(np.ones((1, 9, 9)))
ted.show(part, viewer)
viewer.screenshot()
scan = ted.simulate(part, ted.scanner_for(part.grid, 3), backend="cpu")
ted.reconstruct(scan, lambda x: x.square().sum(), alpha=1, iterations=2, backend="cpu")
from napari_tomoed.projection.backends import load_triton
load_triton()
assert "triton" in sys.modules
"""


def run(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_no_kernel_leaves_its_arrays(tmp_path):
    run(BOUNDED, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_input_past_the_limits_is_refused_without_allocating():
    run(CAPPED)


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache lies elsewhere")
@pytest.mark.parametrize("home_is_writable", [True, False])
def test_a_read_only_install_works(tmp_path, home_is_writable):
    """Permissions do not bind root, so a file stands where each cache folder would be made."""
    package, home = tmp_path / "napari_tomoed", tmp_path / "home"
    shutil.copytree(Path(ted.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    home.mkdir() if home_is_writable else home.touch()
    run(READ_ONLY, PYTHONPATH=str(tmp_path), XDG_CACHE_HOME=str(home), NUMBA_CACHE_DIR="")
    assert any(tmp_path.rglob("*.nbi")) == home_is_writable


@pytest.mark.skipif(sys.platform != "linux", reason="the clash is with Mesa")
def test_a_users_prior_and_triton_load_beside_naparis_canvas():
    run(BESIDE_A_CANVAS)
