"""From what the user gives to a nominal volume, and to a scan that is no finer than the search needs."""

from typing import cast

import numpy as np
from scipy import ndimage

from ..data import Mesh, MeshLike, Scan, ScanLike, Volume, VolumeLike, as_part, as_scan, is_scan
from ..data.layers import is_surface
from ..parameters.choices import BackendName
from ..preprocessing.api import prepare
from ..progress import Steps, stages
from ..reconstruction.api import reconstruct
from ..simulation.meshes import grid_around, voxelize
from .model import ACROSS
from .voxels import axes_of

_ENOUGH = 128  # pixels across the part, down to which a scan may be binned
_MOST_VOXELS = 2**25  # that a mesh is given
_STAGES = stages(linearise=2, reconstruct=1)


def nominal(part: VolumeLike | MeshLike | ScanLike, scan: Scan, smallest: float, backend: BackendName) -> Steps[Volume]:
    if is_scan(part):
        return (yield from _of_good_part(as_scan(part), backend))
    if isinstance(part, Mesh) or is_surface(part):
        mesh = cast(MeshLike, part)
        extent = grid_around(mesh).extent
        pixel = _pixel(scan) * _binning(scan, extent.max(), smallest)
        return voxelize(mesh, max(pixel / 2, float(np.cbrt(extent.prod() / _MOST_VOXELS))))
    return as_part(cast(VolumeLike, part))


def coarsened(scan: Scan, part: Volume, smallest: float) -> Scan:
    factor = _binning(scan, part.grid.extent[axes_of(part.grid)].max(), smallest)
    return scan.binned(factor) if factor > 1 else scan


def _pixel(scan: Scan) -> float:
    """Its width at the axis."""
    return scan.geometry.default_grid().voxel_size[-1]


def _binning(scan: Scan, width: float, smallest: float) -> int:
    return max(1, int(min(smallest / ACROSS, width / _ENOUGH) / _pixel(scan)))


def _of_good_part(scan: Scan, backend: BackendName) -> Steps[Volume]:
    """Reconstructed as one material, with the noise taken out of it and of the air."""
    if not scan.linear:
        scan = yield from _STAGES["linearise"].run(prepare.steps(scan, hardening=True))
    volume = (yield from _STAGES["reconstruct"].run(reconstruct.steps(scan, "fdk", backend=backend))).volume
    calm = ndimage.gaussian_filter(volume.data, 0.7)
    solid = np.median(calm[calm > np.quantile(calm, 0.999) / 2])
    inside = calm > solid / 2
    at_edge = ndimage.maximum_filter(inside, 3) != ndimage.minimum_filter(inside, 3)
    shares = np.where(at_edge, np.clip(0.5 + 1.3 * (volume.data / solid - 0.5), 0, 1), inside)
    return volume.changed(solid * shares)
