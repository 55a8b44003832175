"""FDK of scans that do not fit in memory."""

import math
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from .. import checks, choices
from ..cluster import spread
from ..data import Scan, Volume
from ..grid import Grid
from ..lazy import Lazy
from ..options import Option
from ..progress import Steps, stepwise
from ..reconstruction.api import reconstruct
from ..reconstruction.request import tidy_inputs
from . import ome_zarr
from .writing import check_suffix, replacing

_COPIES = 9  # of a slab: the sum, its increment packed and unpacked, filtered images, the encoder's, and heap slack
_FIXED = 0.13 * checks.GIB  # filters, ray tables and images in flight
_PER_COLUMN = 64  # bytes for each view and column, while their weights are worked out


@stepwise
def reconstruct_to(
    scan: Scan,
    path: str | PathLike[str],
    grid: Grid | None = None,
    *,
    memory: Annotated[
        float, Option("Memory (GiB)", "For FDK into a .zarr store, which works slab by slab within this")
    ] = 2.0,
    filter: choices.Filter = "ramp",
    client: Any = None,
    overwrite: bool = False,
    backend: choices.Backend = "auto",
) -> Steps[Volume]:
    """FDK slab by slab into an OME-Zarr store, within `memory` GiB for each worker; returns the stored volume.

    A slab reads only the detector rows that see it. With a Dask `client`, slabs run on its cluster,
    whose workers must see the scan's files and `path`.
    """
    scan, grid, _ = tidy_inputs(scan, grid, None)
    check_suffix(path := Path(path).expanduser().resolve(), "a streamed reconstruction", ".zarr")
    scan.geometry.vectors().shadow(grid)  # refuses a volume that holds the source or misses the beam
    budget = checks.number("memory", memory, positive=True) * checks.GIB
    per_slice = 4 * _COPIES * math.prod(grid.shape[1:])
    fixed = _FIXED + _PER_COLUMN * len(scan.data) * scan.geometry.detector_shape[1]
    thickness = int((budget - fixed) // per_slice) // ome_zarr.SLAB * ome_zarr.SLAB
    if thickness < 1:
        least = (fixed + ome_zarr.SLAB * per_slice) / checks.GIB
        raise ValueError(
            f"memory must be at least {least + 0.005:.2f} GiB for slices of {grid.shape[1:]}; or bin the scan"
        )
    empty = Volume.on(grid, Lazy(grid.shape, lambda index, rows: np.zeros(grid.shape[1:])[rows]))
    with replacing(path, overwrite) as temporary:
        array = ome_zarr.create(empty.noted(*scan.notes, f"reconstructed by fdk with filter {filter}"), temporary)
        slabs = [slice(first, min(first + thickness, grid.shape[0])) for first in range(0, grid.shape[0], thickness)]
        yield from spread(_slab, [(scan, grid, slab, filter, backend, array) for slab in slabs], client)
    return Volume.of(ome_zarr.read(path), load=False)


def _slab(scan: Scan, grid: Grid, slices: slice, window: Any, backend: Any, array: Any) -> Steps[None]:
    level = grid.origin[0] + (slices.start + slices.stop - 1) / 2 * grid.voxel_size[0]
    slab = Grid((slices.stop - slices.start, *grid.shape[1:]), grid.voxel_size, (level, *grid.offset[1:]))
    seen = scan.geometry.vectors().sees(slab)
    array[slices] = (
        (yield from reconstruct.steps(scan, "fdk", slab, filter=window, backend=backend)).volume.data if seen else 0
    )
