"""The default α's error over the best α's, for TV on workload P binned by 2: python benchmarks/alpha.py [part …]"""

import sys

import parts
from workloads import header, paper, row

import napari_tomoed as ted

NOISES = {"20 dB": ted.GaussianNoise(20), "30 dB": ted.GaussianNoise(30), "2000 photons": ted.PoissonNoise(2e3)}
VIEWS = (10, 30, 100)


def ratio(part, views, noise):
    scan = ted.simulate(part, paper(views)[0].binned(2, 2), noise, seed=7)
    default, best = (ted.reconstruct(scan, alpha=rule, reference=part).quality.mse for rule in ("auto", "best"))
    return default / min(default, best)


if __name__ == "__main__":
    header("Part", *(f"{label}; {', '.join(map(str, VIEWS))} views" for label in NOISES))
    for name in sys.argv[1:] or parts.PARTS:
        part = parts.load(name, 0.02).binned(2)
        row(name, *(", ".join(f"{ratio(part, views, noise):.2f}" for views in VIEWS) for noise in NOISES.values()))
