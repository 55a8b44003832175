"""Finds how a known part sits in the scanner."""

from typing import cast

import numpy as np

from ...data import MeshLike, Scan, ScanLike, Volume, VolumeLike, as_part, as_scan
from ...data.layers import is_surface
from ...data.mesh import Mesh
from ...geometry.pose import Pose
from ...parameters import checks
from ...parameters.choices import Backend
from ...progress import Steps, stepwise
from ...simulation.beam import Beam
from ...simulation.meshes import grid_around, voxelize

_ENOUGH_PIXELS = 256  # across the part; a finer scan is binned
_FEWEST_VOXELS = 64  # along a mesh


@stepwise
def locate(
    scan: ScanLike,
    part: VolumeLike | MeshLike,
    *,
    guess: Pose | None = None,
    beam: Beam | None = None,
    backend: Backend = "auto",
) -> Steps[Pose]:
    """How `part` sat when it was scanned, from two views or more. It may lie any way, and the beam may be unknown.

    Of the poses that a symmetric part cannot tell apart, the one nearest to `guess` is given, or to no turn at all.
    One slice, or a part that one detector row sees, only turns and slides in its plane. A mesh is taken in mm, and is
    centred as `voxelize` does. Raises a ValueError if the scan is not of this part.
    """
    from ...projection.cpu.blas import one_blas_thread
    from .finding import NOT_THIS_PART, found

    scan, part = checked(scan, part, guess, beam)
    with one_blas_thread():
        fit, _, cause = yield from found(_coarsened(scan, part), part, guess, beam, backend)
    if cause:
        raise ValueError(f"{NOT_THIS_PART}: {cause}")
    return fit.pose


def checked(scan: ScanLike, part: VolumeLike | MeshLike, guess: Pose | None, beam: Beam | None) -> tuple[Scan, Volume]:
    """The scan with its geometry settled, and the part as voxels."""
    for name, value, kind in (("guess", guess, Pose), ("beam", beam, Beam)):
        if value is not None:
            checks.instance(name, value, kind)
    scan = as_scan(scan).settled()
    if isinstance(part, Mesh) or is_surface(part):
        mesh, pixel = cast(MeshLike, part), min(scan.geometry.pixel_size) / scan.geometry.magnification
        extent = grid_around(mesh).extent
        part = voxelize(mesh, float(np.clip(pixel, extent.max() / _ENOUGH_PIXELS, extent.max() / _FEWEST_VOXELS)))
    return scan, as_part(part, energy=beam.energy if beam else scan.energy)


def _coarsened(scan: Scan, part: Volume) -> Scan:
    """A single row costs little, and stays as it is."""
    rows, columns = scan.geometry.detector_shape
    across = part.grid.extent.max() * scan.geometry.magnification / max(scan.geometry.pixel_size)
    factor = int(min(across, max(rows, columns)) / _ENOUGH_PIXELS)
    return scan.binned(factor) if factor > 1 and rows > 1 else scan
