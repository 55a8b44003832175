"""How close a volume is to a reference."""

import math
from dataclasses import dataclass

import numpy as np

from ..data import Volume


@dataclass(frozen=True)
class Quality:
    mse: float
    psnr: float  # dB, with the reference's range as the peak
    ssim: float

    def __str__(self) -> str:
        return f"MSE {self.mse:.3g}, PSNR {self.psnr:.1f} dB, SSIM {self.ssim:.3f}"


def quality(volume: Volume, reference: Volume) -> Quality:
    """MSE, PSNR and SSIM. SSIM's window is 7 voxels wide, or as wide as a thin volume allows."""
    from skimage.metrics import structural_similarity

    volume, reference = Volume.of(volume), Volume.of(reference, "reference")
    if volume.grid.shape != reference.grid.shape:
        raise ValueError(f"reference has shape {reference.grid.shape}, but the volume has {volume.grid.shape}")
    mse = float(np.square(volume.data - reference.data).mean(dtype=float))
    peak = float(np.ptp(reference.data)) or 1.0
    first, second = volume.data.squeeze() / peak, reference.data.squeeze() / peak
    window = min(7, (min(first.shape, default=1) - 1) // 2 * 2 + 1)
    ssim = structural_similarity(first, second, data_range=1, win_size=window, use_sample_covariance=window > 1)
    return Quality(mse, 10 * math.log10(peak**2 / mse) if mse else math.inf, float(ssim))
