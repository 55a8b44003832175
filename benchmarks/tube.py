"""Scans in a real beam, from SpekPy and xraylib. They share no physics with the package."""

import functools

import numpy as np
import spekpy
import xraylib
from scipy import ndimage

import napari_tomoed as ted

DENSITIES = {"Al": 2.70, "Ti": 4.51, "Fe": 7.87, "C5H8O2": 1.19}  # g/cm³


def attenuation(formula, energies, density=None):
    """In 1/mm."""
    return (
        np.array([xraylib.CS_Total_CP(formula, float(one)) for one in energies]) * (density or DENSITIES[formula]) / 10
    )


@functools.cache
def spectrum(kilovolts, copper):
    """Energies in keV, and the share of the photons at each that 0.6 mm of caesium iodide stops."""
    tube = spekpy.Spek(kvp=kilovolts, th=12, dk=kilovolts / 40).filter("Al", 1).filter("Cu", copper)
    energies, photons = tube.get_spectrum()
    stopped = photons * -np.expm1(-0.6 * attenuation("CsI", energies, 4.51))
    return energies, stopped / stopped.sum()


def paths(part, geometry):
    """The lengths through `part`, for two rays across each pixel."""
    (rows, columns), (height, width) = geometry.detector_shape, geometry.pixel_size
    finer = geometry.changed(detector_shape=(rows, 2 * columns), pixel_size=(height, width / 2))
    return ted.projector(finer, part.grid)(part.data)


def in_beam(lengths, kilovolts, copper):
    """The mean and the variance of an integrating detector's signal, for one photon. `lengths` are by formula."""
    energies, photons = spectrum(kilovolts, copper)
    depths = {formula: attenuation(formula, energies).astype(np.float32) for formula in lengths}
    mean = variance = 0
    for number, signal in enumerate(energies / (energies @ photons)):
        passed = np.exp(-sum(depths[formula][number] * lengths[formula] for formula in lengths))
        mean = mean + float(photons[number] * signal) * passed
        variance = variance + float(photons[number] * signal**2) * passed
    return mean, variance


def detected(mean, variance, geometry, photons=1e5, blur=0.0, scatter=0.0, seed=0):
    """The scan. Half of the scatter is even, and half is the transmission under a wide box."""
    mean, variance = ((one[..., ::2] + one[..., 1::2]) / 2 for one in (mean, variance))
    mean = ndimage.gaussian_filter(mean, (0, blur, blur), mode="nearest")
    box = max(geometry.detector_shape) // 2
    stray = scatter * (1 + ndimage.uniform_filter(mean, (1, box, box), mode="nearest")) / 2
    noise = np.random.default_rng(seed).normal(size=mean.shape) * np.sqrt((variance + stray) / photons)
    return ted.Scan(-np.log(np.maximum((1 - scatter) * mean + stray + noise, 0.5 / photons)), geometry)
