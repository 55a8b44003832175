"""The experiment of Fathi, Skorikov and van Leeuwen on our cooling device.

python benchmarks/paper.py [--binning 2] [--effort 0.2] [--figure maid.png]
python benchmarks/paper.py --audit --effort 0.3

At full size it needs a GPU, or hours on two cores.
The audit sets MAID's ε and steps beside long solves, on small parts.
"""

import argparse
import itertools
import math

import numpy as np
import parts
from workloads import header, paper, row, tuned_views

import napari_tomoed as ted
from napari_tomoed.design.allowed import allowed_weights
from napari_tomoed.design.evaluate import Evaluation
from napari_tomoed.design.search.maid import Descent
from napari_tomoed.design.search.task import Task
from napari_tomoed.design.study import Search
from napari_tomoed.design.training import Pair
from napari_tomoed.reconstruction.measurement import checked_recipe

parser = argparse.ArgumentParser()
parser.add_argument("--binning", type=int, default=1)
parser.add_argument("--effort", type=float, default=1.0)
parser.add_argument("--figure")
parser.add_argument("--audit", action="store_true")
GIVEN = parser.parse_args()
PART, GEOMETRY = ted.cooling_device(1).binned(GIVEN.binning), paper(100)[0].binned(GIVEN.binning, GIVEN.binning)
VIEWS = (10, 20, 30)


def design(views, **options):
    return ted.design_angles(PART, GEOMETRY, views, method="maid", refine=1, effort=GIVEN.effort, **options)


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


def audited(name, regularizer, noise):
    """For 6 of 36 views of two slices: ε over the true distance at each point that the descent stood on, the true
    loss after each step over that before, and whether the step was certified."""
    part = ted.Volume(parts.load(name, 0.02).binned(4).data[6:8], 2.0)
    geometry = ted.scanner_for(part.grid, 36)
    pairs = [Pair(part, ted.simulate(part, geometry, noise, backend="cpu"))]
    search = Search("maid", 0, 1, 1, GIVEN.effort, math.exp(6))
    recipe, allowed = (
        checked_recipe(regularizer, "auto", "gaussian", "cpu"),
        allowed_weights(geometry.angles, 6, (), ()),
    )
    task = Task(search, 0, pairs, pairs, recipe, allowed, np.arange(6))
    descent = Descent(task, task.levels()[1])
    slack, true_losses = [], []
    for loss in dict.fromkeys(descent.loss for _ in descent.run()):
        short, (solve,) = loss.evaluation, loss.solves
        long = Evaluation.after(600, short.batch, short.parameters, short)
        slack.append(solve.distance / max(float((solve.solver.x - long.solvers[0].x).norm()), 1e-30))
        true_losses.append(long.error)
    return slack, np.divide(true_losses[1:], true_losses[:-1]), descent.certified


def audit():
    header("Regularizer", "ε / distance: least", "Median", "Steps", "Certified", "Raised the true loss", "By at most")
    for regularizer in ("tv", "smoothed-tv", "tikhonov"):
        cases = itertools.product(("cooler", "bracket", "foam", "laminate"), (None, ted.GaussianNoise(25)))
        runs = [audited(name, regularizer, noise) for name, noise in cases]
        slack, changes, certified = map(np.concatenate, zip(*runs, strict=True))
        steps = len(changes), certified.sum(), (changes > 1).sum(), f"{max(0, changes.max() - 1):.2%}"
        row(regularizer, slack.min(), np.median(slack), *steps)


def experiment():
    by_tv = [design(views) for views in VIEWS]
    designs = {
        "Equidistant": [np.round(np.arange(views) * 100 / views).astype(int) for views in VIEWS],
        "ℓ2 design": [design(views, regularizer="tikhonov").indices for views in VIEWS],
        "TV design": [one.indices for one in by_tv],
    }
    table("No noise", designs, None)
    table("SNR 15 dB", designs, ted.GaussianNoise(15))

    runs = {power: by_tv[1] if power == 6 else design(20, accuracy=math.exp(power)) for power in (4, 6, 8)}
    header("First accuracy, K = 20", "First loss", "Last loss", "Last ε", "Solver iterations", "MSE after rounding")
    for power, run in runs.items():
        row(f"e^{power}", run.losses[0], run.losses[-1], run.accuracies[-1], run.work[-1], run.mse)
    if GIVEN.figure:
        draw(runs, GIVEN.figure)


if __name__ == "__main__":
    if GIVEN.audit:
        audit()
    else:
        experiment()
