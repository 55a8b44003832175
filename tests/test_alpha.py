"""The choice of α where the rays disagree by more than their noise. The truth is the full scan's FDK."""

import numpy as np
import pytest

import napari_tomoed as ted


@pytest.fixture(scope="module")
def full(data, casting):
    disc = ted.read(data / "fips-mat/htc2022/htc2022_06b_full.mat").select(slice(0, 720, 2)).binned(5)
    return {"casting": casting, "disc": disc, "tooth": ted.read(data / "dxchange/tooth/tooth.h5").binned(5)}


def least_error(scan, truth):
    """Over six orders of magnitude."""
    alphas = np.geomspace(1e-4, 1e2, 16) * truth.data.max() * truth.grid.voxel_size[1] ** 2 * 1e2
    sweep = ted.sweep_alpha(scan, alphas=alphas, reference=truth, iterations=200, tolerance=0.02)
    assert 0 < sweep.mse.argmin() < 15
    return sweep.mse.min()


@pytest.mark.parametrize("views", [10, 30])
@pytest.mark.parametrize("name", ["casting", "disc", "tooth"])
def test_the_default_is_nearly_the_best_on_measured_scans(full, name, views):
    truth, scan = ted.reconstruct(full[name], "fdk").volume, full[name].select(np.arange(views) * 180 // views)
    default, best = (ted.reconstruct(scan, alpha=rule, reference=truth).quality.mse for rule in ("auto", "best"))
    least = least_error(scan, truth)
    assert default < 1.5 * least
    assert best < 1.1 * least


@pytest.mark.slow
def test_the_gain_claimed_on_a_casting_holds(casting):
    design, truth = ted.design_angles(casting, views=10, effort=0.05), ted.reconstruct(casting, "fdk").volume
    ours, theirs = (least_error(casting.select(one.indices), truth) for one in (design, design.equidistant))
    assert design.gain == pytest.approx(theirs / ours, rel=0.3)
    result = design.reconstruct(casting, reference=truth)
    assert result.quality.mse < min(1.5 * ours, 0.03 * np.mean(truth.data**2))
    assert result.residual.explained


@pytest.fixture(scope="module")
def hardened(finned, cone):
    paths = 4 * ted.simulate(finned, geometry := cone(120, detector_shape=(8, 64)), refine=2).data
    counts = np.random.default_rng(0).poisson(1e6 * (0.6 * np.exp(-2 * paths) + 0.4 * np.exp(-paths / 2)))
    return ted.Scan(-np.log(counts / 1e6), geometry, finned.grid)


def test_the_default_is_nearly_the_best_in_a_hard_beam(hardened):
    truth, scan = ted.reconstruct(hardened, "fdk").volume, hardened.select(slice(0, 60, 5))
    assert ted.reconstruct(scan, reference=truth).quality.mse < 1.5 * least_error(scan, truth)


def test_counting_noise_is_not_taken_for_edges_that_do_not_fit(cone):
    _, y, x = ted.Grid((1, 48, 48)).coordinates()
    part = ted.Volume(0.08 * (np.hypot(x, y) < 21) * (np.hypot(x % 9 - 4, y % 9 - 4) > 2) * np.ones((6, 1, 1)))
    scan = ted.simulate(part, cone(80, detector_shape=(8, 64)), ted.PoissonNoise(2e3))
    assert ted.reconstruct(scan, reference=part).quality.mse < 1.3 * least_error(scan, part)


def test_a_discrepancy_that_cannot_be_met_is_said_and_does_no_harm(hardened):
    scan = hardened.select(slice(0, 60, 5))
    result = ted.reconstruct(scan, alpha="discrepancy")
    assert result.stopped == "discrepancy not met"
    assert result.alpha == ted.reconstruct(scan).alpha
