"""From a part to its scan."""

from typing import Annotated

import numpy as np

from ..data import Scan, VolumeLike, as_part
from ..geometry import Geometry
from ..geometry.grid import Grid
from ..parameters import checks
from ..parameters.choices import Backend, Seed
from ..parameters.options import Option
from ..progress import Progress, Steps, stepwise
from .noise import Noise, checked_noise

_WORK_PER_STEP = 2**30  # voxel-views between two reports of progress


@stepwise
def simulate(
    part: VolumeLike,
    geometry: Geometry,
    noise: Noise = None,
    *,
    seed: Seed = 0,
    refine: Annotated[
        int,
        Option("Refine", "Project on voxels this many times finer, so that solvers do not meet their own model", True),
    ] = 1,
    backend: Backend = "auto",
) -> Steps[Scan]:
    """The line integrals through `part`, with noise if asked.

    With `refine` above 1, each voxel is split into refine³ equal ones and each pixel averages more rays.
    The data then come from another model than a reconstruction on the part's grid uses: no inverse crime.
    """
    from ..projection import backends
    from ..projection.operator import as_tensor, projector

    part = as_part(part)
    checks.instance("geometry", geometry, Geometry)
    noise = checked_noise(noise)
    rng = np.random.default_rng(checks.whole("seed", seed, 0))
    refine = checks.whole("refine", refine)
    grid = Grid(np.multiply(part.grid.shape, refine), np.divide(part.grid.voxel_size, refine), part.grid.offset)
    job = f"simulating {geometry.shape} images of a {grid.shape} volume"
    checks.require_memory(8 * (grid.size + np.prod(geometry.shape, dtype=float)), job)
    stage = f"Projecting on {backends.describe(backend)}"

    volume = as_tensor(part.data)
    for axis in range(3 if refine > 1 else 0):
        volume = volume.repeat_interleave(refine, axis)
    images = np.empty(geometry.shape, np.float32)
    at_once = max(8, _WORK_PER_STEP // max(grid.size, 16 * images[0].size))
    for first in range(0, len(images), at_once):
        yield Progress(stage, first / len(images))
        views = slice(first, first + at_once)
        A = projector(geometry.select(views), grid, backend)
        volume = volume.to(A.device)
        images[views] = A(volume).cpu().numpy()
    scan = Scan(noise.apply(images, rng) if noise else images, geometry, part.grid)
    scan.part, scan.fidelity = part, noise.fidelity if noise else "gaussian"
    return scan.noted(*part.notes, f"simulated with noise {noise}, seed {seed} and refine {refine}")
