"""The paths through a part in one pose, and the small changes to them that a fit may choose from."""

import numpy as np
from scipy import ndimage

from ...data import Array, Volume
from ...data.shares import shares_of
from ...geometry import Geometry
from ...geometry.grid import Floats, Grid
from ...geometry.pose import Pose
from ...parameters.choices import BackendName
from ...projection.operator import Projector
from .body import Body
from .placements import Placements
from .tracing import PATH, rays_to, traced

# Among the changes: the six of a move, the scale, and the surface's offset in voxels. Those of the model follow.
MOVE, SCALE, OFFSET, SOFTENING = slice(0, 6), 6, 7, slice(8, 10)
OF_THE_PART = 8


def stretched(grid: Grid, pose: Pose, scale: float) -> Grid:
    """Where the part's voxels lie for a scanner that is `seen_from_part`."""
    return Grid(grid.shape, np.multiply(grid.voxel_size, scale), grid.offset + pose.shift_in_part)


class Shadows:
    def __init__(self, part: Volume, body: Body, backend: BackendName) -> None:
        self.part, self.body, self.backend = part, body, backend
        self._denser = _denser(part)

    def paths(self, geometry: Geometry, pose: Pose, scale: float) -> tuple[Array, list[Array]]:
        """Through the part, and through those of its materials that may attenuate otherwise than stated."""
        A = Projector(pose.seen_from_part(geometry), stretched(self.part.grid, pose, scale), self.backend)
        return A(self.part.data), [A(values) for values in self._denser]

    def of_the_part(self, geometry: Geometry, pose: Pose) -> Array:
        """The derivatives of the paths by a move about the middle of the part's grid, by its scale and its offset."""
        coarse = self.body.at(max(self.body.voxel, min(geometry.pixel_size) / geometry.magnification))
        middle: Floats = np.array(self.part.grid.offset)
        rays = rays_to(geometry.vectors(), *map(np.arange, geometry.detector_shape)).reshape(-1, 6)
        placed = Placements.of(pose, middle)
        changes = traced(coarse, middle, placed, rays)[0]
        changes[OFFSET] = traced(_surface(coarse), middle, placed, rays)[0, PATH]
        return changes.reshape(-1, *geometry.shape)


def of_the_model(paths: Array, denser: list[Array]) -> Array:
    """Voxels make edges softer or sharper than the real ones, and each material hardens the beam in its own way."""
    down, across = (ndimage.correlate1d(paths, [0.5, -1, 0.5], axis, mode="nearest") for axis in (1, 2))
    twice = sum(ndimage.correlate1d(down + across, [0.5, -1, 0.5], axis, mode="nearest") for axis in (1, 2))
    materials = [change for own in denser for change in (own, own * paths, own * own, own * own * own)]
    return np.stack([down, across, twice, *materials])


def _surface(part: Volume) -> Volume:
    """What the values gain when all surfaces move outwards by a voxel."""
    axes = [axis for axis, count in enumerate(part.grid.shape) if count > 3]
    sizes = np.array(part.grid.voxel_size, np.float32)
    squares = sum((np.gradient(part.data, axis=axis) * (sizes[axes].min() / sizes[axis])) ** 2 for axis in axes)
    rim = [(1, 1) if axis in axes else (0, 0) for axis in range(3)]
    return Volume.on(part.grid.padded(rim), np.pad(np.sqrt(squares), rim))


def _denser(part: Volume) -> list[Array]:
    if part.composition and part.energy:
        _, *others = shares_of(part).items()
        return [shares * np.float32(material.attenuation(part.energy)) for material, shares in others]
    return []
