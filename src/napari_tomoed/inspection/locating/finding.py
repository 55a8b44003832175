"""From a scan and a part to the fit between them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...data import Scan, Volume
from ...geometry.pose import Pose
from ...parameters.choices import BackendName
from ...progress import Steps, stages
from ...simulation.beam import Beam
from .body import Body
from .fit import Fit, fitted
from .readings import Readings
from .search import searched
from .shadows import Shadows

_SEARCH_VIEWS = 6
_FIT_PIXELS = 400_000  # in all views together; no fewer than three views are used
_USUAL_BLUR = 0.6  # pixels


@dataclass(frozen=True, eq=False)
class Found:
    fit: Fit
    shadows: Shadows
    cause: str  # why the scan is not of this part, if it is not


def found(scan: Scan, part: Volume, guess: Pose | None, beam: Beam | None, backend: BackendName) -> Steps[Found]:
    stage = stages(search=1, fit=1)
    rows, columns = scan.geometry.detector_shape
    body = Body(part, flat=rows == 1 or part.grid.shape[0] == 1)
    scouts = scan.select(_spread(scan, _SEARCH_VIEWS)).loaded()
    placed = yield from stage["search"].run(searched(body, scouts, guess or Pose()))

    some = scan.select(_spread(scan, int(np.clip(_FIT_PIXELS // (rows * columns), 3, 60)))).loaded()
    shadows = Shadows(part, body, backend)
    blur = beam.blur if beam else _USUAL_BLUR
    fit = yield from stage["fit"].run(fitted(shadows, some.geometry, Readings.of(some), placed.pose(body.pivot), blur))
    return Found(fit, shadows, "")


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
