"""The default design beside mbirjax's `get_opt_views` on workload P.

python benchmarks/design.py [peer] [clean] [maid] [measured]

Each set of views is scored on noise that the design never saw, by TV with α tuned for that set.
"""

import contextlib
import functools
import io
import os
import sys
import time
from pathlib import Path

import numpy as np
import parts
from scipy.stats import gmean
from workloads import header, paper, row, tuned_views

import napari_tomoed as ted

GEOMETRY, NOISE = paper(100)[0], ted.GaussianNoise(20)


def tuned_error(scan, indices):
    return tuned_views(scan, indices).mse


def clean_error(scan, indices):
    """Without noise the error keeps falling with α and with the iterations, so both are fixed."""
    return ted.reconstruct(scan.select(indices), alpha=0.05, iterations=400, reference=scan.part).quality.mse


def timed(job, *arguments, **options):
    start = time.perf_counter()
    return job(*arguments, **options), time.perf_counter() - start


@functools.cache
def their_views(name, views):
    """They depend on the part alone, not on the noise."""
    import mbir

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return timed(mbir.select_views, parts.load(name), GEOMETRY, views)


def peer(noise=NOISE):
    ted.design_angles(np.ones((9, 40, 40)), GEOMETRY.binned(4, 4), 2, effort=0.01, backend="cpu")  # compiles
    header("Part", "K", "Our MSE", "Theirs", "Ratio", "Our time (s)", "Theirs (s)")
    ratios = []
    for name in ("heat sink", "cooler", "lattice", "laminate", "bone"):
        part = parts.load(name)
        scan = ted.simulate(part, GEOMETRY, noise, seed=1, backend="cpu")
        for views in (10, 20, 30):
            picked, their_time = their_views(name, views)
            refine = 2 if noise else 1  # without noise, the error of the finer voxels would be all there is
            design, our_time = timed(ted.design_angles, part, GEOMETRY, views, noise, refine=refine, backend="cpu")
            ours, theirs = ((tuned_error if noise else clean_error)(scan, one) for one in (design.indices, picked))
            ratios.append(theirs / ours)
            row(name, views, ours, theirs, theirs / ours, our_time, their_time)
    print(f"\nGeometric mean: {gmean(ratios):.2f}")


def clean():
    peer(None)


def maid():
    part, geometry = parts.load("heat sink").binned(2), GEOMETRY.binned(2, 2)
    scan = ted.simulate(part, geometry, backend="cpu")
    even = tuned_error(scan, np.arange(0, 100, 10))
    header("Heat sink binned by 2, no noise, K = 10", "MSE", "Equidistant over 360°", "Ratio", "Seconds")
    for method in ("fast", "maid"):
        design, taken = timed(ted.design_angles, part, geometry, 10, method=method, refine=1, backend="cpu")
        row(method, mse := tuned_error(scan, design.indices), even, even / mse, taken)


def measured():
    folder = Path(os.environ["TOMOED_TEST_DATA"]) / "fips-mat/htc2022"
    trained, other = (ted.read(folder / f"htc2022_{disc}_full.mat", align=False).binned(1, 2) for disc in ("ta", "tb"))
    print(design := ted.design_angles(trained, views=10), ted.verdict(design, trained, unseen=[other]), sep="\n")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("peer", "clean", "maid", "measured"):
        globals()[name]()
