"""From a CAD mesh to a part."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from ..data import Array, Mesh, MeshLike, Volume, VolumeLike, as_mesh, as_volume
from ..geometry.grid import Floats, Grid
from ..parameters import checks
from ..parameters.options import Option
from ..parameters.units import millimetres
from .phantoms import ALUMINIUM
from .shells import shells_of

_VOXELS_ALONG = 160  # the longest side, where no voxel size is given
_MARGIN = 2  # voxels of air on every side


def voxelize(
    mesh: MeshLike | Sequence[MeshLike],
    voxel_size: Annotated[
        float | None, Option("Voxel size (mm)", "Empty fits the longest side into 160 voxels")
    ] = None,
    unit: Annotated[
        Literal["mm", "cm", "m", "µm", "inch"],
        Option("Mesh unit", "For STL, OBJ and PLY, which state none. STEP and 3MF files bring their own"),
    ] = "mm",
    attenuation: Annotated[
        float | None,
        Option("Attenuation (1/mm)", "Empty is aluminium's, or less if the part is then too thick to see through"),
    ] = None,
    *,
    like: VolumeLike | None = None,
) -> Volume:
    """The solid that `mesh` bounds, centred on the axis. Each voxel holds its enclosed share of the attenuation.

    `mesh` is a Mesh, a Surface layer, or a list of them, which keep their relative places and give their union.
    With `like`, a part made from another mesh, the result has that part's voxels and lies where CAD puts it among them.
    Flipped and repeated facets, cracks and small holes are mended, as the result's `notes` say.
    """
    from .rasterising import enclosed_share

    if attenuation is not None:
        attenuation = checks.number("attenuation", attenuation, positive=True)
    given = _meshes(mesh)
    whole = _in_millimetres(given, unit)
    grid, to_cad = _centred(whole, voxel_size) if like is None else _placed_as(like, voxel_size)
    checks.require_memory(12 * grid.size, f"a volume of {grid.shape} voxels")

    shells, to_grid = shells_of(whole), np.linalg.inv(to_cad)
    places = shells.vertices @ to_grid[:3, :3].T + to_grid[:3, 3]
    points = (places - grid.offset + grid.extent / 2) / grid.voxel_size
    share, notes = enclosed_share(shells, points, grid.shape)
    sticks_out = bool((points < -1e-3).any() or (points > np.add(grid.shape, 1e-3)).any())
    if not share.any():
        cause = (
            "it lies outside the part that it should be like" if sticks_out else "it is flat, or far thinner than one"
        )
        raise ValueError(f"the mesh fills no voxel: {cause}")
    if sticks_out:
        notes.append("the mesh reaches beyond the part's voxels and was cut off there")

    attenuation = attenuation or _see_through(share, grid)
    share *= attenuation
    sources = " and ".join(f"{each}{'' if each.stated_unit else f' in {unit}'}" for each in given)
    value = "" if attenuation == 1 else f", at {attenuation:.3g} /mm"
    part = Volume.on(grid, share).noted(*shells.notes, *notes, f"voxelised from {sources}{value}")
    part.to_cad, part.solid = to_cad, attenuation
    return part


def grid_around(mesh: MeshLike | Sequence[MeshLike], voxel_size: float | None = None, unit: str = "mm") -> Grid:
    """The voxels that `voxelize` fills."""
    return _centred(_in_millimetres(_meshes(mesh), unit), voxel_size)[0]


def _meshes(mesh: MeshLike | Sequence[MeshLike]) -> list[Mesh]:
    return [as_mesh(each) for each in (mesh if isinstance(mesh, Sequence) else [mesh])]


def _in_millimetres(meshes: list[Mesh], unit: str) -> Mesh:
    """As one mesh. `unit` is for those that state none."""
    length = millimetres(unit)
    if not length:
        raise ValueError(f"unit must be one of mm, cm, m, µm, inch; got {unit!r}")
    stated = [mesh.stated_unit for mesh in meshes if mesh.stated_unit]
    if len(stated) == len(meshes) > 0 and length not in (1, *map(millimetres, stated)):
        raise ValueError(f"the mesh's file gives its unit as {stated[0]}, not {unit}: leave unit out")
    scaled = [
        mesh if mesh.stated_unit else replace(mesh, vertices=mesh.vertices * length, stated_unit=unit)
        for mesh in meshes
    ]
    return scaled[0] if len(scaled) == 1 else Mesh.joined(scaled)


def _centred(mesh: Mesh, voxel_size: float | None) -> tuple[Grid, Floats]:
    """A grid around the mesh, and the matrix from its coordinates to the mesh's."""
    low, high = mesh.bounds()
    extent = high - low
    if not extent.min() > 0:
        raise ValueError(f"mesh must enclose a volume, and it is a flat sheet of extent {extent.tolist()}")
    if voxel_size is None:
        voxel_size = extent.max() / _VOXELS_ALONG
    size = checks.number("voxel_size", voxel_size, positive=True)
    to_cad = np.eye(4)
    to_cad[:3, 3] = (low + high) / 2
    return Grid(np.ceil(extent / size - 1e-6) + 2 * _MARGIN, size), to_cad


def _placed_as(like: VolumeLike, voxel_size: float | None) -> tuple[Grid, Floats]:
    part = as_volume(like, "like", load=False)
    if part.to_cad is None:
        raise ValueError("like must be a part that was made from a mesh, as no other knows its place in CAD")
    if voxel_size is not None and not np.allclose(
        checks.number("voxel_size", voxel_size), part.grid.voxel_size, atol=0
    ):
        raise ValueError(f"like sets the voxel size to {part.grid.voxel_size}, so leave voxel_size out")
    return part.grid, np.array(part.to_cad, dtype=float)


def _see_through(share: Array, grid: Grid) -> float:
    """Aluminium's attenuation, or less if a ray along y or x would then be all but stopped."""
    longest = max(grid.voxel_size[axis] * float(share.sum(axis=axis).max()) for axis in (1, 2))
    return min(ALUMINIUM, 4 / longest)
