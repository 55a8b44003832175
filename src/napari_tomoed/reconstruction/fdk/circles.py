"""The circle that FDK needs the source to run on: whether there is one, and about which axis."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ...data import Array, Volume
from ...geometry import Geometry
from ...geometry.grid import Floats, Grid
from ...geometry.trajectory import Trajectory, from_vectors

MAX_TILT = 60  # degrees; from here on, less than half of all directions in the part are measured
_MOST_CLIMB = 0.25  # of the detector's height at the axis
_MOST_OVALITY = 0.1  # of the radius, by which FDK weighs a view; the errors cancel to first order


def fault(geometry: Geometry, grid: Grid) -> str | None:
    """What keeps the orbit from being a circle about z, if anything does."""
    if not isinstance(geometry, Trajectory):
        return None
    source = geometry.vectors().source
    climb, radii = np.ptp(source[:, 0]), np.hypot(source[:, 1], source[:, 2])
    height = geometry.detector_shape[0] * geometry.pixel_size[0] / geometry.magnification
    if climb > max(_MOST_CLIMB * height, 2 * grid.voxel_size[0]):
        return f"this source climbs {climb:.3g} mm"
    if np.ptp(radii) > _MOST_OVALITY * radii.mean() + grid.voxel_size[1]:
        return f"this source is between {radii.min():.3g} and {radii.max():.3g} mm from the axis"
    return None


@dataclass(frozen=True, eq=False)
class Axes:
    """Coordinates whose z is the axis of an orbit. There, a point p lies at `turn` @ (p − `centre`)."""

    turn: Floats
    centre: Floats

    @classmethod
    def fitted(cls, geometry: Geometry) -> "Axes":
        """To the circle that is nearest to the sources."""
        vectors = geometry.vectors()
        middle = vectors.source.mean(axis=0)
        around = vectors.source - middle
        axis = np.linalg.eigh(around.T @ around)[1][:, 0]
        turn = Rotation.align_vectors([[1, 0, 0]], [np.copysign(1, axis[0]) * axis])[0].as_matrix()
        flat = around @ turn[1:].T
        squares = np.square(flat).sum(axis=1)
        centre = np.linalg.lstsq(2 * flat, squares - squares.mean(), rcond=1e-6)[0]
        return cls(turn, middle + centre @ turn[1:])

    def geometry(self, geometry: Geometry) -> Geometry | None:
        """The same rays in these axes; None if the axis does not lie between source and detector."""
        vectors = geometry.vectors()
        moved = vectors.source - self.centre, vectors.centre - self.centre, vectors.row, vectors.column
        source, centre, row, column = (each @ self.turn.T for each in moved)
        try:
            return from_vectors(source, centre, row, column, geometry.detector_shape)
        except ValueError:
            return None

    def cover(self, grid: Grid) -> Grid:
        """A grid in these axes that holds `grid`, and resolves as much."""
        voxel_size = 1 / np.linalg.norm(self.turn / grid.voxel_size, axis=1)
        spans = np.abs(self.turn) @ (grid.extent - grid.voxel_size) / voxel_size
        return Grid(np.ceil(spans - 1e-3).astype(int) + 1, voxel_size, self.turn @ (grid.offset - self.centre))

    def resampled(self, cover: Volume, grid: Grid) -> Array:
        """The values on `grid` of a volume in these axes."""
        sizes = np.array(cover.grid.voxel_size)
        first = (self.turn @ (grid.origin - self.centre) - cover.grid.origin) / sizes
        steps = self.turn * grid.voxel_size / sizes[:, None]
        return ndimage.affine_transform(cover.data, steps, first, grid.shape, order=1, mode="nearest")
