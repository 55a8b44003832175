"""The time and the peak memory of every feature: xvfb-run -a python benchmarks/survey.py [case …]

The cases small, usual and large go through function, widget and command. The other shapes go through the function
alone, since an interface costs the same on any shape. A function's or a widget's memory is what it adds; a command's
time and memory include starting Python and handling its files. It needs the test extra.
"""

import inspect
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import chain
from pathlib import Path

import napari
import psutil
from features import CASES, Bench
from workloads import PeakMemory, header, row

PATIENCE = 40  # seconds, after which a function is stopped; past half of that, its other interfaces are left out
SIZES = ("small", "usual", "large")


def measure(job):
    """Seconds, and the table's cell."""
    with PeakMemory() as memory:
        start = time.perf_counter()
        steps = job()
        for progress in steps if inspect.isgenerator(steps) else ():
            if time.perf_counter() - start > PATIENCE:
                steps.close()
                return PATIENCE, f"{progress.fraction:.0%} done in {PATIENCE}, {memory.added / 1e6:.0f}"
        taken = time.perf_counter() - start
    return taken, f"{taken:.2f}, {memory.added / 1e6:.0f}"


def command(line):
    start, peak = time.perf_counter(), 0
    program = Path(sys.executable).with_name("tomoed")
    with psutil.Popen([program, *line.split()], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            raise RuntimeError(process.stderr.read().decode())
    return f"{time.perf_counter() - start:.2f}, {peak / 1e6:.0f}"


def survey(case, bench):
    interfaces = ("Function", "Widget", "Command") if case in SIZES else ("Function",)
    header(f"{case}, {bench.part.grid.shape}", *(f"{name} (s, MB)" for name in interfaces))
    groups = (
        [bench.files(), bench.computations(), bench.long_computations()] if case in SIZES else [bench.computations()]
    )
    for feature in chain(bench.other_readers() if case == "small" else (), *groups):
        try:
            taken, cell = measure(feature.function)
        except ValueError as refusal:
            taken, cell = PATIENCE, str(refusal)
        others = case in SIZES and taken < PATIENCE / 2
        widget = measure(feature.widget)[1] if others and feature.widget else ""
        line = command(feature.command) if others and feature.command else ""
        row(feature.name, *(cell, widget, line)[: len(interfaces)])
        for layer in set(bench.viewer.layers) - set(bench.layers.values()):
            bench.viewer.layers.remove(layer)


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            viewer = napari.Viewer()
            survey(name, Bench(viewer, *CASES[name]))
            viewer.close()
