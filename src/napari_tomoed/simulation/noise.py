"""Noise models. Each corrupts line integrals, from a seeded generator."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from ..data import Array
from ..geometry import ConeBeam, Geometry
from ..parameters import checks
from ..parameters.choices import FidelityName
from ..parameters.options import Option
from .beam import Beam

_STARVED_SHARE = 0.05  # of the rays through the part may expect less than one photon


@dataclass(frozen=True)
class GaussianNoise:
    """White noise of deviation σ, where snr_db = 20 log10(rms of the whole noise-free scan / σ)."""

    snr_db: Annotated[float, Option("SNR (dB)", "20 log10 of the scan's rms over the noise's deviation")] = 20.0
    fidelity: ClassVar[FidelityName] = "gaussian"  # the data term that suits it

    def __post_init__(self) -> None:
        if abs(checks.number("snr_db", self.snr_db)) > 300:
            raise ValueError(f"snr_db must lie between -300 and 300, got {self.snr_db}")

    def apply(self, clean: Array, rng: np.random.Generator) -> Array:
        power = sum(np.square(view).sum(dtype=float) for view in clean) / clean.size
        noisy = rng.standard_normal(clean.shape, np.float32)
        noisy *= np.sqrt(power) * 10 ** (-self.snr_db / 20)
        noisy += clean
        return noisy


@dataclass(frozen=True)
class PoissonNoise:
    """Counted photons: b = −log(count / photons). A pixel that counts none is given half of one."""

    photons: Annotated[float, Option("Photons per pixel", "The mean count where nothing is in the beam")] = 1e4
    fidelity: ClassVar[FidelityName] = "weighted"

    def __post_init__(self) -> None:
        if checks.number("photons", self.photons, positive=True) > 1e15:
            raise ValueError(f"photons is limited to 1e15, got {self.photons:g}")

    def starves(self, clean: Array) -> bool:
        return self._starved_share(clean) > _STARVED_SHARE

    def _starved_share(self, clean: Array) -> float:
        """Of the rays through the part, those that expect less than one photon."""
        starved, shaded = (int(np.count_nonzero(clean > least)) for least in (np.log(self.photons), 0))
        return starved / max(shaded, 1)

    def apply(self, clean: Array, rng: np.random.Generator, gains: Array | None = None) -> Array:
        """Where photons differ in energy, each pixel is as noisy as if it counted `gains` times fewer."""
        if self.starves(clean):
            longest, starved = float(clean.max()), self._starved_share(clean)
            raise ValueError(
                f"the part is photon-starved: line integrals reach {longest:.3g}, so {starved:.0%} of "
                f"the rays through it expect less than one of {self.photons:g} photons. Values are attenuation in "
                f"1/mm: multiply them by about {3 / max(longest, 3):.2g}, give the part an attenuation, "
                "or use more photons"
            )
        if clean.min() < -5:
            raise ValueError("Poisson noise needs attenuation in 1/mm, and this part's is strongly negative")
        noisy = np.empty_like(clean)
        for index, view in enumerate(clean):
            photons = self.photons if gains is None else self.photons / gains[index]
            counts = rng.poisson(photons * np.exp(-view, dtype=float))
            noisy[index] = -np.log(np.maximum(counts, 0.5) / photons)
        return noisy


@dataclass(frozen=True)
class Exposure:
    """Counted photons, as many as a `Beam`'s tube gives at this current, in this time, to a pixel at its distance."""

    current: Annotated[float, Option("Tube current (mA)", "With the exposure time, it sets the photons")] = 0.2
    time: Annotated[float, Option("Exposure time (s)", "For each view")] = 1.0
    fidelity: ClassVar[FidelityName] = "weighted"

    def __post_init__(self) -> None:
        checks.number("current", self.current, positive=True)
        checks.number("time", self.time, positive=True)

    def photons(self, beam: Beam | None, geometry: Geometry) -> float:
        """That a pixel detects where nothing is in the beam."""
        if not beam or not isinstance(geometry, ConeBeam):
            raise ValueError("an Exposure needs a Beam for its tube, and a cone beam for the detector's distance")
        area = math.prod(geometry.pixel_size) * (1000 / geometry.source_detector) ** 2  # as if at 1 m
        return float(beam.spectrum.photons.sum()) * self.current * self.time * area


Noise = GaussianNoise | PoissonNoise | Exposure | None


def counted(noise: Noise, beam: Beam | None, geometry: Geometry) -> GaussianNoise | PoissonNoise | None:
    """With an exposure turned into its photons."""
    return PoissonNoise(noise.photons(beam, geometry)) if isinstance(noise, Exposure) else noise


def checked_noise(noise: object) -> Noise:
    if not isinstance(noise, Noise):
        raise ValueError(f"noise must be a GaussianNoise, a PoissonNoise, an Exposure or None, got {noise!r}")
    return noise
