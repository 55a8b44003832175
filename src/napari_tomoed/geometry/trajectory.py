"""A cone beam whose source and detector were measured for each view."""

import math
from dataclasses import InitVar, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..parameters import checks
from .grid import Floats, Grid
from .scanners import ConeBeam, Geometry
from .vectors import ViewVectors

_UP = np.array([1.0, 0.0, 0.0])
_VERTICAL = 1e-6  # a unit vector with less than this in (y, x) has no azimuth
_NEAR_AXIS = math.cos(math.radians(87))  # a ray with less than this in (y, x) meets the axis at no definite height
_STEEP = math.cos(math.radians(60))  # with less than this, a detector that is 2° askew moves that height by 6%
_STEEPEST_COVERED = 80  # degrees between a ray and the normal of an upright detector, which is then 6 distances high
_MOST_STRETCH = 2  # a default grid is at most this many detectors high, as at a tilt of 60°, besides the climb
_AS_A_CIRCLE = 0.02  # of its size: a default grid this near to the circular scan's is that one


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Trajectory(ConeBeam):
    """`frames` decide where the rays go: for each view the source, the foot of the central ray, from which
    `detector_offset` counts, and unit vectors down and across.

    The distances, angles and offsets describe the nearest circular scan. Where `changed` or `dataclasses.replace`
    gives them new values, every frame moves by the difference.
    """

    frames: Floats
    replaced: InitVar["Trajectory | None"] = None  # which `dataclasses.replace` fills in; see below the class

    _PER_VIEW: ClassVar[tuple[str, ...]] = ("angles", "frames")

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            frames: ArrayLike,
            source_origin: float,
            source_detector: float,
            detector_shape: ArrayLike,
            pixel_size: ArrayLike,
            angles: ArrayLike,
            detector_offset: ArrayLike = (0.0, 0.0),
            axis_offset: float = 0.0,
            detector_roll: float = 0.0,
        ) -> None: ...

    def __post_init__(self, replaced: "Trajectory | None") -> None:
        super().__post_init__()
        if replaced is not None and self.frames is replaced.frames:
            frames = replaced._moved_to(self)
        else:
            frames = np.array(self.frames, float)
        if frames.shape != (len(self.angles), 4, 3) or not np.isfinite(frames).all():
            raise ValueError(f"frames must be finite and of shape ({len(self.angles)}, 4, 3), got shape {frames.shape}")
        checks.assign(self, frames=frames)

    def changed(self, **tidy: object) -> Self:
        other = super().changed(**tidy)
        if "frames" not in tidy:
            checks.assign(other, frames=self._moved_to(other))
        return other

    def _frames(self) -> Floats:
        return self.frames

    def _beam_directions(self) -> Floats:
        return _unit(self.frames[:, 1] - self.frames[:, 0])

    def _moved_to(self, other: ConeBeam) -> Floats:
        """The frames once the angles, the distances, the axis and the roll are those of `other`."""
        if len(other.angles) != len(self.angles):
            raise ValueError(
                f"a measured trajectory has {len(self.angles)} views, each with its own source and detector, and "
                f"cannot take {len(other.angles)} angles; use select to keep some of its views"
            )
        names = ("source_origin", "source_detector", "axis_offset", "detector_roll")
        back, longer, aside, roll = (getattr(other, name) - getattr(self, name) for name in names)
        turns = np.subtract(other.angles, self.angles) % 360
        if not (back or longer or aside or roll or turns.any()):
            return self.frames
        source, foot, down, across = np.moveaxis(self.frames, 1, 0)
        beam, normal = self._beam_directions(), _normals(down, across, foot - source)
        shift = -back * beam - aside * _level_axes(self.angles)[1]
        down, across = (_turned(direction, normal, -roll) for direction in (down, across))
        frames = np.stack([source + shift, foot + shift + longer * beam, down, across])
        return np.moveaxis(_turned(frames, _UP, turns[:, None]), 0, 1)

    @property
    def tilts(self) -> Floats:
        return np.rad2deg(np.arcsin(self._beam_directions()[:, 0].clip(-1, 1)))

    @property
    def beam_height(self) -> float:
        return float(np.mean(self.frames[:, 0, 0] + self.source_origin * self._beam_directions()[:, 0]))

    def with_axis_at(self, column: float) -> Self:
        down, right = self.detector_offset
        return self.changed(detector_offset=(down, right + (self.axis_column - column) * self.pixel_size[1]))

    def reversed(self) -> Self:
        raise ValueError("a measured trajectory fixes the direction of rotation, so it cannot be flipped")

    def upright(self) -> Geometry:
        """An upright detector that faces the axis from each source, and catches the rays that this one does."""
        vectors = self.vectors()
        rows, columns = self.detector_shape
        source = vectors.source
        angles = np.rad2deg(np.unwrap(np.arctan2(source[:, 2], -source[:, 1])))
        ahead, right = _level_axes(angles)
        rays = _unit(vectors.directions(vectors.pixels([0, rows - 1], [0, columns - 1]))).reshape(4, -1, 3)
        if _dot(rays, ahead).min() < math.cos(math.radians(_STEEPEST_COVERED)):
            raise ValueError(
                f"some rays are too steep for an upright detector: over {_STEEPEST_COVERED}° from the level line "
                "between source and axis"
            )
        radius = float(np.hypot(source[:, 1], source[:, 2]).mean())
        distance = radius * self.magnification
        corners = distance * np.stack([-rays[..., 0], _dot(rays, right)]) / _dot(rays, ahead)
        low, high = corners.min(axis=1).mean(axis=1), corners.max(axis=1).mean(axis=1)
        pixel_size = super().upright().pixel_size
        return self.changed(
            source_origin=radius,
            source_detector=distance,
            angles=angles,
            axis_offset=0.0,
            detector_roll=0.0,
            pixel_size=pixel_size,
            detector_shape=tuple((np.round((high - low) / pixel_size).astype(int) + 1).tolist()),
            detector_offset=tuple(((low + high) / 2).tolist()),
            frames=np.stack([source, source + distance * ahead, 0 * ahead - _UP, right], axis=1),
        )

    def default_grid(self) -> Grid:
        """What the detector sees at the axis in any view, over the whole of a climb and at any tilt."""
        vectors, circle = self.vectors(), super().default_grid()
        rows, columns = self.detector_shape
        source, beam = vectors.source, self._beam_directions()
        around = np.linspace(0, 2 * np.pi, 32, endpoint=False)[:, None, None]
        ellipse = rows / 2 * np.cos(around) * vectors.row + columns / 2 * np.sin(around) * vectors.column
        rays = vectors.directions(vectors.centre + ellipse)  # to the largest ellipse on the detector

        # Where those rays cross the plane that is square to the central ray, at the axis.
        aim = source + self.source_origin * beam
        spread = self.source_origin * (rays / _dot(rays, beam)[..., None] - beam)
        ahead, right = _level_axes(self.angles)
        radius = max(np.abs(_dot(aim + spread, right)).max(), np.abs(_dot(spread, ahead)).max())

        # A tilted beam is longer along the axis than it is high. Half way to the source the grid must end.
        cos, sin = _dot(beam, ahead), beam[:, 0]
        above = cos * spread[..., 0] - sin * _dot(spread, ahead)
        along = above / np.maximum(cos - sin * above / self.source_origin, 1 / _MOST_STRETCH)
        limit = np.maximum(np.abs(above), self.source_origin / 2)
        heights = aim[:, 0] + along.clip(-limit, limit)

        extent = np.array([np.ptp(heights), 2 * radius, 2 * radius])
        shape = np.round(extent / circle.voxel_size).astype(int).clip(min=1)
        grid = Grid(shape, circle.voxel_size, ((heights.min() + heights.max()) / 2, 0, 0))
        slack = np.maximum(_AS_A_CIRCLE * circle.extent, np.divide(circle.voxel_size, 2))
        return circle if (np.abs(grid.corners() - circle.corners()) <= slack).all() else grid

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"frames": tuple(tuple(map(tuple, frame)) for frame in self.frames.tolist())}

    def __repr__(self) -> str:
        distances = f"source_origin={self.source_origin:g}, source_detector={self.source_detector:g}"
        return f"Trajectory({len(self.angles)} measured views, {distances}, detector_shape={self.detector_shape})"


# `dataclasses.replace` hands each attribute of the old object to the new one, and so by this the old object itself.
Trajectory.replaced = property(lambda self: self)  # type: ignore[attr-defined]


def from_vectors(
    source: ArrayLike, centre: ArrayLike, row: ArrayLike, column: ArrayLike, detector_shape: ArrayLike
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
    beam = _central_rays(_normals(down, across, centre - source), _unit(centre - source))
    angles = _azimuths(beam, across)
    right = _level_axes(angles)[1]
    up = _turned(beam, right, 90.0)

    def mean(a: Floats, b: Floats) -> float:
        return round(float(_dot(a, b).mean()), 9) + 0.0

    source_detector = mean(centre - source, beam)
    beside = centre - source - source_detector * beam
    offset = mean(beside, down), mean(beside, across)
    nominal = {
        "source_origin": round(_source_origin(source, beam, centre - source), 9),
        "source_detector": source_detector,
        "detector_shape": detector_shape,
        "pixel_size": (heights.mean(), widths.mean()),
        "angles": angles.round(9),
        "detector_offset": offset,
        "axis_offset": mean(-source, right),
        "detector_roll": round(math.degrees(math.atan2(mean(across, up), mean(across, right))), 9) + 0.0,
    }
    circle = ConeBeam.in_degrees(**nominal)
    if _agree(circle.vectors(), vectors, 1e-3 * widths.mean()):
        return circle
    foot = centre - offset[0] * down - offset[1] * across
    return Trajectory.in_degrees(**nominal, frames=np.stack([source, foot, down, across], axis=1))


def _central_rays(normals: Floats, to_centres: Floats) -> Floats:
    """The detector's normals. But one that lies flat, as often in laminography, does not face the beam."""
    level_normal, level_ray = (np.hypot(each[:, 1], each[:, 2]).mean() for each in (normals, to_centres))
    return to_centres if level_normal < level_ray / 2 else normals


def _source_origin(source: Floats, beam: Floats, to_centres: Floats) -> float:
    """How far along `beam` the axis is; or the origin, where the rays are too steep to tell."""
    level = np.sqrt(np.square(beam[:, 1:]).sum(axis=1).mean())
    if level > _NEAR_AXIS:
        distance, second_opinion = (_to_axis(source, rays) for rays in (beam, _unit(to_centres)))
        certain = level > _STEEP or math.isclose(distance, second_opinion, rel_tol=0.05)
        if certain and 0 < distance < _dot(to_centres, beam).mean():
            return distance
    return float(-_dot(source, beam).mean())


def _to_axis(source: Floats, rays: Floats) -> float:
    """The one distance at which unit `rays` come nearest to the axis."""
    return float(-np.sum(source[:, 1:] * rays[:, 1:]) / max(np.square(rays[:, 1:]).sum(), _VERTICAL))


def _azimuths(beam: Floats, across: Floats) -> Floats:
    """Each view's angle in degrees: that of its beam, or where this runs along the axis, that of its detector."""
    vertical = np.hypot(beam[:, 1], beam[:, 2]) < _VERTICAL
    turns = np.where(vertical, np.arctan2(across[:, 1], across[:, 2]), np.arctan2(-beam[:, 2], beam[:, 1]))
    return np.rad2deg(np.unwrap(turns))


def _level_axes(angles: Floats) -> tuple[Floats, Floats]:
    """The directions ahead and to the right in a circular scan."""
    t = np.deg2rad(angles)
    return np.stack([0 * t, np.cos(t), -np.sin(t)], axis=1), np.stack([0 * t, np.sin(t), np.cos(t)], axis=1)


def _normals(down: Floats, across: Floats, rays: Floats) -> Floats:
    """Of the detector, pointing away from the source."""
    normals = _unit(np.cross(down, across))
    return normals * np.sign(_dot(normals, rays))[:, None]


def _turned(vectors: Floats, axis: Floats, degrees: float | Floats) -> Floats:
    """About a unit `axis`, the way that turns x to y about z."""
    cos, sin = np.cos(np.deg2rad(degrees)), np.sin(np.deg2rad(degrees))
    return cos * vectors + sin * np.cross(vectors, axis) + (1 - cos) * _dot(vectors, axis)[..., None] * axis


def _dot(a: Floats, b: Floats) -> Floats:
    return np.sum(a * b, axis=-1)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _agree(ours: ViewVectors, theirs: Floats, within: float) -> bool:
    scales = np.array([1, 1, 1000, 1000])[:, None, None]  # a pixel's step counts over a whole detector
    return bool(np.abs(scales * (np.array([ours.source, ours.centre, ours.row, ours.column]) - theirs)).max() < within)
