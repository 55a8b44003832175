"""How close a volume is to a reference."""

import math
from dataclasses import dataclass

import numpy as np

from ..data import Array, VolumeLike, as_part, as_volume

_SLAB = 24  # slices


@dataclass(frozen=True)
class Quality:
    mse: float
    psnr: float  # dB, with the reference's range as the peak
    ssim: float

    def __str__(self) -> str:
        return f"MSE {self.mse:.3g}, PSNR {self.psnr:.1f} dB, SSIM {self.ssim:.3f}"


def quality(volume: VolumeLike, reference: VolumeLike) -> Quality:
    """MSE, PSNR and SSIM. SSIM's window is 7 voxels wide, or as wide as a thin volume allows."""
    volume = as_volume(volume)
    reference = as_part(reference, "reference", volume.energy)
    if volume.grid.shape != reference.grid.shape:
        raise ValueError(f"reference has shape {reference.grid.shape}, but the volume has {volume.grid.shape}")
    mse = float(np.square(volume.data - reference.data).mean(dtype=float))
    peak = float(np.ptp(reference.data)) or 1.0
    ssim = _ssim(volume.data.squeeze(), reference.data.squeeze(), peak)
    return Quality(mse, psnr(mse, peak), ssim)


def psnr(mse: float, peak: float) -> float:
    return 10 * math.log10((peak or 1) ** 2 / mse) if mse else math.inf


def _ssim(first: Array, second: Array, peak: float) -> float:
    """In overlapping slabs, since scikit-image makes some fifteen copies of what it is given."""
    from skimage.metrics import structural_similarity

    first, second = np.atleast_1d(first, second)
    window = min(7, (min(first.shape) - 1) // 2 * 2 + 1)
    centres, total = len(first) - window + 1, 0.0
    for start in range(0, centres, _SLAB):
        a, b = (values[start : start + _SLAB + window - 1] / peak for values in (first, second))
        mean = structural_similarity(a, b, data_range=1, win_size=window, use_sample_covariance=window > 1)
        total += float(mean) * (len(a) - window + 1)
    return total / centres
