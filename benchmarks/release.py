"""Results and processor time beside another checkout's: python benchmarks/release.py path/to/src [words]

Both run on one thread, and each job counts with its best time. Words pick the jobs whose names hold one.
"""

import os
import pickle
import subprocess
import sys
import time

import numpy as np
import parts
from workloads import cone, header, paper, row

import napari_tomoed as ted


def jobs():
    """Each gives an array that stands for its result."""
    part, small = parts.load("cooler", 0.02).binned(2), ted.shepp_logan(32, 0.05)
    noise, scanner = ted.GaussianNoise(20), paper(100)[0].binned(2, 2)

    def scan(views, noise=noise):
        simulated = ted.simulate(part, paper(views)[0].binned(2, 2), noise)
        return ted.Scan(simulated.data, simulated.geometry, part.grid)

    sparse, quiet, counted, full = scan(20), scan(20, ted.GaussianNoise(40)), scan(20, ted.PoissonNoise(1e3)), scan(200)
    tight = ted.Scan(ted.simulate(small, geometry := cone(30, 150, (40, 48), 2), ted.GaussianNoise(25)).data, geometry)
    counts, flat = 1e4 * np.exp(-full.data), np.full(full.data.shape[1:], 1e4)
    slab = ted.Volume(part.binned(2).data[5:9], 4)
    ring = ted.scanner_for(slab.grid, 36)
    made = ted.design_angles(slab, ring, 6, noise, effort=0.05)

    def volume(*arguments, **options):
        return lambda: ted.reconstruct(*arguments, **options).volume.data

    def design(*arguments, **options):
        def job():
            found = ted.design_angles(*arguments, **options)
            return np.r_[np.log([found.alpha, found.mse, found.gain]), found.indices]

        return job

    def curvature(x):
        return x.diff(2, dim=1).square().sum() + x.diff(2, dim=2).square().sum()

    return {
        "Simulation": lambda: ted.simulate(part, scanner, noise).data,
        "Import, with the check of the axis": lambda: ted.import_scan(counts, full.geometry, flat).data,
        "FDK, 200 views": volume(full, "fdk"),
        "FDK, 20 views": volume(sparse, "fdk"),
        "SIRT, 20 iterations": volume(sparse, "sirt", iterations=20),
        "Least squares": volume(sparse, "least-squares", iterations=20),
        "Truncated SVD": volume(tight.binned(4), "tsvd", rank=20),
        "Tikhonov": volume(sparse, "tikhonov"),
        "TV, 20 dB": volume(sparse),
        "TV, 40 dB": volume(quiet),
        "TV, weighted": volume(counted, fidelity="weighted"),
        "TV, Poisson": volume(counted, fidelity="poisson"),
        "TV, small, on the default grid": volume(tight),
        "TV, region of interest": volume(sparse, grid=ted.Grid((8, 40, 40), 2)),
        "TV, by discrepancy": volume(tight, alpha="discrepancy"),
        "Smoothed TV, by the L-curve": volume(tight.binned(2), "smoothed-tv", alpha="l-curve"),
        "A regularizer of one's own": volume(tight.binned(2), curvature, iterations=50),
        "Sweep": lambda: ted.sweep_alpha(tight, iterations=20).volumes,
        "Design": design(part, scanner, 10, noise, effort=0.3),
        "Design, small": design(slab, ring, 6, noise, effort=0.05),
        "Design, no noise": design(slab, ring, 6, effort=0.05),
        "Design, Tikhonov": design(slab, ring, 6, noise, regularizer="tikhonov", effort=0.02),
        "Design, with a tolerance": design(slab, ring, 6, noise, turn=3, shift=2, effort=0.02),
        "Design, from a scan": design(ted.simulate(slab, ring, noise), views=6, effort=0.05),
        "Design, MAID": design(slab, ring, 6, noise, method="maid", regularizer="smoothed-tv", effort=0.1),
        "A design's reconstruction": lambda: made.reconstruct(ted.simulate(slab, ring, noise, seed=9)).volume.data,
        "Comparison": lambda: ted.compare(made, slab, noise).results["designed"].volume.data,
        "Verdict": lambda: np.array([row.mse for row in ted.verdict(made, slab, noise).rows]),
    }


def measured(job):
    times = []
    while len(times) < 2 or (sum(times) < 2 and len(times) < 9):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return min(times), np.asarray(result)


def started_in(source, words):
    threads = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    environment = os.environ | threads | ({"PYTHONPATH": source} if source else {})
    return subprocess.Popen([sys.executable, __file__, "-", *words], env=environment, stdout=subprocess.PIPE)


if __name__ == "__main__":
    source, *words = sys.argv[1:]
    if source == "-":
        chosen = {name: job for name, job in jobs().items() if any(word in name for word in words or [""])}
        pickle.dump({name: measured(job) for name, job in chosen.items()}, sys.stdout.buffer)
    else:
        theirs, ours = [pickle.load(run.stdout) for run in (started_in(source, words), started_in(None, words))]
        header("Job", "Theirs (s)", "Ours (s)", "Ratio", "Relative difference")
        for name, (seconds, result) in ours.items():
            their_seconds, their_result = theirs[name]
            difference = np.linalg.norm(result - their_result) / np.linalg.norm(their_result)
            row(name, their_seconds, seconds, seconds / their_seconds, float(difference))
