"""Our geometries as ASTRA's and tomosipo's, and back. Their projections are (row, view, column): `y.swapaxes(0, 1)`.

Rows keep their order both ways, since a row's direction is part of the vectors.
"""

from typing import TYPE_CHECKING

import numpy as np

from ..geometry import Geometry, ParallelBeam
from ..geometry.grid import Floats, Grid
from ..geometry.trajectory import from_vectors
from . import astra as conversion
from .astra import AstraGeometry

if TYPE_CHECKING:
    from tomosipo.geometry.base_projection import ProjectionGeometry
    from tomosipo.geometry.volume import VolumeGeometry


def to_astra(geometry: Geometry, grid: Grid) -> tuple[AstraGeometry, AstraGeometry]:
    """ASTRA's volume geometry and projection geometry."""
    return conversion.to_astra(geometry.vectors(), grid)


def to_tomosipo(geometry: Geometry, grid: Grid) -> tuple["VolumeGeometry", "ProjectionGeometry"]:
    """The arguments of `tomosipo.operator`."""
    return conversion.to_tomosipo(geometry.vectors(), grid)


def from_astra(volume: AstraGeometry, projections: AstraGeometry) -> tuple[Geometry, Grid]:
    """Our geometry and grid, from ASTRA's 3D volume geometry and its cone or parallel projection geometry."""
    import astra

    shape = np.array([volume[f"Grid{name}Count"] for name in ("Slice", "Row", "Col")])
    low, high = (np.array([volume["option"][f"Window{end}{axis}"] for axis in "ZYX"]) for end in ("Min", "Max"))
    grid = Grid(shape, (high - low) / shape, (high + low) / 2)
    table = projections if "Vectors" in projections else astra.geom_2vec(projections)
    detector_shape = table["DetectorRowCount"], table["DetectorColCount"]
    beam, centre, column, row = np.reshape(table["Vectors"], (-1, 4, 3))[..., ::-1].swapaxes(0, 1)
    if table["type"] == "cone_vec":
        return from_vectors(beam, centre, row, column, detector_shape), grid
    return _parallel(beam, centre, row, column, detector_shape), grid


def from_tomosipo(volume: "VolumeGeometry", projections: "ProjectionGeometry") -> tuple[Geometry, Grid]:
    """Our geometry and grid, from the arguments of `tomosipo.operator`."""
    return from_astra(volume.to_astra(), projections.to_vec().to_astra())


def _parallel(beam: Floats, centre: Floats, row: Floats, column: Floats, detector_shape: tuple[int, int]) -> Geometry:
    """A parallel beam may come from either side; take the one from which the detector is not mirrored."""
    height, width = np.linalg.norm(row[0]), np.linalg.norm(column[0])
    ahead = np.cross(row, column) / (height * width)
    t = np.unwrap(np.arctan2(-ahead[:, 2], ahead[:, 1]))
    geometry = ParallelBeam(
        detector_shape=detector_shape,
        pixel_size=(height, width),
        angles=np.rad2deg(t).round(9),
        detector_offset=(centre[0] @ row[0] / height, centre[0] @ column[0] / width),
        detector_roll=np.rad2deg(np.arctan2(column[0, 0], column[0] @ (0, np.sin(t[0]), np.cos(t[0])))),
    )
    ours = geometry.vectors()
    aside = [np.cross(centre - ours.centre, ahead), np.cross(beam, ahead), row - ours.row, column - ours.column]
    if np.abs(aside).max() > 1e-4 * width:
        raise ValueError("only parallel beams that turn about the z axis with a fixed detector are supported")
    return geometry
