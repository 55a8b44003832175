"""The experiment of Fathi, Skorikov and van Leeuwen on our cooling device.

python benchmarks/paper.py [--binning 2] [--effort 0.2] [--figure maid.png]

At full size it needs a GPU, or hours on two cores.
"""

import argparse
import math

import numpy as np
from workloads import header, paper, row, tuned_views

import napari_tomoed as ted

parser = argparse.ArgumentParser()
parser.add_argument("--binning", type=int, default=1)
parser.add_argument("--effort", type=float, default=1.0)
parser.add_argument("--figure")
GIVEN = parser.parse_args()
PART, GEOMETRY = ted.cooling_device(1).binned(GIVEN.binning), paper(100)[0].binned(GIVEN.binning, GIVEN.binning)
VIEWS = (10, 20, 30)


def design(views, **options):
    return ted.design_angles(PART, GEOMETRY, views, method="maid", effort=GIVEN.effort, **options)


def table(title, designs, noise):
    """As in the paper, every set of views is reconstructed by TV with α tuned again."""
    scan = ted.simulate(PART, GEOMETRY, noise)
    header(title, *(f"{measure}, K = {views}" for measure in ("MSE", "SSIM") for views in VIEWS))
    for name, sets in designs.items():
        alphas = [tuned_views(scan, one).alpha for one in sets]
        runs = zip(sets, alphas, strict=True)
        found = [ted.reconstruct(scan.select(one), alpha=a, iterations=250, reference=PART).quality for one, a in runs]
        row(name, *(one.mse for one in found), *(one.ssim for one in found))


def draw(runs, path):
    from matplotlib.figure import Figure

    figure = Figure((6, 3.2), layout="constrained")
    axes = figure.subplots()
    for power, run in runs.items():
        axes.semilogy(run.work, run.losses, ".-", label=f"ε₀ = exp({power})")
    axes.set(xlabel="Solver iterations", ylabel="MSE of the weighted reconstruction")
    axes.legend()
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    by_tv = [design(views) for views in VIEWS]
    designs = {
        "Equidistant": [np.round(np.arange(views) * 100 / views).astype(int) for views in VIEWS],
        "ℓ2 design": [design(views, regularizer="tikhonov").indices for views in VIEWS],
        "TV design": [one.indices for one in by_tv],
    }
    table("No noise", designs, None)
    table("SNR 15 dB", designs, ted.GaussianNoise(15))

    runs = {power: by_tv[1] if power == 6 else design(20, accuracy=math.exp(power)) for power in (4, 6, 8)}
    header("First accuracy, K = 20", "First loss", "Last loss", "Solver iterations", "MSE after rounding")
    for power, run in runs.items():
        row(f"e^{power}", run.losses[0], run.losses[-1], run.work[-1], run.mse)
    if GIVEN.figure:
        draw(runs, GIVEN.figure)
