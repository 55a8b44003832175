"""The functions that users call to reconstruct. They import torch only when called, so forms open at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, get_args

from .. import checks, choices
from ..choices import Backend
from ..data import Scan, Volume
from ..grid import Grid
from ..options import Option
from ..progress import Steps, stepwise
from .metrics import quality
from .request import Function, Request, refuse_unused, tidy_inputs

if TYPE_CHECKING:
    from .results import Reconstruction, Sweep
    from .spectral import Spectrum


@stepwise
def reconstruct(
    scan: Scan,
    method: Annotated[choices.MethodName | Function, Option("Method", "tv suits few views; fdk is fastest")] = "tv",
    grid: Grid | None = None,
    alpha: choices.Alpha = "auto",
    bounds: choices.Bounds = "auto",
    fidelity: choices.Fidelity = "gaussian",
    iterations: choices.Iterations = None,
    *,
    tolerance: choices.Tolerance = None,
    smoothing: choices.Smoothing = None,
    l2: choices.L2 = 0.0,
    filter: choices.Filter = "ramp",
    rank: choices.Rank = None,
    reference: Volume | None = None,
    backend: Backend = "auto",
) -> Steps["Reconstruction"]:
    """The volume behind `scan`, in 1/mm.

    The regularized methods minimise fidelity(Ax, b) + α J(x) within `bounds`. `method` names J, or is J itself:
    a smooth torch function of the (z, y, x) tensor. `grid` defaults to the reference's, or else the scan's.
    With a `reference`, the result holds its error, and `alpha="best"` minimises that error.
    """
    from . import methods

    if not callable(method):
        checks.choice("method", method, get_args(choices.MethodName))
    request = Request(
        *tidy_inputs(scan, grid, reference), method, bounds, fidelity, iterations, tolerance, smoothing, l2, backend
    )
    refuse_unused(
        reconstruct,
        method,
        alpha=alpha,
        iterations=iterations,
        tolerance=tolerance,
        smoothing=smoothing,
        l2=l2,
        filter=filter,
        rank=rank,
    )
    if method == "fdk":
        result = yield from methods.filtered(request.scan, request.grid, filter, backend)
    elif method == "tsvd":
        result = yield from methods.truncated(request.scan, request.grid, rank, backend)
    else:
        result = yield from methods.iterated(request, alpha)
    how = f"reconstructed from {len(request.scan.data)} views, bounds {request.bounds}, {fidelity} data: {result}"
    result = replace(
        result, volume=Volume.on(request.grid, result.volume.data).noted(*request.scan.notes, *result.volume.notes, how)
    )
    return replace(result, quality=quality(result.volume, request.reference)) if request.reference else result


@stepwise
def sweep_alpha(
    scan: Scan,
    method: choices.RegularizerName | Function = "tv",
    grid: Grid | None = None,
    alphas: Sequence[float] | None = None,
    bounds: choices.Bounds = "auto",
    fidelity: choices.Fidelity = "gaussian",
    iterations: choices.Iterations = None,
    *,
    tolerance: choices.Tolerance = None,
    smoothing: choices.Smoothing = None,
    l2: choices.L2 = 0.0,
    reference: Volume | None = None,
    backend: Backend = "auto",
) -> Steps["Sweep"]:
    """`reconstruct` at each of `alphas`, by default nine around the automatic one, each started from the last."""
    from . import methods

    if not callable(method):
        checks.choice("method", method, get_args(choices.RegularizerName))
    request = Request(
        *tidy_inputs(scan, grid, reference), method, bounds, fidelity, iterations, tolerance, smoothing, l2, backend
    )
    refuse_unused(sweep_alpha, method, smoothing=smoothing)
    return (yield from methods.swept(request, alphas))


@stepwise
def spectrum(
    scan: Scan, grid: Grid | None = None, rank: choices.Rank = None, *, backend: Backend = "auto"
) -> Steps["Spectrum"]:
    """The singular values of the scan's projector and the scan's coefficients: all of a small problem's,
    or the leading `rank`."""
    from . import methods

    scan, grid, _ = tidy_inputs(scan, grid, None)
    return (yield from methods.decomposed(scan, grid, rank, backend))[0]
