"""Where source and detector are in each view, and where points project."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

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

    def pixels(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        """Where each of `rows` meets each of `columns`, as (row, column, view, 3)."""
        down, across = np.multiply.outer(rows, self.row), np.multiply.outer(columns, self.column)
        return self.first_pixel + down[:, None] + across

    def select(self, views: slice | list[int]) -> "ViewVectors":
        return replace(
            self, source=self.source[views], centre=self.centre[views], row=self.row[views], column=self.column[views]
        )

    def outline(self, grid: Grid) -> tuple[Floats, Floats]:
        """The least and the greatest (row, column) in the shadow of `grid` over all views, on the detector or off it.

        A grid that reaches behind the source, as a wide board may in laminography, has an endless shadow.
        """
        corners = self._corners(grid)
        corners = corners[(corners[:, 2] > 0).any(axis=1)]
        if (corners[:, 2] <= 0).any():
            return np.full(2, -np.inf), np.full(2, np.inf)
        positions = corners[:, :2] / corners[:, 2:]
        return positions.min(axis=(0, 2), initial=np.inf), positions.max(axis=(0, 2), initial=-np.inf)

    def sees(self, grid: Grid) -> bool:
        """Whether `grid` has a `shadow`."""
        return all(span.start < span.stop for span in self._shaded(grid))

    def shadow(self, grid: Grid) -> tuple[slice, slice]:
        """The rows and columns that `grid` shades in some view."""
        if not self.parallel and not self._clearance(grid).all():
            raise ValueError(
                f"the source is inside the volume, which reaches "
                f"{np.hypot(*grid.corners()[:, 1:].T).max():.4g} mm from the axis: check source_origin and voxel_size"
            )
        rows, columns = self._shaded(grid)
        if rows.start >= rows.stop or columns.start >= columns.stop:
            raise ValueError("the volume lies outside the beam in every view: check the offsets")
        return rows, columns

    def depths(self, grid: Grid) -> tuple[Floats, Floats]:
        """For each view, bounds on 1 / magnification where its rays cross `grid`."""
        depths = self._corners(grid)[:, 2]
        nearest, farthest = depths.min(axis=1), depths.max(axis=1)
        if not self.parallel:
            rows, columns = self.detector_shape
            longest = np.linalg.norm(self.pixels([0, rows - 1], [0, columns - 1]) - self.source, axis=-1)
            nearest = np.maximum(nearest, self._clearance(grid) / longest.max(axis=(0, 1)))
        return nearest, np.maximum(nearest, farthest)

    def footprint(self, grid: Grid) -> tuple[float, float]:
        """The height and width of a pixel, in voxels, at the middle of `grid`; the largest that any view has."""
        scale = (self.matrices()[:, 2] @ (*grid.offset, 1)).mean()
        tall, wide = grid.voxel_size[0], min(grid.voxel_size[1:])
        height, width = np.linalg.norm(np.stack([self.row, self.column]) / (tall, wide, wide), axis=-1).max(axis=1)
        return float(height * scale), float(width * scale)

    def pixels_per_voxel(self, grid: Grid) -> tuple[int, int]:
        """How many rows and columns can be binned with little loss: a binned pixel may exceed a voxel by a tenth."""
        rows, columns = np.clip(1.1 / np.array(self.footprint(grid)), 1, self.detector_shape).astype(int).tolist()
        return rows, columns

    def _corners(self, grid: Grid) -> Floats:
        """(row, column, 1) / magnification for the corners of `grid`, as (view, 3, corner)."""
        return self.matrices() @ np.c_[grid.corners(), np.ones(8)].T

    def _shaded(self, grid: Grid) -> tuple[slice, slice]:
        low, high = self.outline(grid)
        first, end = np.clip([np.floor(low), np.ceil(high) + 1], 0, self.detector_shape).astype(int).tolist()
        return slice(first[0], end[0]), slice(first[1], end[1])

    def _clearance(self, grid: Grid) -> Floats:
        """The distance from each source to `grid`."""
        outside = np.abs(self.source - grid.offset) - (grid.extent + grid.voxel_size) / 2
        return np.linalg.norm(outside.clip(min=0), axis=1)
