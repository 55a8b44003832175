"""From a part to its scan."""

from typing import Annotated

import numpy as np
from torch.nn import functional

from .. import checks
from ..data import Scan, Volume
from ..geometry import Geometry, Grid
from ..options import Option
from ..progress import Progress, Steps, stepwise
from ..projection import Backend, as_tensor, backends, projector
from .noise import Noise

Seed = Annotated[int, Option("Seed", "The same seed gives the same random numbers", True)]
_WORK_PER_STEP = 2**30  # voxel-views between two reports of progress


@stepwise
def simulate(
    part: Volume,
    geometry: Geometry,
    noise: Noise = None,
    *,
    seed: Seed = 0,
    refine: Annotated[
        int, Option("Refine", "Project on voxels this many times finer, so that solvers do not meet their own model", True)
    ] = 1,
    backend: Backend = "auto",
) -> Steps[Scan]:
    """The line integrals through `part`, with noise if asked.

    With `refine` above 1, each voxel is split into refine³ equal ones and each pixel averages more rays.
    The data then come from another model than a reconstruction on the part's grid uses: no inverse crime.
    """
    checks.instance("part", part, Volume)
    checks.instance("geometry", geometry, Geometry)
    if not isinstance(noise, Noise):
        raise ValueError(f"noise must be a GaussianNoise, a PoissonNoise or None, got {noise!r}")
    rng, refine = np.random.default_rng(checks.whole("seed", seed, 0)), checks.whole("refine", refine)
    grid = Grid(np.multiply(part.grid.shape, refine), np.divide(part.grid.voxel_size, refine), part.grid.offset)
    job = f"simulating {geometry.shape} images of a {grid.shape} volume"
    checks.require_memory(8 * (grid.size + np.prod(geometry.shape, dtype=float)), job)
    stage = f"Projecting on {backends.describe(backend)}"

    volume = as_tensor(part.data)
    if refine > 1:
        volume = functional.interpolate(volume[None, None], grid.shape, mode="nearest-exact")[0, 0]
    images = np.empty(geometry.shape, np.float32)
    at_once = max(8, _WORK_PER_STEP // max(grid.size, 16 * images[0].size))
    for first in range(0, len(images), at_once):
        yield Progress(stage, first / len(images))
        views = slice(first, first + at_once)
        A = projector(geometry.select(views), grid, backend)
        volume = volume.to(A.device)
        images[views] = A(volume).cpu().numpy()
    return Scan(noise.apply(images, rng) if noise else images, geometry, part.grid)
