"""The default α's error over the best α's, for TV. Needs TOMOED_TEST_DATA.

python benchmarks/alpha.py [measured | unbinned | coarse | simulated | small | workload | hardened] …   the tables
python benchmarks/alpha.py fit     fits the constants of `reconstruction/validation.py` on the parts in FITTED
python benchmarks/alpha.py start   fits the constants of `predicted_alpha` on those parts
"""

import itertools
import sys

import measured
import numpy as np
import parts
from scipy import ndimage
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from workloads import cone, header, paper, row

import napari_tomoed as ted
from napari_tomoed.progress import finish
from napari_tomoed.reconstruction.alpha.prediction import predicted_alpha
from napari_tomoed.reconstruction.alpha.validation import Traits, cross_validate
from napari_tomoed.reconstruction.measurement import Measurement
from napari_tomoed.reconstruction.recipe import Recipe

FITTED = {"casting", "bar", "tooth", "ta", "04c", "05a", "07a", "lattice", "bone", "head", "heat sink"}
NOISES = {"20 dB": ted.GaussianNoise(20), "30 dB": ted.GaussianNoise(30), "40 dB": ted.GaussianNoise(40)}
NOISES["2000 photons"] = ted.PoissonNoise(2e3)
VIEWS = (10, 30, 100)


def from_full_scan(name, scan, designed=True):
    """Each case is a part's name, a label, a scan and the truth."""
    truth = ted.reconstruct(scan, "fdk").volume
    for views in VIEWS:
        yield name, "equidistant", scan.select(measured.evenly(scan, views)), truth
    for views in VIEWS if designed else ():
        yield name, "designed", scan.select(ted.design_angles((truth, scan), views=views, effort=0.01).indices), truth


def measured_cases(names=measured.NAMES, designed=True):
    for name in names:
        yield from from_full_scan(name, measured.load(name), designed)


def unbinned_cases():
    for name, binning in [("casting", 2), ("bar", 1), ("tooth", 1), ("06b", 1)]:
        yield from from_full_scan(name, measured.load(name, binning), designed=False)


def coarse_cases():
    for name, binning in [("tooth", 5), ("04c", 6), ("bar", 8), ("casting", 12)]:
        yield from from_full_scan(name, measured.load(name, binning), designed=False)


def small_cases():
    """Walls of one voxel, whose detail passes for noise."""
    for part, detector, pixel_size in [
        (ted.Volume(ted.shepp_logan(40, 0.1).data[14:26]), (16, 48), 1.9),
        (ted.Volume(ted.shepp_logan(48, 0.1).data[16:32]), (24, 64), 1.8),
    ]:
        for label, views in itertools.product(("20 dB", "30 dB", "40 dB"), VIEWS):
            scan = ted.simulate(part, cone(views, 150, detector, pixel_size), NOISES[label])
            yield "head", f"{label}, small", scan, part


def workload_cases(names=("cooler", "laminate", "foam")):
    """Workload P binned by 2, projected by the solver's own model."""
    for name, label, views in itertools.product(names, ("20 dB", "40 dB"), VIEWS):
        part = parts.load(name, 0.02).binned(2)
        yield name, label, ted.simulate(part, paper(views)[0].binned(2, 2), NOISES[label], seed=7), part


def slab(name):
    """On 1 mm voxels, to be reconstructed on 3 mm ones."""
    return ted.Volume(parts.load(name, 0.02).data[20:38, 1:223, 1:223])


def simulated_cases(names=parts.PARTS):
    for name, (label, noise), finer in itertools.product(names, NOISES.items(), (False, True)):
        fine = slab(name)
        for views in VIEWS:
            scan = ted.simulate(fine if finer else fine.binned(3), cone(views, 500, (10, 100), 5.4), noise, seed=views)
            yield name, label + ", finer voxels" * finer, ted.Scan(scan.data, scan.geometry), fine.binned(3)


def hardened(scan):
    """Three energies, blur and 2% scatter."""
    paths = scan.data * 3 / np.quantile(scan.data, 0.99)
    passed = 0.5 * np.exp(-2 * paths) + 0.3 * np.exp(-paths) + 0.2 * np.exp(-paths / 2)
    seen = 0.98 * ndimage.gaussian_filter(passed, (0, 0.5, 0.5)) + 0.02 * ndimage.gaussian_filter(passed, (0, 20, 20))
    return ted.Scan(-np.log(np.random.default_rng(0).poisson(1e5 * seen) / 1e5), scan.geometry)


def hardened_cases(names=("lattice", "bracket", "heat sink", "foam")):
    for name in names:
        scan = hardened(ted.simulate(slab(name), cone(200, 500, (10, 100), 5.4)))
        yield from from_full_scan(name, ted.Scan(scan.data, scan.geometry, slab(name).binned(3).grid), False)


def errors_around(alpha, scan, truth):
    """The error over the least one, as a function of log α, from a sweep over two and a half orders of magnitude."""
    sweep = ted.sweep_alpha(
        scan, alphas=alpha * 2.5 ** np.arange(-3, 4), reference=truth, iterations=200, tolerance=0.01
    )
    curve = CubicSpline(np.log(sweep.alphas), np.log(sweep.mse))
    logs = np.linspace(*np.log(sweep.alphas[[0, -1]]), 200)
    return logs, np.exp(curve(logs) - curve(logs).min()), np.exp(curve(logs).min())


def ratio(scan, truth):
    default = ted.reconstruct(scan, reference=truth)
    return max(1, default.quality.mse / errors_around(default.alpha, scan, truth)[2])


def table(cases):
    header("Part", "Scan", f"{', '.join(map(str, VIEWS))} views", "Fitted to")
    for (name, label), group in itertools.groupby(cases, lambda case: case[:2]):
        row(name, label, ", ".join(f"{ratio(*case[2:]):.2f}" for case in group), "yes" if name in FITTED else "no")


def problem_of(scan, truth):
    measurement = Measurement(scan, truth.grid, Recipe(backend="cpu"))
    return measurement, measurement.problem(predicted_alpha(measurement))


def fit():
    """Scans from the solver's own model may be 30% above the best error, and the others 50%."""
    real, made = sorted(FITTED & {*measured.NAMES}), sorted(FITTED & {*parts.PARTS})
    trials, allowed = [], []
    for name, label, scan, truth in itertools.chain(
        measured_cases(real), coarse_cases(), small_cases(), simulated_cases(made), hardened_cases(made[2:])
    ):
        allowed.append(0.3 if name in parts.PARTS and label.removesuffix(", small") in NOISES else 0.5)
        found = finish(cross_validate(*problem_of(scan, truth)))
        trials.append((found, *errors_around(found.corrected(), scan, truth)[:2]))

    def ratios(weights):
        return np.array([np.interp(np.log(found.corrected(weights)), *curve) for found, *curve in trials])

    none = np.zeros(len(Traits._fields))
    fitted = minimize(
        lambda weights: np.mean(((ratios(weights) - 1) / allowed) ** 3) + 1e-3 * weights @ weights,
        none,
        method="Powell",
    ).x
    header(*Traits._fields, "Mean ratio", "Worst ratio")
    for weights in (none, fitted):
        row(*weights.round(2), ratios(weights).mean(), ratios(weights).max())


def fit_start():
    """The best α over the predicted one is c · (√views · noise)^e; the constants hold if c ≈ 1 and e ≈ 0."""
    features, targets = [], []
    for _, label, scan, truth in simulated_cases(sorted(FITTED & {*parts.PARTS})):
        if "finer" not in label:
            measurement, problem = problem_of(scan, truth)
            logs, errors, _ = errors_around(problem.alpha, scan, truth)
            features.append(np.log(np.sqrt(len(scan.data)) * np.sqrt(measurement.noise_energy) / measurement.rms))
            targets.append(logs[errors < 1.05].mean() - np.log(problem.alpha))
    exponent, constant = np.polyfit(np.subtract(features, np.mean(features)), targets, 1)
    print(f"Multiply the factor by {np.exp(constant):.2f}, and add {exponent:+.2f} to the exponent")


if __name__ == "__main__":
    for word in sys.argv[1:] or ["measured", "simulated", "hardened"]:
        {"fit": fit, "start": fit_start}.get(word, lambda word=word: table(globals()[f"{word}_cases"]()))()
