"""The main job on our own phantom."""

from typing import TYPE_CHECKING

import numpy as np

from .choices import Backend
from .design.api import compare, design_angles
from .geometry import ConeBeam
from .progress import Steps, within
from .simulation.noise import GaussianNoise
from .simulation.phantoms import cooling_device

if TYPE_CHECKING:
    from .design.comparison import Comparison

SCANNER = ConeBeam(
    source_origin=500, source_detector=1000, detector_shape=(400, 400), pixel_size=1.7, angles=np.arange(100) * 3.6
)


def demo(backend: Backend = "auto") -> Steps["Comparison"]:
    """Design 10 of 100 angles for the cooling device at 20 dB, and reconstruct from them and from equidistant ones."""
    part, noise = cooling_device(), GaussianNoise(20)
    design = yield from within(design_angles.steps(part, SCANNER, 10, noise, backend=backend), 0, 0.7)
    return (yield from within(compare.steps(design, part, noise, backend=backend), 0.7, 1))
