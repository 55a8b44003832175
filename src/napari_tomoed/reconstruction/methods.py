"""Runs the method that the user chose."""

from collections.abc import Callable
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
from . import blame
from .alpha import predicted_alpha
from .driver import Solution, Stopping, solve
from .fdk import WINDOWS, fdk
from .gradient_methods import SIRT
from .problem import Problem
from .request import Request
from .residual import Residual, residual, residual_of_fdk
from .results import Reconstruction, Sweep
from .rules import Choice, best_alpha, corner, discrepancy_alpha, rough_alpha, validated_alpha
from .setting import Setting
from .solver import Solver
from .spectral import Spectrum, decompose
from .surroundings import Surroundings, surroundings
from .trials import ROUGH

_SWEEP = 2.5 ** np.arange(-3.0, 6)  # times the rough α


def filtered(scan: Scan, grid: Grid, window: str, backend: str) -> Steps[Reconstruction]:
    backends.require_memory(backend := backends.choose(backend), 5 * grid.size, f"reconstructing a {grid.shape} volume")
    volume = yield from within(fdk(scan, grid, checks.choice("filter", window, WINDOWS), backend), 0, 0.95)
    left = yield from within(residual_of_fdk(scan, volume, backend), 0.95, 1, preview=None)
    return Reconstruction(volume, "fdk", backend, "direct", left)


def decomposed(scan: Scan, grid: Grid, rank: int | None, backend: str) -> Steps[tuple[Spectrum, Surroundings]]:
    rank = None if rank is None else checks.whole("rank", rank)
    around = yield from within(surroundings(scan, grid, backend, may_grow=False), 0, 0.05, preview=None)
    setting = around.setting(backend)
    steps = decompose(setting.A, setting.fidelity.measured, setting.noise.mean_square() ** 0.5, rank)
    return (yield from within(steps, 0.05, 1)), around


def truncated(scan: Scan, grid: Grid, rank: int | None, backend: str) -> Steps[Reconstruction]:
    spectrum, around = yield from decomposed(scan, grid, rank, backend)
    rank = min(int(rank or spectrum.picard_rank()), len(spectrum.singular_values))
    volume = spectrum.solution(spectrum.truncation_factors(rank))
    left = residual(around.measured, volume, around.outside, backend)
    if rank < 0.5 * min(grid.size, around.measured.data.size):
        left = replace(left, setting_at_fault=f"rank {rank} is too low")
    stopped = spectrum.how.replace("exact", "direct")
    return Reconstruction(volume, "tsvd", backends.choose(backend), stopped, left, rank=rank, spectrum=spectrum)


def iterated(request: Request, alpha: Any) -> Steps[Reconstruction]:
    name, regularized = request.name, request.name not in ("sirt", "least-squares")
    around = yield from within(_surroundings(request), 0, 0.05, preview=None)
    setting, problem, truth = _prepare(request, around, alpha if regularized else 0)
    choice = Choice(problem.alpha)
    if regularized and isinstance(alpha, str):
        choice = yield from within(_choose_alpha(setting, problem, alpha, truth), 0.05, 0.5)
        problem = replace(problem, alpha=choice.alpha)
    stage = f"{name} on {backends.describe(setting.backend)}"
    stopping = Stopping(request.iterations, request.tolerance)
    steps = solve(problem, stopping, stage, choice.warm, truth, SIRT if name == "sirt" else None)
    solution = yield from within(steps, 0.5 if choice.warm else 0.05, 1)

    volume, left = _outcome(request, around, solution, regularized and not isinstance(alpha, str))
    stopped, weight = choice.failure or solution.stopped, problem.alpha if regularized else None
    return Reconstruction(volume, name, setting.backend, stopped, left, weight, solution.history)


def swept(request: Request, alphas: Any) -> Steps[Sweep]:
    around = yield from within(_surroundings(request), 0, 0, preview=None)
    setting, problem, truth = _prepare(request, around, "auto")
    if alphas is None:
        alphas = _SWEEP * (yield from within(rough_alpha(setting, problem), 0, 0, preview=None))
    alphas = np.unique(checks.numbers("alphas", alphas, np.size(alphas), positive=True))
    if len(alphas) < 3:
        raise ValueError(f"alphas must hold at least three different values, got {alphas.tolist()}")
    job = f"a sweep of {len(alphas)} volumes of {request.grid.shape}"
    checks.require_memory(4 * len(alphas) * request.grid.size, job)
    volumes, residuals = np.empty((len(alphas), *request.grid.shape), np.float32), {}

    def keep(index: int, solution: Solution) -> None:
        volume, residuals[index] = _outcome(request, around, solution, given_alpha=True)
        volumes[index] = volume.data

    stopping = Stopping(request.iterations, request.tolerance)
    (misfits, priors, errors), _ = yield from _sweep(problem, alphas, stopping, truth, keep)
    bend, in_order = corner(alphas, misfits, priors), [residuals[index] for index in range(len(alphas))]
    return Sweep(request.name, alphas, volumes, request.grid, misfits, priors, errors, bend, in_order)


def _outcome(request: Request, around: Surroundings, solution: Solution, given_alpha: bool) -> tuple[Volume, Residual]:
    """The volume that was asked for, and how well it explains the scan together with its surroundings."""
    whole = Volume.on(around.grid, solution.solver.x)
    volume = Volume.on(request.grid, whole.data[around.window]).noted(*around.notes)
    left = residual(around.measured, whole, around.outside, request.backend)
    if left.explained:
        return volume, left
    return volume, replace(left, setting_at_fault=blame.for_solution(volume, solution, given_alpha))


def _surroundings(request: Request) -> Steps[Surroundings]:
    may_grow = not callable(request.method)  # a user's function may rely on the grid's shape
    fades = request.name not in ("tv", "smoothed-tv")
    return surroundings(request.scan, request.grid, request.backend, may_grow=may_grow, fades=fades)


def _prepare(request: Request, around: Surroundings, alpha: Any) -> tuple[Setting, Problem, Tensor | None]:
    """The problem has the predicted α where `alpha` names a rule. The tensor is the reference."""
    setting = around.setting(request.backend, request.fidelity)
    regularizer = setting.regularizer(request.method, request.smoothing)
    if isinstance(alpha, str):
        alpha = predicted_alpha(setting, regularizer, len(request.scan.data))
    problem = setting.problem(regularizer, checks.non_negative("alpha", alpha), request.bounds, request.l2)
    return (setting, problem, as_tensor(request.reference.data, setting.A.device) if request.reference else None)


def _choose_alpha(setting: Setting, problem: Problem, rule: str, truth: Tensor | None) -> Steps[Choice]:
    if checks.choice("alpha, unless a number,", rule, get_args(choices.AlphaRule)) == "best":
        if truth is None:
            raise ValueError("alpha 'best' needs a reference volume")
        return (yield from best_alpha(setting, problem, truth))
    if rule == "l-curve":
        alphas = _SWEEP * (yield from within(rough_alpha(setting, problem), 0, 0.1))
        (misfits, priors, _), last = yield from within(_sweep(problem, alphas, ROUGH), 0.1, 1)
        return Choice(corner(alphas, misfits, priors), last)
    if rule == "discrepancy":
        return (yield from discrepancy_alpha(setting, problem))
    return (yield from validated_alpha(setting, problem))


def _sweep(
    problem: Problem,
    alphas: Floats,
    stopping: Stopping,
    truth: Tensor | None = None,
    keep: Callable[[int, Solution], None] | None = None,
) -> Steps[tuple[Floats, Solver | None]]:
    """The data term, J and the error at each α, as rows. It starts at the largest, which converges soonest."""
    table, warm = np.empty((3, len(alphas))), None
    for done, index in enumerate(reversed(range(len(alphas)))):
        steps = solve(replace(problem, alpha=float(alphas[index])), stopping, f"α = {alphas[index]:.3g}", warm, truth)
        solution = yield from within(steps, done / len(alphas), (done + 1) / len(alphas))
        warm, history = solution.solver, solution.history
        table[:, index] = history.misfit[-1], history.prior[-1], history.mse[-1]
        if keep:
            keep(index, solution)
    return table, warm
