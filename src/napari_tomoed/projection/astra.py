"""ASTRA's GPU kernels, through tomosipo or directly. Their back projection only approximates the transpose.

Both routes end in `do_composite`, which raises when a projection fails; ASTRA's direct calls return zeros.
"""

import math
import threading
import weakref
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from ..geometry.grid import Grid
from ..geometry.vectors import ViewVectors
from .detector import obliquity, rays_per_pixel
from .faces import crossing, rays_in_voxels

if TYPE_CHECKING:
    from tomosipo.geometry.base_projection import ProjectionGeometry
    from tomosipo.geometry.volume import VolumeGeometry

type AstraGeometry = dict[str, Any]

_LOCK = threading.Lock()  # ASTRA keeps the geometry in the device's constant memory
_MAX_VOXEL_SAMPLES = 4  # a side; the cost grows with the cube


def to_astra(vectors: ViewVectors, grid: Grid) -> tuple[AstraGeometry, AstraGeometry]:
    """ASTRA's volume and projection geometries. Row 0 stays on top."""
    import astra

    slices, rows, columns = grid.shape
    half = grid.extent / 2
    window = np.stack([grid.offset - half, grid.offset + half], axis=1)[::-1].ravel().tolist()
    beam = -vectors.source if vectors.parallel else vectors.source
    table = np.hstack([v[:, ::-1] for v in (beam, vectors.centre, vectors.column, vectors.row)])
    kind = "parallel3d_vec" if vectors.parallel else "cone_vec"
    return (
        astra.create_vol_geom(rows, columns, slices, *window),
        astra.create_proj_geom(kind, *vectors.detector_shape, table),
    )


def to_tomosipo(vectors: ViewVectors, grid: Grid) -> tuple["VolumeGeometry", "ProjectionGeometry"]:
    """tomosipo's volume and projection geometries. Row 0 stays on top."""
    import tomosipo

    volume, projections = to_astra(vectors, grid)
    return tomosipo.from_astra(volume), tomosipo.from_astra(projections)


def _is_flat_fan(vectors: ViewVectors, grid: Grid) -> bool:
    """Whether there is one row, whose rays stay within a slice. A tilted fan cuts through slices as any row does."""
    rows, columns = vectors.detector_shape
    rays = vectors.directions(vectors.pixels([0], [0, columns - 1]))
    rise = np.abs(rays[..., 0]) / np.linalg.norm(rays, axis=-1) * max(grid.extent[1:])
    return rows == 1 and bool(rise.max() < grid.voxel_size[0])


def pointing_away(vectors: ViewVectors, grid: Grid) -> Tensor:
    """The rays whose lines meet `grid` behind the source, as (view, row, column); or one False, if none can.

    ASTRA follows whole lines, and so would count material that these rays never reach.
    """
    depths = vectors.matrices()[:, 2] @ np.c_[grid.corners(), np.ones(8)].T
    if (depths > 0).all():
        return torch.zeros((1, 1, 1), dtype=torch.bool)
    views, rows, columns = vectors.shape
    away = np.empty(vectors.shape, bool)
    for view in range(views):
        source, rays = rays_in_voxels(vectors.select([view]), (slice(0, rows), slice(0, columns)), grid)
        enters, leaves = crossing(source, -rays, grid)
        away[view] = enters < leaves
    return torch.from_numpy(away)


class _AstraBased(ABC):
    def __init__(self, vectors: ViewVectors, grid: Grid, device: torch.device) -> None:
        import astra

        self.device = device
        self._volume_shape = grid.shape
        views, rows, columns = vectors.shape
        self._shape, self._astra_shape = vectors.shape, (rows, views, columns)
        self._counted = ~pointing_away(vectors, grid).to(device)
        self._obliquity = obliquity(vectors).to(device) * self._counted  # ASTRA's back projection leaves it out
        # It also takes rows to fill each voxel's height, which the one row of a fan beam does not.
        self._fan_height = vectors.footprint(grid)[0] if _is_flat_fan(vectors, grid) else 1.0
        voxel_samples = min(_MAX_VOXEL_SAMPLES, max(1, math.floor(1 / min(vectors.footprint(grid)) + 0.5)))
        with _LOCK:
            self._projector = self._create(vectors, grid, voxel_samples, min(rays_per_pixel(vectors, grid)))
        weakref.finalize(self, astra.projector3d.delete, self._projector)

    @abstractmethod
    def _create(self, vectors: ViewVectors, grid: Grid, voxel_samples: int, pixel_samples: int) -> int: ...

    @abstractmethod
    def _project(self, volume: Tensor, images: Tensor, forward: bool) -> None: ...

    def forward(self, volume: Tensor) -> Tensor:
        images = volume.new_empty(self._astra_shape)
        self._run(volume, images, forward=True)
        return torch.mul(images.transpose(0, 1), self._counted, out=volume.new_empty(self._shape))

    def back(self, images: Tensor, smear: bool = False) -> Tensor:
        weights = self._obliquity if smear else self._obliquity * self._fan_height
        weighted = torch.mul(images.transpose(0, 1), weights.transpose(0, 1), out=images.new_empty(self._astra_shape))
        volume = images.new_empty(self._volume_shape)
        self._run(volume, weighted, forward=False)
        return volume

    def _run(self, volume: Tensor, images: Tensor, forward: bool) -> None:
        from astra.log import AstraError

        with _LOCK, ExitStack() as stack:
            if volume.is_cuda:
                stack.enter_context(torch.cuda.device(self.device))
                torch.cuda.current_stream().synchronize()  # ASTRA works on streams of its own
            try:
                self._project(volume, images, forward)
            except AstraError as error:
                raise MemoryError(f"ASTRA could not project, most likely for lack of GPU memory: {error}") from None


class AstraKernels(_AstraBased):
    def _create(self, vectors: ViewVectors, grid: Grid, voxel_samples: int, pixel_samples: int) -> int:
        import astra

        self._geometries = volume, projections = to_astra(vectors, grid)
        options = {"VoxelSuperSampling": voxel_samples, "DetectorSuperSampling": pixel_samples}
        return astra.create_projector("cuda3d", projections, volume, options)

    def _project(self, volume: Tensor, images: Tensor, forward: bool) -> None:
        import astra
        from astra.experimental import do_composite_BP, do_composite_FP

        with ExitStack() as stack:
            links = []
            for kind, geometry, data in zip(("-vol", "-sino"), self._geometries, (volume, images), strict=True):
                links.append([astra.data3d.link(kind, geometry, data)])
                stack.callback(astra.data3d.delete, links[-1])
            (do_composite_FP if forward else do_composite_BP)(self._projector, *links)


class TomosipoKernels(_AstraBased):
    def _create(self, vectors: ViewVectors, grid: Grid, voxel_samples: int, pixel_samples: int) -> int:
        import tomosipo

        self._operator = tomosipo.operator(*to_tomosipo(vectors, grid), voxel_samples, pixel_samples)
        return self._operator.astra_projector

    def _project(self, volume: Tensor, images: Tensor, forward: bool) -> None:
        import tomosipo

        with tomosipo.data(self._operator.domain, volume) as x, tomosipo.data(self._operator.range, images) as y:
            tomosipo.astra.project(x, y, forward=forward, projector=self._projector)
