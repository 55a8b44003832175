"""The CPU projector beside RTK's Joseph pair: python benchmarks/projection.py"""

from dataclasses import replace

import numpy as np
import rtk
from workloads import cone, cube, header, paper, row, seconds

import napari_tomoed as ted

CASES = {
    "P": paper(),
    "C": cube(),
    "odd sizes": (cone(17, 300, (131, 257), 1.9), ted.Grid((77, 151, 173))),
    "two slices": (cone(180, 900, (2, 600), 2.0), ted.Grid((2, 400, 400))),  # of one, RTK projects nothing
    "three slices": (cone(180, 900, (3, 600), 2.0), ted.Grid((3, 400, 400))),
    "tall and thin": (cone(24, 900, (700, 90), 2.0), ted.Grid((600, 56, 56))),
    "wide cone": (cone(20, 150, (300, 300), 2.2), ted.Grid((128, 128, 128))),
    "rolled detector": (replace(paper()[0], detector_roll=2), paper()[1]),
    "voxels of 3 pixels": (cone(20, 400, (300, 400), 0.67), ted.Grid((80, 90, 90))),
    "voxels of ⅓ pixel": (cone(20, 600, (80, 100), 6.0), ted.Grid((192, 192, 192))),
}


def in_turns(ours, theirs):
    """The best time of each. They alternate, so that a busy spell of the machine slows both."""
    return np.min([(seconds(ours), seconds(theirs, 1)) for _ in range(3)], axis=0)


def compare(name, geometry, grid):
    rng = np.random.default_rng(0)
    x, y = rng.random(grid.shape, np.float32), rng.random(geometry.shape, np.float32)
    A = ted.projector(geometry, grid, backend="cpu")
    volume, images = rtk.volume(x, grid), rtk.projections(y, geometry)
    no_volume, no_images = rtk.volume(0 * x, grid), rtk.projections(0 * y, geometry)
    theirs = rtk.our_projections(rtk.run(rtk.FORWARD, no_images, volume, geometry))
    difference = float(np.linalg.norm(A(x) - theirs) / np.linalg.norm(theirs))
    forward = in_turns(lambda: A(x), lambda: rtk.run(rtk.FORWARD, no_images, volume, geometry))
    back = in_turns(lambda: A.T(y), lambda: rtk.run(rtk.BACK, no_volume, images, geometry))
    cells = (cell for ours, peer in (forward, back) for cell in (1e3 * ours, round(1e3 * peer), peer / ours))
    row(name, *cells, f"{difference:.1%}")


if __name__ == "__main__":
    header("Case", "Forward (ms)", "RTK (ms)", "Ratio", "Back (ms)", "RTK (ms)", "Ratio", "Images differ by")
    for name, case in CASES.items():
        compare(name, *case)
