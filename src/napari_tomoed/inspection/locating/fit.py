"""The last fit: pose, scale, curve, blur and scatter together, on sharp images, and blind to flaws."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, ndimage, optimize

from ...data import Array
from ...data.hardening import blur_taps
from ...geometry import Geometry
from ...geometry.grid import Floats
from ...geometry.pose import Pose
from ...progress import Progress, Steps
from ...projection.blurring import blurred
from .placements import ANY_MOVE, LEVEL_MOVE, Placements
from .readings import Readings
from .response import CURVES, HALOS, SHARPEST, Response
from .shadows import MOVE, OF_THE_PART, OFFSET, SCALE, Shadows, of_the_model

_ROUNDS, _STEPS = 8, 3  # the most projections, and the steps of the fit after each
_SETTLED = 0.02  # pixels by which the last round may move the part
_IN_SHADOW = 0.02  # of the longest path
_OUTLIER = 4.0  # usual errors at which a ray's weight has fallen to a quarter
_PATCH = 2.0  # pixels: the deviation of the blur under which a faint, wide flaw stands out
_EDGE_DOUBT = 0.05  # pixels by which the model may misplace any edge
_LEAST_NOISE = 1e-4  # of the signal's range, for scans that have none
_AIR_STEP = 5  # one in so many rays far from the part is used


@dataclass(frozen=True, eq=False)
class Fit:
    pose: Pose
    scale: float
    response: Response
    longest: float  # the unit of the response's paths

    def modelled(self, shadows: Shadows, geometry: Geometry) -> tuple[Array, Array]:
        """The paths through a perfect part, in the response's unit, and the signal behind them."""
        paths, changes = _projected(shadows, geometry, self)
        perfect = replace(self.response, changes=self.response.changes[OF_THE_PART:])
        return paths, perfect.signal(paths, changes)


def fitted(shadows: Shadows, geometry: Geometry, readings: Readings, pose: Pose, blur: float) -> Steps[Fit]:
    """From a `pose` that is right to about a pixel, and a first guess of the `blur` in pixels."""
    paths, denser = shadows.paths(geometry, pose, 1)
    longest = float(paths.max())
    paths, model = paths / longest, of_the_model(paths / longest, [each / longest for each in denser])
    fit = Fit(pose, 1.0, _first_response(paths, readings, OF_THE_PART + len(model), blur), longest)
    middle, pixel = np.array(shadows.part.grid.offset), min(geometry.pixel_size) / geometry.magnification
    travelled = np.inf
    for done in range(_ROUNDS):
        yield Progress("Calibrating against the part", 1 - 0.5**done)
        if travelled > 0.5:
            own, travelled = shadows.of_the_part(geometry, fit.pose) / np.float32(longest), 0
        response = _improved(fit.response, paths, np.concatenate([own, model]), readings, shadows.body.flat)
        changes = response.changes.copy()
        pose = Placements.of(fit.pose, middle).moved(changes[None, MOVE]).pose(middle)
        scale = fit.scale * (1 + float(changes[SCALE]))
        moved = np.linalg.norm(changes[:OFFSET] * ([shadows.body.size / 3] * 3 + [1] * 3 + [shadows.body.size / 3]))
        changes[:OFFSET], travelled = 0, travelled + moved / pixel
        fit = Fit(pose, scale, replace(response, changes=changes), longest)
        if done and moved < _SETTLED * pixel:
            break
        paths, model = _projected(shadows, geometry, fit)
    return fit


def usual(errors: Array) -> float:
    """The deviation of normal errors, whatever a minority does."""
    return 1.4826 * float(np.median(np.abs(errors)))


def in_shadow(paths: Array) -> NDArray[np.bool_]:
    return paths > _IN_SHADOW


def _projected(shadows: Shadows, geometry: Geometry, fit: Fit) -> tuple[Array, Array]:
    paths, denser = shadows.paths(geometry, fit.pose, fit.scale)
    return paths / fit.longest, of_the_model(paths / fit.longest, [each / fit.longest for each in denser])


def _first_response(paths: Array, readings: Readings, changes: int, blur: float) -> Response:
    """The curve through the medians of rays of like length."""
    from .response import shapes

    shaded = in_shadow(paths)
    order = np.argsort(paths[shaded])
    groups = np.array_split(np.c_[paths[shaded], readings.signal[shaded]][order], min(24, len(order)))
    lengths, signals = np.array([np.median(group, axis=0) for group in groups]).T
    signals = np.maximum(signals, 1e-5)
    scatter = 0.0 if readings.straight else min(0.02, 0.3 * signals.min())
    depths = -np.log((signals - scatter) / (1 - scatter))
    curve, _ = optimize.nnls((shapes(lengths)[:-1] * signals**0.5).T, depths * signals**0.5)
    halos = np.r_[scatter, np.zeros(HALOS - 1)]
    return Response(np.zeros(changes), np.r_[curve, 0], halos, np.array([max(blur, SHARPEST)]), np.ones(1))


def _improved(response: Response, paths: Array, changes: Array, readings: Readings, flat: bool) -> Response:
    """Steps of Gauss and Newton with weights that are renewed each time, and one set of derivatives."""
    shaded = in_shadow(paths)
    near = ndimage.maximum_filter(shaded, (1, 9, 9)).ravel()
    rays = np.flatnonzero(near | (np.arange(near.size) % _AIR_STEP == 0))
    low, high, doubt = _limits(response, readings, flat)
    free = np.flatnonzero(low < high)
    derivatives = response.derivatives(paths, changes).reshape(len(low), -1).take(rays, axis=1)[free]

    def judged(response: Response) -> tuple[Array, Array]:
        signal = response.signal(paths, changes)
        return readings.signal - signal, signal

    errors, signal = judged(response)
    for _ in range(_STEPS):
        trust = _trust(errors, signal, readings, shaded).ravel()[rays]
        weighted, aims = derivatives * trust, errors.ravel()[rays] * trust
        now = response.vector
        step = np.zeros(len(now))
        step[free] = _bounded_step(weighted, aims, now[free], low[free], high[free], doubt[free])
        for share in (1, 0.4, 0.1):
            tried = response.holding(now + share * step)
            tried_errors, tried_signal = judged(tried)
            if np.linalg.norm(tried_errors.ravel()[rays] * trust) <= np.linalg.norm(aims) * 1.001:
                response, errors, signal = tried, tried_errors, tried_signal
                break
        else:
            break
    return response


def _limits(response: Response, readings: Readings, flat: bool) -> tuple[Floats, Floats, Floats]:
    """The least and the greatest of each value, and the deviation from zero that is expected of it."""
    low, high, doubt = (response.holding(np.full(len(response.vector), value)) for value in (-np.inf, np.inf, np.inf))
    held = [index for index in ANY_MOVE if flat and index not in LEVEL_MOVE]
    low.changes[held] = high.changes[held] = 0
    doubt.changes[:3], doubt.changes[SCALE], doubt.changes[OFFSET:] = 0.002, 0.002, 0.02
    low.changes[OFFSET], high.changes[OFFSET] = -1, 1
    doubt.changes[OF_THE_PART:] = 0.2
    low.curve[:] = 0
    low.scatter[0], high.scatter[0], doubt.scatter[:] = 0, 0.5, 0.005
    if not readings.straight:
        high.curve[CURVES - 1] = 0
    elif not readings.removed:
        low.scatter[:] = high.scatter[:] = 0
    low.blur[0], high.blur[0] = SHARPEST, 8
    return low.vector, high.vector, doubt.vector


def _trust(errors: Array, signal: Array, readings: Readings, shaded: NDArray[np.bool_]) -> Array:
    """For each ray, one over its deviation; and next to nothing where it or its surroundings disagree."""
    deviations = readings.deviations(signal)
    noise = max(usual((errors / deviations)[shaded]), _LEAST_NOISE * float(np.ptp(signal)))
    edges = sum(np.gradient(signal, axis=axis) ** 2 for axis in (1, 2) if signal.shape[axis] > 1)
    deviations = np.sqrt((noise * deviations) ** 2 + np.float32(_EDGE_DOUBT**2) * edges)
    scores = errors / deviations
    patches = blurred(scores, blur_taps(_PATCH), blur_taps(_PATCH))
    patches /= max(usual(patches[shaded]), 0.1)
    return np.asarray(1 / (deviations * (1 + (scores**2 + patches**2) / np.float32(_OUTLIER**2))))


def _bounded_step(derivatives: Array, errors: Array, now: Floats, low: Floats, high: Floats, doubt: Floats) -> Floats:
    exact = derivatives.astype(float)  # the shapes of the curve are too alike for single precision
    curvature = exact @ exact.T + np.diag(doubt**-2)
    slope = exact @ errors - now / doubt**2
    units = 1 / np.sqrt(np.diag(curvature) + 1e-30)
    root = linalg.cholesky(curvature * units * units[:, None] + 1e-8 * np.eye(len(now)))
    aims = linalg.solve_triangular(root, slope * units, trans="T")
    steps = optimize.lsq_linear(root, aims, ((low - now) / units, (high - now) / units), method="bvls").x
    return np.asarray(steps * units)
