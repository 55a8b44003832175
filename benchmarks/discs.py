"""Designs from a Helsinki disc's mask alone, scored on its measured views. Needs TOMOED_TEST_DATA.

python benchmarks/discs.py

The truth is the TV reconstruction of all 360 views. Each figure is the best equidistant MSE over the design's.
"""

import measured
import numpy as np
from locate import disc_mask
from scipy.stats import gmean
from workloads import header, row, tuned_views

import napari_tomoed as ted

ALIGNED, OTHERS = ("04c", "05a", "06b", "07a"), ("03c", "ta", "tb")
VIEWS, NOISE = 10, ted.GaussianNoise(35)
EVEN = [np.arange(start, arc, arc // VIEWS) for arc in (180, 360) for start in range(arc // VIEWS)]


def gain(design, full):
    truth = ted.reconstruct(full, "tv", grid=design.grid, tolerance=0.05).volume
    scan = full.with_images(full.data, full.geometry, truth.grid)
    scan.part = truth
    alpha = tuned_views(scan, EVEN[0]).alpha

    def rough_error(views):
        return ted.reconstruct(scan.select(views), alpha=alpha, iterations=150, reference=truth).quality.mse

    best = min(tuned_views(scan, views).mse for views in sorted(EVEN, key=rough_error)[:3])
    return best / tuned_views(scan, design.indices).mse


def gains(name):
    mask, full = ted.with_attenuation(disc_mask(name), 0.03).binned((1, 4, 4)), measured.load(name).loaded()
    design = ted.design_angles(mask, full.geometry, VIEWS, NOISE)
    found = design.gain, gain(design, full), gain(design, ted.prepare(full, hardening=True).loaded())
    row(name, *found)
    return found


if __name__ == "__main__":
    header("Disc", "Claimed", "As measured", "Hardening corrected")
    row("Geometric mean", *gmean([gains(name) for name in ALIGNED]))
    for name in OTHERS:
        gains(name)
