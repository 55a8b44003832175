"""The functions that users call to prepare a scan."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from ..data import Array, Scan, ScanLike, as_scan
from ..data.hardening import Hardening
from ..data.lazy import Lazy
from ..data.material import Material
from ..geometry.grid import Floats, Grid
from ..parameters import checks
from ..parameters.choices import Backend
from ..parameters.options import Option
from ..progress import Progress, Steps, finish, stages, stepwise
from ..reconstruction.api import reconstruct
from ..reconstruction.results import Reconstruction
from ..simulation.beam import Beam
from . import corrections
from .alignment import align, checked
from .linearising import corrected, given_curve

_IN_MEMORY = 2**28  # values; a larger result stays lazy
_PREVIEW_WIDTH = 256
_PREVIEW_VIEWS = 400


@stepwise
def prepare(
    scan: ScanLike,
    binning: Annotated[int, Option("Binning", "Merge this many pixels each way")] = 1,
    *,
    centre: Annotated[
        float | Literal["auto", "keep"],
        Option("Axis column (px)", "auto checks it, keep takes it as stated, or give the column before binning"),
    ] = "auto",
    flip: Annotated[
        bool, Option("Flip the direction of rotation", "For a volume that looks doubled or smeared")
    ] = False,
    rings: Annotated[bool, Option("Remove rings", "Subtract each pixel's constant error")] = False,
    despeckle: Annotated[bool, Option("Remove bad pixels", "Replace lone pixels far beyond their neighbours")] = False,
    hardening: Annotated[
        bool | Hardening | ScanLike, Option("Correct beam hardening", "And scatter, for a part of one material")
    ] = False,
    beam: Beam | None = None,
    material: str | Material | None = None,
    rows: Annotated[tuple[int, int] | None, Option("Rows (px)", "Keep these: first, end", True)] = None,
    columns: Annotated[tuple[int, int] | None, Option("Columns (px)", "Keep these: first, end", True)] = None,
) -> Steps[Scan]:
    """The scan cleaned, centred, cropped and binned, with its geometry updated. Its `notes` say what changed.

    `centre="auto"` checks the axis, the direction of rotation and the detector's roll against the images, unless that
    was done on opening. `"keep"` gives all three as they were stated, and undoes a check made on opening. A number is
    the axis column. `flip` then reverses the direction. The outcome counts as stated from then on.

    `hardening=True` makes the values of a one-material scan grow in step with the path. The curve comes from `beam` and
    `material` if they are given or the scan was simulated, and otherwise from the scan alone. It is kept as the
    result's `.hardening`, which can be passed as `hardening` for the next scan with the same beam and material.
    """
    stage = stages(axis=2, rings=1, hardening=10 if hardening else 0, loading=7)
    yield Progress("Checking the axis", stage["axis"].start)
    scan = as_scan(scan)
    curve = given_curve(hardening, beam, material, scan.geometry)
    height, width = scan.geometry.detector_shape
    window = _span("rows", rows, height), _span("columns", columns, width)
    if not isinstance(centre, str):
        scan = scan.settled()
        geometry = scan.geometry.with_axis_at(checks.number("centre", centre))
        scan = scan.changed(geometry=geometry).noted(f"axis set to {geometry.describe_axis()}")
    elif checks.choice("centre, unless a number,", centre, ("auto", "keep")) == "keep":
        scan = scan.as_stated()
    else:
        scan = checked(scan).accepted()
    if flip:
        scan = scan.changed(geometry=scan.geometry.reversed()).noted("direction of rotation flipped")

    yield Progress("Correcting the images", stage["rings"].start)
    scan = scan.changed(Lazy.over(scan.data))
    scan = scan if hardening else scan.cropped(*window)  # scatter depends on the whole image
    if despeckle:
        scan = scan.changed(corrections.despeckled(Lazy.over(scan.data))).noted("bad pixels removed")
    if rings:
        scan = scan.changed(corrections.without_rings(Lazy.over(scan.data), scan.geometry)).noted("rings removed")
    if hardening:
        scan = (yield from stage["hardening"].run(corrected(scan, curve, "auto"), previews=False)).cropped(*window)
    if rows or columns:
        scan = scan.noted(f"cropped to rows {rows or 'all'} and columns {columns or 'all'}")
    if checks.whole("binning", binning) > 1:
        scan = scan.binned(binning).noted(f"binned by {binning}")
    if scan.data.size > _IN_MEMORY:
        return scan
    return scan.changed((yield from stage["loading"].run(_load(Lazy.over(scan.data)))))


def find_centre(scan: ScanLike) -> float:
    """The detector column on which the rotation axis projects, counted from the first pixel's centre."""
    column = align(as_scan(scan)).column
    if column is None:
        raise ValueError(
            "the axis cannot be found: the scan needs views 180° apart that show the same part, "
            "or a wide arc with air on both sides"
        )
    return column


@dataclass(frozen=True, eq=False, repr=False)
class CentreSweep:
    """The central slice for each of several axis columns."""

    columns: Floats
    slices: Array
    grid: Grid  # of one slice

    def __repr__(self) -> str:
        return f"CentreSweep({len(self.columns)} columns from {self.columns[0]:.2f} to {self.columns[-1]:.2f})"


@stepwise
def sweep_centre(
    scan: ScanLike, reach: float = 5.0, step: float = 0.5, *, backend: Backend = "auto"
) -> Steps[CentreSweep]:
    """FDK of the central slice with the axis moved by up to `reach` pixels either way, to judge by eye."""
    from ..projection import backends
    from ..reconstruction.fdk.feldkamp import fdk

    yield Progress("Reading the central rows", 0)
    scan = as_scan(scan).settled()
    step = checks.number("step", step, positive=True)
    count = int(checks.number("reach", reach, positive=True) / step)
    if count > 200:
        raise ValueError(f"reach is limited to 200 steps, and {reach} is {count} steps of {step}")
    scan, grid = _central_slice(scan)
    backend = backends.choose(backend)
    columns = scan.geometry.axis_column + step * np.arange(-count, count + 1)
    slices = []
    for number, column in enumerate(columns):
        yield Progress(f"Axis at column {column:.2f}", number / len(columns))
        moved = scan.changed(geometry=scan.geometry.with_axis_at(column))
        slices.append(finish(fdk(moved, grid, "ramp", backend)).data[0])
    return CentreSweep(columns, np.array(slices), grid)


@stepwise
def preview(scan: ScanLike, *, backend: Backend = "auto") -> Steps[Reconstruction]:
    """A quick FDK of the whole part, from a scan binned to at most 256 columns and 400 views."""
    scan = as_scan(scan)
    factor = math.ceil(scan.geometry.detector_shape[1] / _PREVIEW_WIDTH)
    stride = math.ceil(len(scan.data) / _PREVIEW_VIEWS)
    small = scan.select(np.argsort(scan.geometry.angles)[::stride]).binned(factor)
    grid = scan.known_grid and scan.known_grid.binned(np.minimum(factor, scan.known_grid.shape))
    return (yield from reconstruct.steps(small, "fdk", grid, backend=backend))


def _central_slice(scan: Scan) -> tuple[Scan, Grid]:
    """The slice in which the central ray meets the axis, and the rows that see it."""
    whole = scan.grid
    reach = (whole.extent[0] - whole.voxel_size[0]) / 2
    level = np.clip(scan.geometry.beam_height, whole.offset[0] - reach, whole.offset[0] + reach)
    grid = Grid((1, *whole.shape[1:]), whole.voxel_size, (level, *whole.offset[1:]))
    return scan.cropped(scan.geometry.vectors().shadow(grid)[0], slice(None)).loaded(), grid


def _span(name: str, span: tuple[int, int] | None, count: int) -> slice:
    if span is None:
        return slice(None)
    first, end = (checks.whole(name, value, 0) for value in checks.numbers(name, span, 2))
    if not first < end <= count:
        raise ValueError(f"{name} must be (first, end) with first < end ≤ {count}, got {span!r}")
    return slice(first, end)


def _load(images: Lazy) -> Steps[Array]:
    checks.require_memory(4 * images.size, f"a scan of shape {images.shape}")
    result = np.empty(images.shape, np.float32)
    for first in range(0, len(images), 8):
        yield Progress("Correcting the images", first / len(images))
        result[first : first + 8] = images[first : first + 8]
    return result
