"""Every feature through function, widget and command, slowest first.

    xvfb-run -a python benchmarks/survey.py [small] [usual] [large]

The usual size is about workload P's, on odd shapes; large is ten times that, and takes hours on two cores.
A command's time includes starting Python and reading and writing its files.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import mrcfile
import napari
import numpy as np
import psutil
import SimpleITK as sitk
import trimesh
from qtpy.QtWidgets import QApplication
from workloads import PeakMemory, header, row

import napari_tomoed as ted

SIZES = {"small": (9, 47, 53), "usual": (61, 211, 229), "large": (131, 457, 491)}
METHODS = ("fdk", "sirt", "least-squares", "tsvd", "tikhonov", "smoothed-tv", "tv")
NOISE = ted.GaussianNoise(20)


def measure(job):
    with PeakMemory() as memory:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start, memory.added / 1e6


def command(line):
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [Path(sys.executable).with_name("tomoed"), *line.split()], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(process.stderr.read().decode())
    return time.perf_counter() - start, peak / 1e6


def widget(viewer, name, button="run", **values):
    panel = viewer.window.add_plugin_dock_widget("napari-tomoed", name)[1]
    for control, value in values.items():
        getattr(panel, control).value = value
    getattr(panel, button).native.click()
    while panel.job:
        QApplication.processEvents()
        time.sleep(0.01)
    if "Done" not in panel.status.value:
        raise RuntimeError(panel.status.value)


def features(shape, viewer):
    """Name, function, widget and command line of each; None where a feature has no such interface."""
    z, y, x = ted.Grid(shape, np.divide(2, shape)).coordinates()
    part = ted.Volume((4 / shape[2]) * ((np.sin(25 * x + 6 * y) > 0.3) & (np.hypot(x, y) < 0.85) & (abs(z) < 0.8)))
    scanner = ted.scanner_for(part.grid, 50)
    scan = ted.simulate(part, scanner, NOISE)
    layers = [ted.show(one, viewer)[0] for one in (part, scan)]
    trimesh.creation.icosphere(5, shape[2] / 3).export("ball.stl")
    for data, name in [(part, "part.tif"), (part, "part.zarr"), (scan, "scan.tif")]:
        ted.write(data, name)
    np.save("part.npy", part.data)
    mrcfile.write("part.mrc", part.data)
    for suffix in ("nii.gz", "nrrd", "mha"):
        sitk.WriteImage(sitk.GetImageFromArray(part.data), f"part.{suffix}")

    def opening(name):
        return lambda: viewer.layers.remove(viewer.open(name, plugin="napari-tomoed")[0])

    def pressing(name, *button, **values):
        return lambda: widget(viewer, name, *button, **values)

    for name in [
        "scan.tif",
        "ball.stl",
        *(f"part.{suffix}" for suffix in ("tif", "zarr", "npy", "mrc", "nii.gz", "nrrd", "mha")),
    ]:
        yield f"read {name}", lambda name=name: ted.read(name).loaded(), opening(name), f"info {name}"
    for suffix in ("tif", "zarr"):
        saving = lambda suffix=suffix: layers[0].save(f"saved.{suffix}", plugin="napari-tomoed")  # noqa: E731
        yield f"write {suffix}", lambda suffix=suffix: ted.write(part, f"written.{suffix}"), saving, None
    yield (
        "simulate",
        lambda: ted.simulate(part, scanner, NOISE),
        pressing("Simulate projections", part=layers[0], angle_count="50"),
        "simulate part.tif -o simulated.tif --angle-count 50 --snr-db 20",
    )
    cleaning = {"rings": True, "despeckle": True}
    yield "prepare", lambda: ted.prepare(scan, **cleaning), pressing("Prepare scan", scan=layers[1], **cleaning), None
    for method in METHODS:
        yield (
            method,
            lambda method=method: ted.reconstruct(scan, method),
            pressing("Reconstruct", scan=layers[1], method=method),
            f"reconstruct scan.tif -o {method}.tif --method {method}",
        )
    designs = {}
    for method in ("maid", "fast"):
        yield (
            f"design, {method}",
            lambda method=method: designs.update({method: ted.design_angles(part, scanner, 10, NOISE, method=method)}),
            pressing("Design angles", part=layers[0], method=method),
            f"design part.tif -o {method}.json --angle-count 50 --snr-db 20 --method {method}",
        )
    yield "verdict", lambda: ted.verdict(designs["fast"], part, NOISE), pressing("Design angles", "verdict"), None


if __name__ == "__main__":
    for size in sys.argv[1:] or ("small", "usual"):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            window, table = napari.Viewer(), []
            for name, function, press, line in features(SIZES[size], window):
                table.append((name, [measure(function), measure(press), command(line) if line else None]))
            window.close()
        header(f"{SIZES[size]}, 50 views", *(f"{interface} (s, MB)" for interface in ("Function", "Widget", "Command")))
        for name, results in sorted(table, key=lambda entry: -entry[1][0][0]):
            row(name, *(f"{one[0]:.2f}, {one[1]:.0f}" if one else "" for one in results))
