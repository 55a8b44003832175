"""TV on workload P against textbook Chambolle-Pock, RTK and mbirjax, and FDK on C against RTK.

python benchmarks/reconstruction.py [convergence] [peers] [fdk]
"""

import os
import sys
import time

import numpy as np
import parts
import textbook
import torch
from workloads import PeakMemory, cube, header, paper, row, seconds

import napari_tomoed as ted
from napari_tomoed.reconstruction.measurement import Measurement
from napari_tomoed.reconstruction.recipe import Recipe

ALPHA = 3.0


def noisy_scan():
    return ted.simulate(parts.load("heat sink"), paper(20)[0], ted.GaussianNoise(20), backend="cpu")


def convergence():
    scan = noisy_scan()
    ted.reconstruct(scan.select([0, 1]), grid=ted.Grid((8, 8, 8)), iterations=10, backend="cpu")  # compiles
    with PeakMemory() as memory:
        start = time.perf_counter()
        default = ted.reconstruct(scan, backend="cpu")
        taken = time.perf_counter() - start
    allowed = 15 * scan.part.data.nbytes + 4 * scan.data.nbytes
    print(
        f"Default: {default}, {taken:.1f} s, {memory.added / 1e6:.0f} MB; 15 volumes + 4 scans: {allowed / 1e6:.0f} MB"
    )

    target = 1.01 * ted.reconstruct(scan, alpha=ALPHA, iterations=600, backend="cpu").history.objective.min()
    measurement = Measurement(scan, scan.grid, Recipe(backend="cpu"))  # the same cropped scan and projector for both
    problem = measurement.problem(ALPHA)
    steps = textbook.iterates(problem.forward, problem.back, problem.fidelity.measured, scan.grid.shape, ALPHA)
    ours, count = textbook.our_time(scan, ALPHA, "cpu", "objective", target)
    theirs, their_count, done = textbook.time_until(steps, lambda x: problem.terms(x)[0] <= target, 60)
    header("To 1% of the converged objective", "Seconds", "Iterations", "Ratio")
    row("textbook" + ("" if done else ", not reached"), theirs, their_count, 1)
    row("ours", ours, count, theirs / ours)
    pair = seconds(lambda: problem.back(problem.forward(torch.from_numpy(scan.part.data))))
    print(f"\nAn iteration costs {ours / count / pair:.2f} times its two projections")


def peers():
    os.environ["MBIRJAX_NUM_CPU_DEVICES"] = "1"  # with two devices on two cores, its reconstruction deadlocks
    import mbir
    import rtk

    scan = noisy_scan()
    geometry, grid = scan.geometry, scan.grid

    def by_rtk(alpha, beta):
        settings = {"Alpha": alpha, "Beta": beta, "AL_iterations": 10, "CG_iterations": 4}
        empty, images = rtk.volume(np.zeros(grid.shape), grid), rtk.projections(scan.data, geometry)
        return rtk.our_volume(rtk.run(rtk.TV, empty, images, geometry, **settings))

    def by_mbirjax():
        return mbir.our_volume(mbir.model(geometry, grid).recon(scan.data, print_logs=False, logfile_path="")[0])

    header("Peer", "Seconds", "MSE", "Ours to that MSE (s)", "Ratio")
    rivals = {f"RTK ADMM TV, α = {a}, β = {b}": lambda a=a, b=b: by_rtk(a, b) for a, b in [(2, 10), (6, 60)]}
    for name, job in (rivals | {"mbirjax": by_mbirjax}).items():
        start = time.perf_counter()
        volume = job()
        theirs, mse = time.perf_counter() - start, float(np.square(volume - scan.part.data).mean())
        ours, _ = textbook.our_time(scan, ALPHA, "cpu", "mse", mse)
        row(name, theirs, mse, ours, theirs / ours)


def fdk():
    import rtk

    geometry, grid = cube(360)
    scan = ted.simulate(ted.shepp_logan(256, 1), geometry, backend="cpu")
    empty, images = rtk.volume(np.zeros(grid.shape), grid), rtk.projections(scan.data, geometry)
    start = time.perf_counter()
    volume = rtk.our_volume(rtk.run(rtk.FDK, empty, images, geometry))
    theirs, ours = time.perf_counter() - start, seconds(lambda: ted.reconstruct(scan, "fdk", backend="cpu"), 2)
    errors = (
        float(np.square(one - scan.part.data).mean()) for one in (ted.reconstruct(scan, "fdk").volume.data, volume)
    )
    header("FDK on C", "Ours (s)", "RTK (s)", "Ratio", "Our MSE", "RTK's MSE")
    row("360 views", ours, theirs, theirs / ours, *errors)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("convergence", "peers", "fdk"):
        globals()[name]()
