"""Tests and benchmarks on an NVIDIA GPU, beside tomosipo where it is installed: python benchmarks/gpu.py [--no-tests]

It needs torch, Numba, SciPy, scikit-image, xraylib, tifffile, typer, pytest, pytest-xdist and hypothesis; no napari.
"""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from timeit import timeit

import scenes
import textbook
import torch
from workloads import cube, header, paper, row, seconds

import napari_tomoed as ted
from napari_tomoed.projection import backends

TESTS = Path(__file__).parent.parent / "tests"
RUNNABLE = [name for name in ("cuda", "astra", "tomosipo") if not backends.obstacle(name)]


def run_tests():
    """On all cores. The test that fills the card runs alone, since it would starve the others."""
    names = "projection", "orbits", "solvers", "reconstruction", "hypergradient", "design", "gpu"
    pytest = [sys.executable, "-m", "pytest", "-q", "-rf", "--tb=short", *(TESTS / f"test_{name}.py" for name in names)]
    together = ["-n", "auto", "--dist", "worksteal", "-k", "(cuda or astra or tomosipo or test_gpu) and not full_gpu"]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    runs = subprocess.run(pytest + together, env=one_thread), subprocess.run([*pytest, "-k", "full_gpu"])
    return any(run.returncode for run in runs)


def milliseconds(job):
    return 1e3 * seconds(lambda: (job(), torch.cuda.synchronize()), 10)


def plain_tomosipo(geometry, grid):
    import tomosipo

    return tomosipo.operator(*ted.to_tomosipo(geometry, grid))


def projections():
    block = torch.empty(2**28, device="cuda")
    bandwidth = 2 * block.nbytes / milliseconds(block.clone)  # bytes a millisecond
    print(f"\n{torch.cuda.get_device_name()}, copying at {bandwidth / 1e9:.2f} TB/s")
    header(
        "A.T(A(x))",
        "cuda (ms)",
        "tomosipo (ms)",
        "Ratio",
        "Forward, back (10⁹ voxel-views/s)",
        "Over the bandwidth limit",
    )
    for name, case in {"P, 20 views": paper(20), "P, 100 views": paper(100), "512³, 360 views": cube(360, 512)}.items():
        A, x = ted.projector(*case, "cuda"), torch.rand(case[1].shape, device="cuda")
        B, y = plain_tomosipo(*case) if "tomosipo" in RUNNABLE else None, A(x)
        ours, theirs = (milliseconds(lambda C=C, x=x: C.T(C(x))) if C else float("nan") for C in (A, B))
        rates = (
            x.numel() * len(y) / milliseconds(job) / 1e6 for job in (lambda A=A, x=x: A(x), lambda A=A, y=y: A.T(y))
        )
        limit = 2 * (x.nbytes + y.nbytes) / bandwidth  # each array read once and written once
        row(name, ours, theirs, theirs / ours, ", ".join(f"{rate:.0f}" for rate in rates), f"{ours / limit:.0f}×")


def reconstruction(part):
    scan = ted.simulate(part, paper(20)[0], ted.GaussianNoise(20))
    best = ted.reconstruct(scan, reference=part, backend="cuda")
    target, truth = 1.05 * best.quality.mse, torch.from_numpy(part.data).cuda()
    B, b = (plain_tomosipo(scan.geometry, part.grid), torch.from_numpy(scan.data).cuda().transpose(0, 1).contiguous())
    steps = textbook.iterates(B, B.T, b, part.grid.shape, best.alpha)
    theirs, count, done = textbook.time_until(steps, lambda x: (x - truth).square().mean() <= target, 15)
    header(f"TV on P to MSE {target:.3g}", "Seconds", "Iterations", "Ratio")
    row("textbook on tomosipo" + ("" if done else ", not reached"), theirs, count, 1)
    for backend in RUNNABLE:
        try:
            ours, count = textbook.our_time(scan, best.alpha, backend, "mse", target)
            row(backend, ours, count, theirs / ours)
        except IndexError:
            row(backend, "not reached", "", "")


def designs(part):
    geometry, noise = paper(100)[0], ted.GaussianNoise(20)
    scan = ted.simulate(part, geometry, noise, seed=1)
    header("Design on P, K = 10", "Seconds", "MSE on the exact pair", "Over the CPU design's")
    errors = {}
    for backend in ["cpu", *RUNNABLE, "auto"]:
        for _ in range(2 if backend == "cuda" else 1):  # the first compiles
            start = time.perf_counter()
            design = ted.design_angles([part], geometry, 10, noise, backend=backend)
            taken = time.perf_counter() - start
        errors[backend] = design.reconstruct(scan, reference=part, backend="cuda").quality.mse
        row(backend, taken, errors[backend], errors[backend] / errors["cpu"])


def orbits():
    """A pose's tilt turns the scanner about the part, so these are tilted orbits."""
    geometry, grid = paper(20)
    header("A.T(A(x)) on P, tilted by", *(f"{backend} (ms)" for backend in RUNNABLE))
    x = torch.rand(grid.shape, device="cuda")
    for tilt in (0, 10, 45, 85):
        tilted = ted.Pose(tilt=(tilt, 0)).seen_from_part(geometry)
        projectors = (ted.projector(tilted, grid, backend) for backend in RUNNABLE)
        row(f"{tilt}°", *(milliseconds(lambda A=A: A.T(A(x))) for A in projectors))


def inspections():
    scene = scenes.scene("block", scenes.equidistant(6), pores=8, diameter=3.0)
    header("The block, 6 views", "Simulate (s)", "Locate (s)", "Inspect (s)", "Of 8 pores, found", "False calls")
    physics = {"noise": scenes.NOISE, "beam": scenes.BEAM, "pose": scene.pose}
    for backend in ["cpu", *RUNNABLE]:
        simulate = partial(ted.simulate, scenes.drawn("block"), scene.scan.geometry, **physics, backend=backend)
        locate = partial(ted.locate, scene.scan, scene.part, backend=backend)
        inspect = partial(ted.inspect, scene.scan, scene.part, 3.0, backend=backend)
        simulated = seconds(simulate, 1)
        counts = scenes.scored(inspect(), scene)  # which also compiles
        row(backend, simulated, timeit(locate, number=1), timeit(inspect, number=1), *counts)


if __name__ == "__main__":
    if "cuda" not in RUNNABLE:
        sys.exit(f"This needs a GPU: {backends.obstacle('cuda')}")
    status = 0 if "--no-tests" in sys.argv else run_tests()
    cooler = ted.cooling_device(1)
    projections()
    orbits()
    if "tomosipo" in RUNNABLE:
        reconstruction(cooler)
    designs(cooler)
    inspections()
    sys.exit(status)
