"""The axis about which opposite rays agree best, and how far from the truth it may be.

The constants were chosen on seeds 0 to 2, 11, 100 to 106 and 201 of benchmarks/alignment.py,
to leave correct scans alone.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..data.lazy import Array
from ..geometry.grid import Floats
from .estimate import Estimate
from .mismatch import Axis, Mismatch
from .opposite_rays import OppositeRays

MODEL_ERROR = 1e-3  # the mismatch from scatter, hardening and drift; the measured castings have 0.3e-3 and 3e-3
NEGLIGIBLE = 0.2  # pixels
_FINE, _COARSE = 0.06, 0.3  # shares of the travel between views, that the fit and the judgement blur away
_SEARCHED_ROWS, _FEWEST_ROWS_FOR_ROLL, _MOST_STEPS = 8, 8, 12
_LEAST_OVERLAP = 0.15  # of the largest that any axis gives
_LEAST_COHERENCE = 0.5  # between the slopes at the two ends; below this they are mostly noise
_DEVIATIONS = 6.0  # in a margin; so many because the errors of measured scans have long tails
_SMOOTH = 1.7  # the error that scatter gives all quarters of the detector, over that which sets them apart
_FEW_DIRECTIONS, _FEW_DIRECTIONS_FOR_ROLL = 5, 9  # with this many, the scatter of the cells shows half of the variance
_MOTION_LEFT = 0.4  # the error of interpolating between views, over what interpolating changes
_DIVERGENCE_LEFT = 0.3  # the error that a cone gives the roll, over the most that it could
_ONE_SIDED = 3  # times its variance, that a roll gains if a cone shows it from one direction only
_MATCHED = 0.2  # with a mismatch above this, the ends do not show the same thing
_ALL_JUMPING = 0.45  # the mismatch at which interpolating is no better than taking the nearest view
_DOUBTFUL = 0.025  # the mismatch beyond noise, per direction compared, at which the wrong details may have been paired
_LEAST_BREADTH = 0.1  # over less, anything may match
_EXACT = 1e-4  # no measured scan is expected to have less mismatch
_CLEARLY, _CLEARLY_IF_SHORT = 1.6, 2.3  # the evidence by which one fit must beat another; wrong ones reached 1.2 and 2
_OTHER_RAYS = 1.2  # times, by which the mismatch may differ merely because other rays are compared
_WORST_CONE = 30  # times the expected effect of a cone, which a leaning part can reach


@dataclass(frozen=True)
class Fit:
    axis: Axis  # with a roll only if the rays contradict the stated one
    shift: Estimate  # mm
    roll: Estimate  # radians
    mismatch: float  # the power of the difference between the ends, over their own: 1 for unrelated ones
    expected: float  # the mismatch that noise, interpolation and the cone account for
    cone: float  # the cone's part of that
    breadth: float  # directions compared, each by its share of the detector's width

    @property
    def matches(self) -> bool:
        needed = _LEAST_BREADTH + self.mismatch / _MATCHED  # a poorer match must hold over more rays
        return self.mismatch < _MATCHED and self.breadth > needed and math.isfinite(self.shift.margin)

    @property
    def surprise(self) -> float:
        return self.mismatch / (self.expected + MODEL_ERROR)

    def lead(self, other: "Fit", short: bool) -> float:
        """From 0 if this is no better to over 1 if it clearly is. In a `short` scan the two compare different rays,
        which the cone may have set apart differently."""
        theirs = (other.mismatch - _WORST_CONE * other.cone) / _OTHER_RAYS if short else other.mismatch
        times = (theirs + _EXACT) / (self.mismatch + _EXACT) * min(1, self.expected / other.expected)
        evidence = math.log(np.clip(times, 1, 5)) * min(self.breadth, other.breadth) ** 0.75
        return evidence / (_CLEARLY_IF_SHORT if short else _CLEARLY) if self.matches else 0.0


def fit(rays: OppositeRays) -> Fit:
    start, roll, fits = Axis(_searched(rays)), Estimate(), []
    if len(rays.views.heights) >= _FEWEST_ROWS_FOR_ROLL:
        axis, margins = _refined(rays, start, unknowns=2)
        roll = Estimate(axis.roll, margins[1])
        corner = math.hypot(np.ptp(rays.views.heights), np.ptp(rays.views.sides)) / 2 / rays.views.pitch
        if roll.exceeds(NEGLIGIBLE / corner):
            fits.append(_judged(rays, axis, margins[0], roll))
    axis, margins = _refined(rays, start, unknowns=1)
    fits.append(_judged(rays, axis, margins[0], roll))
    return min(fits, key=lambda one: one.mismatch)  # a roll must also improve the match


def _judged(rays: OppositeRays, axis: Axis, margin: float, roll: Estimate) -> Fit:
    left = Mismatch(rays, axis, _coarse_blur(rays))
    usual = left.noise + 2 * _MOTION_LEFT**2 * left.power(left.motion)
    cone = left.power(left.divergence)
    rows = 1 / (1 + cone / (np.mean(usual + 10 * _EXACT * left.signal) + 1e-30)) ** 2  # far from the plane, they differ
    signal = rows @ left.signal + 1e-30
    mismatch = float(rows @ left.power(left.difference) / signal) + 1e-12

    # Detail that jumps by more than its width from view to view cannot be interpolated, and leaves a mismatch.
    jumping, breadth = max(mismatch - float(rows @ left.noise / signal), 0), max(left.breadth, _LEAST_BREADTH)
    slip = (
        rays.slip * rays.views.pitch * math.sqrt(jumping / _ALL_JUMPING / max(breadth / 3, 1))
    )  # neighbours share views
    doubt = 1 + (jumping / breadth / _DOUBTFUL) ** 2
    return Fit(
        axis=axis,
        shift=Estimate(axis.shift, float(doubt * math.hypot(margin, slip))),
        roll=roll,
        mismatch=mismatch,
        expected=float(rows @ (usual + cone) / signal) + _EXACT,
        cone=float(rows @ cone / signal),
        breadth=left.breadth,
    )


def _coarse_blur(rays: OppositeRays) -> float:
    return max(rays.blur(_COARSE), len(rays.views.sides) / 200)


def _searched(rays: OppositeRays) -> float:
    """The best shift, to half a pixel, on rows near the source's plane that show something."""
    from scipy import ndimage

    views, known = rays.views, np.isfinite(rays.values)
    filled, within_rows = np.nan_to_num(rays.values), (0, 2, 3)
    means = filled.sum(within_rows, keepdims=True) / np.maximum(known.sum(within_rows, keepdims=True), 1)
    values = (filled - means) * known
    contrast = np.square(values).sum(within_rows)
    rows = np.flatnonzero(contrast >= 0.1 * contrast.max())
    rows = rows[np.argsort(np.abs(views.heights[rows]) if views.curvature else -contrast[rows])[:_SEARCHED_ROWS]]
    known = known[:, rows].astype(float)
    values, cover = ndimage.gaussian_filter1d([values[:, rows], known], _coarse_blur(rays), axis=3)
    values *= known / np.maximum(cover, 1e-6)

    # Columns u and n − u mirror each other, so each sum over the overlap is a convolution, by n.
    size = 2 * len(views.sides)
    ours, theirs = np.moveaxis(np.fft.rfft([known, values, values**2], size, axis=3), 1, 0)

    def summed(our_power: int, their_power: int) -> Floats:
        return np.fft.irfft((ours[our_power] * theirs[their_power]) @ rays.trust, size)

    overlap, total, squares = summed(0, 0), summed(1, 0) + summed(0, 1), summed(2, 0) + summed(0, 2)
    difference, spread = squares - 2 * summed(1, 1), squares - total**2 / np.maximum(2 * overlap, 1e-6)
    overlap, difference, spread = (part.sum(axis=0) for part in (overlap, difference, spread))
    idle = 0.01 * np.abs(overlap) * np.square(values).sum() / max(known.sum(), 1) + 1e-30  # so that air is no match
    scores = np.where(overlap > _LEAST_OVERLAP * overlap.max(), (difference + idle) / (spread + idle), np.inf)
    return float(views.sides[0] + scores.argmin() / 2 * views.pitch)


def _refined(rays: OppositeRays, axis: Axis, unknowns: int) -> tuple[Axis, list[float]]:
    """Reweighted Gauss-Newton from coarse to fine, for the shift or for shift and roll. Also gives their margins."""
    views = rays.views
    finest, widest = rays.blur(_FINE), len(views.sides) / 24
    blur = max(_coarse_blur(rays), widest if unknowns > 1 else 0)
    pixels = np.array([1, np.ptp(views.heights) / 2]) / views.pitch  # per mm and per radian
    for _ in range(_MOST_STEPS):
        mismatch = Mismatch(rays, axis, blur)
        influence = _influence(mismatch, unknowns)
        if influence is None:
            if blur > widest:
                break
            blur = finest = 2 * blur  # noise hides the slopes
            continue
        step = np.zeros(2)
        step[:unknowns] = (influence * mismatch.difference).sum(axis=(1, 2, 3))
        length = np.abs(step * pixels).max() / blur
        axis = Axis(*(axis + step / max(1, length)).tolist())
        if blur == finest and length < 0.02:
            break
        blur = max(finest, blur / 3) if length < 0.5 else blur
    if influence is None:
        return axis, [math.inf] * unknowns
    variances = [_shift_variance(mismatch, influence[0])]
    if unknowns > 1:
        variances.append(_roll_variance(mismatch, influence[1], rays.directions))
    return axis, (_DEVIATIONS * np.sqrt(variances) + 2 * np.abs(step[:unknowns])).tolist()


def _influence(mismatch: Mismatch, unknowns: int) -> Array | None:
    """How much each cell's difference moves each unknown. None if the rays do not determine them."""
    evidence, effect = [mismatch.by_side], [mismatch.by_side]
    if unknowns > 1:
        sideways, upwards = mismatch.by_roll
        effect.append(sideways + upwards)
        evidence.append(sideways if mismatch.in_cone else effect[1])  # a cone moves detail up and down as a roll does
    weighted = np.array(evidence) * mismatch.weights
    products = (weighted.reshape(2 * unknowns, -1) @ np.reshape(effect, (2 * unknowns, -1)).T).astype(float)
    same, opposite = products[::2, ::2] + products[1::2, 1::2], products[::2, 1::2] + products[1::2, ::2]
    curvature = 2 * opposite  # each end's slope times the other's, in which their noise does not add up
    if (
        curvature[0, 0] <= 0
        or not (np.abs(np.diag(curvature)) > _LEAST_COHERENCE * np.abs(np.diag(same + opposite))).all()
    ):
        return None
    if abs(np.linalg.det(curvature)) <= 1e-6 * abs(np.diag(curvature).prod()):
        return None
    return -np.tensordot(np.linalg.inv(curvature).astype(np.float32), weighted.sum(axis=1), 1)


def _scatter(mismatch: Mismatch, influence: Array) -> tuple[float, float, float]:
    """The variances that the cells' pulls show, at random and smoothly, and how many directions they come from."""
    pulls = influence * mismatch.difference
    by_pixel = pulls.sum(axis=2)  # rings and flat-field errors are the same in all views
    by_quarter = [part.sum() for part in np.array_split(by_pixel, 4, axis=1)]  # scattered radiation is smooth
    directions = _count((np.square(influence) / mismatch.weights).sum(axis=(0, 1)))
    return float(np.square(pulls).sum() + np.square(by_pixel).sum()), float(np.square(by_quarter).sum()), directions


def _shift_variance(mismatch: Mismatch, influence: Array) -> float:
    random, smooth, count = _scatter(mismatch, influence)
    return random * (1 + (_FEW_DIRECTIONS / count) ** 2) + _SMOOTH**2 * smooth


def _roll_variance(mismatch: Mismatch, influence: Array, directions: Floats) -> float:
    """Interpolating adds to it, and so does a cone, in which a leaning edge moves sideways as under a roll."""
    random, smooth, count = _scatter(mismatch, influence)
    variance = random * (1 + _FEW_DIRECTIONS_FOR_ROLL / count) + smooth
    by_quarter = [part.sum() for part in np.array_split(influence * mismatch.difference, 4)]
    cone = _DIVERGENCE_LEFT * np.abs(influence * mismatch.divergence.sum(axis=0)).sum(axis=(0, 1))
    uncancelled = abs(cone @ np.exp(2j * np.deg2rad(directions)))  # it changes sign as the part turns by 90°
    motion = _MOTION_LEFT * (influence * (mismatch.motion[0] - mismatch.motion[1])).sum()
    variance += np.square(by_quarter).sum() + np.square(cone).sum() + uncancelled**2 + motion**2
    return float(variance * (1 + _ONE_SIDED * (uncancelled / (cone.sum() + 1e-30)) ** 2))


def _count(sizes: NDArray[np.floating]) -> float:
    """How many of these matter."""
    shares = sizes / max(float(sizes.sum()), 1e-30)
    return 1 / max(float(np.square(shares).sum()), 1 / sizes.size)
