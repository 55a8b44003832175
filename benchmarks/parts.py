"""Parts on workload P's grid, with values from 0 to 1. Those from files need TOMOED_TEST_DATA."""

import os
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

import napari_tomoed as ted

GRID = ted.Grid((58, 224, 224))


def _file(name):
    return tifffile.imread(Path(os.environ["TOMOED_TEST_DATA"]) / name).astype(np.float32)


def _turned(degrees):
    z, y, x = GRID.coordinates()
    plane = (x + 1j * y) * np.exp(-1j * np.deg2rad(degrees))
    return z, plane.imag, plane.real


def heat_sink():
    return _file("phantoms/heat_sink.tif")


def bone():
    """Real CT, with no dominant direction."""
    return np.pad(_file("tiff/bone/bone_128x128x128.tif")[35:93] / 255, ((0, 0), (48, 48), (48, 48)))


def cooler():
    return ted.cooling_device(1).data


def lattice():
    """Square cells, turned by 23°."""
    z, v, u = _turned(23)
    return ((u + 72) % 20 < 4) + ((v + 62) % 20 < 4) & (abs(u) < 72) & (abs(v) < 62) & (abs(z) < 24)


def laminate():
    """Thin plates on two bolts, turned by 57°."""
    z, v, u = _turned(57)
    plates = (v % 9 < 3) & (abs(v) < 60) & (abs(u) < 75) & (abs(z) < 25)
    return plates | (np.hypot(abs(u) - 45, z) < 7) & (abs(v) < 68)


def bracket():
    """A ribbed and drilled angle bracket, turned by −38°."""
    z, v, u = _turned(-38)
    legs = (abs(u) < 70) & (abs(v) < 60) & ((u < -60) | (v < -50)) & (np.hypot(u - 35, z) > 9)
    ribs = (u > -70) & (v > -60) & ((abs(u + v + 20) < 4) | (abs(u + v + 65) < 3)) & (abs(z) < 18)
    return (legs | ribs) & (abs(z) < 26)


def foam():
    """A porous disc, with no dominant direction."""
    z, y, x = GRID.coordinates()
    field = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(GRID.shape), 5)
    return (field < 0.4 * field.std()) & (np.hypot(x, y) < 90) & (abs(z) < 26)


def head():
    return np.pad(ted.shepp_logan(192, 1).data[67:125], ((0, 0), (16, 16), (16, 16)))


PARTS = {
    part.__name__.replace("_", " "): part for part in (heat_sink, cooler, lattice, laminate, bracket, foam, bone, head)
}


def load(name, attenuation=1.0):
    return ted.Volume(PARTS[name]() * attenuation)
