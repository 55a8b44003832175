"""Where source and detector are in each view, and where points project."""

import math
from dataclasses import dataclass

import numpy as np

from .grid import Floats, Grid


@dataclass(frozen=True, eq=False)
class ViewVectors:
    """Every geometry lowers to this: four (view, 3) arrays, in (z, y, x)."""

    source: Floats  # for a parallel beam, the unit vector that points at the source
    centre: Floats  # of the detector
    row: Floats  # from a pixel to the one below it
    column: Floats  # from a pixel to the next in its row
    detector_shape: tuple[int, int]
    parallel: bool
    rows_averaged: int = 1  # into one pixel, after projecting

    @property
    def shape(self) -> tuple[int, int, int]:
        return (len(self.source), *self.detector_shape)

    @property
    def first_pixel(self) -> Floats:
        rows, columns = self.detector_shape
        return self.centre - (rows - 1) / 2 * self.row - (columns - 1) / 2 * self.column

    def directions(self, points: Floats) -> Floats:
        """The rays, not normalised, through `points` of shape (..., view, 3)."""
        return np.broadcast_to(-self.source, points.shape) if self.parallel else points - self.source

    def matrices(self) -> Floats:
        """Per view, the 3 × 4 matrix taking (z, y, x, 1) to (row, column, 1) / magnification."""
        first = self.first_pixel
        inverse = np.linalg.inv(np.stack([self.row, self.column, self.directions(first)], axis=-1))
        anchor = first if self.parallel else self.source
        matrices = np.concatenate([inverse, -inverse @ anchor[..., None]], axis=-1)
        if self.parallel:
            matrices[:, 2] = (0, 0, 0, 1)
        return matrices

    def project(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The row, column and 1 / magnification of each of `points`, as (view, point) arrays."""
        rows, columns, depth = np.moveaxis(self.matrices() @ np.c_[points, np.ones(len(points))].T, 1, 0)
        return rows / depth, columns / depth, depth

    def shadow(self, grid: Grid) -> tuple[slice, slice]:
        """The rows and columns that `grid` shades in some view."""
        corners = grid.corners()
        if (self.matrices()[:, 2] @ np.c_[corners, np.ones(8)].T <= 0).any():
            raise ValueError(
                f"the source is inside or beside the volume, which reaches "
                f"{np.hypot(*corners[:, 1:].T).max():.4g} mm from the axis: check source_origin and voxel_size"
            )
        rows, columns = (
            slice(max(math.floor(positions.min()), 0), min(math.ceil(positions.max()) + 1, count))
            for positions, count in zip(self.project(corners), self.detector_shape, strict=False)
        )
        if rows.start >= rows.stop or columns.start >= columns.stop:
            raise ValueError("the volume lies outside the beam in every view: check the offsets")
        return rows, columns

    def footprint(self, grid: Grid) -> tuple[float, float]:
        """The height and width of a pixel, in voxels, at the middle of `grid`."""
        scale = self.project(np.array([grid.offset]))[2].mean()
        height, width = (np.linalg.norm(step[0]) * scale for step in (self.row, self.column))
        return float(height / grid.voxel_size[0]), float(width / min(grid.voxel_size[1:]))
