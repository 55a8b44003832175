"""The residual beyond the noise, for scans with the right geometry and with a wrong one. Needs TOMOED_TEST_DATA.

A star marks a result that is said not to explain its scan: python benchmarks/residual.py
"""

import alpha
import measured
import numpy as np
from workloads import cone, header, row

import napari_tomoed as ted


def with_axis_off(scan, share):
    geometry = scan.geometry
    return scan.changed(geometry=geometry.with_axis_at(geometry.axis_column + share * geometry.detector_shape[1]))


FAULTS = {
    "Right": lambda scan: scan,
    "Axis off by 1%": lambda scan: with_axis_off(scan, 0.01),
    "By 5%": lambda scan: with_axis_off(scan, 0.05),
    "Reversed": lambda scan: scan.changed(geometry=scan.geometry.reversed()),
    "Angles halved": lambda scan: scan.changed(geometry=scan.geometry.changed(angles=scan.geometry.angles / 2)),
    "Shuffled": lambda scan: scan.changed(np.random.default_rng(0).permutation(scan.data)),
    "Transposed": lambda scan: scan.changed(scan.data.mT) if scan.data.shape[1] == scan.data.shape[2] else None,
}


def scans():
    for name in ("casting", "bar", "tooth", "04c"):
        yield name, measured.load(name)
    for name, noise in [("heat sink", 20), ("lattice", 40)]:
        yield (
            f"{name}, {noise} dB",
            ted.simulate(alpha.slab(name), cone(120, 500, (8, 100), 5.4), ted.GaussianNoise(noise)),
        )
    yield "head", ted.simulate(ted.shepp_logan(80), cone(60, 150, (44, 44), 4), ted.GaussianNoise(35))


def excess(scan, method):
    if not scan:
        return "–"
    residual = ted.reconstruct(ted.Scan(scan.data, scan.geometry), method).residual
    return f"{residual.excess:.1%}{'' if residual.explained else '*'}"


if __name__ == "__main__":
    header("Scan", "Method", *FAULTS)
    for name, scan in scans():
        for method, views in [("fdk", len(scan.data)), ("tv", 60), ("tv", 10)]:
            some = scan.select(measured.evenly(scan, views, 360 if views > 10 else 324))
            row(name, f"{method}, {views} views", *(excess(fault(some), method) for fault in FAULTS.values()))
