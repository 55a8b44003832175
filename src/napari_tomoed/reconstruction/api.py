"""The functions that users call to reconstruct. They import torch only when called, so forms open at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, get_args

from ..data import ScanLike, Volume, VolumeLike
from ..geometry.grid import Grid
from ..parameters import checks, choices
from ..parameters.choices import Backend
from ..parameters.options import Option
from ..progress import Steps, stepwise
from .metrics import quality
from .recipe import CUSTOM, UNBOUNDED, Function, Recipe, name_of, refuse_unused, tidy_inputs
from .results import Reconstruction, Spectrum, Sweep


@stepwise
def reconstruct(
    scan: "ScanLike",
    method: Annotated[choices.MethodName | Function, Option("Method", "tv suits few views; fdk is fastest")] = "tv",
    grid: Grid | None = None,
    alpha: choices.Alpha = "auto",
    bounds: choices.Bounds = "auto",
    fidelity: choices.Fidelity = "auto",
    iterations: choices.Iterations = None,
    *,
    tolerance: choices.Tolerance = None,
    smoothing: choices.Smoothing = None,
    l2: choices.L2 = 0.0,
    filter: choices.Filter = "ramp",
    rank: choices.Rank = None,
    reference: "VolumeLike | None" = None,
    backend: Backend = "auto",
) -> Steps[Reconstruction]:
    """The volume behind `scan`, in 1/mm.

    The regularized methods minimise fidelity(Ax, b) + α J(x) within `bounds`. `method` names J, or is J itself:
    a smooth torch function of the (z, y, x) tensor. `grid` defaults to the reference's, or else the scan's.
    The data term follows the scan's noise where that is known, as for a simulated one.
    With a `reference`, the result holds its error, and `alpha="best"` minimises that error.
    """
    from . import methods
    from .measurement import checked_recipe
    from .regularizers import kind_of
    from .solvers.driver import Stopping

    if not callable(method):
        checks.choice("method", method, get_args(choices.MethodName))
    scan, grid, reference = tidy_inputs(scan, grid, reference)
    name = name_of(method)
    regularizer = method if callable(method) or method in choices.REGULARIZED else "tikhonov"  # the latter at α = 0
    natural_fidelity = scan.fidelity if name in (CUSTOM, *choices.FITTED) else None
    recipe = checked_recipe(regularizer, bounds, fidelity, natural_fidelity, backend, smoothing, l2)
    stopping = Stopping.checked(iterations, tolerance)
    _refuse_unfit(name, recipe)
    refuse_unused(reconstruct, method, alpha=alpha, iterations=iterations, tolerance=tolerance, l2=l2)
    refuse_unused(reconstruct, method, filter=filter, rank=rank)
    if kind_of(regularizer).smooth:  # one that is not takes a smoothing for its derivatives
        refuse_unused(reconstruct, method, smoothing=smoothing)

    if name == "fdk":
        result = yield from methods.filtered(scan, grid, filter, backend)
    elif name == "tsvd":
        result = yield from methods.truncated(scan, grid, rank, backend)
    else:
        result = yield from methods.iterated(scan, grid, recipe, name, alpha, stopping, reference)
    how = f"reconstructed from {len(scan.data)} views, bounds {recipe.bounds}, {recipe.fidelity} data: {result}"
    volume = Volume.on(grid, result.volume.data).noted(*scan.notes, *result.volume.notes, how)
    volume.energy = scan.energy
    return replace(result, volume=volume, quality=quality(volume, reference) if reference else None)


@stepwise
def sweep_alpha(
    scan: "ScanLike",
    method: choices.RegularizerName | Function = "tv",
    grid: Grid | None = None,
    alphas: Sequence[float] | None = None,
    bounds: choices.Bounds = "auto",
    fidelity: choices.Fidelity = "auto",
    iterations: choices.Iterations = None,
    *,
    tolerance: choices.Tolerance = None,
    smoothing: choices.Smoothing = None,
    l2: choices.L2 = 0.0,
    reference: "VolumeLike | None" = None,
    backend: Backend = "auto",
) -> Steps[Sweep]:
    """`reconstruct` at each of `alphas`, by default nine around the automatic one, each started from the last."""
    from . import methods
    from .measurement import checked_recipe
    from .regularizers import kind_of
    from .solvers.driver import Stopping

    if not callable(method):
        checks.choice("method", method, get_args(choices.RegularizerName))
    scan, grid, reference = tidy_inputs(scan, grid, reference)
    recipe = checked_recipe(method, bounds, fidelity, scan.fidelity, backend, smoothing, l2)
    if kind_of(method).smooth:
        refuse_unused(sweep_alpha, method, smoothing=smoothing)
    return (yield from methods.swept(scan, grid, recipe, alphas, Stopping.checked(iterations, tolerance), reference))


@stepwise
def spectrum(
    scan: "ScanLike", grid: Grid | None = None, rank: choices.Rank = None, *, backend: Backend = "auto"
) -> Steps[Spectrum]:
    """The singular values of the scan's projector and the scan's coefficients: all of a small problem's,
    or the leading `rank`."""
    from . import methods

    scan, grid, _ = tidy_inputs(scan, grid, None)
    return (yield from methods.decomposed(scan, grid, rank, backend))[0]


def _refuse_unfit(method: str, recipe: Recipe) -> None:
    if method not in (CUSTOM, *choices.ITERATIVE) and recipe.bounds != UNBOUNDED:
        raise ValueError(f"method {method!r} is linear and cannot keep to bounds; use 'tikhonov', 'sirt' or 'tv'")
    if method not in (CUSTOM, *choices.FITTED) and recipe.fidelity != "gaussian":
        raise ValueError(f"method {method!r} has no choice of fidelity; use 'least-squares', 'tikhonov' or 'tv'")
