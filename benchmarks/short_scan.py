"""`design.reconstruct` on scans unlike its study: python benchmarks/short_scan.py [simulated] [measured]

Each cell is the MSE over the least in a sweep of α. A star marks an α that was cross-validated.
"""

import sys
from dataclasses import replace

import measured
import numpy as np
from alpha import errors_around, hardened, slab
from scipy import ndimage
from workloads import cone, header, row

import napari_tomoed as ted
from napari_tomoed.progress import finish

SCANNER = cone(60, 500, (1, 110), 5.4)
NOISES = {"25 dB": ted.GaussianNoise(25), "10⁴ photons": ted.PoissonNoise(1e4), "no noise": None}


def cell(design, scan, truth):
    scan, stages = scan.select(design.indices), set()
    steps = ted.reconstruct_designed.steps(design, scan, reference=truth)
    result = finish(steps, lambda progress: stages.add(progress.stage))
    least = errors_around(result.alpha, scan, truth)[2]
    return f"{max(1, result.quality.mse / least):.2f}{'*' * any('validating' in stage for stage in stages)}"


def variants(fine, noise):
    """A label, a scan as a scanner would give it, and the truth."""
    part = fine.binned((1, 3, 3))

    def scan(part, noise=noise, scanner=SCANNER):
        return ted.Scan(ted.simulate(part, scanner, noise, seed=7).data, scanner)

    yield "The same part", scan(part), part
    for label, factor in [("Contrast ÷ 5", 0.2), ("× 1.7", 1.7)]:
        yield label, scan(other := ted.Volume.on(part.grid, factor * part.data)), other
    for decibels in (20, 35):
        yield f"{decibels} dB", scan(part, ted.GaussianNoise(decibels)), part
    yield "Finer pixels", scan(part, scanner=replace(SCANNER, detector_shape=(1, 165), pixel_size=3.6)), part
    yield "Finer voxels", scan(fine), part
    hard = hardened(ted.simulate(fine, cone(240, 500, (1, 110), 5.4)))
    yield "Hard beam", hard.select(np.s_[::4]), ted.reconstruct(hard, "fdk", part.grid).volume


def simulated():
    rows = []
    for name in ("cooler", "lattice", "bracket"):
        fine = ted.Volume(slab(name).data[9:10], (3, 1, 1))
        for label, noise in NOISES.items():
            design = ted.design_angles(fine.binned((1, 3, 3)), SCANNER, 12, noise, effort=0.01)
            scanned = noise or ted.GaussianNoise(30)  # without noise, no α is the best
            cells = {title: cell(design, scan, truth) for title, scan, truth in variants(fine, scanned)}
            rows.append([name, label, *cells.values()])
    header("Part", "Trained with", *cells)
    for each in rows:
        row(*each)


def measured_scans():
    """A model of 0 and 1 is drawn from each full scan, and only that is trained on."""
    header("Scan", *NOISES, "The scan itself")
    for name in ("04c", "06b", "casting", "bar"):
        scan = measured.load(name).select(np.s_[::3])
        truth = ted.reconstruct(measured.load(name), "fdk").volume
        smooth = ndimage.gaussian_filter(truth.data, 0.7)
        model = ted.Volume.on(truth.grid, smooth > 0.5 * np.quantile(smooth, 0.9))
        model = ted.with_attenuation(model, 2 / truth.grid.extent.max())
        designs = [ted.design_angles(model, scan.geometry, 12, noise, effort=0.01) for noise in NOISES.values()]
        row(name, *(cell(design, scan, truth) for design in [*designs, ted.design_angles(scan, views=12, effort=0.01)]))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("simulated", "measured"):
        {"simulated": simulated, "measured": measured_scans}[name]()
