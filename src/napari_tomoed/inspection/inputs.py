"""From what the user gives to a nominal volume, and to a scan that is no finer than the search needs."""

from ..data import Scan, Volume
from ..parameters.choices import BackendName
from ..preprocessing.api import prepare
from ..progress import Steps, stages
from ..reconstruction.api import reconstruct
from .model import ACROSS
from .voxels import axes_of

_ENOUGH = 128  # pixels across the part, down to which a scan may be binned
_STAGES = stages(linearise=2, reconstruct=1)


def reconstructed(good: Scan, backend: BackendName) -> Steps[Volume]:
    """The part in a full scan."""
    if not good.linear:
        good = yield from _STAGES["linearise"].run(prepare.steps(good, hardening=True))
    return (yield from _STAGES["reconstruct"].run(reconstruct.steps(good, "fdk", backend=backend))).volume


def coarsened(scan: Scan, part: Volume, smallest: float) -> Scan:
    """A single row costs little, and stays as it is."""
    pixel = max(scan.geometry.pixel_size) / scan.geometry.magnification
    factor = int(min(smallest / ACROSS, part.grid.extent[axes_of(part.grid)].max() / _ENOUGH) / pixel)
    return scan.binned(factor) if factor > 1 and scan.geometry.detector_shape[0] > 1 else scan
