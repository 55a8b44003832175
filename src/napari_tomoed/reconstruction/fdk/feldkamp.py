"""Filtered back projection: the method of Feldkamp, Davis and Kress, and its parallel-beam limit."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy import fft
from torch import Tensor
from torch.nn import functional

from ...data import Scan, Volume
from ...geometry import ConeBeam, Geometry
from ...geometry.grid import Floats, Grid
from ...geometry.trajectory import Trajectory
from ...geometry.vectors import ViewVectors
from ...parameters.choices import BackendName
from ...progress import WHOLE_JOB, Progress, Steps
from ...projection import backends
from ...projection.detector import CUBIC_RIM, corners_on, is_upright, obliquity, sample_points, warp
from ...projection.operator import as_tensor
from ..coupling import beam_density
from ..kernels.filtering import filtered, views_in_cache
from . import circles
from .redundancy import ray_weights

WINDOWS: dict[str, Callable[[Floats], Floats]] = {  # of the frequency in cycles per pixel
    "ramp": np.ones_like,
    "shepp-logan": np.sinc,
    "cosine": lambda frequency: np.cos(np.pi * frequency),
    "hamming": lambda frequency: 0.54 + 0.46 * np.cos(2 * np.pi * frequency),
    "hann": lambda frequency: 0.5 + 0.5 * np.cos(2 * np.pi * frequency),
}
_SMEARED_AT_ONCE = 2**22


def fdk(scan: Scan, grid: Grid, window: str, backend: BackendName) -> Steps[Volume]:
    """For a source that runs on a circle, about any axis, with a beam that may be tilted out of the circle's plane."""
    scan.geometry.vectors().shadow(grid)  # refuses a volume that holds the source or misses the beam
    fault = circles.fault(scan.geometry, grid)
    if not fault:
        return (yield from _about_z(scan, grid, window, backend))
    axes = circles.Axes.fitted(scan.geometry)
    geometry = axes.geometry(scan.geometry)
    if geometry is None or circles.fault(geometry, grid):
        raise ValueError(f"method 'fdk' needs a circular scan, and {fault}; use 'tv'")

    # The cover of a thin slab is far larger than the slab, so blocks keep the memory in proportion.
    scan, values = scan.changed(geometry=geometry), np.empty(grid.shape, np.float32)
    blocks = list(_blocks(grid, axes, max(_SMEARED_AT_ONCE, grid.size)))
    for (place, block), stage in WHOLE_JOB.among(blocks):
        cover = yield from stage.run(_about_z(scan, axes.cover(block), window, backend))
        values[place] = axes.resampled(cover, block)
    return Volume.on(grid, values)


def _blocks(grid: Grid, axes: circles.Axes, most: int) -> Iterator[tuple[tuple[slice, ...], Grid]]:
    """Parts of `grid`, and their places in it, whose covers have at `most` so many voxels."""
    shape = np.array(grid.shape)
    while axes.cover(Grid(shape, grid.voxel_size)).size > most:
        longest = np.argmax((shape - 1) * grid.voxel_size)
        shape[longest] = math.ceil(shape[longest] / 2)
    for first in itertools.product(*(range(0, count, step) for count, step in zip(grid.shape, shape, strict=True))):
        end = np.minimum(first + shape, grid.shape)
        middle = grid.origin + (first + end - 1) / 2 * grid.voxel_size
        yield tuple(map(slice, first, end)), Grid(end - first, grid.voxel_size, middle)


def _about_z(scan: Scan, grid: Grid, window: str, backend: BackendName) -> Steps[Volume]:
    """The images are resampled to an upright detector, whose rows run along the source's path, and filtered there.

    A beam tilted by θ misses the share 1 − cos θ of all directions in the part, and a compact feature would read that
    much too low. The filter makes up for it.
    """
    stage, tilt = f"FDK on {backends.describe(backend)}", abs(scan.geometry.tilts.mean())
    if round(tilt) > circles.MAX_TILT:
        raise ValueError(
            f"method 'fdk' needs a tilt of at most {circles.MAX_TILT}°, and this beam's is {tilt:.3g}°: "
            "too steep, since most directions in the part are not measured; use 'tv'"
        )
    try:
        upright = scan.geometry.upright()
    except ValueError as error:
        raise ValueError(f"method 'fdk' cannot filter this scan, since {error}; use 'tv'") from None
    if not upright.vectors().sees(grid):
        return Volume.on(grid, np.zeros(grid.shape, np.float32))
    rows, _ = upright.vectors().shadow(grid)
    rim = math.ceil(1 / upright.vectors().footprint(grid)[0])  # rows that a voxel at the edge interpolates from
    rows = slice(max(0, rows.start - rim), min(upright.detector_shape[0], rows.stop + rim))
    seen = upright.cropped(rows, slice(None))
    height, width = seen.detector_shape

    # The filter's output is needed beyond the detector: in the grid's corners, and opposite a displaced detector.
    fan, weights = _fan_angles(seen)
    margin = width // 2 + min(width, int(abs(fan.max() + fan.min()) / max(np.ptp(fan), 1e-12) * width))
    widened = seen.changed(detector_shape=(height + 2 * rim, width + 2 * margin))
    _, kept = widened.vectors().shadow(grid)
    smeared = widened.cropped(slice(None), kept)
    length = fft.next_fast_len(width + 2 * margin + width // 2, real=True)

    device = backends.device_of(backend)
    pitch = seen.pixel_size[1] / seen.magnification
    gain = 1 / (pitch * beam_density(seen, grid) * math.cos(math.radians(tilt)))
    response = as_tensor(gain * _ramp(length) * WINDOWS[window](fft.rfftfreq(length)), device)
    shares = as_tensor(ray_weights(seen.angles, fan, not isinstance(seen, ConeBeam)) * weights, device)[:, None]
    cosines, undo_obliquity = (1 / obliquity(part.select(0).vectors()).to(device) for part in (seen, smeared))
    resampled = not is_upright(scan.geometry.vectors()) or isinstance(upright, Trajectory)

    def upright_images(views: slice) -> Tensor:
        if not resampled:
            return as_tensor(scan.data[views, rows], device)
        return _resampled(scan.select(views), seen.select(views).vectors(), device)

    def prepared(views: slice) -> Tensor:
        images = upright_images(views) * cosines * shares[views]
        left = _beyond(images[..., :8], margin, width).flip(2)
        right = _beyond(images[..., -8:].flip(2), margin, width)
        padded = torch.cat([left, images, right], dim=2)
        images = filtered(padded, response, length)[..., kept]
        return functional.pad(images, (0, 0, rim, rim), "replicate").mul_(undo_obliquity)

    total, count = torch.zeros(grid.shape, device=device), len(scan.data)
    at_once = max(1, max(_SMEARED_AT_ONCE, grid.size) // math.prod(smeared.detector_shape))
    few = views_in_cache(device, height * length)
    for first in range(0, count, at_once):
        yield Progress(stage, first / count)
        end = min(first + at_once, count)
        images = torch.cat([prepared(slice(view, min(view + few, end))) for view in range(first, end, few)])
        vectors = smeared.select(slice(first, end)).vectors()
        if vectors.sees(grid):
            total += backends.plain_kernels(backend, vectors, grid).back(images, smear=True)
    return Volume.on(grid, total)


def _resampled(scan: Scan, target: ViewVectors, device: torch.device) -> Tensor:
    """The images that `target` would have taken. Only the rows that it needs are read."""
    (low, _), (high, _) = corners_on(target, scan.geometry.vectors())
    first, last = np.clip([low - CUBIC_RIM, high + CUBIC_RIM + 1], 0, scan.geometry.detector_shape[0] - 1).astype(int)
    scan = scan.cropped(slice(first, last + 1), slice(None))
    return warp(as_tensor(scan.data, device), sample_points(target, scan.geometry.vectors()).to(device), "border")


def _beyond(edge: Tensor, count: int, width: int) -> Tensor:
    """The pixels outwards from a detector's edge, given those inwards from it.

    A part wider than the detector would get a bright rim, so its shadow is continued as that of a round body,
    with the slope that it has at the edge.
    """
    last = edge[..., :1]
    rise = (edge[..., -1:].square() - last.square()) / max(edge.shape[2] - 1, 1)
    length = (last.square() / rise.clamp(min=1e-30)).clamp_(1, max(width / 2, 1))
    return (1 - torch.arange(1, count + 1, device=edge.device) / length).clamp_(min=0).sqrt_().mul_(last)


def _fan_angles(geometry: Geometry) -> tuple[Floats, Floats]:
    """Each column's angle from the ray through the axis, and its weight for an axis off the central ray."""
    width = geometry.detector_shape[1]
    right = (np.arange(width) - (width - 1) / 2) * geometry.pixel_size[1] + geometry.detector_offset[1]
    if not isinstance(geometry, ConeBeam):
        return right - geometry.axis_offset, np.ones(width)
    slope, axis_slope = right / geometry.source_detector, geometry.axis_offset / geometry.source_origin
    return np.arctan(slope) - math.atan(axis_slope), 1 + slope * axis_slope


def _ramp(length: int) -> Floats:
    """The spectrum of the band-limited ramp's samples, which unlike |f| leaves no offset."""
    distance = np.minimum(np.arange(length), length - np.arange(length))
    kernel = np.where(distance % 2, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0)
    kernel[0] = 0.25
    return fft.rfft(kernel).real
