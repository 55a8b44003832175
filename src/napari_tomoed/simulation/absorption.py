"""How much of a beam gets through given lengths of materials."""

import functools
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..data.hardening import Hardening
from ..data.material import Material
from ..geometry import Geometry
from ..geometry.grid import Floats
from .beam import Beam
from .spectra import Spectrum

SCATTER_FADING = 0.25  # a round figure: scatter weakens behind a wide part, but the room's and the panel's stay
DARKEST = 1e-30  # a transmission that float32 still holds
_KNOTS = 96  # of a hardening curve
_DEEPEST = 16  # the line integral at which that curve ends, far beyond what detectors measure


def transmitted(spectrum: Spectrum, lengths: Mapping[Material, ArrayLike]) -> tuple[Floats, Floats]:
    """The signal behind so many mm of each material, and its variance times the photons of the open beam.

    The open beam's signal is 1. Its variance is a little more, since photons of high energy count for more.
    """
    relative = spectrum.signals / np.average(spectrum.signals, weights=spectrum.photons)
    attenuations = np.array([_attenuations(spectrum, material) for material in lengths], np.float32)
    passed = np.exp(-np.stack(np.broadcast_arrays(*lengths.values()), axis=-1) @ attenuations)
    signal, variance = np.moveaxis(passed @ (spectrum.weights * [relative**0, relative]).T.astype(passed.dtype), -1, 0)
    return np.maximum(signal, DARKEST), np.maximum(variance, DARKEST)


@functools.lru_cache(maxsize=1024)
def _attenuations(spectrum: Spectrum, material: Material) -> Floats:
    return material.attenuation(spectrum.energies)


@functools.lru_cache(maxsize=32)
def tabulated(beam: Beam, material: Material, knots: int, deepest: float) -> tuple[Floats, Floats, Floats]:
    """Lengths whose roots rise evenly until the line integral exceeds `deepest`, and what is `transmitted` there."""
    longest = deepest / float(material.attenuation(beam.energy))
    while -math.log(transmitted(beam.spectrum, {material: longest})[0]) < deepest:
        longest *= 1.5
    lengths = longest * np.linspace(0, 1, knots) ** 2
    return lengths, *transmitted(beam.spectrum, {material: lengths})


def known_hardening(beam: Beam, material: Material, geometry: Geometry) -> Hardening:
    """The curve of one material in this beam. It gives the attenuation at the beam's effective energy."""
    lengths, signal, variance = tabulated(beam, material, _KNOTS, _DEEPEST)
    attenuation = float(material.attenuation(beam.energy))
    return Hardening(
        measured=tuple(np.log(signal[0] / signal)),
        linear=tuple(attenuation * lengths),
        attenuation=attenuation,
        energy=beam.energy,
        gains=tuple(variance / signal / variance[0]),
        scatter=beam.scatter,
        fading=SCATTER_FADING,
        blur=(beam.blur * geometry.pixel_size[0], beam.blur * geometry.pixel_size[1]),
    )
