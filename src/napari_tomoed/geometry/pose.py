"""How a part sits in the scanner."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import ArrayLike

from ..parameters import checks
from ..parameters.options import Option
from .grid import Floats
from .scanners import ConeBeam, Geometry
from .trajectory import Trajectory

_FAR = 2000  # detector sizes; rays from a source so far away stray from parallel ones by 1/8000 of that size at most


@dataclass(frozen=True)
class Pose:
    """The part is tilted about x and then about y, turned about z, and shifted. All three axes meet in the origin.

    Angles are degrees, counter-clockwise when their axis points at the viewer. One number for `tilt` is about x.
    """

    turn: Annotated[float, Option("Turn (°)", "Of the part about the axis, counter-clockwise from above", True)] = 0.0
    tilt: Annotated[tuple[float, float], Option("Tilt (°)", "Of the part: about y, about x", True)] = (0.0, 0.0)
    shift: Annotated[tuple[float, float, float], Option("Shift (mm)", "Of the part: z, y, x", True)] = (0.0, 0.0, 0.0)

    if TYPE_CHECKING:  # the arguments are looser than the fields that they become

        def __init__(self, turn: float = 0.0, tilt: ArrayLike = 0.0, shift: ArrayLike = 0.0) -> None: ...

    def __post_init__(self) -> None:
        if np.size(self.shift) == 1 and np.any(self.shift):
            raise ValueError(f"shift must be (z, y, x) in mm, got {self.shift!r}")
        checks.assign(
            self,
            turn=checks.number("turn", self.turn),
            tilt=checks.numbers("tilt", (0, self.tilt) if np.ndim(self.tilt) == 0 else self.tilt, 2),
            shift=checks.numbers("shift", self.shift, 3),
        )

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> "Pose":
        """The pose with this 4 × 4 `matrix`, which must neither stretch nor mirror."""
        whole = np.asarray(matrix, float)
        if whole.shape != (4, 4) or not _is_rotation(whole[:3, :3]):
            raise ValueError("matrix must be 4 × 4, with a rotation in its upper left corner")
        (zz, zy, zx), (_, yy, yx), (_, xy, xx) = whole[:3, :3]
        level = math.hypot(xx, yx)
        # With x along the axis, a turn and a tilt about x are the same thing.
        turn, about_x = (math.atan2(yx, xx), math.atan2(zy, zz)) if level > 1e-9 else (math.atan2(-xy, yy), 0.0)
        turn, *tilt = np.degrees([turn, math.atan2(-zx, level), about_x]).round(10) + 0.0
        return cls(turn, tilt, whole[:3, 3])

    @property
    def matrix(self) -> Floats:
        """4 × 4, from the (z, y, x) of the part's grid to the scanner's."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.shift
        return matrix

    @property
    def rotation(self) -> Floats:
        return _about(0, self.turn) @ _about(1, self.tilt[0]) @ _about(2, self.tilt[1])

    @property
    def shift_in_part(self) -> Floats:
        """The shift along the part's own axes, which has the same effect before the rotation."""
        return (self.rotation.T @ self.shift).round(12)

    @property
    def inverse(self) -> "Pose":
        """The move that undoes this one."""
        return Pose.from_matrix(np.linalg.inv(self.matrix))

    def __matmul__(self, earlier: "Pose") -> "Pose":
        """This move after an `earlier` one."""
        return Pose.from_matrix(self.matrix @ earlier.matrix)

    def seen_from_part(self, geometry: Geometry) -> Geometry:
        """The scanner, turned and tilted about the origin the other way. Its views keep their order.

        To scan the part without resampling it, move its grid by `shift_in_part` and use this scanner.
        """
        if not any(self.tilt):
            return geometry.turned(-self.turn) if self.turn else geometry
        cone = geometry if isinstance(geometry, ConeBeam) else _from_afar(geometry)
        arguments = cone.arguments() | {"angles": cone.angles - self.turn, "frames": cone._frames() @ self.rotation}
        return Trajectory.in_degrees(**arguments)


def _about(axis: int, degrees: float) -> Floats:
    """In (z, y, x)."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    to, start = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[[start, to, to, start], [start, to, start, to]] = cos, cos, sin, -sin
    return matrix


def _is_rotation(matrix: Floats) -> bool:
    return np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-5) and np.linalg.det(matrix) > 0


def _from_afar(parallel: Geometry) -> ConeBeam:
    """Only a cone beam can be tilted, so a distant source stands in for parallel rays."""
    size = max(np.multiply(parallel.detector_shape, parallel.pixel_size))
    return ConeBeam.in_degrees(**parallel.arguments(), source_origin=_FAR * size, source_detector=(_FAR + 1e-6) * size)
