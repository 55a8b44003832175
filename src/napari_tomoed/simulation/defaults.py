"""Sensible settings for a part about which nothing else is known."""

import math
from typing import Annotated, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..data import Volume, VolumeLike, as_part
from ..geometry import MAX_VIEWS, ConeBeam
from ..geometry.grid import Grid
from ..parameters import checks
from ..parameters.options import Option


class ConeSettings(TypedDict, total=False):
    """Any of the arguments of `ConeBeam`."""

    source_origin: float
    source_detector: float
    detector_shape: ArrayLike
    pixel_size: ArrayLike
    angles: ArrayLike
    detector_offset: ArrayLike
    axis_offset: float
    detector_roll: float


def scanner_for(
    grid: Grid,
    angle_count: Annotated[int, Option("Angles", "How many; they are spread evenly over the arc")] = 100,
    arc: Annotated[float, Option("Arc (°)", "Over which the angles are spread", True)] = 360.0,
    **given: Unpack[ConeSettings],
) -> ConeBeam:
    """A cone beam that magnifies twice, resolves the grid's voxels, and sees all of it. `given` overrides any part."""
    angle_count = checks.whole("angle_count", angle_count)
    if angle_count > MAX_VIEWS:
        raise ValueError(f"angle_count is limited to {MAX_VIEWS}, got {angle_count}")
    angles = np.arange(angle_count) * checks.number("arc", arc) / angle_count
    radius = np.hypot(*grid.corners()[:, 1:].T).max()
    height = np.abs(grid.corners()[:, 0]).max()

    near = given.get("source_origin", _rounded(3.2 * max(radius, height)))
    near = checks.number("source_origin", near, positive=True)
    far = checks.number("source_detector", given.get("source_detector", 2 * near), positive=True)
    pixel_size = given.get("pixel_size", _rounded(0.85 * min(grid.voxel_size) * far / near))
    pitch = checks.numbers("pixel_size", pixel_size, 2, positive=True)

    half_height = far * height / max(near - radius, 0.1 * near)
    half_width = far * radius / math.sqrt(max(near**2 - radius**2, 0.01 * near**2))
    rows = 2 * math.ceil(half_height / pitch[0]) if grid.shape[0] > 1 else 1
    columns = 2 * math.ceil(half_width / pitch[1])
    usual = ConeSettings(
        source_origin=near, source_detector=far, detector_shape=(rows, columns), pixel_size=pitch, angles=angles
    )
    return ConeBeam(**usual | given)


def with_attenuation(
    part: VolumeLike,
    attenuation: Annotated[
        float | None, Option("Attenuation (1/mm)", "Of the part's largest value; empty takes the values as they are")
    ] = None,
) -> Volume:
    """The part scaled so that its largest value is `attenuation`.

    Hounsfield units and other values whose air lies below zero are first brought to zero there, as for any part.
    """
    part = as_part(part)
    if attenuation is None:
        return part
    attenuation = checks.number("attenuation", attenuation, positive=True)
    peak = float(part.data.max())
    if peak <= 0:
        raise ValueError("part is empty: none of its voxels is above zero")
    scaled = part.changed(np.maximum(part.data, 0) * (attenuation / peak))
    scaled.composition = scaled.energy = None
    scaled.solid = part.solid and part.solid * attenuation / peak
    return scaled.noted(f"scaled to an attenuation of {attenuation:g} /mm")


def likely_attenuation(grid: Grid, peak: float) -> float | None:
    """None if values up to `peak` can be attenuation in 1/mm; otherwise one that X-rays would get through."""
    width = float(max(grid.extent[1:]))
    return None if peak * width < 30 else _rounded(5 / width)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
