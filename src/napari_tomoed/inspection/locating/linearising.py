"""Puts a scan and its part into the same units, by a fit between them."""

from dataclasses import replace

import numpy as np

from ...data import Array, Scan, Volume
from ...data.hardening import Hardening, blur_taps
from ...projection.blurring import blurred
from .fit import Fit, in_shadow, usual
from .readings import Readings
from .shadows import SOFTENING, Shadows, stretched

_KNOTS, _REACH = 129, 3  # of the curve, which goes on to so many times the longest path
_TYPICAL = 0.5  # of the longest path: the material reads as its mean attenuation over so much
_LEAST_AIR = 30  # rays, from which a view's own brightness is taken


def linearised(scan: Scan, shadows: Shadows, fit: Fit) -> tuple[Volume, Scan, Array, float, float]:
    """The `nominal`, `scan`, `expected`, `noise` and `misfit` of a `Match`.

    Blur acts on intensities, scatter has a shape, and materials differ, all of which a projector cannot follow. So the
    model's signal is linearised as the measured one is, and only their difference is added to the projections.
    """
    readings = Readings.of(scan)
    paths, signal = fit.modelled(shadows, scan.geometry)
    per_path = readings.unit * float(fit.response.depths(_TYPICAL)) / _TYPICAL
    nominal = _nominal(shadows.part, fit, per_path / fit.longest)
    curve = _curve(fit, per_path, nominal.solid or float(nominal.data.max()), scan)

    measured = _levelled(readings.signal, signal, paths)
    measured, signal = (
        curve.applied(-np.log(np.maximum(each / fit.response.gain[0], 1e-12), dtype=np.float32))
        for each in (measured, signal)
    )
    result = Scan(measured - signal, fit.pose.seen_from_part(scan.geometry), nominal.grid).noted(*scan.notes)
    result.hardening, result.linear = replace(curve, scatter=curve.scatter + readings.removed), True
    result.fidelity, result.exposure = scan.fidelity, scan.exposure

    expected = blurred(paths * np.float32(per_path), *map(blur_taps, result.blur))
    scores = result.data * np.sqrt(result.photon_weights(expected))
    noise = _noise(scores, paths)
    misfit = float(np.sqrt(np.mean(scores[in_shadow(paths)] ** 2))) / noise
    return nominal, result.changed(expected + result.data), expected, noise, misfit


def _nominal(part: Volume, fit: Fit, factor: float) -> Volume:
    nominal = Volume.on(stretched(part.grid, fit.pose, fit.scale), part.data * np.float32(factor))
    nominal.solid = part.solid and part.solid * factor
    return nominal.noted(*part.notes)


def _curve(fit: Fit, per_path: float, attenuation: float, scan: Scan) -> Hardening:
    response, knots = fit.response, _REACH * np.linspace(0, 1, _KNOTS) ** 2
    even, broad = response.scatter[:2]
    blur = np.sqrt(np.maximum(response.blur**2 + response.changes[SOFTENING], 0))
    return Hardening(
        measured=tuple(response.depths(knots).astype(float) + 1e-9 * knots),
        linear=tuple(per_path * knots),
        attenuation=attenuation,
        thickness=_TYPICAL * per_path / attenuation,
        scatter=float(even),
        fading=float(np.clip(broad / even, 0, 1)) if even > 0 else 0.0,
        blur=tuple(blur * scan.geometry.pixel_size),
    )


def _levelled(measured: Array, signal: Array, paths: Array) -> Array:
    """A tube's output drifts from view to view, which shows in the air."""
    gains = np.ones((len(measured), 1, 1), np.float32)
    for view, air in enumerate(paths < 1e-3):
        if np.count_nonzero(air) >= _LEAST_AIR:
            ratios = measured[view][air] / signal[view][air]
            middle = np.median(ratios)
            gains[view] = ratios[np.abs(ratios - middle) <= 3 * usual(ratios - middle)].mean()
    return measured / gains


def _noise(scores: Array, paths: Array) -> float:
    """From the differences between rays in the shadow that lie a few pixels apart, beyond the detector's blur."""
    both = in_shadow(paths)[..., 2:] & in_shadow(paths)[..., :-2]
    return max(usual((scores[..., 2:] - scores[..., :-2])[both]) / 2**0.5, 1e-6 * float(paths.max()))
