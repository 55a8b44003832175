"""Parts, noise, and the scans they give."""

from .noise import GaussianNoise, Noise, PoissonNoise
from .phantoms import cooling_device, shepp_logan
from .scanning import Seed, simulate

__all__ = ["GaussianNoise", "Noise", "PoissonNoise", "Seed", "cooling_device", "shepp_logan", "simulate"]
