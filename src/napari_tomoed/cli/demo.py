"""The main job on our own phantom."""

from typing import TYPE_CHECKING

import numpy as np

from ..design.api import compare, design_angles
from ..geometry import ConeBeam
from ..parameters.choices import Backend
from ..progress import Steps, keeping, stages
from ..simulation.noise import GaussianNoise
from ..simulation.phantoms import cooling_device

if TYPE_CHECKING:
    from ..design.evidence.comparison import Comparison

SCANNER = ConeBeam(
    source_origin=500, source_detector=1000, detector_shape=(400, 400), pixel_size=1.7, angles=np.arange(100) * 3.6
)


def demo(backend: Backend = "auto") -> Steps["Comparison"]:
    """Design 10 of 100 angles for the cooling device at 20 dB, and reconstruct from them and from equidistant ones."""
    part, noise = cooling_device(), GaussianNoise(20)
    stage = stages(design=7, compare=3)
    designing = design_angles.steps(part, SCANNER, 10, noise, backend=backend)
    design = yield from keeping(None, stage["design"].run(designing))
    return (yield from stage["compare"].run(compare.steps(design, part, noise, backend=backend)))
