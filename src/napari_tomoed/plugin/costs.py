"""Rough estimates of what a run will take, shown before it starts."""

import math
import os
import sys

from ..geometry import Grid

_PASSES = {
    "simulate": 0.7,
    "fdk": 1.5,
    "sirt": 400,
    "least-squares": 600,
    "tsvd": 1500,
    "tikhonov": 250,
    "smoothed-tv": 1500,
    "tv": 600,
    "fast": 1200,
    "maid": 1e5,
}
_VOXEL_VIEWS_PER_CORE, _VOXEL_VIEWS_ON_GPU = 2e9, 1.5e11  # in a second


def estimate(job: str, grid: Grid, shape: tuple[int, ...], backend: str) -> str:
    """`shape` is that of the projections. Solver arithmetic counts as eight more views."""
    device = _device(backend)
    cores = min(8, os.cpu_count() or 1)
    rate = _VOXEL_VIEWS_PER_CORE * cores if "cpu" in device.lower() else _VOXEL_VIEWS_ON_GPU
    seconds = (15 if job == "fast" and "cpu" in device.lower() else 1) + _PASSES[job] * max(
        8, grid.shape[0]
    ) * math.prod(grid.shape[1:]) * (shape[0] + 8) / rate
    volumes, scans = {"simulate": (2, 2), "fdk": (5, 0)}.get(job, (14, 3))
    memory = 4 * (volumes * grid.size + scans * math.prod(shape)) / 2**30
    time = (
        f"{seconds:.0f} s"
        if seconds < 100
        else f"{seconds / 60:.0f} min"
        if seconds < 6000
        else f"{seconds / 3600:.0f} h"
    )
    return f"About {time} and {max(memory, 0.1):.1f} GiB on {device}; {' × '.join(map(str, grid.shape))} voxels."


def _device(backend: str) -> str:
    """Asking needs torch, which takes seconds to import; until a job has loaded it, say what holds without a GPU."""
    module = sys.modules.get("napari_tomoed.projection.backends")
    if module and hasattr(module, "make_kernels"):
        return module.describe(backend)
    return {"auto": "the CPU, unless a GPU is found", "cpu": "the CPU"}.get(backend, backend)
