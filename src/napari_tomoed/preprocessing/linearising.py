"""Takes beam hardening and scatter out of a scan, by a curve that is given, known or fitted."""

import numpy as np

from ..data import Array, Scan, ScanLike, as_scan, is_scan
from ..data.hardening import Hardening, blur_taps
from ..data.lazy import Lazy
from ..data.material import Material
from ..data.material import material as known_material
from ..geometry import Geometry
from ..parameters import checks
from ..parameters.choices import BackendName
from ..progress import Steps
from ..simulation.absorption import known_hardening
from ..simulation.beam import Beam


def given_curve(
    hardening: bool | Hardening | ScanLike, beam: Beam | None, material: str | Material | None, geometry: Geometry
) -> Hardening | None:
    """The curve that `prepare`'s arguments state, if they do."""
    if beam or material:
        if hardening is not True or not (beam and material):
            raise ValueError("beam and material go together, and with hardening=True")
        checks.instance("beam", beam, Beam)
        return known_hardening(beam, known_material(material), geometry)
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
    from ..projection.cpu.blas import one_blas_thread
    from .hardening.fit import fitted

    with one_blas_thread():
        fit = yield from fitted(scan, backend)
    return linearised(scan.noted(fit.note), fit.hardening) if fit.hardening else scan.noted(fit.note)


def linearised(scan: Scan, curve: Hardening) -> Scan:
    """Images on disk stay there."""
    result = scan.noted(f"beam hardening corrected: {curve.describe()}")
    result.hardening, result.linear, result.energy = curve, True, curve.energy
    images = curve.applied_lazily(Lazy.over(scan.data))
    images = _with_even_edges(images, result.blur) if any(result.blur) else images
    return result.changed(images if isinstance(scan.data, Lazy) else images[:])


def _with_even_edges(images: Lazy, blur: tuple[float, float]) -> Lazy:
    """As if the detector had blurred line integrals, which is what a reconstruction can allow for.

    It blurs intensities, so at an edge the bright side wins: to second order, by half the variance under the blur.
    """
    from scipy import ndimage

    down, across = map(blur_taps, blur)

    def blurred(block: Array) -> Array:
        return ndimage.correlate1d(ndimage.correlate1d(block, down, axis=0), across, axis=1)

    def evened(block: Array, index: int, rows: slice) -> Array:
        return block + np.float32(0.5) * (blurred(block**2) - blurred(block) ** 2)

    return images.mapped(evened, halo=len(down) // 2)
