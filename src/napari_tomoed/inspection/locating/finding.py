"""From a scan and a part to the fit between them."""

import numpy as np
from numpy.typing import NDArray

from ...data import Scan, Volume
from ...geometry.pose import Pose
from ...parameters.choices import BackendName
from ...progress import Steps, finish, stages
from ...projection.backends import for_small_problems
from ...simulation.beam import Beam
from .agreement import Agreement
from .body import Body
from .fit import Fit, fitted
from .linearising import linearised
from .placements import Placements
from .readings import Readings, unit_of
from .search import Search
from .shadows import Shadows

NOT_THIS_PART = "the scan is not of this part"
_SEARCH_VIEWS = 6
_FIT_PIXELS, _FIT_VIEWS = 400_000, (3, 30)  # in all views together; and the fewest and the most views
# Measured and flawed parts leave 1.5% or less, and the Helsinki discs against each other's masks 3% or more.
_MOST_UNEXPLAINED = 0.025
_POOR = 0.004
_MOST_STRETCH = 0.05
_USUAL_BLUR = 0.6  # pixels


def found(
    scan: Scan, part: Volume, guess: Pose | None, beam: Beam | None, backend: BackendName
) -> Steps[tuple[Fit, Shadows, str]]:
    """The text says why the scan is not of this part, if it is not."""
    stage, backend = stages(search=3, fit=3, rivals=1), for_small_problems(backend)
    rows, columns = scan.geometry.detector_shape
    body, scouts = Body(part, rows), scan.select(_spread(scan, _SEARCH_VIEWS)).loaded()
    if np.ptp(scouts.data) == 0:
        raise ValueError(f"{NOT_THIS_PART}: its images are blank")
    search = Search(body, scouts, guess or Pose())
    poses, rivals = yield from stage["search"].run(search.likeliest())
    if not _fits_in(scouts, body, poses[0]):
        raise ValueError(f"{NOT_THIS_PART}: at {body.size:.4g} mm the part does not fit the beam. Check its voxel size")

    some = scan.select(_spread(scan, int(np.clip(_FIT_PIXELS // (rows * columns), *_FIT_VIEWS)))).loaded()
    shadows = Shadows(part, body, min(scan.geometry.pixel_size) / scan.geometry.magnification, backend)
    readings, blur = Readings.of(some, unit_of(some)), beam.blur if beam else _USUAL_BLUR
    fit, agreement = yield from stage["fit"].run(fitted(shadows, some.geometry, readings, poses[0], blur))

    if len(poses) > 1:
        # A fit that failed leaves nothing to calibrate by, and a poor one may mislead.
        others = [] if _cause(fit, agreement) else _challengers(search, scouts, shadows, fit, rivals)
        others += poses[1:] if agreement.unexplained > _POOR else []
        for pose, share in stage["rivals"].among([pose for pose in others if _fits_in(scouts, body, pose)]):
            other, its = yield from share.run(fitted(shadows, some.geometry, readings, pose, blur))
            noise = min(fit.noise, other.noise)
            fit, agreement = (other, its) if its.loss(noise) < agreement.loss(noise) else (fit, agreement)
    return fit, shadows, _cause(fit, agreement)


def _challengers(search: Search, scouts: Scan, shadows: Shadows, fit: Fit, rivals: Placements) -> list[Pose]:
    nominal, linear, expected = finish(linearised(scouts, shadows, fit))
    errors = (linear.data - expected) * (shadows.part.data.max() / nominal.data.max())
    return search.challengers(fit.pose, rivals, errors, linear.photon_weights(expected))


def _cause(fit: Fit, agreement: Agreement) -> str:
    if np.isinf(agreement.unexplained):
        return "it shows no shadow like the part's that stands out from the noise"
    if agreement.unexplained > _MOST_UNEXPLAINED:
        return (
            f"in the best pose most rays through the part are off by {agreement.unexplained:.1%} or more, where "
            f"{_MOST_UNEXPLAINED:.1%} is allowed. Check the part's size, the geometry and the sense of rotation"
        )
    if abs(fit.scale - 1) > _MOST_STRETCH:
        return f"it shows one that is {fit.scale:.3g} times as large. Check the voxel size and the magnification"
    return ""


def _fits_in(scan: Scan, body: Body, pose: Pose) -> bool:
    vectors, grid = pose.seen_from_part(scan.geometry).vectors(), body.part.shifted(pose.shift_in_part).grid
    return vectors.sees(grid) and bool(np.isfinite(vectors.outline(grid)).all())


def _spread(scan: Scan, most: int) -> NDArray[np.intp]:
    """Views that look along directions as different as can be."""
    vectors = scan.geometry.vectors()
    directions = vectors.directions(vectors.centre)
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    chosen, likeness = [], np.zeros(len(directions))
    for _ in range(min(most, len(directions))):
        chosen.append(np.argmin(likeness))
        likeness = np.maximum(likeness, np.abs(directions @ directions[chosen[-1]]))
        likeness[chosen] = np.inf
    return np.sort(chosen)
