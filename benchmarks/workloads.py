"""The benchmark workloads, and a timer."""

import re
import time
from pathlib import Path

import numpy as np

import napari_tomoed as ted


def cone(views, distance, detector, pixel_size, **more):
    return ted.ConeBeam(
        source_origin=distance,
        source_detector=2 * distance,
        detector_shape=detector,
        pixel_size=pixel_size,
        angles=np.arange(views) * 360 / views,
        **more,
    )


def paper(views=20):
    """Workload P."""
    return cone(views, 500, (400, 400), 1.7), ted.Grid((58, 224, 224))


def cube(views=32, side=256):
    """Workload C, scaled to any side."""
    return cone(views, 600 * side / 256, (side * 3 // 2,) * 2, 2.0), ted.Grid((side,) * 3)


def tuned_views(scan, indices):
    """The best α for TV from these views of a simulated scan, and its error."""
    from napari_tomoed.design.scoring import scored
    from napari_tomoed.design.training import Pair
    from napari_tomoed.progress import finish
    from napari_tomoed.reconstruction.recipe import Recipe

    return finish(scored("", np.array(indices), [[Pair(scan.part, scan)]], Recipe()))[0]


def seconds(job, repeats=5):
    """The best time of several runs, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def header(*titles):
    print()
    row(*titles)
    print("|" + "---|" * len(titles))


def resident(field, process="self"):
    """Bytes from Linux's status of a process: VmRSS now, or VmHWM at its peak. Zero once it has ended."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return 1024 * int(found[1]) if found else 0


class PeakMemory:
    """The most resident memory, in bytes, that a block adds to the process. Linux only."""

    def __enter__(self):
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        self._start = resident("VmRSS")
        return self

    def __exit__(self, *error):
        self.added = resident("VmHWM") - self._start
