"""The ways in which a part may be mounted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.grid import Floats, Grid
from ..geometry.pose import Pose
from ..parameters import checks
from .score import percent

DRAWN = Pose()
_SIDES = {  # by the axis of the part that points up
    "+z": DRAWN,
    "+y": Pose(tilt=(0, 90)),
    "+x": Pose(tilt=(-90, 0)),
    "-y": Pose(tilt=(0, -90)),
    "-x": Pose(tilt=(90, 0)),
    "-z": Pose(tilt=(0, 180)),
}
_STEEPEST = 45  # degrees; a part that leans further is nearer to another side


@dataclass(frozen=True)
class Mounting:
    """A pose that was considered, and what a design for it costs: by default, its MSE."""

    pose: Pose
    cost: float = math.nan
    rough: bool = True  # the cost is estimated from a rough design
    obstacle: str = ""  # why the part cannot be scanned so

    def __str__(self) -> str:
        error = f"error about {self.cost:.2g}" if self.rough else f"error {self.cost:.3g}"
        return f"{described(self.pose)}: {self.obstacle or error}"

    def with_misses(self) -> str:
        """For a design whose cost is the share of pores that it misses."""
        return str(self) if self.obstacle else f"{described(self.pose)}: {percent(self.cost)} of the pores missed"


@dataclass(frozen=True)
class Fixture:
    """It holds a part in any of these `poses`, which may lean by up to `max_tilt` degrees about its `centre`."""

    poses: tuple[Pose, ...]
    max_tilt: float = 0.0
    centre: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def tilted(self, pose: Pose) -> list[Pose]:
        """To four sides, as far as is allowed and half as far."""
        centre = pose.rotation @ self.centre + pose.shift
        angles = [self.max_tilt * share for share in (0.5, -0.5, 1, -1) if self.max_tilt]
        return [_about(centre, Pose(tilt=tilt)) @ pose for angle in angles for tilt in [(angle, 0), (0, angle)]]


def fixture_for(mounting: object, up: Sequence[str], max_tilt: float, grid: Grid) -> Fixture:
    """From the arguments of `design_angles`. A part upside down meets the same rays, so three sides stand for six."""
    if checks.non_negative("max_tilt", max_tilt) > _STEEPEST:
        raise ValueError(f"max_tilt is limited to {_STEEPEST}°, got {max_tilt:g}")
    if mounting == "best":
        axes = [checks.choice("up", axis, ("z", "y", "x", *_SIDES)) for axis in np.atleast_1d(up).tolist()]
        sides = [_SIDES[axis.rjust(2, "+")] for axis in axes or "zyx"]
        return Fixture(tuple(dict.fromkeys(_about(grid.offset, side) for side in sides)), max_tilt, grid.offset)
    if len(up):
        raise ValueError("up restricts the choice of a mounting, so it needs mounting='best'")
    given = mounting if isinstance(mounting, list | tuple) else [DRAWN if mounting == "drawn" else mounting]
    poses = [pose for pose in given if isinstance(pose, Pose)]
    if not poses or len(poses) < len(given):
        raise ValueError(f"mounting must be 'drawn', 'best', a Pose or a list of poses, got {mounting!r}")
    return Fixture(tuple(dict.fromkeys(cast(list[Pose], poses))), max_tilt, grid.offset)


def room_for(grid: Grid) -> Grid:
    """The cube that holds `grid` on any of its sides."""
    return Grid(np.ceil(grid.extent.max() / np.array(grid.voxel_size)), grid.voxel_size, grid.offset)


def split(pose: Pose) -> tuple[Pose, Pose]:
    """The move by quarter turns and a shift that comes nearest, and the rotation that follows it."""
    side = _SIDES[_axis_along(pose.rotation[0])]
    rest = Pose(pose.turn, pose.tilt) @ side.inverse
    return Pose(side.turn, side.tilt, rest.rotation.T @ pose.shift), rest


def described(pose: Pose, fully: bool = False) -> str:
    """How to stand the part, in a few words. `fully` adds which way it faces at 0°."""
    if pose == DRAWN:
        return "as drawn"
    side, rest = split(pose)
    facing = [f"{_axis_along(side.rotation[1])} towards the detector"] * fully
    moves = {
        "tilted {:.3g}° about x": rest.tilt[1],
        "tilted {:.3g}° about y": rest.tilt[0],
        "turned {:.4g}°": rest.turn,
    }
    then = [text.format(angle) for text, angle in moves.items() if angle]
    return ", ".join([f"{_axis_along(side.rotation[0])} up", *facing, *then])


def _axis_along(direction: Floats) -> str:
    return max(_SIDES, key=lambda axis: round(_SIDES[axis].rotation[0] @ direction, 9))


def _about(centre: ArrayLike, rotation: Pose) -> Pose:
    """So that a part stays where it is in the beam."""
    shift = (np.eye(3) - rotation.rotation) @ np.asarray(centre)
    return Pose(rotation.turn, rotation.tilt, shift.round(9) + 0.0)
