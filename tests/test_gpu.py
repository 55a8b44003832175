"""What only shows on a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from truth import error

import napari_tomoed as ted
from napari_tomoed.reconstruction.measurement import Measurement
from napari_tomoed.reconstruction.recipe import Recipe
from napari_tomoed.reconstruction.solvers.driver import solver_for

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA GPU")


@pytest.mark.parametrize(
    ("method", "bounds"), [("tv", (0, np.inf)), ("smoothed-tv", (0, np.inf)), ("tikhonov", (-np.inf, np.inf))]
)
def test_iterations_never_wait_for_the_host(finned, cone, method, bounds):
    """On the CPU, 30 iterations lie at least 1.8% from these 40, and noise of 1e-5 in the scan moves them by 0.2%."""
    scan = ted.simulate(finned, cone(), backend="cpu")

    def solver_on(backend):
        problem = Measurement(scan, finned.grid, Recipe(method, bounds, backend=backend)).problem(0.01)
        return solver_for(problem)(problem)

    expected, solver = solver_on("cpu"), solver_on("cuda")
    expected.advance(40)
    torch.cuda.set_sync_debug_mode("error")
    try:
        solver.advance(40)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert solver.x.is_cuda
    assert error(solver.x.cpu(), expected.x) < 0.01


def test_two_threads_reconstruct_at_once(finned, cone, gpu_backend):
    scans = [ted.simulate(finned, cone(views)) for views in (9, 14)]

    def run(scan):
        return ted.reconstruct(scan, iterations=60, backend=gpu_backend).volume

    expected = list(map(run, scans))
    with ThreadPoolExecutor(2) as pool:
        assert max(map(error, pool.map(run, scans * 4), expected * 4)) < 1e-4


def test_views_are_projected_in_chunks_when_memory_is_short(cone, monkeypatch):
    x = torch.rand(20, 30, 30)
    whole = ted.projector(cone(), ted.Grid(x.shape), "cuda")
    monkeypatch.setattr("napari_tomoed.projection.cuda.launching._SUMS_SHARE", 2e-6)
    chunked = ted.projector(cone(), ted.Grid(x.shape), "cuda")
    assert error(chunked.T(chunked(x)), whole.T(whole(x))) < 1e-5


def test_a_full_gpu_gives_an_error_and_never_zeros(cone, gpu_backend):
    grid = ted.Grid((512,) * 3, 0.2)
    A, x = (
        ted.projector(cone(pixel_size=0.4, detector_shape=(512, 512)), grid, gpu_backend),
        torch.ones(grid.shape, device="cuda"),
    )
    torch.cuda.empty_cache()
    ballast = torch.empty(torch.cuda.mem_get_info()[0] - 2**28, dtype=torch.uint8, device="cuda")
    try:
        with pytest.raises((MemoryError, torch.OutOfMemoryError), match="memory"):
            A(x)
        with pytest.raises(ValueError, match=r"GPU memory.*binning by"):
            ted.projector(A.geometry, grid, gpu_backend)
    finally:
        del ballast
        torch.cuda.empty_cache()
    assert A(x).max() > 50
