"""Runs the method that the user chose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data import Scan, Volume
from ..geometry.grid import Grid
from ..parameters import checks, choices
from ..progress import Steps, stages
from ..projection import backends
from . import blame
from .alpha.rules import Choice, chosen_alpha, corner, sweep, usual_alphas
from .fdk.feldkamp import WINDOWS, fdk
from .losses import Loss, SquaredError
from .measurement import Measurement
from .recipe import Recipe, name_of
from .regularizers import kind_of
from .residual import residual, residual_of_fdk
from .results import Reconstruction, Residual, Spectrum, Sweep
from .solvers.driver import Solution, Stopping, solve
from .solvers.gradient_methods import SIRT
from .solvers.solver import Solver
from .spectral.svd import decompose
from .surroundings.margin import Surroundings, surroundings

# The methods with no prior, and their solver where the problem does not decide it.
UNREGULARIZED: dict[str, type[Solver] | None] = {"least-squares": None, "sirt": SIRT}


def filtered(scan: Scan, grid: Grid, window: str, backend: choices.BackendName) -> Steps[Reconstruction]:
    backend, stage = backends.choose(backend), stages(filtering=19, residual=1)
    backends.require_memory(backend, 5 * grid.size, f"reconstructing a {grid.shape} volume")
    volume = yield from stage["filtering"].run(fdk(scan, grid, checks.choice("filter", window, WINDOWS), backend))
    left = yield from stage["residual"].run(residual_of_fdk(scan, volume, backend), previews=False)
    return Reconstruction(volume, "fdk", backend, "direct", left)


def decomposed(
    scan: Scan, grid: Grid, rank: int | None, backend: choices.BackendName
) -> Steps[tuple[Spectrum, Surroundings]]:
    rank, stage = None if rank is None else checks.whole("rank", rank), stages(surroundings=1, vectors=19)
    around = yield from stage["surroundings"].run(surroundings(scan, grid, backend, may_grow=False), previews=False)
    measurement = around.measurement(Recipe(backend=backend))
    noise = measurement.noise.mean_square() ** 0.5
    spectrum = yield from stage["vectors"].run(decompose(measurement.A, measurement.fidelity.measured, noise, rank))
    return spectrum, around


def truncated(scan: Scan, grid: Grid, rank: int | None, backend: choices.BackendName) -> Steps[Reconstruction]:
    spectrum, around = yield from decomposed(scan, grid, rank, backend)
    rank = min(int(rank or spectrum.picard_rank()), len(spectrum.singular_values))
    volume = spectrum.solution(spectrum.truncation_factors(rank))
    left = residual(around.measured, volume, around.outside, backend)
    if rank < 0.5 * min(grid.size, around.measured.data.size):
        left = replace(left, setting_at_fault=f"rank {rank} is too low")
    stopped = spectrum.how.replace("exact", "direct")
    return Reconstruction(volume, "tsvd", backends.choose(backend), stopped, left, rank=rank, spectrum=spectrum)


def iterated(
    scan: Scan,
    grid: Grid,
    recipe: Recipe,
    method: str,
    alpha: float | str,
    stopping: Stopping,
    reference: Volume | None,
) -> Steps[Reconstruction]:
    """`method` is the name of the recipe's regularizer, or one of `UNREGULARIZED`."""
    regularized = method not in UNREGULARIZED
    by_rule = regularized and isinstance(alpha, str)
    stage = stages(surroundings=1, alpha=9 if by_rule else 0, solving=10)
    around = yield from stage["surroundings"].run(_surroundings(scan, grid, recipe), previews=False)
    measurement = around.measurement(recipe)
    loss = _loss(measurement, reference)

    if by_rule:
        choice = yield from stage["alpha"].run(chosen_alpha(measurement, str(alpha), loss))
    else:
        choice = Choice(checks.non_negative("alpha", alpha) if regularized else 0.0)
    problem, label = measurement.problem(choice.alpha), f"{method} on {backends.describe(recipe.backend)}"
    solving = solve(problem, stopping, label, choice.warm, loss, UNREGULARIZED.get(method))
    solution = yield from stage["solving"].run(solving)

    volume, left = _outcome(grid, around, solution, given_alpha=regularized and not by_rule)
    stopped, weight = choice.failure or solution.stopped, choice.alpha if regularized else None
    return Reconstruction(volume, method, recipe.backend, stopped, left, weight, solution.history)


def swept(
    scan: Scan, grid: Grid, recipe: Recipe, given: Sequence[float] | None, stopping: Stopping, reference: Volume | None
) -> Steps[Sweep]:
    stage = stages(surroundings=1, scale=1, solving=38)
    around = yield from stage["surroundings"].run(_surroundings(scan, grid, recipe), previews=False)
    measurement = around.measurement(recipe)
    if given is None:
        alphas = yield from stage["scale"].run(usual_alphas(measurement), previews=False)
    else:
        alphas = np.unique(checks.numbers("alphas", given, np.size(given), positive=True))
    if len(alphas) < 3:
        raise ValueError(f"alphas must hold at least three different values, got {alphas.tolist()}")
    checks.require_memory(4 * len(alphas) * grid.size, f"a sweep of {len(alphas)} volumes of {grid.shape}")
    volumes, residuals = np.empty((len(alphas), *grid.shape), np.float32), {}

    def keep(index: int, solution: Solution) -> None:
        volume, residuals[index] = _outcome(grid, around, solution, given_alpha=True)
        volumes[index] = volume.data

    solving = sweep(measurement, alphas, stopping, _loss(measurement, reference), keep)
    (misfits, priors, errors), _ = yield from stage["solving"].run(solving)
    bend, in_order = corner(alphas, misfits, priors), [residuals[index] for index in range(len(alphas))]
    return Sweep(name_of(recipe.regularizer), alphas, volumes, grid, misfits, priors, errors, bend, in_order)


def _surroundings(scan: Scan, grid: Grid, recipe: Recipe) -> Steps[Surroundings]:
    kind = kind_of(recipe.regularizer)
    return surroundings(scan, grid, recipe.backend, may_grow=kind.portable, fades=kind.fades)


def _loss(measurement: Measurement, reference: Volume | None) -> Loss | None:
    return SquaredError(reference, None, measurement.A.device) if reference else None


def _outcome(grid: Grid, around: Surroundings, solution: Solution, given_alpha: bool) -> tuple[Volume, Residual]:
    """The volume that was asked for, and how well it explains the scan together with its surroundings."""
    whole = Volume.on(around.grid, solution.solver.x)
    volume = Volume.on(grid, whole.data[around.window]).noted(*around.notes)
    left = residual(around.measured, whole, around.outside, solution.solver.problem.A.backend)
    if left.explained:
        return volume, left
    return volume, replace(left, setting_at_fault=blame.for_solution(volume, solution, given_alpha))
