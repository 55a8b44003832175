"""Many poses at once, as a search needs them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ...geometry.grid import Floats
from ...geometry.pose import Pose

# A move is a rotation vector about the part's pivot and a shift, both along the scanner's (z, y, x).
ANY_MOVE = [0, 1, 2, 3, 4, 5]
LEVEL_MOVE = [0, 4, 5]  # a turn, and a shift in y and x


@dataclass(frozen=True, eq=False)
class Placements:
    """Each rotates the part about its pivot, and puts that point at a place in the scanner."""

    rotations: Floats  # (count, 3, 3)
    places: Floats  # (count, 3)

    @classmethod
    def of(cls, pose: Pose, pivot: Floats) -> "Placements":
        return cls(pose.rotation[None], (pose.rotation @ pivot + pose.shift)[None])

    def pose(self, pivot: Floats) -> Pose:
        """Of the first."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotations[0], self.places[0] - self.rotations[0] @ pivot
        return Pose.from_matrix(matrix)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, chosen: slice | list[int] | NDArray[np.intp] | NDArray[np.bool_]) -> "Placements":
        return Placements(self.rotations[chosen], self.places[chosen])

    def __add__(self, other: "Placements") -> "Placements":
        return Placements(np.r_[self.rotations, other.rotations], np.r_[self.places, other.places])

    def moved(self, moves: Floats) -> "Placements":
        """By (count, 6) radians and mm."""
        return Placements(Rotation.from_rotvec(moves[:, :3]).as_matrix() @ self.rotations, self.places + moves[:, 3:])

    def angles_to(self, rotation: Floats) -> Floats:
        """In radians."""
        return np.arccos(np.clip((np.sum(self.rotations * rotation, axis=(1, 2)) - 1) / 2, -1, 1))
