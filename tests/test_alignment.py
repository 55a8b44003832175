"""The check of axis, direction and roll, and what "keep" keeps."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from truth import chords

import napari_tomoed as ted
from napari_tomoed.geometry.trajectory import Trajectory, from_vectors
from napari_tomoed.plugin.layer_data import as_layer_data
from napari_tomoed.preprocessing import alignment
from napari_tomoed.preprocessing.estimate import Estimate

SURVEY = runpy.run_path(str(Path(__file__).parent.parent / "benchmarks/alignment.py"))
BALLS = [(7, (12, 6, 8)), (5, (0, -12, 4)), (8, (-11, 3, -7)), (4, (1, 9, -12))]
STATED = ted.ConeBeam(
    source_origin=100, source_detector=200, detector_shape=(48, 48), pixel_size=2, angles=np.arange(48) * 7.5
)
WRONG = replace(STATED, axis_offset=2.0, detector_roll=3.0, angles=-STATED.angles)


def images(geometry, balls=BALLS):
    noise = np.random.default_rng(0).normal(0, 0.005, geometry.shape)
    return (0.04 * sum(chords(geometry, *ball, samples=2) for ball in balls) + noise).astype(np.float32)


def said(scan):
    return " ".join(scan.notes)


def tally(cases):
    outcomes = [SURVEY["outcome"](*case) for case in cases]
    return {name: sum(one[name] for one in outcomes) for name in outcomes[0]}


def random_cases(fault, count):
    return (SURVEY["random_case"](fault, (11, number)) for number in range(count))


def test_correct_scans_stay_as_they_are_and_most_are_confirmed():
    counts = tally(random_cases("correct", 80))
    assert counts["unchanged"] == 80
    assert counts["axis said to be confirmed"] > 45
    assert not counts["said to fit no geometry"]


def test_a_few_views_of_a_measured_scan_keep_its_geometry(data):
    counts = tally(SURVEY["measured_cases"](40, 11))
    assert counts["unchanged"] == 40
    assert not counts["said to fit no geometry"]


@pytest.mark.parametrize(
    ("fault", "mended", "least"), [("offset", "axis within 0.3 px", 22), ("reversed", "direction right", 15)]
)
def test_most_faults_are_mended_and_no_wrong_axis_is_confirmed(fault, mended, least):
    counts = tally(random_cases(fault, 30))
    assert counts[mended] >= least
    assert not counts["axis said to be confirmed, and over 1 px off"]


@pytest.mark.parametrize("seed", [(103, 848), (106, 355), (106, 617), (105, 239), (201, 58), (201, 888), (201, 909)])
def test_a_match_of_the_wrong_details_or_a_slight_lead_changes_nothing(seed):
    assert SURVEY["outcome"](*SURVEY["random_case"]("correct", seed))["unchanged"]


@given(st.floats(2, 5), st.sampled_from([-1, 1]), st.floats(0, 360))
@settings(max_examples=10, deadline=None)
def test_the_centres_of_mass_give_the_axis_without_opposite_rays(offset, sign, start):
    stated = ted.ParallelBeam(detector_shape=(48, 64), pixel_size=1, angles=start + np.linspace(0, 125, 20))
    true = replace(stated, axis_offset=sign * offset)
    values = images(true)
    assert ted.prepare(ted.Scan(values, stated)).geometry.axis_column == pytest.approx(true.axis_column, abs=0.2)
    assert ted.prepare(ted.Scan(values, true)).geometry == true


def test_the_centres_of_a_part_wider_than_the_detector_are_not_trusted():
    true = ted.ParallelBeam(detector_shape=(4, 48), pixel_size=1, angles=np.linspace(0, 125, 20), axis_offset=6)
    scan = ted.prepare(ted.Scan(images(true, [(22, (0, 0, 0))]), true))
    assert scan.geometry == true
    assert "could not be checked" in said(scan)


def test_the_axis_of_the_tooth_is_found_from_part_of_its_half_turn(data):
    full = ted.read(data / "dxchange/tooth").select(slice(0, 150, 8))
    stated = full.geometry.with_axis_at(full.geometry.axis_column + 4)
    found = ted.prepare(ted.Scan(full.data, stated)).geometry
    assert found.axis_column == pytest.approx(full.geometry.axis_column, abs=0.3)


def test_witnesses_that_disagree_are_less_sure_than_either():
    assert Estimate(3, 1).joined(Estimate(3, 1)) == pytest.approx((3, 0.5**0.5))
    assert Estimate(3, 1).joined(Estimate()) == (3, 1)
    assert not Estimate(3, 1).joined(Estimate(0, 1)).exceeds(0)


@pytest.mark.parametrize("roll", [4, -4, 1.5, -1])
@pytest.mark.parametrize("beam", ["cone", "parallel"])
def test_an_unstated_roll_is_found(beam, roll):
    parallel = ted.ParallelBeam(detector_shape=(48, 48), pixel_size=1, angles=np.arange(90) * 2)
    stated = replace(STATED, angles=np.arange(72) * 5, source_origin=300, source_detector=600)
    stated = stated if beam == "cone" else parallel
    found = ted.prepare(ted.Scan(images(replace(stated, detector_roll=roll, axis_offset=1.5)), stated)).geometry
    assert (found.detector_roll, found.axis_offset) == pytest.approx((roll, 1.5), abs=0.2)


@pytest.mark.parametrize(
    "changes",
    [
        {"detector_roll": 7},
        {"detector_roll": 180},
        {"detector_offset": (6, 28)},
        {"detector_offset": (-9, 3), "axis_offset": -4, "detector_roll": -5},
        {"angles": np.arange(48) * 137.5 + 700},
    ],
)
def test_an_unusual_geometry_is_confirmed_if_right_and_mended_if_not(changes):
    true = replace(STATED, **changes)
    values = images(true)
    right, wrong = (ted.prepare(ted.Scan(values, one)) for one in (true, true.with_axis_at(true.axis_column + 3)))
    assert right.geometry == true
    assert "confirm the axis" in said(right)
    assert wrong.geometry.axis_column == pytest.approx(true.axis_column, abs=0.2)


def trajectory(geometry, rise=0.0):
    """With a detector that wobbles, and climbs with the source by `rise` a view."""
    vectors, views = geometry.vectors(), np.arange(len(geometry.angles))[:, None]
    climb = (views - views.mean()) * rise * np.array([1, 0, 0])
    centre = vectors.centre + climb + np.sin(views) * vectors.column
    return from_vectors(vectors.source + climb, centre, vectors.row, vectors.column, geometry.detector_shape)


def test_a_measured_trajectory_is_mended_ray_by_ray():
    true = trajectory(replace(STATED, detector_roll=4, detector_offset=(0, 5)))
    part = [(False, np.array(centre, float), np.full(3, radius), np.eye(3), 1) for radius, centre in BALLS]
    found = ted.prepare(ted.Scan(SURVEY["chords"](true, part), trajectory(STATED))).geometry
    assert isinstance(found, Trajectory)
    assert found.detector_roll == pytest.approx(4, abs=0.3)
    points = np.array([centre for _, centre in BALLS], float)
    np.testing.assert_allclose(found.vectors().project(points)[:2], true.vectors().project(points)[:2], atol=0.25)


def test_a_helix_is_not_checked():
    scan = ted.prepare(ted.Scan(images(STATED), helix := trajectory(STATED, rise=0.5)))
    assert scan.geometry == helix
    assert "could not be checked" in said(scan)


def test_a_round_part_tells_the_axis_but_not_the_direction():
    scan = ted.prepare(ted.Scan(images(STATED.reversed(), [(15, (0, 0, 0))]), STATED))
    assert scan.geometry == STATED
    assert "confirm the axis" in said(scan)
    assert "direction of rotation could not be checked" in said(scan)


@pytest.mark.parametrize("balls", [BALLS, [(18, (0, 0, 0)), (4, (2, 3, 7))]], ids=["uneven", "nearly round"])
def test_transposed_images_are_named(balls):
    scan = ted.prepare(ted.Scan(images(STATED, balls).transpose(0, 2, 1), STATED))
    assert scan.geometry == STATED
    assert "seem to be transposed" in said(scan)
    assert "confirm" not in said(scan)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", ["zeros", "ones", "noise", "shuffled"])
def test_images_that_show_no_axis_confirm_none(values):
    rng, shape = np.random.default_rng(0), STATED.shape
    stacks = {"zeros": np.zeros(shape), "ones": np.ones(shape), "noise": rng.normal(size=shape)}
    scan = ted.prepare(ted.Scan(stacks.get(values, rng.permutation(images(STATED))), STATED))
    assert scan.geometry == STATED
    assert "confirm" not in said(scan)


@pytest.fixture(scope="module")
def misstated():
    return images(WRONG)


@pytest.fixture(params=["small", "large"])
def opened(request, monkeypatch, misstated):
    """Checked on opening if small, and with the check still to come if large."""
    if request.param == "large":
        monkeypatch.setattr("napari_tomoed.io.raw._ALIGNED_ON_OPENING", 0)
    return ted.import_scan(misstated, STATED, values="line integrals")


def as_layer(scan):
    from napari.layers import Layer

    return Layer.create(*as_layer_data(scan)[0])


def test_axis_direction_and_roll_are_mended_together_and_once(opened, monkeypatch):
    found = opened.settled().geometry
    assert (found.axis_offset, found.detector_roll) == pytest.approx((2, 3), abs=0.25)
    assert np.array_equal(found.angles, WRONG.angles)
    monkeypatch.setattr(alignment, "align", None)
    prepared = ted.prepare(ted.prepare(as_layer(opened)))
    assert prepared.geometry == found
    assert said(prepared).count("move the axis") == 1


@pytest.mark.parametrize("carrier", [lambda scan: scan, as_layer], ids=["scan", "layer"])
def test_keep_keeps(opened, carrier):
    kept = ted.prepare(carrier(opened), centre="keep").settled()
    assert kept.geometry == STATED
    assert not any(word in said(kept) for word in ("move", "negated", "change"))


@pytest.fixture(scope="module")
def small(misstated):
    return ted.import_scan(misstated, STATED, values="line integrals")


@given(st.integers(1, 5), st.integers(0, 20), st.integers(1, 3))
def test_keep_keeps_after_reshaping(small, step, first, binning):
    def reshaped(one):
        return one.select(slice(None, None, step)).cropped(slice(3, 40), slice(first, None)).binned(binning, binning)

    assert reshaped(small).geometry != reshaped(STATED)
    assert ted.prepare(reshaped(small), centre="keep").geometry == reshaped(STATED)


@pytest.mark.parametrize("choice", [{}, {"centre": 20.0}, {"flip": True}, {"centre": "keep", "flip": True}])
def test_what_the_user_chose_counts_as_stated(opened, choice):
    chosen = ted.prepare(opened, **choice)
    assert chosen.geometry != STATED
    assert ted.prepare(chosen, centre="keep").geometry == chosen.geometry


def test_a_number_is_the_axis(opened):
    assert ted.prepare(opened, centre=20.25).settled().geometry.axis_column == pytest.approx(20.25)


def test_a_geometry_put_into_a_layer_counts_as_stated(small):
    layer = as_layer(small)
    layer.metadata["geometry"] = own = replace(STATED, source_origin=120)
    assert ted.prepare(layer, centre="keep").geometry == own


def test_the_widget_shows_the_finding_and_goes_on_keeping(make_napari_viewer, qtbot, small):
    from napari_tomoed.plugin.widgets.prepare import PreparePanel

    viewer = make_napari_viewer()
    (first,) = ted.show(small, viewer)
    panel = PreparePanel(viewer)
    qtbot.addWidget(panel.native)
    assert "move the axis" in panel.status.value
    panel.centre.value = "keep"
    for _ in range(2):
        panel.run.native.click()
        qtbot.waitUntil(lambda: not panel.job, timeout=60_000)
        assert panel.result.geometry == STATED
        assert "kept as stated" in panel.outcome.value
    panel.scan.value = first
    assert panel.centre.value == "auto"
