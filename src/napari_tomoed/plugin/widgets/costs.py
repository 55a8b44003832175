"""Rough estimates of what a run will take, shown before it starts."""

import math
import os
import sys

from ...geometry.grid import Grid
from .. import responsive

# Passes over the voxels and views. A regularizer that is not listed counts as TV.
_PASSES = {
    "simulate": 0.7,
    "fdk": 1.5,
    "sirt": 400,
    "least-squares": 600,
    "tsvd": 700,
    "tikhonov": 250,
    "smoothed-tv": 1500,
    "tv": 600,
    "fast": 1200,
    "maid": 1e5,
}
_VOXEL_VIEWS_PER_CORE, _VOXEL_VIEWS_ON_GPU = 2e9, 1.5e11  # in a second
_devices = {"auto": "the CPU, unless a GPU is found", "cpu": "the CPU"}  # by back end, as far as is known


def estimate(job: str, grid: Grid, shape: tuple[int, ...], backend: str) -> str:
    """A sentence on the time and memory of `job`, which is "simulate" or a method of reconstruction or design.

    `shape` is that of the projections. Solver arithmetic counts as eight more views.
    """
    device = _device(backend)
    on_cpu = "cpu" in device.lower()
    rate = _VOXEL_VIEWS_PER_CORE * min(8, os.cpu_count() or 1) if on_cpu else _VOXEL_VIEWS_ON_GPU
    voxel_views = grid.cost * (shape[0] + 8)
    seconds = (15 if job == "fast" and on_cpu else 1) + _PASSES.get(job, _PASSES["tv"]) * voxel_views / rate
    volumes, scans = {"simulate": (2, 2), "fdk": (5, 0)}.get(job, (14, 3))
    memory = max(0.1, 4 * (volumes * grid.size + scans * math.prod(shape)) / 2**30)
    return f"About {_duration(seconds)} and {memory:.1f} GiB on {device}; {' × '.join(map(str, grid.shape))} voxels."


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.0f} h"


def _device(backend: str) -> str:
    """Asking needs torch, which takes seconds to import; until a job has loaded it, say what holds without a GPU."""
    if "torch" in sys.modules and not responsive.any_running():  # a running job may be halfway through that import
        from ...projection.backends import describe

        _devices[backend] = describe(backend)
    return _devices.get(backend, backend)
