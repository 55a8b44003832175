"""Whether longer exposures for darker views lower a design's error, at the same total. Needs TOMOED_TEST_DATA."""

import numpy as np
import scenes
from workloads import header, row

import napari_tomoed as ted
from napari_tomoed.design.bilevel import Bilevel, Parameters
from napari_tomoed.design.evaluate import Evaluation
from napari_tomoed.design.training import Pair

ATTENUATION, PHOTONS = 0.05, 2000
POWERS = (0, 0.25, 0.5, 1)  # a view's exposure goes with this power of one over its usual transmission


def error(design, part, exposures):
    """Over four draws of the noise, at the best of several α."""
    views, batch = [design.geometry.select([index]) for index in design.indices], []
    for draw in range(4):
        images = [
            ted.simulate(part, view, ted.PoissonNoise(PHOTONS * share), refine=2, seed=100 * draw + number).data
            for number, (view, share) in enumerate(zip(views, exposures, strict=True))
        ]
        scan = ted.Scan(np.concatenate(images), design.geometry.select(design.indices), part.grid)
        batch.append(Bilevel(Pair(part, scan), design.recipe))
    alphas = design.alpha * np.array([0.5, 0.7, 1, 1.4])
    return min(Evaluation.after(300, batch, Parameters(exposures, alpha)).error for alpha in alphas)


if __name__ == "__main__":
    header("Slice of", "Longest path (line integral)", *(f"Power {power}" for power in POWERS[1:]))
    for name in ("block", "machined block", "gears", "heat sink"):
        shares = scenes.nominal(name).data
        part = ted.Volume(ATTENUATION * shares[None, len(shares) // 3])
        design = ted.design_angles(part, ted.scanner_for(part.grid, 60), 10, ted.PoissonNoise(PHOTONS), effort=0.05)
        clean = ted.simulate(part, design.geometry.select(design.indices)).data
        depths = (clean**2).sum(axis=(1, 2)) / clean.sum(axis=(1, 2))
        plain, *others = (error(design, part, np.exp(p * depths) / np.exp(p * depths).mean()) for p in POWERS)
        row(name, float(clean.max()), *(other / plain for other in others))
