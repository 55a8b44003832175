"""From the values that a volume holds to attenuation."""

import numpy as np

from .lazy import Lazy
from .volume import Volume

WATER = 0.0193  # 1/mm at 70 keV, the usual effective energy of a medical scanner


def from_hounsfield(volume: Volume) -> Volume:
    """In 1/mm. Whatever lies below air, such as the padding around the field of view, becomes air."""
    values = Lazy.over(volume.data).mapped(lambda block, *_: np.maximum(WATER * (1 + block / 1000), 0))
    note = f"Hounsfield units were converted to attenuation, with {WATER} /mm for water and none for air and below"
    return volume.changed(values if isinstance(volume.data, Lazy) else values[:]).noted(note)
