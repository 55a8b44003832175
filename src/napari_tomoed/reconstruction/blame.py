"""Which of a user's choices could keep a volume from explaining its scan."""

import numpy as np

from ..data import Scan, Volume
from ..geometry.grid import Grid
from .problem import Problem
from .results import History
from .solvers.driver import Solution

_FEW_ITERATIONS = 50
_TILTED = 5  # degrees


def for_fdk(scan: Scan, grid: Grid) -> str:
    directions = np.sort(scan.geometry.angles % 180)
    if 2 * len(directions) < max(grid.shape[1:]) or np.diff(directions, append=directions[0] + 180).max() > 20:
        return f"FDK needs more views than these {len(directions)}, all around the part; use method 'tv'"
    tilt = np.abs(scan.geometry.tilts).max()
    if tilt > _TILTED:
        return f"FDK leaves out the directions that a tilt of {tilt:.0f}° does not measure; use method 'tv'"
    return ""


def for_solution(volume: Volume, solution: Solution, given_alpha: bool) -> str:
    problem, history = solution.solver.problem, solution.history
    low, high = problem.bounds
    if solution.stopped != "converged" and history.iteration[-1] < _FEW_ITERATIONS:
        return f"{history.iteration[-1]} iterations are too few"
    if volume.data.max() >= np.float32(high) or low > 0:
        return f"the part's attenuation lies outside the bounds {problem.bounds}"
    if given_alpha and _prior_prevails(problem, history):
        return f"α = {problem.alpha:.3g} is too large; try 'auto'"
    return ""


def _prior_prevails(problem: Problem, history: History) -> bool:
    """It outweighs the misfit, or has flattened the volume. Where the scan is at fault, neither happens."""
    weighed, misfit = problem.alpha * history.prior[-1], history.misfit[-1]
    return bool(weighed > 0.5 * misfit or misfit > 0.25 * float(problem.terms(problem.zeros())[1]))
