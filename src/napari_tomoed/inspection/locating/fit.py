"""The last fit: pose, scale, curve, blur and scatter together, on sharp images, and blind to flaws."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, ndimage, optimize

from ...data import Array
from ...geometry import Geometry
from ...geometry.grid import Floats
from ...geometry.pose import Pose
from ...progress import Progress, Steps
from .agreement import Agreement, in_shadow
from .placements import ANY_MOVE, LEVEL_MOVE, Placements
from .readings import Readings
from .response import CURVES, HALOS, SHARPEST, Response, shapes
from .shadows import MOVE, OF_THE_MODEL, OF_THE_VOXELS, OFFSET, SCALE, Paths, Shadows

_ROUNDS, _STEPS = 8, 5  # the most projections, and the steps of the fit after each
_SETTLED = 0.02  # pixels by which the last round may move the part
_STILL = 0.97  # and the share of the errors that it must leave
_HOPELESS = 0.2  # of the shadow, unexplained after two rounds; half of it after three, and so on
_AIR_STEP = 5  # one in so many rays far from the part is used


@dataclass(frozen=True, eq=False)
class Fit:
    pose: Pose
    scale: float
    response: Response
    longest: float  # about the longest path, which is the unit of the response's
    unit: float  # of the scan's values
    noise: float = 0.0  # of the signal in the open beam

    def paths(self, shadows: Shadows, geometry: Geometry) -> Paths:
        return shadows.paths(geometry, self.pose, self.scale, self.longest)

    def perfect(self) -> Response:
        """The fit allows for a surface that is off all round, so as not to be pulled by it. This leaves that out."""
        changes = self.response.changes.copy()
        changes[OFFSET] = 0
        return replace(self.response, changes=changes)


def fitted(
    shadows: Shadows, geometry: Geometry, readings: Readings, pose: Pose, blur: float
) -> Steps[tuple[Fit, Agreement]]:
    """From a `pose` that is right to about a pixel, and a first guess of the `blur` in pixels."""
    longest = float(shadows.projector(geometry, pose, 1)(shadows.part.data).max())
    paths = shadows.paths(geometry, pose, 1, longest)
    fit = Fit(pose, 1.0, _first_response(paths, readings, blur), longest, readings.unit)
    reach = np.repeat([shadows.body.size / 3, 1, shadows.body.size / 3], (3, 3, 1))  # mm, for a unit of each change
    for done in range(_ROUNDS):
        yield Progress("Calibrating against the part", 1 - 0.6**done)
        paths = fit.paths(shadows, geometry) if done else paths
        response, agreement = _improved(fit.response, paths, readings, shadows.body.flat)
        moves, rest = np.split(response.changes, [OFFSET])
        settled = np.linalg.norm(moves * reach) < _SETTLED * shadows.pixel and agreement.noise > _STILL * fit.noise
        pose = Placements.of(fit.pose, shadows.middle).moved(moves[None, MOVE]).pose(shadows.middle)
        response = replace(response, changes=np.r_[0 * moves, rest])
        fit = Fit(pose, fit.scale * (1 + float(moves[SCALE])), response, longest, readings.unit, agreement.noise)
        if done and (settled or agreement.unexplained > _HOPELESS / done):
            break
    return fit, agreement


def _first_response(paths: Paths, readings: Readings, blur: float) -> Response:
    """The curve through the medians of rays of like length."""
    shaded = in_shadow(paths.sharp)
    rays = np.c_[paths.sharp[shaded], readings.signal[shaded]]
    groups = np.array_split(rays[np.argsort(rays[:, 0])], min(24, len(rays)))
    lengths, signals = np.array([np.median(group, axis=0) for group in groups]).T
    signals = np.maximum(signals, 1e-5)
    scatter = 0.0 if readings.straight else min(0.02, 0.3 * signals.min())
    depths = -np.log((signals - scatter) / (1 - scatter))
    curve, _ = optimize.nnls((shapes(lengths)[:-1] * signals**0.5).T, depths * signals**0.5)
    halos = np.r_[scatter, np.zeros(HALOS - 1)]
    if readings.unit != 1:  # in so faint a signal, sharper edges can undo too wide a blur, and the fit would stay there
        blur = SHARPEST
    return Response(np.zeros(len(paths.changes)), np.r_[curve, 0], halos, np.array([max(blur, SHARPEST)]), np.ones(1))


def _improved(response: Response, paths: Paths, readings: Readings, flat: bool) -> tuple[Response, Agreement]:
    """Steps of Gauss and Newton with weights that are renewed each time, and one set of derivatives."""
    near = ndimage.maximum_filter(in_shadow(paths.sharp), (1, 9, 9)).ravel()
    rays = np.flatnonzero(near | (np.arange(near.size) % _AIR_STEP == 0))
    low, high, doubt = _limits(response, readings, flat)
    free = np.flatnonzero(low < high)
    derivatives = response.derivatives(paths.sharp, paths.changes).reshape(len(low), -1).take(rays, axis=1)[free]

    agreement = Agreement(readings, response, paths)
    for _ in range(_STEPS):
        trust, now = agreement.trust().ravel()[rays], response.vector
        aims, step = agreement.errors.ravel()[rays] * trust, np.zeros(len(now))
        step[free] = _bounded_step(derivatives * trust, aims, now[free], low[free], high[free], doubt[free])
        for share in (1, 0.4, 0.1):
            tried = response.holding(np.clip(now + share * step, low, high))  # rounding may overstep a bound
            outcome = Agreement(readings, tried, paths)
            if np.linalg.norm(outcome.errors.ravel()[rays] * trust) <= np.linalg.norm(aims) * 1.001:
                response, agreement = tried, outcome
                break
    return response, agreement


def _limits(response: Response, readings: Readings, flat: bool) -> tuple[Floats, Floats, Floats]:
    """The least and the greatest of each value, and the deviation from zero that is expected of it."""
    low, high, doubt = (response.holding(np.full(len(response.vector), value)) for value in (-np.inf, np.inf, np.inf))
    held = [index for index in ANY_MOVE if flat and index not in LEVEL_MOVE]
    low.changes[held] = high.changes[held] = 0
    doubt.changes[:3], doubt.changes[SCALE], doubt.changes[OFFSET] = 0.01, 0.01, 0.02
    low.changes[SCALE], high.changes[SCALE] = -0.02, 0.02
    low.changes[OFFSET], high.changes[OFFSET] = -1, 1
    doubt.changes[OF_THE_MODEL] = 0.5
    low.changes[OF_THE_VOXELS], high.changes[OF_THE_VOXELS] = -0.5, 1.5  # each blends two ways to cast a shadow
    low.curve[:] = 0
    low.scatter[0], high.scatter[0], doubt.scatter[:] = 0, 0.5, 0.005
    if not readings.straight:
        high.curve[CURVES - 1] = 0
    elif not readings.removed:
        low.scatter[:] = high.scatter[:] = 0
    low.blur[0], high.blur[0] = SHARPEST, 8
    return low.vector, high.vector, doubt.vector


def _bounded_step(derivatives: Array, errors: Array, now: Floats, low: Floats, high: Floats, doubt: Floats) -> Floats:
    exact = derivatives.astype(float)  # the shapes of the curve are too alike for single precision
    curvature = exact @ exact.T + np.diag(doubt**-2)
    slope = exact @ errors - now / doubt**2
    units = 1 / np.sqrt(np.diag(curvature) + 1e-30)
    root = linalg.cholesky(curvature * units * units[:, None] + 1e-8 * np.eye(len(now)))
    aims = linalg.solve_triangular(root, slope * units, trans="T")
    steps = optimize.lsq_linear(root, aims, ((low - now) / units, (high - now) / units), method="bvls").x
    return np.asarray(steps * units)
