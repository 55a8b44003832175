"""A user's choices for a reconstruction, checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..data import Scan, Volume
from ..grid import Grid
from ..options import Declared, declared

Function = Callable[[Any], Any]  # a user's regularizer, from a tensor to a scalar one
UNBOUNDED = (-math.inf, math.inf)


def tidy_bounds(bounds: Any, method: str | Function) -> tuple[float, float]:
    if isinstance(bounds, str) and bounds == "auto":
        bounds = (0, None) if method in ("tv", "smoothed-tv") else None
    if bounds is None:
        return UNBOUNDED
    try:
        low, high = (widest if given is None else float(given) for given, widest in zip(bounds, UNBOUNDED, strict=True))
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be (low, high) with None for an open end, None or 'auto'; got {bounds!r}"
        ) from None
    if not low < high:
        raise ValueError(f"bounds must have low below high, got {bounds!r}")
    return low, high


def tidy_inputs(scan: Any, grid: Grid | None, reference: Any) -> tuple[Scan, Grid, Volume | None]:
    """`grid` defaults to the reference's, or else the scan's."""
    scan = Scan.of(scan).settled()
    reference = None if reference is None else Volume.of(reference, "reference")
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
    if method == "tv":  # it has a smoothing too, though only for its derivatives
        del given["smoothing"]
    for name, parameter in unused(function, method).items():
        if not np.array_equal(np.array(given.get(name, parameter.default)), parameter.default):
            takers = ", ".join(parameter.option.methods)
            raise ValueError(
                f"{name} has no effect on method {getattr(method, '__name__', method)!r}; it is for {takers}"
            )


@dataclass
class Request:
    scan: Scan
    grid: Grid
    reference: Volume | None
    method: str | Function
    bounds: Any
    fidelity: str
    iterations: int | None
    tolerance: float | None
    smoothing: float | None
    l2: float
    backend: str

    def __post_init__(self) -> None:
        self.bounds, self.l2 = tidy_bounds(self.bounds, self.method), checks.non_negative("l2", self.l2)
        if self.iterations is not None:
            self.iterations = checks.whole("iterations", self.iterations)
        for name in ("tolerance", "smoothing"):
            if getattr(self, name) is not None:
                setattr(self, name, checks.number(name, getattr(self, name), positive=True))
        if self.name in ("fdk", "tsvd") and self.bounds != UNBOUNDED:
            raise ValueError(
                f"method {self.name!r} is linear and cannot keep to bounds; use 'tikhonov', 'sirt' or 'tv'"
            )
        if self.name in ("fdk", "tsvd", "sirt") and self.fidelity != "gaussian":
            raise ValueError(f"method {self.name!r} has no choice of fidelity; use 'least-squares', 'tikhonov' or 'tv'")

    @property
    def name(self) -> str:
        return self.method if isinstance(self.method, str) else "custom"
