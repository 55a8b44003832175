"""From what the user gives to a nominal volume, and to a scan that is no finer than the search needs."""

import numpy as np
from scipy import ndimage

from ..data import Scan, Volume
from ..geometry.grid import Grid
from ..parameters.choices import BackendName
from ..preprocessing.api import prepare
from ..progress import Steps, stages
from ..reconstruction.api import reconstruct
from ..reconstruction.estimates import spread_views
from .model import ACROSS
from .voxels import axes_of

_ENOUGH = 128  # pixels across the part, down to which a scan may be binned
_VIEWS, _ITERATIONS = 120, 80  # that TV gets of a good part's scan
_AIR = 4  # voxels around a good part
_STAGES = stages(linearise=2, outline=1, reconstruct=6)


def reconstructed(good: Scan, smallest: float, backend: BackendName) -> Steps[Volume]:
    """The part in a full scan. FDK would leave its edges and thin walls too faint, and so only finds its box."""
    good = coarsened(good, good.grid, smallest)
    if not good.linear:
        good = yield from _STAGES["linearise"].run(prepare.steps(good, hardening=True))
    rough = (yield from _STAGES["outline"].run(reconstruct.steps(good, "fdk", backend=backend))).volume
    calm = ndimage.uniform_filter(rough.data, 3)
    near = ndimage.maximum_filter(calm > np.quantile(calm, 0.9999) / 4, 2 * _AIR + 1)
    if not near.any():
        raise ValueError("part is a scan that shows nothing")
    grid = rough.grid.cropped(*ndimage.find_objects(near.view(np.uint8))[0])
    steps = reconstruct.steps(
        good.select(spread_views(good, _VIEWS)),
        "tv",
        grid,
        fidelity="weighted",
        iterations=_ITERATIONS,
        backend=backend,
    )
    return (yield from _STAGES["reconstruct"].run(steps)).volume


def coarsened(scan: Scan, grid: Grid, smallest: float) -> Scan:
    """A single row costs little, and stays as it is."""
    pixel = max(scan.geometry.pixel_size) / scan.geometry.magnification
    factor = int(min(smallest / ACROSS, grid.extent[axes_of(grid)].max() / _ENOUGH) / pixel)
    return scan.binned(factor) if factor > 1 and scan.geometry.detector_shape[0] > 1 else scan
