"""How well a set of views does in a study."""

import math
from dataclasses import dataclass

from .simplex import Indices

LEAST_GAIN = 1.1  # below this ratio of errors, a design counts as no better
_FEW_MISSES = 1e-3  # no design is better for avoiding so few


@dataclass(frozen=True)
class Conditions:
    """What scans look like that an α suits. All of it can be read from a scan whose part is not known."""

    attenuation: float  # a typical one, in 1/mm
    contrast: float  # of a voxel, over the noise that reaches it
    predicted_alpha: float
    misfit: float = math.nan  # the residual of the reconstruction, over the noise


@dataclass(frozen=True, eq=False)
class Score:
    """Some views, the α that suits them, and their error: over all parts and poses, and at the worst pose."""

    name: str
    indices: Indices
    alpha: float
    mse: float = math.nan
    worst_mse: float = math.nan
    conditions: Conditions | None = None
    converged: bool = True  # otherwise a solve met its limit, and the errors may be too high
    misses: float = math.nan  # the share of pores that an inspection is predicted to miss, if that is the goal


def cost_of(misses: float) -> float:
    return misses + _FEW_MISSES


def gain_of(ours: float, theirs: float) -> float:
    """How many times lower our error is."""
    return theirs / max(ours, 1e-300)


def percent(share: float) -> str:
    return f"{round(100 * max(0, share))}%"


def times_lower(gain: float) -> str:
    """The one way in which a gain is written."""
    return f"{gain:.1f} times lower" if gain < 100 else f"{gain:.0f} times lower"
