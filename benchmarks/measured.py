"""Measured full scans, binned to under 200 columns. They need TOMOED_TEST_DATA."""

import os
from pathlib import Path

import numpy as np
from scipy.io import loadmat

import napari_tomoed as ted

CASTINGS = {"casting": ("casting.2.225", 8696, 8), "bar": ("buell_1a225", 7765, 5)}  # file, pixels to the axis, binning
DISCS = ("ta", "tb", "solid_disc", "03c", "04c", "05a", "06b", "07a")
NAMES = (*CASTINGS, "tooth", *DISCS)


def load(name, binning=None):
    folder = Path(os.environ["TOMOED_TEST_DATA"])
    if name == "tooth":
        return ted.read(folder / "dxchange/tooth/tooth.h5").binned(binning or 4)
    if name in DISCS:
        return (
            ted.read(folder / f"fips-mat/htc2022/htc2022_{name}_full.mat").select(slice(0, 720, 2)).binned(binning or 4)
        )
    file, pixels, usual = CASTINGS[name]
    sinogram = loadmat(folder / f"castings/{file}.mat")["data"].T
    geometry = ted.ConeBeam(
        source_origin=0.127 * pixels,
        source_detector=0.127 * pixels * 1.0001,
        detector_shape=(1, sinogram.shape[1]),
        pixel_size=0.127,
        angles=-np.arange(360) % 360,
    )
    return ted.Scan((sinogram - sinogram.min())[:, None], geometry).binned(binning or usual)


def evenly(scan, views, arc=180):
    """The indices of so many views, spread over an arc."""
    count = min(len(scan.data), len(scan.data) * arc / np.ptp(scan.geometry.angles))
    return (np.arange(views) * count / views).astype(int)
