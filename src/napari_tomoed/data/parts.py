"""From the values that a volume holds to attenuation."""

import numpy as np

from ..geometry.pose import Pose
from ..parameters import checks
from .layers import VolumeLike, as_volume
from .lazy import Array, Lazy
from .resampling import rearranged
from .shares import at_energy
from .volume import Volume

WATER = 0.0193  # 1/mm at 70 keV, the usual effective energy of a medical scanner
_AIR_IN_HOUNSFIELD = (-1100, -900)
_NO_NOISE = -20  # 1/mm; neither noise nor an artefact takes attenuation this low
_SUNKEN = 0.1  # of the part's contrast: air this far below zero is no artefact either


def as_part(value: VolumeLike, name: str = "part", energy: float | None = None) -> Volume:
    """A volume whose air lies at zero, so that no ray through it gains strength.

    Hounsfield units are converted, and other signed grey values are raised. All else is kept, masks and unsigned grey
    values included, since a reconstruction is then in the part's own units. A part that is made of materials gets
    their attenuation at `energy` keV.
    """
    volume = at_energy(as_volume(value, name), energy)
    lowest = float(volume.data.min())
    if lowest >= 0:
        return volume
    border = _border(volume.data)
    if _is_hounsfield(volume.data, border):
        return from_hounsfield(volume)
    air, highest = min(0.0, float(np.median(border))), float(volume.data.max())
    if lowest > _NO_NOISE and -air <= _SUNKEN * (highest - air):
        return volume
    if highest <= air:
        raise ValueError(f"{name} is negative, with nothing denser than its border, so it holds no attenuation")
    note = f"values down to {lowest:g} are no attenuation: air was taken to be {air:g}, and it and all below became 0"
    return volume.changed(np.maximum(volume.data - np.float32(air), 0)).noted(note)


def posed(part: VolumeLike, pose: Pose) -> Volume:
    """The part resampled to where `pose` puts it: the reference for a reconstruction of its scan in that pose."""
    checks.instance("pose", pose, Pose)
    volume = as_volume(part, "part")
    return rearranged(volume, pose.matrix @ volume.grid.matrix)


def from_hounsfield(volume: Volume) -> Volume:
    """In 1/mm. Whatever lies below air, such as the padding around the field of view, becomes air."""
    values = Lazy.over(volume.data).mapped(lambda block, *_: np.maximum(WATER * (1 + block / 1000), 0))
    note = f"Hounsfield units were converted to attenuation, with {WATER} /mm for water and none for air and below"
    return volume.changed(values if isinstance(volume.data, Lazy) else values[:]).noted(note)


def _border(values: Array) -> Array:
    """The voxels of the four upright sides, where a part is most likely to have air."""
    return np.concatenate([values[:, [0, -1]].ravel(), values[:, :, [0, -1]].ravel()])


def _is_hounsfield(values: Array, border: Array) -> bool:
    """Whether the lowest values, but for one that pads, gather at −1000."""
    low, high = _AIR_IN_HOUNSFIELD
    sample = np.concatenate([values.ravel()[:: 1 + values.size // 2**20], border[:: 1 + border.size // 2**16]])
    sample = sample[sample > sample.min()] if sample.min() < low else sample
    below, airy = np.count_nonzero(sample < low), np.count_nonzero((sample >= low) & (sample <= high))
    return bool(airy > 0.005 * sample.size and airy > 4 * below)
