"""Designs and priors for a part that is known, and sits otherwise than it was drawn."""

import numpy as np
import pytest

import napari_tomoed as ted

NOISE = ted.GaussianNoise(30)


@pytest.fixture(scope="module")
def design(finned, cone):
    return ted.design_angles(finned, cone(36, detector_shape=(20, 72)), 5, NOISE, effort=0.02)


def scanned(part, design, pose):
    geometry = design.geometry.changed(angles=design.angles_for(pose))
    return ted.Scan(ted.simulate(part, geometry, NOISE, pose=pose, seed=3).data, geometry)


@pytest.mark.parametrize("pose", [ted.Pose(31, shift=(1, 2, -2)), ted.Pose(-77, (1, 180))])
def test_turned_angles_keep_a_designs_error_on_the_parts_own_grid(finned, design, pose):
    result = design.reconstruct(scanned(finned, design, pose), pose=pose, reference=finned)
    assert result.volume.grid == finned.grid
    assert np.mean((result.volume.data - finned.data) ** 2) == pytest.approx(result.quality.mse, rel=1e-3)
    assert result.quality.mse < 2 * design.mse


def test_a_turned_scan_is_accepted_without_its_pose(finned, design):
    pose = ted.Pose(90)
    result = design.reconstruct(scanned(finned, design, pose), reference=ted.posed(finned, pose))
    assert result.quality.mse < 1.5 * design.mse


def test_a_part_on_its_side_is_refused(design):
    with pytest.raises(ValueError, match="another face"):
        design.angles_for(ted.Pose(tilt=90))


def test_a_nominal_prior_lowers_the_error_and_keeps_a_flaw(finned, cone):
    pore = ted.Pore((0, -10, 3), 5)
    flawed = ted.with_flaws(finned, pore)
    scan = ted.simulate(flawed, cone(7), NOISE, refine=2)
    plain, near = (ted.reconstruct(scan, method, reference=flawed) for method in ("tv", ted.Nominal(finned.data > 0)))
    assert near.quality.mse < plain.quality.mse / 5
    removed = finned.data - flawed.data
    assert np.vdot(finned.data - near.volume.data, removed) > 0.5 * np.vdot(removed, removed)


def test_a_design_takes_a_nominal_prior_through_its_binned_search(cone):
    z, y, x = ted.Grid((16, 48, 48)).coordinates()
    part = ted.Volume(0.04 * ((abs(x) < 20) & (abs(y) < 12) & (abs(z) < 6)))
    flawed = ted.with_flaws(part, ted.Crack((0, 0, 0), 10, 2, (0, 0, 1)))
    design = ted.design_angles(flawed, cone(12), 3, NOISE, regularizer=ted.Nominal(part), effort=0.02)
    assert design.mse < 0.5 * np.mean((part.data - flawed.data) ** 2)


def test_a_measured_design_is_judged_on_exposures_that_the_search_never_met(finned, cone):
    """The first turn of the scan is quiet and the second noisy."""
    angles, loud = np.arange(4) * 40.0, ted.GaussianNoise(10)
    first, second = (ted.simulate(finned, cone(angles=angles), noise) for noise in (NOISE, loud))
    both = ted.Scan(np.r_[first.data, second.data], cone(angles=np.r_[angles, angles + 360]))
    design, on_second = (ted.design_angles((finned, scan), views=4) for scan in (both, second))
    assert design.indices.tolist() == [0, 1, 2, 3]
    assert design.mse == pytest.approx(on_second.mse, rel=0.01)


def test_a_design_does_not_meet_its_own_model(finned, cone):
    geometry = cone(8)
    design = ted.design_angles(finned, geometry, 8)
    own, finer = (ted.simulate(finned, geometry, refine=refine) for refine in (1, 2))
    on_own, on_finer = (design.reconstruct(scan, alpha=design.alpha, reference=finned) for scan in (own, finer))
    assert abs(design.mse - on_finer.quality.mse) < abs(design.mse - on_own.quality.mse)
