"""Rays of any direction, for kernels that step along x or y only.

A cube around the source, in voxel units, has six faces, and each ray leaves through one. A face is an upright
detector, whose rays step along its normal as Joseph's method asks. For the top and the bottom one, z and y swap.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..geometry.grid import Floats, Grid
from ..geometry.vectors import ViewVectors
from .detector import CUBIC_RIM, Factory, Warped, Window, as_samples

_PITCHES = (0.5, 1.0)  # between a face's rays, in voxels: closer ones add nothing, and wider ones miss detail
_NOWHERE = -3.0  # a sample so far off the detector that it reads zero
# For the axis along which rays run: the axes that the kernels take for their z, y and x.
_ORDERS = ((1, 0, 2), (0, 1, 2), (0, 1, 2))

type Face = tuple[int, int]  # the axis of its normal, and the normal's sign


class Faces:
    """The sum over the faces of a warp from each to the pixels whose rays leave through it."""

    def __init__(self, make: Factory, vectors: ViewVectors, grid: Grid, device: torch.device) -> None:
        self.device, self._shape, self._volume_shape = device, vectors.shape, grid.shape
        window = vectors.shadow(grid)
        pitch = float(np.clip(min(vectors.footprint(grid)), *_PITCHES))
        patches = defaultdict(list)
        for view in range(len(vectors.source)):
            for face, patch in _patches(vectors, view, window, grid, pitch):
                patches[face].append(patch)

        self._faces = []
        for face in sorted(patches):
            order, own = _ORDERS[face[0]], patches.pop(face)
            virtual, samples = _detector(face, own, vectors, grid, pitch)
            turned = Grid(*(np.take(values, order) for values in (grid.shape, grid.voxel_size, grid.offset)))
            warped = Warped(make(virtual, turned), virtual, (len(own), *vectors.detector_shape), window, samples)
            self._faces.append((order, torch.tensor([patch.view for patch in own], device=device), warped))

    def forward(self, volume: Tensor) -> Tensor:
        images = volume.new_zeros(self._shape)
        for order, views, warped in self._faces:
            images.index_add_(0, views, warped.forward(volume.permute(order).contiguous()))
        return images

    def back(self, images: Tensor) -> Tensor:
        volume = images.new_zeros(self._volume_shape)
        for order, views, warped in self._faces:
            volume.permute(order).add_(warped.back(images.index_select(0, views)))
        return volume


@dataclass(frozen=True, eq=False)
class _Patch:
    """The rays of one view that cross the volume and leave through one face."""

    view: int
    distance: float  # from the source to the face, in voxels
    owned: NDArray[np.bool_]  # which pixels of the window have such a ray
    places: NDArray[np.float32]  # their rows and their columns on the face, counted from its middle


def _patches(
    vectors: ViewVectors, view: int, window: Window, grid: Grid, pitch: float
) -> Iterator[tuple[Face, _Patch]]:
    source, rays = rays_in_voxels(vectors.select([view]), window, grid)
    enters, leaves = crossing(source, rays, grid)
    dominant, hits = np.abs(rays).argmax(axis=0), enters < leaves
    for axis in range(3):
        up = _ORDERS[axis][0]
        for sign in (-1, 1):
            owned = hits & (dominant == axis) & (sign * rays[axis] > 0)
            if not owned.any():
                continue
            ahead = sign * rays[axis][owned]
            distance = (ahead * (enters + leaves)[owned]).max() / 2  # no chord has its middle beyond the face
            places = np.stack([-rays[up][owned], rays[3 - axis - up][owned]]) * (distance / pitch / ahead)
            yield (axis, sign), _Patch(view, distance, owned, places.astype(np.float32))


def rays_in_voxels(view: ViewVectors, window: Window, grid: Grid) -> tuple[Floats, Floats]:
    """One view's source, from the grid's middle, and the directions of its rays as (axis, row, column)."""
    pixels = view.pixels(*(np.arange(span.start, span.stop) for span in window))
    rays = np.moveaxis(view.directions(pixels)[:, :, 0] / grid.voxel_size, -1, 0).copy()
    return (view.source[0] - grid.offset) / grid.voxel_size, rays


def crossing(source: Floats, rays: Floats, grid: Grid) -> tuple[Floats, Floats]:
    """The multiples of `rays` at which they enter and leave `grid`. All is in voxels, from the grid's middle."""
    rays = np.where(rays == 0, 1e-30, rays)
    middle, half = -source[:, None, None] / rays, (np.add(grid.shape, 1) / 2)[:, None, None] / np.abs(rays)
    return (middle - half).max(axis=0).clip(min=0), (middle + half).min(axis=0)


def _detector(
    face: Face, patches: list[_Patch], vectors: ViewVectors, grid: Grid, pitch: float
) -> tuple[ViewVectors, Tensor]:
    """The parts of `face` that hold `patches`, in the kernels' axes, and where the real pixels lie on them."""
    low = np.array([patch.places.min(axis=1) for patch in patches], float)
    high = np.array([patch.places.max(axis=1) for patch in patches], float)
    height, width = (np.ceil((high - low).max(axis=0)).astype(int) + 1 + 2 * CUBIC_RIM).tolist()
    middles = (low + high) / 2

    samples = np.full((len(patches), *patches[0].owned.shape, 2), _NOWHERE, np.float32)
    for own, patch, middle in zip(samples, patches, middles, strict=True):
        rows, columns = patch.places + (np.subtract((height, width), 1) / 2 - middle)[:, None]
        own[patch.owned] = as_samples(rows, columns, (height, width))

    axis, sign = face
    steps = np.diag(grid.voxel_size)
    order = _ORDERS[axis]
    row, column = -pitch * steps[order[0]], pitch * steps[3 - axis - order[0]]
    source = vectors.source[[patch.view for patch in patches]]
    ahead = np.outer([patch.distance for patch in patches], sign * steps[axis])
    centre = source + ahead + middles @ [row, column]
    source, centre, row, column = (each[:, order] for each in np.broadcast_arrays(source, centre, row, column))
    return ViewVectors(source, centre, row, column, (height, width), parallel=False), torch.from_numpy(samples)
