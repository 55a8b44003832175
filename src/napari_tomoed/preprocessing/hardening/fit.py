"""The curve under which a scan shows air and one material, if there is such a curve."""

from dataclasses import dataclass

import numpy as np

from ...data import Scan
from ...data.hardening import SPREAD, Hardening
from ...parameters.choices import Backend
from ...progress import Progress, Steps, stages
from ...projection import backends
from .bands import bands, longest, overview
from .doubts import doubt, other_material
from .explanation import explained

_FEWEST_VIEWS, _FEWEST_COLUMNS = 6, 16
_OPAQUE = 15  # a line integral that no real detector reads
_GLARE, _CLEARLY = 1 / 12, 0.97  # a shorter spread, from one measured casting, and the share of misfit it must beat
_STRAIGHT = 0.01  # of the line integrals; single-energy scans of fine fins seem to bend by up to 0.008


@dataclass(frozen=True)
class Fit:
    """Without a `hardening`, the scan is best left as it is. The `note` says why, or else what was found."""

    hardening: Hardening | None
    note: str


def fitted(scan: Scan, backend: Backend = "auto") -> Steps[Fit]:
    """The curve and the scatter of a one-material scan, from the scan alone."""
    stage, backend = stages(reading=2, fitting=4, refitting=2, checking=1), backends.choose(backend)
    if len(scan.data) < _FEWEST_VIEWS or scan.geometry.detector_shape[1] < _FEWEST_COLUMNS:
        return _declined(f"that takes at least {_FEWEST_VIEWS} views of {_FEWEST_COLUMNS} columns")
    scan = yield from stage["reading"].run(overview(scan.settled()))
    top = longest(scan)
    if not 0 < top < _OPAQUE:
        return _declined(f"the line integrals reach {top:.3g}, which no part in a real beam gives")
    spread = SPREAD
    band, *others = bands(scan, spread, backend)
    if band.truncated:
        return _declined("the shadow leaves the detector at its sides, so the lengths of the paths are unknown")
    if not band.hull.any():
        return _declined("the views show no part that they agree on")

    found = yield from stage["fitting"].run(explained(band, top, backend))
    glaring = bands(scan, _GLARE, backend)
    if found.misfit_in(glaring[0], top) < _CLEARLY * found.misfit_in(band, top):
        spread, (band, *others) = _GLARE, glaring
        found = yield from stage["refitting"].run(explained(band, top, backend))
    yield Progress("Checking for other materials", stage["checking"].start)
    reason = doubt(found) or other_material(found, others, backend)
    if reason:
        return _declined(f"one material does not explain the scan, since {reason}")
    if found.bend < _STRAIGHT:
        return _declined(f"the scan is linear already, to within {_STRAIGHT:.0%}")
    paths, shade = found.rays.paths, found.rays.shade
    typical, usual_shade = (float(np.average(values, weights=paths)) for values in (paths, shade))
    hardening = found.curve.hardening(found.length, typical, usual_shade, spread)
    return Fit(hardening, f"beam hardening of {found.bend:.0%} was found in the scan")


def _declined(reason: str) -> Fit:
    return Fit(None, f"beam hardening was not corrected: {reason}")
