"""A cone beam whose source and detector were measured for each view."""

import math
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .geometry import ConeBeam, Geometry
from .grid import Floats
from .view_vectors import ViewVectors


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Trajectory(ConeBeam):
    """The distances, angles and offsets describe the nearest circular scan. `frames` decide where the rays go:
    for each view the source, the point from which `detector_offset` counts, and unit vectors down and across."""

    frames: Floats

    if TYPE_CHECKING:

        def __init__(self, **loose: Any) -> None: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "frames", frames := np.array(self.frames, float))
        if frames.shape != (len(self.angles), 4, 3) or not np.isfinite(frames).all():
            raise ValueError(f"frames must be finite and of shape ({len(self.angles)}, 4, 3), got shape {frames.shape}")

    def _frames(self) -> Floats:
        return self.frames

    def select(self, indices: Any) -> Self:
        return super().select(indices).changed(frames=self.frames[np.atleast_1d(np.arange(len(self.frames))[indices])])

    def with_axis_at(self, column: float) -> Self:
        down, right = self.detector_offset
        return self.changed(detector_offset=(down, right + (self.axis_column - column) * self.pixel_size[1]))

    def turned(self, degrees: float) -> Self:
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        return super().turned(degrees).changed(frames=self.frames @ [[1, 0, 0], [0, cos, -sin], [0, sin, cos]])

    def reversed(self) -> Self:
        raise ValueError("a measured trajectory fixes the direction of rotation, so it cannot be flipped")

    def upright(self) -> Geometry:
        """The circular scan's detector, carried along with the measured source."""
        values = {field.name: getattr(self, field.name) for field in fields(ConeBeam)}
        circle = ConeBeam.in_degrees(**values).upright()
        frames = circle._frames()
        frames[:, :2] += self.frames[:, :1] - frames[:, :1]
        return self.changed(**{name: getattr(circle, name) for name in values}, frames=frames)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"frames": tuple(tuple(map(tuple, frame)) for frame in self.frames.tolist())}

    def __repr__(self) -> str:
        distances = f"source_origin={self.source_origin:g}, source_detector={self.source_detector:g}"
        return f"Trajectory({len(self.angles)} measured views, {distances}, detector_shape={self.detector_shape})"


def from_vectors(
    source: ArrayLike, centre: ArrayLike, row: ArrayLike, column: ArrayLike, detector_shape: Any
) -> ConeBeam:
    """From (view, 3) arrays in (z, y, x): a plain `ConeBeam` if they describe one, and otherwise a `Trajectory`."""
    source, centre, row, column = vectors = np.array([source, centre, row, column], float)
    heights, widths = np.linalg.norm(vectors[2:], axis=-1)
    if (
        not np.isfinite(vectors).all()
        or np.ptp(heights) + np.ptp(widths) > 1e-3 * widths.min()
        or not heights.min() * widths.min()
    ):
        raise ValueError("the vectors must be finite, with one pixel size for all views")
    down, across = row / heights[:, None], column / widths[:, None]
    normal = np.cross(down, across)
    ahead = normal * np.sign(np.sum(normal * (centre - source), axis=1, keepdims=True))
    t = np.unwrap(np.arctan2(-ahead[:, 2], ahead[:, 1]))
    right = np.stack([0 * t, np.sin(t), np.cos(t)], axis=1)

    def mean(a: Floats, b: Floats) -> float:
        return round(float(np.sum(a * b, axis=1).mean()), 9) + 0.0

    offset = mean(centre - source, down), mean(centre - source, across)
    nominal = {
        "source_origin": mean(-source, ahead),
        "source_detector": mean(centre - source, ahead),
        "detector_shape": detector_shape,
        "pixel_size": (heights.mean(), widths.mean()),
        "angles": np.rad2deg(t).round(9),
        "detector_offset": offset,
        "axis_offset": mean(-source, right),
        "detector_roll": round(math.degrees(math.atan2(across[:, 0].mean(), mean(across, right))), 9) + 0.0,
    }
    circle = ConeBeam(**nominal)
    if _agree(circle.vectors(), vectors, 1e-3 * widths.mean()):
        return circle
    foot = centre - offset[0] * down - offset[1] * across
    return Trajectory(**nominal, frames=np.stack([source, foot, down, across], axis=1))


def _agree(ours: ViewVectors, theirs: Floats, within: float) -> bool:
    scales = np.array([1, 1, 1000, 1000])[:, None, None]  # a pixel's step counts over a whole detector
    return bool(np.abs(scales * (np.array([ours.source, ours.centre, ours.row, ours.column]) - theirs)).max() < within)
