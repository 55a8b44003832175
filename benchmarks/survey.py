"""The time and the peak memory of every feature: xvfb-run -a python benchmarks/survey.py

Without options it takes every shape and size through every interface, which lasts several hours. A function's or a
widget's memory is what it adds; a command's time and memory include starting Python and handling its files.
It needs Linux and the test extra.
"""

import argparse
import ctypes
import gc
import re
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import chain, product
from pathlib import Path

import napari
import numpy as np
from features import SHAPES, SIZES, Bench, case
from workloads import PeakMemory, header, resident, row

import napari_tomoed as ted

INTERFACES = ("function", "widget", "command")


def measure(job):
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # memory that an earlier job freed would hide this one's
    with PeakMemory() as memory:
        start = time.perf_counter()
        job()
        taken = time.perf_counter() - start
    return f"{taken:.2f}, {memory.added / 1e6:.0f}"


def command(line):
    start, peak = time.perf_counter(), 0
    program = Path(sys.executable).with_name("tomoed")
    with subprocess.Popen([program, *line.split()], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            peak = max(peak, resident("VmHWM", process.pid))
            time.sleep(0.02)
        if process.returncode:
            raise RuntimeError(process.stderr.read().decode())
    return f"{time.perf_counter() - start:.2f}, {peak / 1e6:.0f}"


def survey(bench, first, wanted):
    """The readers of fixed files go with the `first` case alone."""
    for feature in chain(bench.other_readers() if first else (), bench.files(), bench.computations()):
        if not re.search(wanted.features, feature.name):
            continue
        jobs = {name: getattr(feature, name) for name in wanted.interfaces}
        row(
            feature.name,
            *((command if name == "command" else measure)(job) if job else "" for name, job in jobs.items()),
        )
        for layer in set(bench.viewer.layers) - set(bench.layers.values()):
            bench.viewer.layers.remove(layer)


def warm_up():
    """Load torch and the kernels, which the first job of a process would pay for."""
    for slices in (1, 9):
        part = ted.Volume(np.ones((slices, 9, 9)))
        scan = ted.simulate(part, ted.scanner_for(part.grid, 4, detector_roll=3))
        for method in ("tv", "smoothed-tv"):
            ted.reconstruct(scan, method, alpha=1, iterations=1, reference=part)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, names in {"--shapes": SHAPES, "--sizes": SIZES, "--interfaces": INTERFACES}.items():
        parser.add_argument(option, nargs="+", choices=names, default=names)
    parser.add_argument("--features", default="", help="a regular expression for their names")
    wanted = parser.parse_args()
    warm_up()
    for number, (size, shape) in enumerate(product(wanted.sizes, wanted.shapes)):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            bench = Bench(napari.Viewer(), *case(shape, size))
            title = f"{shape}, {size}: {bench.part.grid.shape} from {bench.scanner.shape}"
            header(title, *(f"{name} (s, MB)" for name in wanted.interfaces))
            survey(bench, number == 0, wanted)
            bench.viewer.close()
