"""Puts a scan and its part into the same units, by a fit between them."""

import math
from dataclasses import replace

import numpy as np

from ...data import Array, Scan, Volume
from ...data.hardening import Hardening, blur_taps
from ...geometry.grid import Floats
from ...progress import Progress, Steps
from ...projection.blurring import blurred
from .agreement import in_shadow, usual
from .fit import Fit
from .readings import Readings, removed_scatter
from .shadows import SOFTENING, Shadows

_KNOTS, _REACH = 129, 3  # of the curve, which goes on to so many times the longest path
_TYPICAL = 0.5  # of the longest path: the material reads as its mean attenuation over so much
_FAINTEST = 1e-6  # the slope of a curve that has none
_LEAST_NOISE = 1e-4  # of the largest value
_AT_ONCE = 2**20  # pixels
_NOISE_REACH = 3  # deviations
_LEAST_AIR = 30  # rays, from which a view's own brightness is taken


def linearised(scan: Scan, shadows: Shadows, fit: Fit) -> Steps[tuple[Volume, Scan, Array]]:
    """The `nominal`, `scan` and `expected` of a `Match`.

    Blur acts on intensities, scatter has a shape, and materials differ, all of which a projector cannot follow. So the
    model's signal is linearised as the measured one is, and only their difference is added to the projections.
    """
    per_path = fit.unit * max(float(fit.response.depths(_TYPICAL)) / _TYPICAL, _FAINTEST)
    nominal = _nominal(shadows, fit, per_path / fit.longest)
    curve = _curve(fit, per_path, nominal.solid or float(nominal.data.max()), scan)
    result = Scan(np.zeros(scan.geometry.shape, np.float32), fit.pose.seen_from_part(scan.geometry), nominal.grid)
    result.hardening, result.linear = replace(curve, scatter=curve.scatter + removed_scatter(scan)), True
    result.fidelity, result.exposure = scan.fidelity, scan.exposure

    expected, count = np.empty_like(result.data), math.ceil(_AT_ONCE / result.data[0].size)
    for first in range(0, len(expected), count):
        yield Progress("Linearising the scan", first / len(expected))
        views = slice(first, first + count)
        some = scan.select(views).loaded()
        paths = fit.paths(shadows, some.geometry)
        readings, signal = Readings.of(some, fit.unit), fit.perfect().signal(paths.sharp, paths.changes)
        readings = replace(readings, signal=_levelled(readings.signal, signal, paths.sharp))
        expected[views] = blurred(paths.projected * np.float32(per_path), *map(blur_taps, result.blur))
        scores = _scores(readings, signal, fit, curve, result.hardening)
        result.data[views] = expected[views] + scores / np.sqrt(result.photon_weights(expected[views]))
    return nominal, result.noted(*scan.notes), expected


def _scores(readings: Readings, signal: Array, fit: Fit, curve: Hardening, whole: Hardening) -> Floats:
    """Measured less modelled, linearised, and scaled to the noise of the open beam.

    As much of a difference as noise could cause goes by the curve's tangent, so that few photons give no long tail.
    """
    gain, deviations = np.float32(fit.response.gain[0]), readings.deviations(signal)
    noise = np.clip(
        readings.signal - signal, -_NOISE_REACH * fit.noise * deviations, _NOISE_REACH * fit.noise * deviations
    )
    perfect, flawed = (
        curve.applied(-np.log(np.maximum(each / gain, 1e-12))) for each in (signal, readings.signal - noise)
    )
    slope = curve.linear[1] / curve.measured[1] / (1 - curve.scatter)
    return (flawed - perfect) * np.sqrt(whole.weights(perfect)) - slope * noise / (deviations * np.sqrt(gain))


def noise_and_misfit(scan: Scan, expected: Array) -> tuple[float, float]:
    weights = scan.photon_weights(expected)
    noise, squares = noise_in(scan.data, expected, weights), (scan.data - expected) ** 2 * weights
    return noise, float(np.sqrt(np.mean(squares[in_shadow(expected / expected.max())]))) / noise


def noise_in(images: Array, expected: Array, weights: np.ndarray) -> float:
    """Of a ray whose weight is 1. It shows in the differences between rays of the shadow that lie two pixels apart."""
    scores, shaded = (images - expected) * np.sqrt(weights), in_shadow(expected / expected.max())
    steps = (scores[..., 2:] - scores[..., :-2])[shaded[..., 2:] & shaded[..., :-2]]
    return max(usual(steps) / math.sqrt(2), _LEAST_NOISE * float(expected.max()))


def _nominal(shadows: Shadows, fit: Fit, factor: float) -> Volume:
    part = shadows.part
    nominal = Volume.on(shadows.grid(fit.pose, fit.scale), part.data * np.float32(factor))
    nominal.solid = part.solid and part.solid * factor
    return nominal.noted(*part.notes)


def _curve(fit: Fit, per_path: float, attenuation: float, scan: Scan) -> Hardening:
    response, knots = fit.response, _REACH * np.linspace(0, 1, _KNOTS) ** 2
    even, broad = response.scatter[:2]
    blur = np.sqrt(np.maximum(response.blur**2 + response.changes[SOFTENING], 0))
    return Hardening(
        measured=tuple(response.depths(knots).astype(float) + _FAINTEST * knots),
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
