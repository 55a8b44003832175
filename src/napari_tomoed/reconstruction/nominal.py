"""A part as it should be, as the prior for one that may differ from it."""

from typing import TYPE_CHECKING

import numpy as np

from ..data import Array, VolumeLike, as_part
from ..data.parts import posed
from ..geometry.grid import Grid
from ..geometry.pose import Pose

if TYPE_CHECKING:
    from torch import Tensor


class Nominal:
    """The prior J(x) = smoothed TV of x − part, to pass as `method` to `reconstruct` or as a design's `regularizer`.

    The part must lie where the scan saw it, or be put there by `pose`. Its values may have any scale.
    A prior draws the volume towards the nominal part, so it is no evidence that the part is good: `inspect` gives that.
    """

    def __init__(self, part: VolumeLike, pose: Pose | None = None) -> None:
        self.part = posed(as_part(part), pose) if pose else as_part(part)

    def on(self, grid: Grid) -> Array:
        """Its values on other voxels."""
        from scipy import ndimage

        part = self.part.binned(
            np.maximum(1, np.divide(grid.voxel_size, self.part.grid.voxel_size).round().astype(int))
        )
        to_indices = np.linalg.inv(part.grid.matrix) @ grid.matrix
        return ndimage.affine_transform(part.data, to_indices, output_shape=grid.shape, order=1, mode="grid-constant")

    def __call__(self, x: "Tensor") -> "Tensor":
        """J without its smoothing, for a tensor on the part's own grid and in its units."""
        from .kernels import fused
        from .kernels.differences import axis_scales

        return fused.variation(x - x.new_tensor(self.part.data), axis_scales(self.part.grid), 0.0)

    def __repr__(self) -> str:
        return f"Nominal({self.part})"
