"""Takes beam hardening and scatter out of a scan, by a curve that is given, known or fitted."""

from ..data import Scan, ScanLike, as_scan, is_scan
from ..data.hardening import Hardening
from ..data.lazy import Lazy
from ..data.material import Material
from ..data.material import material as known_material
from ..parameters import checks
from ..parameters.choices import BackendName
from ..progress import Steps
from ..simulation.absorption import known_hardening
from ..simulation.beam import Beam


def given_curve(
    hardening: bool | Hardening | ScanLike, beam: Beam | None, material: str | Material | None
) -> Hardening | None:
    """The curve that `prepare`'s arguments state, if they do."""
    if beam or material:
        if hardening is not True or not (beam and material):
            raise ValueError("beam and material go together, and with hardening=True")
        checks.instance("beam", beam, Beam)
        return known_hardening(beam, known_material(material))
    if is_scan(hardening):
        curve = as_scan(hardening).hardening
        if not curve:
            raise ValueError("the scan that was given as hardening has no curve: prepare it with hardening=True first")
        return curve
    if hardening not in (True, False, None) and not isinstance(hardening, Hardening):
        raise ValueError(f"hardening must be True, False, or the .hardening of another scan; got {hardening!r}")
    return hardening if isinstance(hardening, Hardening) else None


def corrected(scan: Scan, curve: Hardening | None, backend: BackendName) -> Steps[Scan]:
    """By `curve`, or the scan's own, or else one that is fitted to it. If none fits, only a note is added."""
    if scan.hardening and scan.linear:
        if curve not in (None, scan.hardening):
            raise ValueError("this scan was linearised by another curve already: start from the original")
        return scan.noted("beam hardening was corrected already")
    curve = curve or scan.hardening
    if curve:
        return linearised(scan, curve)
    from .hardening.fit import fitted

    fit = yield from fitted(scan, backend)
    return linearised(scan.noted(fit.note), fit.hardening) if fit.hardening else scan.noted(fit.note)


def linearised(scan: Scan, curve: Hardening) -> Scan:
    """Images on disk stay there."""
    images = curve.applied_lazily(Lazy.over(scan.data))
    scan = scan.changed(images if isinstance(scan.data, Lazy) else images[:])
    scan.hardening, scan.linear, scan.energy = curve, True, curve.energy
    return scan.noted(f"beam hardening corrected: {curve.describe()}")
