"""Runs the method that the user chose."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np
from torch import Tensor

from .. import checks, choices
from ..data import Scan, Volume
from ..grid import Floats, Grid
from ..progress import Steps, within
from ..projection import backends
from ..projection.operator import as_tensor
from .alpha import best_alpha, corner, discrepancy_alpha, predicted_alpha, validated_alpha
from .driver import Stopping, solve
from .fdk import WINDOWS, fdk
from .gradient_methods import SIRT
from .problem import Problem
from .request import Request
from .results import Reconstruction, Sweep
from .setting import Setting
from .solver import Solver
from .spectral import Spectrum, decompose

_SWEEP = 2.5 ** np.arange(-3.0, 6)  # times the predicted α


def filtered(scan: Scan, grid: Grid, window: str, backend: str) -> Steps[Reconstruction]:
    backends.require_memory(backend := backends.choose(backend), 5 * grid.size, f"reconstructing a {grid.shape} volume")
    volume = yield from fdk(scan, grid, checks.choice("filter", window, WINDOWS), backend)
    return Reconstruction(volume, "fdk", backend, "direct")


def decomposed(scan: Scan, grid: Grid, rank: int | None, backend: str) -> Steps[Spectrum]:
    setting, rank = Setting(scan, grid, backend), None if rank is None else checks.whole("rank", rank)
    return (yield from decompose(setting.A, setting.fidelity.measured, setting.noise.mean_square() ** 0.5, rank))


def truncated(scan: Scan, grid: Grid, rank: int | None, backend: str) -> Steps[Reconstruction]:
    spectrum = yield from decomposed(scan, grid, rank, backend)
    rank = min(int(rank or spectrum.picard_rank()), len(spectrum.singular_values))
    volume = spectrum.solution(spectrum.truncation_factors(rank))
    stopped = spectrum.how.replace("exact", "direct")
    return Reconstruction(volume, "tsvd", backends.choose(backend), stopped, rank=rank, spectrum=spectrum)


def iterated(request: Request, alpha: Any) -> Steps[Reconstruction]:
    name, regularized = request.name, request.name not in ("sirt", "least-squares")
    setting, problem, truth = _prepare(request, alpha if regularized else 0)
    warm = None
    if regularized and isinstance(alpha, str):
        chosen, warm = yield from within(_choose_alpha(setting, problem, alpha, truth), 0, 0.5)
        problem = replace(problem, alpha=chosen)
    stage = f"{name} on {backends.describe(setting.backend)}"
    stopping = Stopping(request.iterations, request.tolerance)
    steps = solve(problem, stopping, stage, warm, truth, SIRT if name == "sirt" else None)
    solution = yield from within(steps, 0.5 if warm else 0, 1)
    volume, weight = Volume.on(request.grid, solution.solver.x), problem.alpha if regularized else None
    return Reconstruction(volume, name, setting.backend, solution.stopped, weight, solution.history)


def swept(request: Request, alphas: Any) -> Steps[Sweep]:
    _, problem, truth = _prepare(request, "auto")
    given = alphas is not None
    alphas = (
        np.unique(checks.numbers("alphas", alphas, np.size(alphas), positive=True)) if given else problem.alpha * _SWEEP
    )
    if len(alphas) < 3:
        raise ValueError(f"alphas must hold at least three different values, got {alphas.tolist()}")
    checks.require_memory(
        4 * len(alphas) * request.grid.size, f"a sweep of {len(alphas)} volumes of {request.grid.shape}"
    )
    volumes = np.empty((len(alphas), *request.grid.shape), np.float32)
    stopping = Stopping(request.iterations, request.tolerance)
    (misfits, priors, errors), _ = yield from _sweep(problem, alphas, stopping, truth, volumes)
    return Sweep(request.name, alphas, volumes, request.grid, misfits, priors, errors, corner(alphas, misfits, priors))


def _prepare(request: Request, alpha: Any) -> tuple[Setting, Problem, Tensor | None]:
    """The problem has the predicted α where `alpha` names a rule. The tensor is the reference."""
    setting = Setting(request.scan, request.grid, request.backend, request.fidelity)
    regularizer = setting.regularizer(request.method, request.smoothing)
    if isinstance(alpha, str):
        alpha = predicted_alpha(setting, regularizer, len(request.scan.data))
    problem = setting.problem(regularizer, checks.non_negative("alpha", alpha), request.bounds, request.l2)
    return (setting, problem, as_tensor(request.reference.data, setting.A.device) if request.reference else None)


def _choose_alpha(
    setting: Setting, problem: Problem, rule: str, truth: Tensor | None
) -> Steps[tuple[float, Solver | None]]:
    """α, and the last solver that the search used."""
    if checks.choice("alpha, unless a number,", rule, get_args(choices.AlphaRule)) == "best":
        if truth is None:
            raise ValueError("alpha 'best' needs a reference volume")
        return (yield from best_alpha(problem, truth))
    if rule == "l-curve":
        alphas = problem.alpha * _SWEEP
        (misfits, priors, _), last = yield from _sweep(problem, alphas, Stopping(300, 0.05))
        return corner(alphas, misfits, priors), last
    if rule == "discrepancy":
        return (yield from discrepancy_alpha(setting, problem))
    return (yield from validated_alpha(problem))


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
