"""Scans that do not fit: python benchmarks/large.py."""

import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from workloads import PeakMemory, header, row

import napari_tomoed as ted


def nikon_folder(folder, views, side):
    """Every image is a link to one picture of a centred ball."""
    folder.mkdir()
    values = {"SrcToObject": 5 * side, "SrcToDetector": 10 * side, "Projections": views, "AngularStep": 360 / views}
    values |= {f"Detector{key}{axis}": value for key, value in [("Pixels", side), ("PixelSize", 2)] for axis in "XY"}
    (folder / "a.xtekct").write_text(
        "\n".join(["[XTekCT]", "WhiteLevel=60000", *(f"{k}={v}" for k, v in values.items())])
    )
    rows, columns = (np.indices((side, side)) + 0.5) / side - 0.5
    image = 60000 * np.exp(-4 * np.sqrt(np.maximum(0.16 - rows**2 - columns**2, 0)))
    tifffile.imwrite(folder / "a_0001.tif", image.astype(np.uint16))
    for number in range(2, views + 1):
        os.link(folder / "a_0001.tif", folder / f"a_{number:04}.tif")
    return folder / "a.xtekct"


def streamed(folder, views, side, budget):
    ted.reconstruct_to(ted.read(nikon_folder(folder / f"warm{side}", 20, 32)), folder / f"warm{side}.zarr")
    scan = ted.read(nikon_folder(folder / f"{side}", views, side), align=False)
    with PeakMemory() as memory:
        start = time.perf_counter()
        ted.reconstruct_to(scan, folder / f"{side}.zarr", memory=budget)
        taken = time.perf_counter() - start
    gibibytes, pace = scan.data.size / 2**28, 1e9 * taken / views / side**3
    row(f"{side}³, {views} views", gibibytes, budget, memory.added / 2**30, taken, pace)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        huge = nikon_folder(folder / "huge", 3000, 2000)
        start = time.perf_counter()
        scan = ted.read(huge)
        opened = time.perf_counter()
        scan.data[1500]
        print(f"{scan.data.shape} opens in {opened - start:.2f} s, and a view in {time.perf_counter() - opened:.3f} s")

        header("Streamed FDK", "Scan (GiB)", "Budget (GiB)", "Added (GiB)", "Seconds", "ns a voxel-view")
        for views, side in [(360, 256), (3000, 300)]:
            job = multiprocessing.get_context("spawn").Process(target=streamed, args=(folder, views, side, 0.25))
            job.start()  # in a new process, whose heap has no room left over from the last
            job.join()
