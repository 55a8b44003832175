"""Parts that reach beyond the detector. Needs TOMOED_TEST_DATA.

python benchmarks/beyond.py       the rms error within the field of view, as a share of the part's attenuation
python benchmarks/beyond.py fit   tries the constants of `reconstruction/coarse.py` and `continuation.py` on FITTED
"""

import itertools
import sys

import measured
import numpy as np
from workloads import cone, header, row

import napari_tomoed as ted
from napari_tomoed.reconstruction.surroundings import coarse, continuation

WIDTH = 40  # of the detector, in pixels and in mm at the axis
_, Y, X = ted.Grid((1, 320, 320), 0.5).coordinates()
R, TURNED = np.hypot(X, Y), (X + 1j * Y) * np.exp(0.5j)
FITTED = {
    "disc of 46 mm": R < 23,
    "disc of 90 mm": R < 45,
    "block": (abs(X) < 35) & (abs(Y) < 25),
    "square": (abs(X) < 30) & (abs(Y) < 30),
    "diamond": abs(X) + abs(Y) < 38,
    "bar": (abs(X) < 50) & (abs(Y) < 10),
    "drilled disc": (R < 33) & (np.hypot(X % 14 - 7, Y % 14 - 7) > 3.5),
    "tube with a pin": (R < 30) & (R > 24.5) | (R < 8),
}
OTHERS = {
    "ellipse": np.hypot(TURNED.real / 40, TURNED.imag / 24) < 1,
    "turned block": (abs(TURNED.real) < 28) & (abs(TURNED.imag) < 22),
    "large block": (abs(TURNED.real) < 45) & (abs(TURNED.imag) < 38),
    "hexagon": np.max([(X + 1j * Y) * np.exp(1j * np.pi * side / 3) for side in range(6)], axis=0).real < 27,
}


def simulated(shape, views=60):
    part, geometry = ted.Volume(0.02 * shape, 0.5), cone(views, 150, (1, WIDTH), 2)
    scan = ted.Scan(ted.simulate(part, geometry, ted.PoissonNoise(1e5)).data, geometry)
    return scan, part.binned((1, 2, 2)).data[:, 60:100, 60:100]


def cut_down(name):
    """The middle half of a measured scan's detector. The truth is the whole detector's FDK."""
    full = measured.load(name).select(slice(0, None, 3))
    quarter = full.data.shape[2] // 4
    scan = full.cropped(slice(None), slice(quarter, -quarter))
    return scan, ted.reconstruct(full, "fdk", scan.grid).volume.data


def error(scan, truth, method="tv"):
    _, y, x = scan.grid.coordinates()
    seen = np.hypot(x, y) < scan.grid.extent[2] / 2 - scan.grid.voxel_size[2] / 2
    return float(np.sqrt(np.mean((ted.reconstruct(scan, method).volume.data - truth)[seen] ** 2)) / truth.max())


def table():
    methods = ("fdk", "tv", "smoothed-tv", "tikhonov", "sirt")
    cases = {name: simulated(shape) for name, shape in (FITTED | OTHERS).items()}
    header("Part", *methods, "Fitted to")
    for name, case in (cases | {f"{name}, measured": cut_down(name) for name in ("04c", "bar", "casting")}).items():
        row(name, *(f"{error(*case, method):.1%}" for method in methods), "yes" if name in FITTED else "no")


def fit():
    cases = [simulated(shape) for shape in FITTED.values()]
    by_fdk = np.array([error(*case, "fdk") for case in cases])
    header("Usual length", "Typical mass", "Guess's weight", "Least error", "Mean over FDK's", "Worst")
    for constants in itertools.product((0.7, 0.8), (0.4, 0.55), (0.005, 0.01), (0.03, 0.05)):
        continuation._USUAL, continuation._TYPICAL, coarse._GUESS_WEIGHT, coarse._LEAST_ERROR = constants
        ratios = [error(*case) for case in cases] / by_fdk
        row(*constants, ratios.mean(), ratios.max())


if __name__ == "__main__":
    fit() if sys.argv[1:] == ["fit"] else table()
