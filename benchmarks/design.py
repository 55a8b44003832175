"""The default design beside mbirjax's `get_opt_views` on workload P.

python benchmarks/design.py [peer] [maid] [measured]

Each set of views is scored on noise that the design never saw, by TV with α tuned for that set.
"""

import contextlib
import io
import os
import sys
import time
from pathlib import Path

import numpy as np
import parts
from scipy.stats import gmean
from workloads import PeakMemory, header, paper, row

import napari_tomoed as ted
from napari_tomoed.design.judging import tuned
from napari_tomoed.design.lower_level import Pair, Recipe
from napari_tomoed.progress import finish

GEOMETRY = paper(100)[0]
NOISY = ("heat sink", "cooler", "lattice", "laminate", "bone")
CLEAN = ("heat sink", "lattice")


def score(scan, indices):
    recipe = Recipe("tv", (0, np.inf), "gaussian", "cpu")
    return finish(tuned("", np.array(indices), [Pair(scan.part, scan)], recipe, None)).mse


def timed(job, *arguments, **options):
    start = time.perf_counter()
    return job(*arguments, **options), time.perf_counter() - start


def peer():
    import mbir

    ted.design_angles(np.ones((9, 40, 40)), GEOMETRY.binned(4, 4), 2, effort=0.01, backend="cpu")  # compiles
    header("Part", "Noise", "K", "Our MSE", "Theirs", "Ratio", "Our time (s)", "Theirs (s)", "Our memory (GB)")
    ratios = {"20 dB": [], "none": []}
    for name in NOISY:
        part = parts.load(name)
        for views in (10, 20, 30):
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                picked, their_time = timed(mbir.select_views, part, GEOMETRY, views)
            for label, noise in [("20 dB", ted.GaussianNoise(20)), ("none", None)][: 1 + (name in CLEAN)]:
                with PeakMemory() as memory:
                    design, our_time = timed(ted.design_angles, part, GEOMETRY, views, noise, backend="cpu")
                scan = ted.simulate(part, GEOMETRY, noise, seed=1, backend="cpu")
                ours, theirs = score(scan, design.indices), score(scan, picked)
                ratios[label].append(theirs / ours)
                row(name, label, views, ours, theirs, theirs / ours, our_time, their_time, memory.added / 1e9)
    print(*(f"\nGeometric mean with noise {label}: {gmean(values):.2f}" for label, values in ratios.items()))


def maid():
    part, geometry = parts.load("heat sink").binned(2), GEOMETRY.binned(2, 2)
    scan = ted.simulate(part, geometry, backend="cpu")
    even = score(scan, np.arange(0, 100, 10))
    header("Heat sink binned by 2, no noise, K = 10", "MSE", "Equidistant over 360°", "Ratio", "Seconds")
    for method in ("fast", "maid"):
        design, taken = timed(ted.design_angles, part, geometry, 10, method=method, backend="cpu")
        row(method, mse := score(scan, design.indices), even, even / mse, taken)


def measured():
    folder = Path(os.environ["TOMOED_TEST_DATA"]) / "fips-mat/htc2022"
    trained, other = (ted.read(folder / f"htc2022_{disc}_full.mat", align=False).binned(1, 2) for disc in ("ta", "tb"))
    print(design := ted.design_angles(trained, views=10), ted.verdict(design, trained, unseen=[other]), sep="\n")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("peer", "maid", "measured"):
        globals()[name]()
