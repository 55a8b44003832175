"""Our kernels know upright detectors whose pixels are about a voxel wide. This adapts the others to them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..grid import Floats, Grid
from ..view_vectors import ViewVectors
from . import warping

_BICUBIC, _ZERO_PADDING = 2, 0  # ATen's codes


class Kernels(Protocol):
    """What a back end provides. Tensors are float32, contiguous and on `device`."""

    device: torch.device

    def forward(self, volume: Tensor) -> Tensor: ...

    def back(self, images: Tensor, smear: bool = False) -> Tensor:
        """The transpose. With `smear`, it interpolates between rays, which leaves no ripple in an FDK."""


Factory = Callable[[ViewVectors, Grid], Kernels]


def for_any_detector(make: Factory, vectors: ViewVectors, grid: Grid) -> Kernels:
    rays = rays_per_pixel(vectors, grid)
    if rays != (1, 1):
        return Averaged(make, vectors, grid, rays)
    return make(vectors, grid) if is_upright(vectors) else Warped(make, vectors, grid)


def rays_per_pixel(vectors: ViewVectors, grid: Grid) -> tuple[int, int]:
    """Enough, down and across, that no voxel slips between them. A single row stays a flat fan."""
    down, across = (max(1, math.ceil(size - 0.5 - 1e-6)) for size in vectors.footprint(grid))
    return (down if vectors.detector_shape[0] > 1 else 1), across


def is_upright(vectors: ViewVectors) -> bool:
    lean = max(np.abs(vectors.row[:, 1:]).max(), np.abs(vectors.column[:, 0]).max())
    return bool(lean < -1e-9 * vectors.row[:, 0].max())


def obliquity(vectors: ViewVectors) -> Tensor:
    """1 / cos of the angle between each ray of the first view and the detector's normal."""
    rows, columns = np.indices(vectors.detector_shape)[..., None]
    pixels = vectors.first_pixel[0] + rows * vectors.row[0] + columns * vectors.column[0]
    rays = np.broadcast_to(vectors.source[0], pixels.shape) if vectors.parallel else pixels - vectors.source[0]
    normal = np.cross(vectors.row[0], vectors.column[0])
    return torch.tensor(np.linalg.norm(rays, axis=-1) * np.linalg.norm(normal) / np.abs(rays @ normal)).float()


class Averaged:
    """Each pixel is the mean of several rays."""

    def __init__(self, make: Factory, vectors: ViewVectors, grid: Grid, rays: tuple[int, int]) -> None:
        (height, width), self._rays, self._shape = vectors.detector_shape, rays, vectors.shape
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
        self._fine = make(fine, grid) if is_upright(fine) else Warped(make, fine, grid)
        self._smearing = lambda: make(vectors, grid)
        self.device = self._fine.device

    def forward(self, volume: Tensor) -> Tensor:
        images = volume.new_zeros(self._shape)
        rows = self._fine.forward(volume).unflatten(1, (-1, self._rays[0])).sum(dim=2)
        shaded = images[:, self._rows, self._columns]
        for ray in range(self._rays[1]):
            shaded.add_(rows[..., ray :: self._rays[1]], alpha=1 / math.prod(self._rays))
        return images

    def back(self, images: Tensor, smear: bool = False) -> Tensor:
        if smear:
            return self._smearing().back(images, smear)
        shaded = images[:, self._rows, None, self._columns, None] / math.prod(self._rays)
        views, rows, _, columns, _ = shaded.shape
        fine = shaded.expand(views, rows, self._rays[0], columns, self._rays[1])
        return self._fine.back(fine.reshape(views, rows * self._rays[0], -1).contiguous())


class Warped:
    """A rolled or tilted detector sees the image of an upright one through a homography."""

    def __init__(self, make: Factory, vectors: ViewVectors, grid: Grid) -> None:
        self._shape, (self._rows, self._columns) = vectors.shape, vectors.shadow(grid)
        virtual = _upright_cover(vectors, grid)
        self._upright, self._virtual_shape = make(virtual, grid), virtual.shape
        self.device = self._upright.device
        self._samples = sample_points(vectors, virtual)[:, self._rows, self._columns].contiguous().to(self.device)

    def forward(self, volume: Tensor) -> Tensor:
        images, upright = volume.new_zeros(self._shape), self._upright.forward(volume)
        shaded = images[:, self._rows, self._columns]
        if volume.is_cuda:
            shaded.copy_(warp(upright, self._samples))
        else:
            warping.exchange(True, upright.numpy(), shaded.numpy(), self._samples.numpy())
        return images

    def back(self, images: Tensor, smear: bool = False) -> Tensor:
        if smear:
            raise ValueError("smearing needs an upright detector")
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


def sample_points(target: ViewVectors, source: ViewVectors) -> Tensor:
    """Where the pixels of `target` lie on the detector of `source`: for each view, or once if all agree."""
    homographies = _homographies(target, source)
    if np.allclose(homographies, homographies[0], rtol=1e-9, atol=1e-7):
        homographies = homographies[:1]
    rows, columns = np.indices(target.detector_shape)
    points = np.stack([rows, columns, np.ones_like(rows)], axis=-1) @ homographies.transpose(0, 2, 1)[:, None]
    centred = (2 * points[..., :2] / points[..., 2:] + 1) / source.detector_shape - 1
    return torch.from_numpy(centred[..., ::-1].astype(np.float32))


def _homographies(target: ViewVectors, source: ViewVectors) -> Floats:
    in_space = np.stack([target.row, target.column, target.first_pixel], axis=-1)
    matrices = source.matrices()
    homographies = matrices[..., :3] @ in_space
    homographies[..., 2] += matrices[..., 3]
    return homographies


def _upright_cover(vectors: ViewVectors, grid: Grid) -> ViewVectors:
    """An upright detector that holds the part of the shadow that `vectors` sees, with room to interpolate."""
    pitch = min(np.linalg.norm(vectors.row[0]), np.linalg.norm(vectors.column[0]))
    sideways = np.cross(np.cross(vectors.row, vectors.column), (1, 0, 0))
    column = pitch * sideways / np.linalg.norm(sideways, axis=1, keepdims=True)
    row = np.zeros_like(column) - (pitch, 0, 0)
    probe = replace(vectors, row=row, column=column, detector_shape=(1, 1))

    rows, columns = vectors.detector_shape
    corners = _homographies(vectors, probe) @ [[0, 0, rows - 1, rows - 1], [0, columns - 1, 0, columns - 1], [1] * 4]
    seen, shadow = corners[:, :2] / corners[:, 2:], np.stack(probe.project(grid.corners())[:2], axis=1)
    low = np.floor(np.maximum(seen.min(axis=(0, 2)), shadow.min(axis=(0, 2)))) - 2
    high = np.maximum(np.ceil(np.minimum(seen.max(axis=(0, 2)), shadow.max(axis=(0, 2)))) + 2, low)
    middle = (low + high) / 2
    height, width = (high - low + 1).astype(int).tolist()
    return replace(probe, centre=probe.centre + middle[0] * row + middle[1] * column, detector_shape=(height, width))
