"""Writes these folders with itk-rtk 2.7: its own geometry files, and its own projections of one ball."""

from pathlib import Path

import itk
import numpy as np
from itk import RTK

VIEWS, SIZE, SPACING, MIDDLE = 4, (22, 18), (1.5, 1.25), (1.0, -0.5)
BALL, RADIUS, DENSITY = (3, 2, -1.5), 3, 0.1
COS, SIN = np.cos(0.2), np.sin(0.2)
# Folder: source to detector, the images' direction, and RTK's offsets and angles in the order of AddProjection.
CASES = {
    "plain": (150, [[1, 0], [0, 1]], ()),
    "tilted": (150, [[1, 0], [0, 1]], (2, -1, 4, 7, 2, 1)),
    "rows_reversed": (150, [[1, 0], [0, -1]], (0, 2)),
    "columns_reversed": (150, [[-1, 0], [0, 1]], (2, 0)),
    "transposed": (150, [[0, 1], [1, 0]], ()),
    "rotated": (150, [[COS, -SIN], [SIN, COS]], ()),
    "parallel": (0, [[1, 0], [0, -1]], (2, -1, 0, 7, 3, 1)),
    "parallel_tilted": (0, [[1, 0], [0, 1]], (0, 0, 10)),
}
Image = itk.Image[itk.F, 3]

for name, (far, direction, more) in CASES.items():
    folder = Path(__file__).parent / name
    folder.mkdir(exist_ok=True)
    geometry = RTK.ThreeDCircularProjectionGeometry.New()
    for view in range(VIEWS):
        geometry.AddProjection(100, far, 10 + 70 * view, *more)
    RTK.write_geometry(geometry, str(folder / "geometry.xml"))

    empty = itk.image_from_array(np.zeros((VIEWS, *SIZE[::-1]), np.float32))
    matrix = np.eye(3)
    matrix[:2, :2] = direction
    empty.SetSpacing([*SPACING, 1])
    empty.SetDirection(itk.matrix_from_array(matrix))
    empty.SetOrigin([*(MIDDLE - matrix[:2, :2] @ ((np.array(SIZE) - 1) / 2 * SPACING)), 0])
    rays = RTK.RayEllipsoidIntersectionImageFilter[Image, Image].New()
    rays.SetInput(empty)
    rays.SetGeometry(geometry)
    rays.SetDensity(DENSITY)
    rays.SetAxis([RADIUS] * 3)
    rays.SetCenter(BALL)
    rays.Update()
    itk.imwrite(rays.GetOutput(), str(folder / "projections.mha"), compression=True)
