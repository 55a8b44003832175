"""Designs that choose how the part stands."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_tomoed as ted
from napari_tomoed.design.fixture import Fixture, described, fixture_for, split
from napari_tomoed.design.mounting import best_mounted
from napari_tomoed.design.search.coarsening import COARSE, levels
from napari_tomoed.design.standing import standing
from napari_tomoed.design.training import Pair, scanned
from napari_tomoed.progress import finish
from napari_tomoed.report.pages import page

NOISE = ted.GaussianNoise(30)
Y_UP, X_UP = ted.Pose(tilt=90), ted.Pose(tilt=(-90, 0))


@pytest.fixture(scope="module")
def plate():
    """Flat, drilled and off the centre. It is asymmetric, so that no wrong turn goes unseen."""
    z, y, x = ted.Grid((6, 24, 28)).coordinates()
    holes = np.random.default_rng(0).uniform(-9, 9, (14, 2))
    solid = (abs(z) < 2) & (abs(y) < 10) & (abs(x) < 12) & ~((z > 0) & (x > 6))
    for v, u in holes:
        solid &= np.hypot(y - v, x - u) > 1.6
    return ted.Volume(0.05 * solid, offset=(1, 2, -1))


@pytest.fixture(scope="module")
def scanner(cone):
    return cone(16, detector_shape=(48, 52))


@pytest.fixture(scope="module")
def design(plate, scanner):
    return ted.design_angles(plate, scanner, 4, NOISE, mounting="best", effort=0.005)


def scan_of(part, design, pose, angles):
    geometry = design.geometry.changed(angles=angles)
    return ted.Scan(ted.simulate(part, geometry, NOISE, pose=pose, seed=5, refine=2).data, geometry)


def error(volume, truth):
    assert volume.grid.matches(truth.grid)
    return np.mean((volume.data - truth.data) ** 2)


def test_the_chosen_mounting_beats_the_drawn_one_on_a_fresh_scan(plate, design):
    drawn = design.mountings[0]
    assert drawn.pose == ted.Pose()
    assert not drawn.rough
    result = design.reconstruct(scan_of(plate, design, design.pose, design.angles), pose=design.pose)
    assert error(result.volume, plate) == pytest.approx(design.mse, rel=0.4)
    assert error(result.volume, plate) < drawn.cost / 2


def test_without_a_pose_the_volume_shows_the_part_as_it_stood(plate, design):
    result = design.reconstruct(scan_of(plate, design, design.pose, design.angles))
    assert error(result.volume, ted.posed(plate, design.pose)) < 1.4 * design.mse


def test_angles_follow_a_mounted_part_that_is_turned(plate, design):
    assert design.angles_for(design.pose) == pytest.approx(design.angles)
    pose = ted.Pose(31, shift=(1, 2, 0)) @ design.pose
    result = design.reconstruct(scan_of(plate, design, pose, design.angles_for(pose)), pose=pose, reference=plate)
    assert result.quality.mse == pytest.approx(error(result.volume, plate), rel=1e-3)
    assert result.quality.mse < 2 * design.mse
    with pytest.raises(ValueError, match=r"stand it \+[xy] up"):
        design.angles_for(ted.Pose())


def test_a_saved_design_keeps_its_mounting_and_its_evidence_shows_it(plate, design, tmp_path):
    saved = ted.read_design(ted.write(design, tmp_path / "design.json"))
    assert (saved.pose, saved.mountings) == (design.pose, design.mountings)
    comparison = ted.compare(saved)
    assert error(comparison.results["designed"].volume, plate) == pytest.approx(design.mse, rel=0.3)
    text = page(saved, comparison, title="")
    assert f"stand the part {described(design.pose)}" in text
    assert "Instead as drawn: error" in text


def test_a_verdict_tests_all_parts_in_the_mounting(plate, scanner):
    design = ted.design_angles(plate, scanner.select([0, 4]), 2, ted.GaussianNoise(20), mounting=X_UP)
    ours = ted.verdict(design, unseen=[plate], turn=0, shift=0, pores=[2]).rows[0]
    assert (ours.unseen_mse, ours.misaligned_mse) == pytest.approx((design.mse,) * 2, rel=0.2)


def test_a_tilted_part_is_trained_on_the_scan_of_its_pose(plate, design):
    pose = ted.Pose(20, (8, 90), (1, 0, 2))
    stood = standing(replace(design.study, pose=pose, noise=None, geometry=design.geometry.select([1, 6])))
    ((pair,),) = finish(scanned(stood, [ted.Pose()], 0, lambda pair: pair))
    assert np.array_equal(np.sort(pair.truth.data, None), np.sort(plate.data, None))
    rows, _ = pose.seen_from_part(stood.geometry).vectors().shadow(plate.shifted(pose.shift_in_part).grid)
    expected = ted.simulate(plate, stood.geometry, pose=pose, refine=2).data[:, rows]
    assert np.linalg.norm(pair.scan.data - expected) < 0.05 * np.linalg.norm(expected)


def test_gaussian_noise_is_as_strong_in_every_mounting(design):
    def deviation(study):
        noisy, clean = (ted.simulate(study.parts[0].truth, study.geometry, noise) for noise in (study.noise, None))
        return np.std(noisy.data - clean.data)

    stood = standing(design.study)
    assert abs(stood.noise.snr_db - NOISE.snr_db) > 1
    assert deviation(stood) == pytest.approx(deviation(design.study), rel=0.02)


def test_a_prior_and_a_region_are_mounted_with_the_part(plate, scanner):
    flawed, pose = ted.with_flaws(plate, ted.Pore((1, 2, -9), 3)), ted.Pose(10, 90)
    options = {"regularizer": ted.Nominal(plate), "region": plate, "mounting": pose, "effort": 0.005}
    design = ted.design_angles(flawed, scanner.select([0, 3, 5]), 3, NOISE, **options)
    result = design.reconstruct(scan_of(flawed, design, pose, design.angles), pose=pose)
    inside = plate.data > 0
    assert np.mean((result.volume.data - flawed.data)[inside] ** 2) == pytest.approx(design.mse, rel=0.5)
    assert design.mse < np.mean((plate.data - flawed.data)[inside] ** 2)


def choice(design, fixture, estimates, costs):
    """With given figures in place of designs."""

    def estimate(study):
        yield from ()
        return estimates(study.pose)

    def designed(study):
        yield from ()
        return replace(design, study=study, score=replace(design.score, mse=costs(study.pose)))

    return finish(best_mounted(design.study, fixture, estimate, designed))


def test_a_misleading_estimate_never_displaces_the_drawn_part(design):
    fixture, drawn = Fixture((Y_UP, X_UP, ted.Pose())), lambda pose: pose == ted.Pose()
    assert (
        choice(design, fixture, lambda pose: 1 + 9 * drawn(pose), lambda pose: 1 + 0.05 * drawn(pose)).pose
        == ted.Pose()
    )


def test_tilts_start_from_the_best_side_and_keep_within_the_limit(design):
    def cost(pose):
        return 0.01 + np.linalg.norm(pose.rotation - (ted.Pose(tilt=(30, 0)) @ Y_UP).rotation)

    chosen = choice(design, fixture_for("best", (), 10, design.grid), cost, cost)
    assert described(chosen.pose) == "+y up, tilted 10° about y"
    assert described(Y_UP, fully=True) == "+y up, -z towards the detector"
    assert chosen.pose.matrix @ (*design.grid.offset, 1) == pytest.approx((*design.grid.offset, 1))


def test_a_side_that_leaves_the_detector_is_passed_over(design):
    low = replace(design, study=replace(design.study, geometry=design.geometry.cropped(np.s_[9:35], np.s_[:])))
    chosen = choice(low, fixture_for("best", (), 0, design.grid), lambda pose: 1, lambda pose: 1 + (pose == ted.Pose()))
    assert described(chosen.pose) == "+y up"
    assert str(chosen.mountings[2]) == "+x up: the part does not fit the detector"
    with pytest.raises(ValueError, match=r"no mounting will do. -x up: the part does not fit"):
        choice(low, fixture_for("best", ["-x"], 0, design.grid), lambda pose: 1, lambda pose: 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mounting": "flat"}, "mounting must be"),
        ({"mounting": []}, "mounting must be"),
        ({"mounting": "best", "up": ["w"]}, "up must be"),
        ({"up": ["x"]}, "needs mounting='best'"),
        ({"mounting": "best", "max_tilt": 60}, "limited to 45"),
    ],
)
def test_bad_choices_are_refused(plate, scanner, options, cause):
    with pytest.raises(ValueError, match=cause):
        ted.design_angles(plate, scanner, 4, **options)


def test_a_measured_scan_cannot_be_remounted(plate, scanner):
    with pytest.raises(ValueError, match="one mounting only"):
        ted.design_angles((plate, ted.simulate(plate, scanner)), views=4, mounting="best")


@given(st.tuples(*[st.floats(-180, 180)] * 6))
def test_any_pose_splits_into_an_exact_move_and_a_moderate_tilt(numbers):
    pose = ted.Pose(numbers[0], numbers[1:3], numbers[3:])
    move, rest = split(pose)
    assert (rest @ move).matrix == pytest.approx(pose.matrix, abs=1e-4)
    assert move.rotation == pytest.approx(move.rotation.round())
    assert rest.rotation[0, 0] >= 3**-0.5 - 1e-6


def test_binning_keeps_layers_that_lie_flat(scanner):
    z, y, x = ted.Grid((32, 40, 40), 0.5).coordinates()
    part = ted.Volume(0.05 * ((z % 2 < 1) & (abs(y) < 8) & (abs(x) < 8)), 0.5)
    (coarse,) = levels(Pair(part, ted.simulate(part, scanner)), "cpu", COARSE)
    assert coarse.truth.grid.size < part.grid.size / 3
    assert coarse.truth.data.max() == part.data.max()
