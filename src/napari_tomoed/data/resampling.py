"""From voxels that lie any way in space to a volume whose axes are z, y and x."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.grid import Floats, Grid
from ..geometry.pose import Pose
from ..parameters import checks
from .lazy import Array, Lazy, Values
from .volume import Volume

_SLACK = 0.05  # voxels by which the outermost voxel may be off before axes count as oblique
_SAMPLES = 2**21  # voxels that are enough to find the air


def upright(values: Values, matrix: ArrayLike, air: float | None = None) -> Volume:
    """The volume that lies where the 4 × 4 `matrix` takes its (z, y, x) indices to (z, y, x) in mm.

    Swapped and reversed axes are undone exactly. Oblique or sheared ones are interpolated linearly, with a note,
    and the new corners hold `air`: by default, the level of the volume's own air.
    """
    stored, matrix = Volume(values), np.asarray(matrix, float)
    grid, steps = upright_grid(stored.grid.shape, matrix), matrix[:3, :3]
    order = _aligned_axes(stored.grid.shape, steps)
    if order:
        return Volume.on(grid, _rearranged(stored.data, order, steps[range(3), order] < 0))
    return _resampled(stored.loaded().data, steps, grid, air)


def rearranged(volume: Volume, matrix: Floats) -> Volume:
    """The volume, with all that it knows of itself, where `matrix` takes its indices."""
    moved = upright(volume.data, matrix, 0 if volume.composition else None)
    result = volume.changed(moved.data, moved.grid).noted(*moved.notes)
    result.composition = volume.composition and volume.composition.mapped(lambda share: upright(share, matrix, 0).data)
    if volume.to_cad is not None:
        result.to_cad = volume.to_cad @ volume.grid.matrix @ np.linalg.inv(matrix)
    return result


def posed_grid(grid: Grid, pose: Pose) -> Grid:
    """The upright voxels that hold a part in this pose."""
    return grid if pose == Pose() else upright_grid(grid.shape, pose.matrix @ grid.matrix)


def upright_grid(shape: tuple[int, ...], matrix: Floats) -> Grid:
    """The grid that `upright` gives to values of this shape."""
    steps = matrix[:3, :3]  # a column for each axis of the values
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(steps) < 3:
        raise ValueError(f"the voxels must have a size and three different directions, got {steps.round(6).tolist()}")
    centre = steps @ (np.array(shape) - 1) / 2 + matrix[:3, 3]
    order = _aligned_axes(shape, steps)
    if order:
        return Grid(np.take(shape, order), np.abs(steps[range(3), order]), centre)
    voxel_size = 1 / np.linalg.norm(np.linalg.inv(steps), axis=0)  # so that each new step is one old voxel long
    return Grid(np.ceil(np.abs(steps) @ shape / voxel_size - _SLACK), voxel_size, centre)


def _aligned_axes(shape: tuple[int, ...], steps: Floats) -> tuple[int, ...] | None:
    """Which of the values' axes run along z, y and x; None if they are oblique."""
    order = max(itertools.permutations(range(3)), key=lambda order: abs(steps[range(3), order].prod()))
    sides = steps[range(3), order]
    drift = np.abs(steps[:, order] - np.diag(sides)) @ (np.take(shape, order) - 1) / 2
    return order if (drift <= _SLACK * np.abs(sides)).all() else None


def _rearranged(values: Array | Lazy, order: tuple[int, ...], reverse: np.ndarray) -> Array | Lazy:
    """Images on disk stay there, unless each new image would need a line from all of them."""
    z, y, x = (slice(None, None, -1 if backwards else 1) for backwards in reverse)
    if not isinstance(values, Lazy) or order[0] != 0:
        return np.transpose(values[:], order)[z, y, x]
    images = values if order[1] == 1 else _transposed(values)
    return images.picked(z).cropped(y, x)


def _transposed(images: Lazy) -> Lazy:
    count, height, width = images.shape
    return Lazy((count, width, height), lambda index, rows: images.read(index, slice(0, height))[:, rows].T)


def _resampled(values: Array, steps: Floats, grid: Grid, air: float | None) -> Volume:
    from scipy import ndimage

    to_indices = np.linalg.inv(steps)
    checks.require_memory(4 * grid.size, f"an upright volume of shape {grid.shape}")
    first = to_indices @ (grid.origin - grid.offset) + (np.array(values.shape) - 1) / 2
    air = air_level(values) if air is None else air
    resampled = ndimage.affine_transform(
        values, to_indices * grid.voxel_size, first, grid.shape, order=1, mode="grid-constant", cval=air
    )
    note = f"its axes are oblique or sheared, so it was resampled onto an upright grid, with air ({air:.3g}) around it"
    return Volume.on(grid, resampled).noted(note)


def air_level(values: np.ndarray) -> float:
    """The median of the dark voxels. A uniform block has none, and stands in empty space."""
    stride = math.ceil((values.size / _SAMPLES) ** (1 / values.ndim))
    sample = values[(slice(None, None, stride),) * values.ndim].astype(float)
    # Metal lifts the middle of the range above light material, and a part that fills the box lifts the mean.
    dark = sample[sample < min(sample.mean(), (sample.min() + sample.max()) / 2)]
    return float(np.median(dark)) if dark.size else 0.0
