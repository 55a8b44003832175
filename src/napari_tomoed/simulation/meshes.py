"""From a CAD mesh to a part."""

from typing import Annotated, Literal

import numpy as np

from ..data import MeshLike, Volume, as_mesh
from ..geometry.grid import Grid
from ..parameters import checks
from ..parameters.options import Option
from ..parameters.units import millimetres
from .phantoms import ALUMINIUM

_VOXELS_ALONG = 160  # the longest side, where no voxel size is given
_MARGIN = 2  # voxels of air on every side


def voxelize(
    mesh: MeshLike,
    voxel_size: Annotated[
        float | None, Option("Voxel size (mm)", "Empty fits the longest side into 160 voxels")
    ] = None,
    unit: Annotated[
        Literal["mm", "cm", "m", "µm", "inch"], Option("Mesh unit", "Mesh files do not state their unit")
    ] = "mm",
    attenuation: Annotated[
        float | None,
        Option("Attenuation (1/mm)", "Empty is aluminium's, or less if the part is then too thick to see through"),
    ] = None,
) -> Volume:
    """The closed `mesh`, a Mesh or a Surface layer, centred on the axis. Each voxel holds its enclosed share."""
    from .rasterising import enclosed_share

    mesh = as_mesh(mesh)
    grid = grid_around(mesh, voxel_size, unit)
    checks.require_memory(12 * grid.size, f"a volume of {grid.shape} voxels")
    vertices, size = mesh.vertices * _length_of(unit), grid.voxel_size[0]
    middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    share = enclosed_share(((vertices - middle + grid.extent / 2) / size)[mesh.faces], grid.shape)
    if attenuation is None:
        attenuation = min(ALUMINIUM, 4 / (size * max(share.sum(axis=axis).max() for axis in (1, 2))))
    share *= checks.number("attenuation", attenuation, positive=True)
    return Volume.on(grid, share).noted(f"voxelised from {mesh} in {unit}, at {attenuation:.3g} /mm")


def grid_around(mesh: MeshLike, voxel_size: float | None = None, unit: str = "mm") -> Grid:
    """The voxels that `voxelize` fills."""
    extent = np.ptp(as_mesh(mesh).vertices, axis=0) * _length_of(unit)
    if not extent.min() > 0:
        raise ValueError(f"mesh must enclose a volume, and its extent is {extent.tolist()}")
    if voxel_size is None:
        voxel_size = extent.max() / _VOXELS_ALONG
    size = checks.number("voxel_size", voxel_size, positive=True)
    return Grid(np.ceil(extent / size - 1e-6) + 2 * _MARGIN, size)


def _length_of(unit: str) -> float:
    length = millimetres(unit)
    if not length:
        raise ValueError(f"unit must be one of mm, cm, m, µm, inch; got {unit!r}")
    return length
