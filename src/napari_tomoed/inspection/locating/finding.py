"""From a scan and a part to the fit between them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data import Scan, Volume
from ...geometry.pose import Pose
from ...parameters.choices import BackendName
from ...progress import Steps, stages
from ...simulation.beam import Beam
from .agreement import Agreement
from .body import Body
from .fit import Fit, fitted
from .readings import Readings, unit_of
from .search import searched
from .shadows import Shadows

NOT_THIS_PART = "the scan is not of this part"
_SEARCH_VIEWS = 6
_FIT_PIXELS = 400_000  # in all views together; no fewer than three views are used
# Measured and flawed parts leave 1% or less, and the Helsinki discs against each other's masks 3% or more.
_MOST_UNEXPLAINED = 0.025
_MOST_STRETCH = 0.05
_USUAL_BLUR = 0.6  # pixels


class Found(NamedTuple):
    fit: Fit
    shadows: Shadows
    unit: float  # of the scan's values
    noise: float  # of the signal in the open beam
    cause: str  # why the scan is not of this part, if it is not


def found(scan: Scan, part: Volume, guess: Pose | None, beam: Beam | None, backend: BackendName) -> Steps[Found]:
    stage = stages(search=1, fit=1)
    rows, columns = scan.geometry.detector_shape
    body = Body(part, rows)
    scouts = scan.select(_spread(scan, _SEARCH_VIEWS)).loaded()
    if np.ptp(scouts.data) == 0:
        raise ValueError(f"{NOT_THIS_PART}: its images are blank")
    if body.slice:
        row = int(scouts.data.sum(axis=(0, 2)).argmax())
        scouts = scouts.cropped(slice(row, row + 1), slice(None))
    poses = yield from stage["search"].run(searched(body, scouts, guess or Pose()))
    poses = [pose for pose in poses if _fits_in(scouts, body, pose)]
    if not poses:
        raise ValueError(f"{NOT_THIS_PART}: at {body.size:.4g} mm the part does not fit the beam. Check its voxel size")

    some = scan.select(_spread(scan, int(np.clip(_FIT_PIXELS // (rows * columns), 3, 60)))).loaded()
    shadows = Shadows(part, body, min(scan.geometry.pixel_size) / scan.geometry.magnification, backend)
    unit = unit_of(some)
    readings, blur, fits = Readings.of(some, unit), beam.blur if beam else _USUAL_BLUR, []
    for pose, share in stage["fit"].among(poses):
        fits.append((yield from share.run(fitted(shadows, some.geometry, readings, pose, blur))))
    noise = min(agreement.noise for _, agreement in fits)
    fit, agreement = min(fits, key=lambda each: each[1].loss(noise))
    return Found(fit, shadows, unit, agreement.noise, _cause(fit, agreement))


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
