"""From no idea of the pose to within a fraction of a pixel: many rivals on blurred images, and ever fewer on sharper."""

import numpy as np

from ...data import Scan
from ...geometry.grid import Floats
from ...geometry.pose import Pose
from ...progress import Progress, Steps
from .body import Body
from .level import Level
from .placements import Placements
from .starts import places, starts


def searched(body: Body, scan: Scan, guess: Pose) -> Steps[Placements]:
    finest = max(body.voxel, min(scan.geometry.pixel_size) / scan.geometry.magnification)
    counts = (32, 64, 128, 256) if body.flat else (14, 28, 56, 112)
    levels = [Level.of(body, scan, max(finest, body.size / count)) for count in counts]
    rivals = starts(levels[0], places(levels[0], body, guess, False)[0], guess)
    for level, rays, keeps in zip(
        levels, (700, 1500, 3000, 6000), ((500, 250, 150, 100, 60), (60, 48, 32), (24, 16), (8, 4))
    ):
        yield Progress("Looking for the part", 0)
        level = level.thinned(rays)
        for keep in keeps:
            rivals, costs = level.stepped(rivals)
            rivals = _best(rivals, costs, keep, level)
    return rivals[:1]


def _best(rivals: Placements, costs: Floats, most: int, level: Level) -> Placements:
    """In order, and without those that have run into a better one."""
    order = np.argsort(costs)[: 3 * most]
    rivals = rivals[order]
    marks = np.c_[rivals.rotations.reshape(-1, 9) * level.body.size / 3, rivals.places] / level.spacing
    squares = np.sum(marks**2, axis=1)
    near = squares[:, None] + squares - 2 * marks @ marks.T < 1
    return rivals[~np.tril(near, -1).any(axis=1)][:most]
