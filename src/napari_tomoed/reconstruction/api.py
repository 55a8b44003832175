"""The functions that users call to reconstruct."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, get_args

import numpy as np
from torch import Tensor

from .. import checks
from ..data import Scan, Volume
from ..geometry import Floats, Grid
from ..options import Option
from ..progress import Steps, stepwise, within
from ..projection import Backend, as_tensor, backends
from . import choices
from .alpha import best_alpha, corner, discrepancy_alpha, predicted_alpha
from .driver import Stopping, solve
from .fdk import WINDOWS, fdk
from .gradient_methods import SIRT
from .metrics import quality
from .problem import UNBOUNDED, Problem
from .regularizers import Prior
from .results import Reconstruction, Sweep
from .setting import Function, Setting, tidy_bounds
from .solver import Solver
from .spectral import Spectrum, decompose

_SWEEP = 2.5 ** np.arange(-3.0, 6)  # times the predicted α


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
) -> Steps[Reconstruction]:
    """The volume behind `scan`, in 1/mm.

    The regularized methods minimise fidelity(Ax, b) + α J(x) within `bounds`. `method` names J, or is J itself:
    a smooth torch function of the (z, y, x) tensor. `grid` defaults to the reference's, or else the scan's.
    With a `reference`, the result holds its error, and `alpha="best"` minimises that error.
    """
    grid = _grid_for(scan, grid, reference)
    name = "custom" if callable(method) else checks.choice("method", method, get_args(choices.MethodName))
    limits = tidy_bounds(bounds, method)
    if name in ("fdk", "tsvd") and limits != UNBOUNDED:
        raise ValueError(f"method {name!r} is linear and cannot keep to bounds; use 'tikhonov', 'sirt' or 'tv'")
    if name in ("fdk", "tsvd", "sirt") and fidelity != "gaussian":
        raise ValueError(f"method {name!r} has no choice of fidelity; use 'least-squares', 'tikhonov' or 'tv'")

    if name == "fdk":
        backends.require_memory(backends.choose(backend), 5 * grid.size, f"reconstructing a {grid.shape} volume")
        volume = yield from fdk(scan, grid, checks.choice("filter", filter, WINDOWS), backend)
        result = Reconstruction(volume, name, backends.choose(backend), "direct")
    elif name == "tsvd":
        parts = yield from spectrum.steps(scan, grid, rank, backend=backend)
        rank = min(rank or parts.picard_rank(), len(parts.singular_values))
        volume, stopped = parts.solution(parts.truncation_factors(rank)), parts.how.replace("exact", "direct")
        result = Reconstruction(volume, name, backends.choose(backend), stopped, rank=rank, spectrum=parts)
    else:
        stopping, setting = _stopping(iterations, tolerance), Setting(scan, grid, backend, fidelity)
        truth = reference and as_tensor(reference.data, setting.A.device)
        regularized = name not in ("sirt", "least-squares")
        problem = _problem(setting, method, alpha if regularized else 0, limits, smoothing, l2)
        warm, share = None, 0.0
        if regularized and isinstance(alpha, str):
            chosen, warm = yield from within(_choose_alpha(setting, problem, alpha, truth), 0, 0.7)
            problem, share = replace(problem, alpha=chosen), 0.7 if warm else 0.0
        stage, kind = f"{name} on {backends.describe(setting.backend)}", SIRT if name == "sirt" else None
        solution = yield from within(solve(problem, stopping, stage, warm, truth, kind), share, 1)
        volume, weight = Volume.on(grid, solution.solver.x), problem.alpha if regularized else None
        result = Reconstruction(volume, name, setting.backend, solution.stopped, weight, solution.history)
    return replace(result, quality=quality(result.volume, reference)) if reference else result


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
) -> Steps[Sweep]:
    """`reconstruct` at each of `alphas`, by default nine around the automatic one, each started from the last."""
    grid = _grid_for(scan, grid, reference)
    name = "custom" if callable(method) else checks.choice("method", method, get_args(choices.RegularizerName))
    setting = Setting(scan, grid, backend, fidelity)
    problem = _problem(setting, method, "auto", tidy_bounds(bounds, method), smoothing, l2)
    values = problem.alpha * _SWEEP if alphas is None else np.unique(checks.numbers("alphas", alphas, np.size(alphas), positive=True))
    if len(values) < 3:
        raise ValueError(f"alphas must hold at least three different values, got {alphas!r}")
    checks.require_memory(4 * len(values) * grid.size, f"a sweep of {len(values)} volumes of {grid.shape}")
    volumes = np.empty((len(values), *grid.shape), np.float32)
    truth = reference and as_tensor(reference.data, setting.A.device)
    (misfits, priors, errors), _ = yield from _sweep(problem, values, _stopping(iterations, tolerance), truth, volumes)
    return Sweep(name, values, volumes, grid, misfits, priors, errors, corner(values, misfits, priors))


@stepwise
def spectrum(scan: Scan, grid: Grid | None = None, rank: choices.Rank = None, *, backend: Backend = "auto") -> Steps[Spectrum]:
    """The singular values of the scan's projector and the scan's coefficients: all of a small problem's,
    or the leading `rank`."""
    setting = Setting(scan, _grid_for(scan, grid, None), backend)
    rank = None if rank is None else checks.whole("rank", rank)
    return (yield from decompose(setting.A, setting.fidelity.measured, setting.noise.mean_square() ** 0.5, rank))


def _grid_for(scan: Scan, grid: Grid | None, reference: Volume | None) -> Grid:
    checks.instance("scan", scan, Scan)
    if reference is not None:
        checks.instance("reference", reference, Volume)
    grid = grid or (reference.grid if reference else scan.grid)
    checks.instance("grid", grid, Grid)
    if reference and not reference.grid.matches(grid):
        raise ValueError(f"reference lies on {reference.grid}, but the reconstruction on {grid}")
    return grid


def _stopping(iterations: int | None, tolerance: float | None) -> Stopping:
    return Stopping(
        None if iterations is None else checks.whole("iterations", iterations),
        None if tolerance is None else checks.number("tolerance", tolerance, positive=True),
    )


def _problem(
    setting: Setting, method: str | Function, alpha: Any, bounds: tuple[float, float], smoothing: float | None, l2: float
) -> Problem:
    """With the predicted α where `alpha` names a rule."""
    smoothing = None if smoothing is None else checks.number("smoothing", smoothing, positive=True)
    regularizer, l2 = setting.regularizer(method, smoothing), checks.non_negative("l2", l2)
    if not isinstance(alpha, str):
        return setting.problem(regularizer, checks.non_negative("alpha", alpha), bounds, l2)
    problem = setting.problem(regularizer, 1.0, bounds, l2)
    return replace(problem, alpha=predicted_alpha(setting, regularizer, len(setting.scan.data)))


def _choose_alpha(setting: Setting, problem: Problem, rule: str, truth: Tensor | None) -> Steps[tuple[float, Solver | None]]:
    """α, and the last solver that the search used."""
    if checks.choice("alpha, unless a number,", rule, get_args(choices.AlphaRule)) == "best":
        if truth is None:
            raise ValueError("alpha 'best' needs a reference volume")
        return (yield from best_alpha(problem, truth))
    if rule == "l-curve":
        alphas = problem.alpha * _SWEEP
        (misfits, priors, _), last = yield from _sweep(problem, alphas, Stopping(300, 0.05))
        return corner(alphas, misfits, priors), last
    if rule == "discrepancy" or isinstance(problem.regularizer, Prior):
        return (yield from discrepancy_alpha(setting, problem))
    return problem.alpha, None


def _sweep(
    problem: Problem, alphas: Floats, stopping: Stopping, truth: Tensor | None = None, volumes: Any = None
) -> Steps[tuple[Floats, Solver | None]]:
    """The data term, J and the error at each α, as rows. It starts at the largest, which converges soonest."""
    table, warm = np.empty((3, len(alphas))), None
    for done, index in enumerate(reversed(range(len(alphas)))):
        steps = solve(replace(problem, alpha=float(alphas[index])), stopping, f"α = {alphas[index]:.3g}", warm, truth)
        solution = yield from within(steps, done / len(alphas), (done + 1) / len(alphas))
        warm, history = solution.solver, solution.history
        table[:, index] = history.misfit[-1], history.prior[-1], history.mse[-1]
        if volumes is not None:
            volumes[index] = warm.x.cpu().numpy()
    return table, warm
