"""The CPU kernels on random geometries with bounds checking on, and the limits under a cap on memory."""

import os
import subprocess
import sys

import pytest

BOUNDED = """
import numpy as np, pytest
import napari_tomoed as ted
from napari_tomoed.projection.simd import load, store
from napari_tomoed.projection.threads import serial
import numba
with pytest.raises(IndexError):  # the check is on, for vectors too
    numba.njit(lambda a: store(a, 0, load(a, 1)))(np.zeros(8, np.float32))

# An exception inside a parallel loop is lost, so run the same loops on one thread.
import napari_tomoed.projection.threads as threads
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
"""

CAPPED = """
import resource, numpy as np, pytest, torch
import napari_tomoed as ted
from napari_tomoed.reconstruction import methods
from napari_tomoed.design import designing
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


def run(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_no_kernel_leaves_its_arrays(tmp_path):
    run(BOUNDED, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_input_past_the_limits_is_refused_without_allocating():
    run(CAPPED)
