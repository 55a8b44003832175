"""Exact scans of three unequal balls, which no mirror or turn maps onto themselves."""

import numpy as np
import tifffile
from scipy import ndimage
from truth import chords, error

import napari_tomoed as ted

BALLS = [(4, (5, 6, 8)), (3, (-1, -9, 2)), (5, (-1, 3, -7))]
TURN = np.arange(60) * 6.0
CONE = ted.ConeBeam(source_origin=60, source_detector=120, detector_shape=(32, 48), pixel_size=1.6, angles=TURN)
PARALLEL = ted.ParallelBeam(detector_shape=(32, 48), pixel_size=0.8, angles=TURN / 2)


def integrals(geometry):
    return 0.08 * sum(chords(geometry, *ball, samples=2) for ball in BALLS)


def counts(geometry, white, dark=0):
    return np.round(dark + (white - dark) * np.exp(-integrals(geometry))).astype(np.uint16)


def save(folder, pattern, images, first=0):
    for number, image in enumerate(images, first):
        tifffile.imwrite(folder / pattern.format(number), image)


def assert_shows_the_balls(scan):
    grid = ted.Grid((22, 34, 34))
    expected = ted.reconstruct(ted.Scan(integrals(CONE), CONE), "fdk", grid).volume.data
    found = ted.reconstruct(scan, "fdk", grid).volume.data
    assert error(ndimage.gaussian_filter(found, 1), ndimage.gaussian_filter(expected, 1)) < 0.09
