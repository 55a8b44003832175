"""From a CAD mesh to a part."""

from typing import Annotated, Any, Literal

import numpy as np

from ..data import Mesh, Volume
from ..data import layers as duck_layers
from ..geometry.grid import Grid
from ..parameters import checks
from ..parameters.options import Option
from ..parameters.units import millimetres
from .phantoms import ALUMINIUM

_VOXELS_ALONG = 160  # the longest side, where no voxel size is given
_MARGIN = 2  # voxels of air on every side


def voxelize(
    mesh: Any,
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

    grid, mesh = grid_around(mesh, voxel_size, unit), _mesh_of(mesh)
    checks.require_memory(12 * grid.size, f"a volume of {grid.shape} voxels")
    vertices, size = mesh.vertices * _length_of(unit), grid.voxel_size[0]
    middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    share = enclosed_share(((vertices - middle + grid.extent / 2) / size)[mesh.faces], grid.shape)
    if attenuation is None:
        attenuation = min(ALUMINIUM, 4 / (size * max(share.sum(axis=axis).max() for axis in (1, 2))))
    share *= checks.number("attenuation", attenuation, positive=True)
    return Volume.on(grid, share).noted(f"voxelised from {mesh} in {unit}, at {attenuation:.3g} /mm")


def grid_around(mesh: Any, voxel_size: float | None = None, unit: str = "mm") -> Grid:
    extent = np.ptp(_mesh_of(mesh).vertices, axis=0) * _length_of(unit)
    if not extent.min() > 0:
        raise ValueError(f"mesh must enclose a volume, and its extent is {extent.tolist()}")
    size = (
        extent.max() / _VOXELS_ALONG if voxel_size is None else checks.number("voxel_size", voxel_size, positive=True)
    )
    return Grid(np.ceil(extent / size - 1e-6) + 2 * _MARGIN, size)


def _length_of(unit: str) -> float:
    if not (length := millimetres(unit)):
        raise ValueError(f"unit must be one of mm, cm, m, µm, inch; got {unit!r}")
    return length


def _mesh_of(value: Any) -> Mesh:
    if duck_layers.is_surface(value):
        return Mesh(value.vertices[:, -3:] * np.array(value.scale[-3:]) * duck_layers.millimetres(value), value.faces)
    checks.instance("mesh", value, Mesh)
    return value
