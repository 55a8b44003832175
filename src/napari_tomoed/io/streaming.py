"""FDK of scans that do not fit in memory."""

import math
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np

from ..cluster import spread
from ..data import Scan, Volume, as_volume
from ..data.lazy import Lazy
from ..geometry.grid import Grid
from ..parameters import checks, choices
from ..parameters.options import Option
from ..progress import Steps, stages, stepwise
from ..reconstruction.api import reconstruct
from ..reconstruction.recipe import tidy_inputs
from ..reconstruction.results import Reconstruction
from .volumes import ome_zarr
from .writing import ExistsError, check_suffix, replacing

if TYPE_CHECKING:
    from distributed import Client
    from zarr import Array

_MEMORY = 2.0  # GiB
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
    ] = _MEMORY,
    filter: choices.Filter = "ramp",
    client: "Client | None" = None,
    overwrite: bool = False,
    backend: choices.Backend = "auto",
) -> Steps[Volume]:
    """FDK slab by slab into an OME-Zarr store, within `memory` GiB for each worker; returns the stored volume.

    A slab reads only the detector rows that see it. With a Dask `client`, slabs run on its cluster,
    whose workers must see the scan's files and `path`.

    `overwrite` replaces only an earlier volume of ours, since any other store may be where the scan came from.
    """
    store = Path(path).expanduser()
    if ome_zarr.is_store(store) and not ome_zarr.holds_our_volume(store):
        raise ExistsError(f"{path} exists already, and may be the scan itself: choose another name, or delete it first")
    return (yield from streamed(scan, path, grid, memory, filter, client, overwrite, backend)).volume


def streamed(
    scan: Scan,
    path: str | PathLike[str],
    grid: Grid | None = None,
    memory: float = _MEMORY,
    filter: choices.FilterName = "ramp",
    client: "Client | None" = None,
    overwrite: bool = False,
    backend: choices.BackendName = "auto",
) -> Steps[Reconstruction]:
    """`reconstruct_to`, with the residual of the slab that the central rays cross."""
    scan, grid, _ = tidy_inputs(scan, grid, None)
    path = Path(path).expanduser().resolve()
    check_suffix(path, "a streamed reconstruction", ".zarr")
    scan.geometry.vectors().shadow(grid)  # refuses a volume that holds the source or misses the beam
    slabs = _slabs(scan, grid, memory)
    central = min(slabs, key=lambda slab: abs(grid.cropped(slab).offset[0] - scan.geometry.beam_height))
    slabs.remove(central)
    stage = stages(central=1, others=len(slabs))
    with replacing(path, overwrite) as temporary:
        job = partial(reconstruct.steps, scan, "fdk", grid.cropped(central), filter=filter, backend=backend)
        (first,) = yield from stage["central"].run(spread([job], client))
        empty = Volume.on(grid, Lazy(grid.shape, lambda index, rows: np.zeros(grid.shape[1:])[rows]))
        how = f"reconstructed by fdk with filter {filter}: {first.residual}"
        array = ome_zarr.create(empty.noted(*scan.notes, how), temporary)
        array[central] = first.volume.data
        first = replace(first, volume=empty)  # which frees the slab
        jobs = [partial(_slab, scan, grid, slab, filter, backend, array) for slab in slabs]
        yield from stage["others"].run(spread(jobs, client))
    return replace(first, volume=as_volume(ome_zarr.read_ours(path), load=False))


def _slabs(scan: Scan, grid: Grid, memory: float) -> list[slice]:
    """Ranges of slices, each of as many whole chunks as `memory` GiB allow."""
    budget = checks.number("memory", memory, positive=True) * checks.GIB
    per_slice = 4 * _COPIES * math.prod(grid.shape[1:])
    fixed = _FIXED + _PER_COLUMN * len(scan.data) * scan.geometry.detector_shape[1]
    thickness = int((budget - fixed) // per_slice) // ome_zarr.SLAB * ome_zarr.SLAB
    if thickness < 1:
        least = (fixed + ome_zarr.SLAB * per_slice) / checks.GIB
        raise ValueError(
            f"memory must be at least {least + 0.005:.2f} GiB for slices of {grid.shape[1:]}; or bin the scan"
        )
    return [slice(first, min(first + thickness, grid.shape[0])) for first in range(0, grid.shape[0], thickness)]


def _slab(
    scan: Scan, grid: Grid, slices: slice, window: choices.FilterName, backend: choices.BackendName, array: "Array"
) -> Steps[None]:
    from ..projection import backends
    from ..reconstruction.fdk.feldkamp import fdk

    slab = grid.cropped(slices)
    if scan.geometry.vectors().sees(slab):
        volume = yield from fdk(scan, slab, window, backends.choose(backend))
        array[slices] = volume.data
    else:
        array[slices] = 0
