"""The paths through a part in one pose, and the small changes to them that a fit may choose from."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...data import Array, Volume
from ...data.lazy import block_means
from ...data.resampling import posed_grid
from ...geometry import Geometry
from ...geometry.grid import Floats, Grid
from ...geometry.pose import Pose
from ...geometry.vectors import ViewVectors
from ...parameters.choices import BackendName
from ...projection.operator import Projector
from .body import Body
from .contents import contents_of
from .placements import Placements
from .sharpening import sharpened
from .tracing import PATH, rays_to, traced

# Among the changes, those of the part come first: the six of a move, the scale, and the surface's offset in voxels.
MOVE, SCALE, OFFSET = slice(0, 6), 6, 7
OF_THE_MODEL, SOFTENING, OF_THE_VOXELS = slice(8, None), slice(8, 10), slice(11, 13)
_DEPTH = 3  # a usual line integral along the longest path
_FADING = (1, 5, 25)  # how soon, for paths up to 1, a material loses its excess attenuation to hardening
_RIM = 2  # voxels of air around the part
_LEAST_STEP = 0.05  # of the largest value: a smaller one between neighbours is no surface
_MOST_VOXELS = 2**25  # of the sharpened part


class Paths(NamedTuple):
    """In a unit that the caller chooses, as (view, row, column)."""

    projected: Array  # as a projector gives them
    sharp: Array  # through finer voxels, which is nearer to the truth where rays graze a surface
    changes: Array  # a stack of such images


class Shadows:
    """`pixel` is the size of the detector's at the part, in mm."""

    def __init__(self, part: Volume, body: Body, pixel: float, backend: BackendName) -> None:
        self.part, self._materials, self._leftovers = contents_of(part, body, pixel)
        self.body, self.pixel, self._backend = body, pixel, backend
        self.middle: Floats = np.array(part.grid.offset)  # about which the part is moved and scaled
        self._surface = _surface(_merged(self.part, pixel, body.slice))
        self._sharp = _sharp(_merged(self.part, pixel / 2, body.slice), pixel / 2, body.slice)

    def grid(self, pose: Pose, scale: float) -> Grid:
        """Where the part's voxels lie for a scanner that is `seen_from_part`."""
        grid = self.part.grid
        return Grid(grid.shape, np.multiply(grid.voxel_size, scale), grid.offset + pose.shift_in_part)

    def projector(self, geometry: Geometry, pose: Pose, scale: float) -> Projector:
        return Projector(pose.seen_from_part(geometry), self.grid(pose, scale), self._backend)

    def paths(self, geometry: Geometry, pose: Pose, scale: float, unit: float) -> Paths:
        A, vectors = self.projector(geometry, pose, scale), geometry.vectors()
        views = [self._traced(vectors.select([view]), pose, scale, unit) for view in range(len(geometry.angles))]
        *of_the_part, sharp, brighter = np.stack(views, axis=1) / np.float32(unit)
        projected = A(self.part.data) / np.float32(unit)
        changes = [*of_the_part, *_softening(sharp), projected - sharp, brighter - sharp]
        changes += [A(values) / np.float32(unit) for values in self._leftovers]
        for values in self._materials:  # each material hardens the beam in its own way
            own = A(values).clip(min=0) / np.float32(unit)
            changes += [own / (1 + rate * depth) for depth in (projected.clip(min=0), own) for rate in _FADING] + [own]
        return Paths(projected, sharp, np.stack(changes))

    def _traced(self, view: ViewVectors, pose: Pose, scale: float, unit: float) -> Array:
        """The changes of the part, the paths, and the paths that a pixel's mean intensity suggests.

        A pixel has four rays, or two in a single row.
        """
        placed = Placements.of(pose, self.middle)
        placed = Placements(placed.rotations / scale, placed.places)
        images = np.zeros((OFFSET + 3, *view.detector_shape), np.float32)
        around = posed_grid(self._surface.grid.padded([(1, 1)] * 3), pose)
        if not view.sees(around):
            return images
        rows, columns = view.shadow(around)

        def through(part: Volume, down: int, across: int) -> Array:
            rays = rays_to(view, _within(rows, down), _within(columns, across))[0]
            return traced(part, self.middle, placed, rays.reshape(-1, 6)).reshape(-1, *rays.shape[:2])

        rays, rate = (min(2, view.detector_shape[0]), 2), np.float32(_DEPTH / unit)
        sharp = through(self._sharp, *rays)
        *changes, paths, passed = block_means(np.concatenate([sharp, np.exp(-rate * sharp[PATH:])]), (1, *rays))
        images[:, rows, columns] = [*changes, through(self._surface, 1, 1)[PATH], paths, -np.log(passed) / rate]
        return images


def _within(pixels: slice, rays: int) -> Floats:
    return (np.arange(pixels.start * rays, pixels.stop * rays) + 0.5) / rays - 0.5


def _merged(part: Volume, size: float, is_slice: bool) -> Volume:
    """With a thin rim of air, and with voxels merged as far as they stay within `size`."""
    (box,) = ndimage.find_objects((part.data != 0).astype(np.int8))
    factors = np.maximum(1.1 * size // np.array(part.grid.voxel_size), 1).astype(int)
    factors[0] = 1 if is_slice else factors[0]
    merged = Volume.on(part.grid.cropped(*box), part.data[box]).binned(factors)
    return Volume.on(merged.grid.padded([(_RIM, _RIM)] * 3), np.pad(merged.data, _RIM))


def _sharp(part: Volume, size: float, is_slice: bool) -> Volume:
    """On voxels of about this size."""
    most = int((_MOST_VOXELS / part.grid.size) ** (1 / (2 if is_slice else 3)))
    z, y, x = np.clip(np.round(np.array(part.grid.voxel_size) / size), 1, max(1, most)).astype(int).tolist()
    return sharpened(part, (1 if is_slice else z, y, x))


def _softening(paths: Array) -> list[Array]:
    """Voxels make edges softer or sharper than the real ones. The first two add a variance of one pixel each way."""

    def spread(images: Array, axis: int) -> Array:
        return np.asarray(ndimage.correlate1d(images, [0.5, -1, 0.5], axis, mode="nearest"))

    down, across = spread(paths, 1), spread(paths, 2)
    return [down, across, spread(down + across, 1) + spread(down + across, 2)]


def _surface(part: Volume) -> Volume:
    """What the values gain when all surfaces move outwards by a voxel. Both sides of a thin wall count."""
    axes = [axis for axis, count in enumerate(part.grid.shape) if count > 1 + 2 * _RIM]
    values, sizes = part.data, np.array(part.grid.voxel_size, np.float32)
    squares = np.zeros_like(values)
    for axis in axes:
        steps = np.abs(np.roll(values, 1, axis) - values) * (sizes[axes].min() / sizes[axis])
        steps[steps < _LEAST_STEP * values.max()] = 0
        squares += ((steps + np.roll(steps, -1, axis)) / 2) ** 2
    return Volume.on(part.grid, np.sqrt(squares))
