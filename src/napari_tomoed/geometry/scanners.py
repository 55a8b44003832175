"""Scanners as users describe them. Lengths are in mm, and angles in degrees."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..parameters import checks
from ..parameters.options import Option
from .grid import Floats, Grid
from .vectors import ViewVectors

MAX_VIEWS = 100_000
MAX_PIXELS_ACROSS = 32_768

type Indices = SupportsIndex | slice | Sequence[int] | NDArray[np.integer] | NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Geometry(ABC):
    """A circular scan about the z axis. At angle t, columns run along (cos t, sin t) in (x, y); row 0 is on top."""

    detector_shape: Annotated[tuple[int, int], Option("Detector (px)", "Rows, columns")]
    pixel_size: Annotated[tuple[float, float], Option("Pixel size (mm)", "One size, or height, width")]
    angles: Floats
    detector_offset: Annotated[
        tuple[float, float],
        Option("Detector offset (mm)", "From the central ray to the detector's centre: down, right", True),
    ] = (0.0, 0.0)
    axis_offset: Annotated[
        float, Option("Axis offset (mm)", "How far the rotation axis lies to the right of the central ray", True)
    ] = 0.0
    detector_roll: Annotated[
        float, Option("Detector roll (°)", "Turn about the central ray; positive lifts the right edge", True)
    ] = 0.0

    _PER_VIEW: ClassVar[tuple[str, ...]] = ("angles",)

    if TYPE_CHECKING:  # the arguments are looser than the fields that they become

        def __init__(
            self,
            *,
            detector_shape: ArrayLike,
            pixel_size: ArrayLike,
            angles: ArrayLike,
            detector_offset: ArrayLike = (0.0, 0.0),
            axis_offset: float = 0.0,
            detector_roll: float = 0.0,
        ) -> None: ...

    def __post_init__(self) -> None:
        checks.assign(
            self,
            detector_shape=checks.shape("detector_shape", self.detector_shape, ("rows", "columns")),
            pixel_size=checks.numbers("pixel_size", self.pixel_size, 2, positive=True),
            angles=_tidy_angles(self.angles),
            detector_offset=checks.numbers("detector_offset", self.detector_offset, 2),
            axis_offset=checks.number("axis_offset", self.axis_offset),
            detector_roll=checks.number("detector_roll", self.detector_roll),
        )
        if max(self.detector_shape) > MAX_PIXELS_ACROSS:
            raise ValueError(f"detector_shape is limited to {MAX_PIXELS_ACROSS} a side: {self.detector_shape}")

    @property
    @abstractmethod
    def magnification(self) -> float:
        """Of things on the rotation axis."""

    @abstractmethod
    def _beam(self, ahead: Floats, shift: Floats) -> tuple[Floats, Floats]:
        """The source and the foot of the central ray, given that ray's direction and sideways shift."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the projections: (view, row, column)."""
        return (len(self.angles), *self.detector_shape)

    def vectors(self) -> ViewVectors:
        source, foot, down, across = np.moveaxis(self._frames(), 1, 0)
        return ViewVectors(
            source=source,
            centre=foot + self.detector_offset[0] * down + self.detector_offset[1] * across,
            row=self.pixel_size[0] * down,
            column=self.pixel_size[1] * across,
            detector_shape=self.detector_shape,
            parallel=isinstance(self, ParallelBeam),
        )

    def _frames(self) -> Floats:
        """For each view the source, the foot of the central ray, and the detector's directions down and across."""
        t, roll = np.deg2rad(self.angles), math.radians(self.detector_roll)
        right = np.stack([0 * t, np.sin(t), np.cos(t)], axis=1)
        ahead = np.stack([0 * t, np.cos(t), -np.sin(t)], axis=1)
        up = np.array([1.0, 0.0, 0.0])
        across = math.cos(roll) * right + math.sin(roll) * up
        down = math.sin(roll) * right - math.cos(roll) * up
        return np.stack([*self._beam(ahead, -self.axis_offset * right), down, across], axis=1)

    @property
    def tilts(self) -> Floats:
        """For each view, by how many degrees the central ray rises out of the plane of rotation."""
        return np.zeros(len(self.angles))

    @property
    def beam_height(self) -> float:
        """The z at which the central ray passes the axis, on average."""
        return 0.0

    @property
    def axis_column(self) -> float:
        """The column on which the rotation axis projects, at the height of the source."""
        right = self.axis_offset * self.magnification * math.cos(math.radians(self.detector_roll))
        return (self.detector_shape[1] - 1) / 2 + (right - self.detector_offset[1]) / self.pixel_size[1]

    def describe_axis(self) -> str:
        aside = self.axis_column - (self.detector_shape[1] - 1) / 2
        millimetres = aside * self.pixel_size[1] / self.magnification
        return f"column {self.axis_column:.2f}, {aside:+.2f} px or {millimetres:+.3g} mm from the middle"

    def with_axis_at(self, column: float) -> Self:
        per_column = self.pixel_size[1] / self.magnification / math.cos(math.radians(self.detector_roll))
        return self.changed(axis_offset=float(self.axis_offset + (column - self.axis_column) * per_column))

    def turned(self, degrees: float) -> Self:
        """The whole scanner, about the axis."""
        return self.changed(angles=self.angles + degrees)

    def reversed(self) -> Self:
        """The part turning the other way."""
        return self.changed(angles=0.0 - self.angles)

    def upright(self) -> "Geometry":
        """A detector without roll, in the place of this one."""
        roll = math.radians(self.detector_roll)
        offset = complex(*self.detector_offset) * complex(math.cos(roll), math.sin(roll))
        order = -1 if abs(math.sin(roll)) > abs(math.cos(roll)) else 1
        return self.changed(
            detector_roll=0.0,
            detector_offset=(offset.real, offset.imag),
            detector_shape=self.detector_shape[::order],
            pixel_size=self.pixel_size[::order],
        )

    def default_grid(self) -> Grid:
        """What the detector sees at the axis, at the resolution it has there."""
        rows, columns = self.detector_shape
        height, width = np.divide(self.pixel_size, self.magnification)
        aside = (self.detector_offset[1] / self.magnification - self.axis_offset) / width
        across = columns + 2 * int(abs(aside))
        level = -self.detector_offset[0] / self.magnification
        return Grid((rows, across, across), (height, width, width), (level + 0.0, 0, 0))

    def select(self, indices: Indices) -> Self:
        """The same scanner with some of the views."""
        try:
            key = indices if isinstance(indices, slice) else np.array(indices, ndmin=1)
            chosen = np.arange(len(self.angles))[key]
        except IndexError as error:
            raise ValueError(f"indices must pick from the {len(self.angles)} views: {error}") from None
        if chosen.ndim != 1 or not len(chosen):
            raise ValueError("indices must pick a flat list of at least one view")
        picked = {name: getattr(self, name)[chosen] for name in self._PER_VIEW}
        picked["angles"].flags.writeable = False
        return self.changed(**picked)

    def cropped(self, rows: slice, columns: slice) -> Self:
        """Some of the pixels. With a step, those kept are that many times as large, around their own centres."""
        spans = _span("rows", rows, self.detector_shape[0]), _span("columns", columns, self.detector_shape[1])
        moved = [(s[0] + s[-1] + 1 - count) / 2 for s, count in zip(spans, self.detector_shape, strict=True)]
        return self.changed(
            detector_shape=tuple(map(len, spans)),
            pixel_size=tuple(size * span.step for size, span in zip(self.pixel_size, spans, strict=True)),
            detector_offset=tuple((self.detector_offset + np.multiply(moved, self.pixel_size)).tolist()),
        )

    def binned(self, rows: int, columns: int) -> Self:
        """Pixels merged in blocks; those left over at the bottom and right are dropped."""
        height, width = self.detector_shape[0] // rows, self.detector_shape[1] // columns
        return self.cropped(slice(height * rows), slice(width * columns)).changed(
            detector_shape=(height, width), pixel_size=(self.pixel_size[0] * rows, self.pixel_size[1] * columns)
        )

    @classmethod
    def in_degrees(cls, **loose: Any) -> Self:
        """For angles that are known to be degrees, even if they span so little that they look like radians."""
        angles = np.array(loose["angles"], float)
        angles.flags.writeable = False
        loose["angles"] = np.abs(angles) + 360
        geometry = cls(**loose)
        checks.assign(geometry, angles=angles)
        return geometry

    def changed(self, **tidy: object) -> Self:
        """A copy with values that need no checking; `dataclasses.replace` takes loose ones."""
        other = copy.copy(self)
        checks.assign(other, **tidy)
        return other

    def arguments(self) -> dict[str, Any]:
        """Plain values that rebuild this geometry."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | {"angles": tuple(self.angles.tolist())}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.arguments() == other.arguments()

    def __hash__(self) -> int:
        return hash(tuple(self.arguments().values()))

    def __repr__(self) -> str:
        angles = np.array2string(self.angles, separator=", ", threshold=12, max_line_width=200)
        values = self.arguments() | {"angles": angles}
        shown = (f"{f.name}={values[f.name]}" for f in fields(self) if values[f.name] != f.default)
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ConeBeam(Geometry):
    """A point source, at source_origin · (sin t, −cos t) in (x, y). One detector row makes a fan beam."""

    source_origin: Annotated[float, Option("Source to axis (mm)", "From the source to the rotation axis")]
    source_detector: Annotated[float, Option("Source to detector (mm)", "From the source to the detector")]

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            source_origin: float,
            source_detector: float,
            detector_shape: ArrayLike,
            pixel_size: ArrayLike,
            angles: ArrayLike,
            detector_offset: ArrayLike = (0.0, 0.0),
            axis_offset: float = 0.0,
            detector_roll: float = 0.0,
        ) -> None: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.assign(
            self,
            source_origin=checks.number("source_origin", self.source_origin, positive=True),
            source_detector=checks.number("source_detector", self.source_detector, positive=True),
        )
        if self.source_detector <= self.source_origin:
            raise ValueError(
                f"source_detector ({self.source_detector:g} mm) must exceed source_origin "
                f"({self.source_origin:g} mm); are the two distances swapped?"
            )

    @property
    def magnification(self) -> float:
        return self.source_detector / self.source_origin

    def _beam(self, ahead: Floats, shift: Floats) -> tuple[Floats, Floats]:
        source = shift - self.source_origin * ahead
        return source, source + self.source_detector * ahead


class ParallelBeam(Geometry):
    """Parallel rays, along (−sin t, cos t) in (x, y)."""

    @property
    def magnification(self) -> float:
        return 1.0

    def _beam(self, ahead: Floats, shift: Floats) -> tuple[Floats, Floats]:
        return -ahead, shift


def _span(name: str, part: slice, count: int) -> range:
    if not isinstance(part, slice):
        raise ValueError(f"{name} must be a slice, got {part!r}")
    span = range(count)[part]
    if span.step < 0:
        raise ValueError(f"{name} must have a positive step, since a geometry cannot be mirrored; got {part}")
    if not span:
        raise ValueError(f"{name} must keep at least one of the {count}, got {part}")
    return span


def _tidy_angles(value: ArrayLike) -> Floats:
    try:
        angles = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"angles must be a list of degrees, got {value!r}") from None
    if angles.ndim != 1:
        raise ValueError(f"angles must be a flat list of degrees, one for each view; got shape {angles.shape}")
    if not 0 < len(angles) <= MAX_VIEWS:
        raise ValueError(f"angles must hold 1 to {MAX_VIEWS} views, got {len(angles)}")
    if not np.isfinite(angles).all():
        raise ValueError("angles has NaN or infinite values")
    fractional = (angles * 4 != np.round(angles * 4)).any()
    if len(angles) >= 4 and fractional and np.abs(angles).max() < 6.3 and np.ptp(angles) > 2:
        raise ValueError(
            f"angles from {angles.min():.3g} to {angles.max():.3g} look like radians, and degrees are expected: "
            "convert them with numpy.rad2deg, or add 360 if they really are degrees"
        )
    angles.flags.writeable = False
    return angles
