"""A design remembers what it was made for, and all its figures agree."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import ball

import napari_tomoed as ted
from napari_tomoed.design import poses
from napari_tomoed.design.evidence.pores import Pores
from napari_tomoed.reconstruction import losses

NOISE, QUICK = ted.GaussianNoise(25), {"effort": 0.02}
STORED = Path(__file__).parent / "stored"


def fins(turn=0):
    """Drawn on finer voxels, so that no pose lies on the grid better than another."""
    _, y, x = ted.Grid((1, 176, 176), 0.25).coordinates()
    plane = (x + 1j * y) * np.exp(-1j * np.deg2rad(turn))
    solid = ((plane.real % 5 < 2) & (abs(plane.imag) < 14) | (abs(plane.imag + 10) < 3)) & (abs(plane.real) < 14)
    return ted.Volume(0.05 * solid, (1, 0.25, 0.25)).binned((1, 4, 4))


FINS = fins()
SCANNER = ted.scanner_for(FINS.grid, 24)
TIPS = np.broadcast_to(FINS.grid.coordinates()[1] > 5, FINS.grid.shape)


def rescored(score, part, noise=NOISE, scanner=SCANNER, region=None, **options):
    scan = ted.simulate(part, scanner, noise, seed=99).select(score.indices)
    volume = ted.reconstruct(scan, alpha=score.alpha, **options).volume
    return np.average((volume.data - part.data) ** 2, weights=region)


def first_gain(text):
    return float(re.search(r"([\d.]+) times lower", text)[1])


@pytest.fixture(scope="module")
def design():
    return ted.design_angles(FINS.noted("drawn"), SCANNER, 4, NOISE, region=TIPS, seed=2, **QUICK)


@pytest.fixture(scope="module")
def reopened(design, tmp_path_factory):
    return ted.read_design(ted.write(design, tmp_path_factory.mktemp("design") / "d.json"))


def test_the_study_is_kept_whole(design, reopened):
    study = reopened.study
    assert (study.noise, study.recipe, study.search) == (NOISE, design.recipe, design.study.search)
    assert np.array_equal(study.region.data, TIPS)
    assert np.array_equal(study.parts[0].truth.data, FINS.data)
    assert study.parts[0].contrast == pytest.approx(0.05)
    assert abs(datetime.now(UTC) - study.date).total_seconds() < 3600
    assert re.search(r"(?s)1 × 44 × 44.*drawn.*25 dB.*748 voxels.*napari-tomoed \d+\.\d+", repr(study))
    assert (repr(study), repr(reopened)) == (repr(design.study), repr(design))
    assert reopened.score.conditions == design.score.conditions


def test_one_report_has_one_gain(design, reopened, tmp_path):
    expected = rescored(design.equidistant, FINS, region=TIPS) / rescored(design, FINS, region=TIPS)
    assert design.gain == pytest.approx(expected, rel=0.3)
    assert design.gain > 1.5
    comparison, verdict = ted.compare(reopened), ted.verdict(reopened, FINS)
    assert comparison.gain == verdict.gain()[0] == design.gain
    assert (verdict.rows[0].mse, verdict.rows[0].alpha) == (design.mse, design.alpha)
    shown = comparison.results["designed"].volume.data
    assert np.average((shown - FINS.data) ** 2, weights=TIPS) == pytest.approx(design.mse, rel=0.4)  # one draw of four
    page = ted.save_report(tmp_path / "r.html", reopened, comparison, verdict).read_text("utf-8")
    assert [first_gain(section) for section in page.split("<h2>")[1:]] == [round(design.gain, 1)] * 3
    assert "SNR of 25 dB" in page


def test_working_the_figures_out_again_gives_the_same(design):
    forgetful = replace(design, study=replace(design.study, noise=None))
    assert ted.compare(forgetful, noise=NOISE).scores[0].mse == pytest.approx(design.mse, rel=1e-4)


def test_what_is_given_replaces_the_studys_own(design):
    fresh, loud, whole = (
        ted.compare(design, **change).scores[0]
        for change in ({"seed": 1}, {"noise": ted.GaussianNoise(10)}, {"region": None})
    )
    assert 1e-3 < abs(fresh.mse / design.mse - 1) < 0.4
    assert loud.mse == pytest.approx(rescored(loud, FINS, ted.GaussianNoise(10), region=TIPS), rel=0.3)
    assert whole.mse == pytest.approx(rescored(whole, FINS), rel=0.3)
    denser = ted.compare(design, ted.Volume(3 * FINS.data)).scores[0]
    assert (denser.mse, denser.alpha) == pytest.approx((9 * design.mse, 3 * design.alpha), rel=0.02)


def test_changing_a_part_afterwards_leaves_the_study_alone():
    part = ted.Volume(FINS.data.copy())
    design = ted.design_angles(part, SCANNER, 24, NOISE)
    part.data[...] = 0
    assert np.array_equal(ted.compare(design).truth.data, FINS.data)


def test_a_large_part_is_described_and_must_be_passed_again(design, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_tomoed.io.studies._ROOM", 0.5)
    reopened = ted.read_design(ted.write(design, tmp_path / "d.json"))
    with pytest.raises(ValueError, match=r"pass it again: .*drawn"):
        ted.verdict(reopened)
    assert ted.compare(reopened, FINS).gain == design.gain


def test_every_part_counts_whatever_their_order():
    parts = [FINS, fins(50)]
    one, other = (ted.design_angles(order, SCANNER, 4, NOISE, batch=1, effort=0.01) for order in (parts, parts[::-1]))
    assert one.indices.tolist() == other.indices.tolist()
    assert one.mse == pytest.approx(other.mse, rel=1e-3)
    assert one.mse == pytest.approx(np.mean([rescored(one, part) for part in parts]), rel=0.3)
    along = np.abs(np.sin(np.deg2rad(one.angles[:, None] - (0, 50)))).min(axis=0)
    assert along.max() < np.sin(np.deg2rad(11))  # a view looks along each part's fins


@pytest.mark.slow
def test_the_gain_within_a_wide_tolerance_holds_at_other_turns():
    scanner = ted.scanner_for(FINS.grid, 36, arc=180)
    design = ted.design_angles(FINS, scanner, 8, NOISE, turn=40, **QUICK)
    parts = [fins(turn) for turn in (-37, -31, -22, -18, -11, -3, 4, 7, 13, 22, 26, 33)]
    ours, theirs = (np.mean([rescored(one, p, scanner=scanner) for p in parts]) for one in (design, design.equidistant))
    assert design.gain == pytest.approx(theirs / ours, rel=0.3)
    assert design.mse == pytest.approx(ours, rel=0.3)


@pytest.mark.slow
def test_the_verdict_tests_the_designs_own_tolerance():
    design = ted.design_angles(FINS, ted.scanner_for(FINS.grid, 12), 4, NOISE, turn=10, effort=0.01)
    verdict = ted.verdict(design)
    assert (verdict.turn, verdict.rows[0].mse) == (10, design.mse)
    assert verdict.rows[0].misaligned_mse > 1.1 * design.mse
    assert "within ±10°" in verdict.conclusion


@given(turn=st.floats(0.1, 180), shift=st.floats(0, 5))
def test_testing_poses_lie_between_the_training_ones(design, turn, shift):
    study = replace(design.study, turn=turn, shift=shift)
    trained, tested = poses.training_poses(study), poses.testing_poses(study)
    turns = [pose.turn for pose in trained]
    assert (turns[0], turns[-1]) == (-turn, turn)
    assert sorted(np.searchsorted(turns, [pose.turn for pose in tested])) == list(range(1, len(turns)))
    assert max(np.linalg.norm(pose.shift) for pose in trained + tested) == pytest.approx(shift)


@pytest.mark.slow
def test_the_error_without_noise_is_converged(finned, cone):
    scanner = cone(24, detector_shape=(10, 64))
    design = ted.design_angles(finned, scanner, 6, refine=1, effort=0.01)
    assert design.mse == pytest.approx(rescored(design, finned, None, scanner, iterations=6000), rel=0.2)


def test_the_data_term_follows_the_noise(tmp_path):
    thick, photons = ted.Volume(5 * FINS.data), ted.PoissonNoise(3e3)
    design = ted.design_angles(thick, SCANNER, 8, photons, **QUICK)
    assert design.recipe.fidelity == "weighted"
    scan = ted.read(ted.write(ted.simulate(thick, SCANNER, photons), tmp_path / "scan.tif"))
    default, weighted, gaussian = (
        ted.reconstruct(scan, reference=thick, **choice).quality.mse
        for choice in ({}, {"fidelity": "weighted"}, {"fidelity": "gaussian"})
    )
    assert default == weighted < gaussian / 1.5
    assert "gaussian data" in ted.reconstruct(scan, "sirt", iterations=2).volume.notes[-1]


def test_pores_have_their_size_in_mm():
    part = ted.Volume(np.ones((30, 60, 60)), (1, 0.5, 0.5))
    pores = Pores(part, None, (6, 3))
    assert (1 - pores.part.data).sum() * 0.25 == pytest.approx(np.pi / 6 * (6**3 + 3**3), rel=0.06)
    assert pores.contrasts(part, ted.Volume(0.7 * part.data + 0.3 * pores.part.data)) == pytest.approx((0.3, 0.3))


@pytest.mark.slow
def test_the_verdict_tells_large_pores_from_small_ones():
    disc = ted.Volume(0.05 * ball(FINS.grid, 17))
    verdict = ted.verdict(ted.design_angles(disc, SCANNER, 12, ted.GaussianNoise(28), effort=0.001), pores=[8, 1])
    for large, small in (row.pore_contrasts for row in verdict.rows):
        assert 0.75 < large < 1
        assert small < 0.3
    assert re.search(r"pore of 8 mm .* stays visible; the rivals keep .* pore of 1 mm .* missed", verdict.conclusion)


def test_the_floor_of_a_measured_scan_is_its_references_error(monkeypatch):
    monkeypatch.setattr("napari_tomoed.design.inputs._AFFORDABLE", 0)  # FDK, as for a large scan
    scan = ted.simulate(FINS, ted.scanner_for(FINS.grid, 120), ted.GaussianNoise(6))
    curve = ted.views_needed(ted.Scan(scan.data, scan.geometry, FINS.grid), views=[30], effort=0.001)
    assert curve.floor == pytest.approx(ted.quality(curve.designs[30].study.parts[0].truth, FINS).mse, rel=0.25)
    assert "From 30 views on" in curve.conclusion


def test_a_new_loss_needs_only_its_class_and_its_name(monkeypatch):
    class Quartic(losses.Loss):
        lipschitz = 1.0

        def value(self, x):
            return ((x - self.truth) ** 4 * self.weights).sum()

        def gradient(self, x):
            return 4 * (x - self.truth) ** 3 * self.weights

    monkeypatch.setitem(losses.LOSSES, "quartic", Quartic)
    design = ted.design_angles(FINS, SCANNER, 4, NOISE, loss="quartic", **QUICK)
    shown = ted.compare(design).results["designed"].volume.data
    assert design.mse == pytest.approx(np.mean((shown - FINS.data) ** 4), rel=0.6)
    assert {0, 180} & set(design.angles)


def test_a_design_of_format_version_1_opens_whole(tmp_path):
    old, design = json.loads((STORED / "design-v1.json").read_text()), ted.read_design(STORED / "design-v1.json")
    new = json.loads(ted.write(design, tmp_path / "d.json").read_text())
    assert new["equidistant"].items() >= old.pop("equidistant").items()
    assert new.items() >= (old | {"version": 2}).items()
    assert ted.write(design, tmp_path / "d.csv").read_text() == (STORED / "design-v1.csv").read_text()
    assert sorted(design.angles) == ted.read_angles(STORED / "design-v1.csv").tolist()
    assert "not recorded" in repr(ted.read_design(tmp_path / "d.json").study)

    part = ted.Volume(0.05 * ball(design.grid, 8))
    for arguments, cause in [((), "does not know its parts"), ((part,), "pass noise")]:
        with pytest.raises(ValueError, match=cause):
            ted.compare(design, *arguments)
    result = design.reconstruct(ted.simulate(part, design.geometry, NOISE), reference=part)
    assert result.quality.mse == pytest.approx(ted.compare(design, part, NOISE).scores[0].mse, rel=0.3)


def test_version_1_keeps_the_strength_of_tv_on_a_thin_slice(tmp_path):
    """Its differences were scaled by the slice's thickness over the voxels' width."""
    old = json.loads((STORED / "design-v1.json").read_text())
    old["grid"]["voxel_size"] = [0.25, 1, 1]
    (tmp_path / "d.json").write_text(json.dumps(old))
    design = ted.read_design(tmp_path / "d.json")
    assert design.alpha == design.equidistant.alpha == 0.25 * old["alpha"]


def test_a_design_of_format_version_2_opens_whole(tmp_path):
    design = ted.read_design(STORED / "design-v2.json")
    assert [part.kind for part in design.study.parts] == ["simulated", "measured"]
    assert (design.study.noise, design.study.turn, design.study.shift) == (ted.PoissonNoise(1e4), 1, 0.5)
    assert design.study.parts[0].truth.data.max() == design.study.parts[0].contrast
    again = ted.read_design(ted.write(design, tmp_path / "d.json"))
    assert (repr(again), repr(again.study)) == (repr(design), repr(design.study))
    assert ted.compare(design, seed=1).scores[0].mse == pytest.approx(design.mse, rel=0.3)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "d.json").write_text(json.dumps(json.loads((STORED / "design-v2.json").read_text()) | {"version": 3}))
    with pytest.raises(ValueError, match="version 3"):
        ted.read_design(tmp_path / "d.json")
