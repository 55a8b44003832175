"""A user's choices for a reconstruction, checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..data import Scan, ScanLike, Volume, VolumeLike, as_part, as_scan
from ..geometry.grid import Grid
from ..parameters import checks
from ..parameters.choices import BackendName, FidelityName
from ..parameters.options import Declared, declared

if TYPE_CHECKING:
    from torch import Tensor

Function = Callable[["Tensor"], "Tensor"]  # a user's regularizer, from a volume to a scalar
type Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
CUSTOM = "custom"  # the name of a user's regularizer, in results and files


@dataclass(frozen=True)
class Recipe:
    """Everything that makes a `Problem` of a scan, but for α. `regularizer` is a name or a user's function."""

    regularizer: str | Function = "tv"
    bounds: Bounds = (0.0, math.inf)
    fidelity: FidelityName = "gaussian"
    backend: BackendName = "auto"
    smoothing: float | None = None
    l2: float = 0.0


def name_of(method: str | Function) -> str:
    return CUSTOM if callable(method) else method


def tidy_bounds(bounds: tuple[float | None, float | None] | str | None, usual: Bounds = UNBOUNDED) -> Bounds:
    if bounds is None:
        return UNBOUNDED
    if isinstance(bounds, str) and bounds == "auto":
        return usual
    try:
        low, high = (widest if given is None else float(given) for given, widest in zip(bounds, UNBOUNDED, strict=True))
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be (low, high) with None for an open end, None or 'auto'; got {bounds!r}"
        ) from None
    if not low < high:
        raise ValueError(f"bounds must have low below high, got {bounds!r}")
    return low, high


def tidy_inputs(scan: ScanLike, grid: Grid | None, reference: VolumeLike | None) -> tuple[Scan, Grid, Volume | None]:
    """`grid` defaults to the reference's, or else the scan's."""
    scan = as_scan(scan).settled()
    reference = None if reference is None else as_part(reference, "reference", scan.energy)
    grid = grid or (reference or scan).grid
    checks.instance("grid", grid, Grid)
    if reference and not reference.grid.matches(grid):
        raise ValueError(f"reference lies on {reference.grid}, but the reconstruction on {grid}")
    return scan, grid, reference


def unused(function: Callable[..., object], method: str | Function) -> dict[str, Declared]:
    """The parameters of `function` that make no difference to `method`. A user's regularizer takes Tikhonov's."""
    name = "tikhonov" if callable(method) else method
    return {
        key: one for key, one in declared(function).items() if one.option.methods and name not in one.option.methods
    }


def refuse_unused(function: Callable[..., object], method: str | Function, **given: object) -> None:
    for name, parameter in unused(function, method).items():
        if not np.array_equal(np.array(given.get(name, parameter.default)), parameter.default):
            takers = ", ".join(parameter.option.methods)
            raise ValueError(f"{name} has no effect on method {name_of(method)!r}; it is for {takers}")
