"""From projections to volumes."""

from .alpha import alpha_from_widths
from .api import reconstruct, spectrum, sweep_alpha
from .metrics import Quality, quality
from .results import Reconstruction, Sweep
from .spectral import Spectrum

__all__ = [
    "Quality",
    "Reconstruction",
    "Spectrum",
    "Sweep",
    "alpha_from_widths",
    "quality",
    "reconstruct",
    "spectrum",
    "sweep_alpha",
]
