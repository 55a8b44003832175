"""Our kernels know upright detectors whose pixels are about a voxel wide. This adapts the others to them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..geometry.grid import Floats, Grid
from ..geometry.vectors import ViewVectors
from .cpu import warping
from .plan import MAX_STRIDE

type Window = tuple[slice, slice]  # rows and columns

CUBIC_RIM = 2  # pixels that a warp reads beyond a sample
_WHOLE = (slice(None), slice(None))
_BICUBIC, _ZERO_PADDING = 2, 0  # ATen's codes
_LEAST_COSINE = 0.5  # of a ray with an upright cover's normal; towards zero the cover grows without end


class Kernels(Protocol):
    """What a back end provides. Tensors are float32, contiguous and on `device`."""

    device: torch.device

    def forward(self, volume: Tensor) -> Tensor: ...

    def back(self, images: Tensor) -> Tensor:
        """The transpose."""


class PlainKernels(Kernels, Protocol):
    """A back end's own, with no adapter around them."""

    def back(self, images: Tensor, smear: bool = False) -> Tensor:
        """The transpose. With `smear`, it interpolates between rays, which leaves no ripple in an FDK."""


type Factory = Callable[[ViewVectors, Grid], Kernels]


def rays_per_pixel(vectors: ViewVectors, grid: Grid) -> tuple[int, int]:
    """Enough, down and across, that no voxel slips between them. A single row stays a flat fan."""
    down, across = (max(1, math.ceil(size - 0.5 - 1e-6)) for size in vectors.footprint(grid))
    return (down if vectors.detector_shape[0] > 1 else 1), across


def is_upright(vectors: ViewVectors) -> bool:
    lean = max(np.abs(vectors.row[:, 1:]).max(), np.abs(vectors.column[:, 0]).max())
    return bool(lean < -1e-9 * vectors.row[:, 0].max())


def is_level(vectors: ViewVectors, grid: Grid) -> bool:
    """Whether the rays can be stepped along x or y, and one upright detector for each view can catch them."""
    if vectors.parallel:
        return True
    rows, columns = vectors.shadow(grid)
    pixels = vectors.pixels([rows.start, rows.stop - 1], np.linspace(columns.start, columns.stop - 1, 5))
    rays = vectors.directions(pixels)
    z, y, x = np.abs(rays / grid.voxel_size).T
    if (z > MAX_STRIDE * np.maximum(y, x)).any():
        return False
    if is_upright(vectors):
        return True
    facing = np.cross(vectors.row, vectors.column) * (0, 1, 1)
    ahead = np.sum(rays * facing, axis=-1)
    least = _LEAST_COSINE * np.linalg.norm(rays, axis=-1) * np.linalg.norm(facing, axis=-1)
    return bool((ahead * np.sign(ahead[0, 0]) > least).all())


def obliquity(vectors: ViewVectors) -> Tensor:
    """1 / cos of the angle between each ray and the detector's normal: for each view, or once if all agree."""
    normal = np.cross(vectors.row, vectors.column)
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    # A ray is a sum of these three, so views agree if the products between them do.
    parts = np.stack([vectors.directions(vectors.first_pixel), vectors.row, vectors.column], axis=1)
    parts[:, 1:] *= not vectors.parallel
    parts /= np.sum(parts[:, 0] * normal, axis=1)[:, None, None]
    whole = parts * np.array([1, *vectors.detector_shape])[:, None]
    products = whole @ whole.transpose(0, 2, 1)
    if np.allclose(products, products[0], atol=1e-4):
        parts = parts[:1]
    rows, columns = np.indices(vectors.detector_shape, sparse=True)
    result = torch.empty(len(parts), *vectors.detector_shape)
    for view, (first, down, across) in enumerate(parts):
        rays = first + rows[..., None] * down + columns[..., None] * across
        result[view] = torch.from_numpy(np.linalg.norm(rays, axis=-1))
    return result


class Averaged:
    """Each pixel is the mean of several rays."""

    def __init__(self, make: Factory, vectors: ViewVectors, grid: Grid, rays: tuple[int, int]) -> None:
        self._rays, self._shape = rays, vectors.shape
        height, width = vectors.detector_shape
        self._rows, self._columns = rows, columns = vectors.shadow(grid)
        down, across = (rows.start + rows.stop - height) / 2, (columns.start + columns.stop - width) / 2
        fine = replace(
            vectors,
            centre=vectors.centre + down * vectors.row + across * vectors.column,
            row=vectors.row / rays[0],
            column=vectors.column / rays[1],
            detector_shape=((rows.stop - rows.start) * rays[0], (columns.stop - columns.start) * rays[1]),
            rows_averaged=rays[0],
        )
        self._fine = make(fine, grid)
        self.device = self._fine.device

    def forward(self, volume: Tensor) -> Tensor:
        images = volume.new_zeros(self._shape)
        rows = self._fine.forward(volume).unflatten(1, (-1, self._rays[0])).sum(dim=2)
        shaded = images[:, self._rows, self._columns]
        for ray in range(self._rays[1]):
            shaded.add_(rows[..., ray :: self._rays[1]], alpha=1 / math.prod(self._rays))
        return images

    def back(self, images: Tensor) -> Tensor:
        shaded = images[:, self._rows, None, self._columns, None] / math.prod(self._rays)
        views, rows, _, columns, _ = shaded.shape
        fine = shaded.expand(views, rows, self._rays[0], columns, self._rays[1])
        return self._fine.back(fine.reshape(views, rows * self._rays[0], -1).contiguous())


class Warped:
    """Images of `shape` whose pixels in `window` are interpolated from those of an upright detector, at `samples`."""

    def __init__(
        self, upright: Kernels, virtual: ViewVectors, shape: tuple[int, ...], window: Window, samples: Tensor
    ) -> None:
        self._upright, self._virtual_shape, self.device = upright, virtual.shape, upright.device
        self._shape = shape
        self._rows, self._columns = window
        self._samples = samples.contiguous().to(self.device)

    @classmethod
    def around(cls, make: Factory, vectors: ViewVectors, grid: Grid) -> "Warped":
        """A rolled or tilted detector sees the image of an upright one through a homography."""
        window = vectors.shadow(grid)
        virtual = _upright_cover(vectors, grid, window)
        return cls(make(virtual, grid), virtual, vectors.shape, window, sample_points(vectors, virtual, window))

    def forward(self, volume: Tensor) -> Tensor:
        images, upright = volume.new_zeros(self._shape), self._upright.forward(volume)
        shaded = images[:, self._rows, self._columns]
        if volume.is_cuda:
            shaded.copy_(warp(upright, self._samples))
        else:
            warping.exchange(True, upright.numpy(), shaded.numpy(), self._samples.numpy())
        return images

    def back(self, images: Tensor) -> Tensor:
        shaded, upright = images[:, self._rows, self._columns], images.new_zeros(self._virtual_shape)
        if images.is_cuda:
            upright = warp_back(shaded, upright, self._samples)
        else:
            warping.exchange(False, upright.numpy(), shaded.numpy(), self._samples.numpy())
        return self._upright.back(upright)


def warp(images: Tensor, samples: Tensor, padding: str = "zeros") -> Tensor:
    batched = images.unflatten(0, (len(samples), -1))
    return functional.grid_sample(batched, samples, "bicubic", padding, align_corners=False).flatten(0, 1)


def warp_back(images: Tensor, like: Tensor, samples: Tensor) -> Tensor:
    """The transpose of `warp`."""
    batched = (each.unflatten(0, (len(samples), -1)) for each in (images, like))
    back, _ = torch.ops.aten.grid_sampler_2d_backward(*batched, samples, _BICUBIC, _ZERO_PADDING, False, (True, False))
    return back.flatten(0, 1).contiguous()


def sample_points(target: ViewVectors, source: ViewVectors, window: Window = _WHOLE) -> Tensor:
    """Where the pixels in `window` of `target` lie on the detector of `source`: for each view, or once if all agree."""
    homographies = _homographies(target, source)
    if np.allclose(homographies, homographies[0], rtol=1e-9, atol=1e-7):
        homographies = homographies[:1]
    rows, columns = np.indices(target.detector_shape)[:, *window]
    pixels = np.stack([rows, columns, np.ones_like(rows)]).reshape(3, -1).astype(float)
    samples = np.empty((len(homographies), *rows.shape, 2), np.float32)
    for view, homography in enumerate(homographies):
        down, across, depth = (homography @ pixels).reshape(3, *rows.shape)
        samples[view] = as_samples(down / depth, across / depth, source.detector_shape)
    return torch.from_numpy(samples)


def as_samples(rows: Floats, columns: Floats, shape: tuple[int, int]) -> Floats:
    """Places on a detector as `warp` takes them: (column, row), running from −1 to 1."""
    return np.stack([(2 * columns + 1) / shape[1] - 1, (2 * rows + 1) / shape[0] - 1], axis=-1)


def corners_on(target: ViewVectors, source: ViewVectors, window: Window = _WHOLE) -> tuple[Floats, Floats]:
    """The least and the greatest (row, column) that `window` of `target` reaches on the detector of `source`."""
    rows, columns = (range(count)[part] for count, part in zip(target.detector_shape, window, strict=True))
    pixels = [(row, column, 1) for row in (rows[0], rows[-1]) for column in (columns[0], columns[-1])]
    corners = _homographies(target, source) @ np.transpose(pixels)
    if (corners[:, 2] <= 0).any():
        return np.full(2, -np.inf), np.full(2, np.inf)
    places = corners[:, :2] / corners[:, 2:]
    return places.min(axis=(0, 2)), places.max(axis=(0, 2))


def _homographies(target: ViewVectors, source: ViewVectors) -> Floats:
    in_space = np.stack([target.row, target.column, target.first_pixel], axis=-1)
    matrices = source.matrices()
    homographies = matrices[..., :3] @ in_space
    homographies[..., 2] += matrices[..., 3]
    return homographies


def _upright_cover(vectors: ViewVectors, grid: Grid, window: Window) -> ViewVectors:
    """An upright detector that holds the part of the shadow that `vectors` sees, with room to interpolate."""
    pitch = min(np.linalg.norm(vectors.row[0]), np.linalg.norm(vectors.column[0]))
    sideways = np.cross(np.cross(vectors.row, vectors.column), (1, 0, 0))
    column = pitch * sideways / np.linalg.norm(sideways, axis=1, keepdims=True)
    row = np.zeros_like(column) - (pitch, 0, 0)
    # It shares a pixel with the real one, so that a slight roll or tilt needs hardly any interpolation.
    centre = vectors.pixels(*([(span.start + span.stop) // 2] for span in window))[0, 0]
    probe = replace(vectors, centre=centre, row=row, column=column, detector_shape=(1, 1))

    seen, shadow = corners_on(vectors, probe, window), probe.outline(grid)
    low, high = np.floor(np.clip(seen[0], *shadow)) - CUBIC_RIM, np.ceil(np.clip(seen[1], *shadow)) + CUBIC_RIM
    middle = (low + high) / 2
    height, width = (high - low + 1).astype(int).tolist()
    return replace(probe, centre=probe.centre + middle[0] * row + middle[1] * column, detector_shape=(height, width))
