"""Inspection of small parts, scanned on finer voxels than it gets, in a pose and with a beam that it is not told."""

import numpy as np
import pytest

import napari_tomoed as ted
from napari_tomoed.data import Mesh
from napari_tomoed.inspection.match import matched
from napari_tomoed.inspection.model import Model
from napari_tomoed.inspection.scoring import Chance, MatchedFilter, strength
from napari_tomoed.inspection.trust import Errors, Trust
from napari_tomoed.progress import finish

BEAM = ted.Beam(kv=160, filters={"Cu": 0.5}, blur=0.7, scatter=0.02)
POSE = ted.Pose(turn=137, tilt=(1, -2), shift=(1, -2, 1.5))
SOLID = ted.Grid((36, 72, 88), 0.5)
SLICE = ted.Grid((1, 200, 200), 0.25)


def box(grid, centre, half, thicker=0.0):
    """The depth below a box's surface."""
    depths = [size - abs(axis - at) for axis, at, size in zip(grid.coordinates(), centre, half, strict=True)]
    return np.minimum(np.minimum(depths[0], depths[1]), depths[2]) + thicker


def bracket(grid=SOLID, thicker=0.0, fin=1.3, lean=0.0):
    """A drilled block with a boss and a fin, which is 2 × `fin` thick, and whose tip is moved by `lean`."""
    _, y, x = grid.coordinates()
    block = np.minimum(box(grid, (0, -6, 0), (6.2, 8.3, 18.4)), np.hypot(y + 7, x - 10) - 3)
    blade = np.minimum(box(grid, (0, 8, 0), (6.2, 7, 30)), fin - abs(x + 9 - lean * (y - 2) / 13))
    depth = np.maximum(np.maximum(block, box(grid, (-2, 4, 13), (4.2, 4, 4))), blade if fin else -9) + thicker
    return ted.made_of(ted.Volume.on(grid, np.clip(0.5 + depth / grid.voxel_size[1], 0, 1)), "Al")


def scanned(part, views=8, photons=20_000, pose=POSE, rows=32, columns=64, seed=0, pixel=1.7):
    geometry = ted.ConeBeam(
        source_origin=300,
        source_detector=600,
        detector_shape=(rows, columns),
        pixel_size=pixel,
        angles=np.arange(views) * (180 if views < 50 else 360) / views,
    )
    scan = ted.simulate(part, geometry, ted.PoissonNoise(photons), beam=BEAM, pose=pose, seed=seed)
    return ted.Scan(scan.data, geometry)


def sliced(part, **settings):
    return scanned(
        part,
        **{"pose": ted.Pose(137, shift=(0, 1, -2)), "rows": 1, "columns": 128, "pixel": 0.9, "views": 10} | settings,
    )


def inspected_slice(part, smallest=2.0, tolerance=0.5, nominal=None, **settings):
    return ted.inspect(sliced(part, **settings), (nominal or bracket(SLICE)).binned((1, 2, 2)), smallest, tolerance)


def at(volume, position):
    return volume.data[tuple(np.round((position - volume.grid.origin) / volume.grid.voxel_size).astype(int))]


FLAWS = [ted.Pore((2, -6, -8), 3), ted.Inclusion((-2, -3, 2), 2, "steel"), ted.Crack((0, -9, -1), 6, 0.6, (0, 1, 1))]


@pytest.fixture(scope="module")
def flawed():
    part = bracket().binned(2)
    part.to_cad = np.array([[0, 1, 0, 5], [1, 0, 0, 0], [0, 0, -1, 100], [0, 0, 0, 1.0]])
    return ted.inspect(scanned(ted.with_flaws(bracket(thicker=0.1), FLAWS)), part)


def test_flaws_are_found_with_their_place_kind_and_size(flawed):
    clear = [defect for defect in flawed.defects if defect.confidence > 0.99]
    assert (flawed.outcome, len(clear)) == ("fail", 3)
    for flaw, kind, diameter in zip(FLAWS, ("missing", "extra", "missing"), (3, 2.4, 3.2), strict=True):
        defect = min(clear, key=lambda defect: np.linalg.norm(np.subtract(defect.position, flaw.position)))
        z, y, x = flaw.position
        assert defect.position == pytest.approx(flaw.position, abs=0.6)
        assert defect.cad_position == pytest.approx((y + 5, z, 100 - x), abs=0.6)
        assert (defect.kind, defect.diameter) == (kind, pytest.approx(diameter, abs=0.6))


def test_layers_lie_in_the_parts_coordinates(flawed):
    pore, sound, air = FLAWS[0].position, (0, -6, -14), (0, 10, 0)
    assert at(flawed.volume, pore) < 0.4 * at(flawed.volume, sound)
    assert at(flawed.difference, pore) < -0.6 * at(flawed.volume, sound)
    assert at(flawed.detectable, air) == at(flawed.deviation, air) == 0
    assert 0.5 < at(flawed.detectable, sound) < 2
    assert np.median(flawed.deviation.data[flawed.deviation.data != 0]) == pytest.approx(0.1, abs=0.04)
    assert flawed.measured.data.shape == flawed.expected.data.shape == (8, 32, 64)


def test_an_ordinary_part_passes():
    part = bracket(thicker=-0.2)
    larger = part.changed(part.data, ted.Grid(SOLID.shape, 0.501))
    found = ted.inspect(scanned(larger), bracket().binned(2))
    assert (found.outcome, found.defects) == ("pass", ())


def test_a_mesh_serves_as_the_part():
    corners = np.array(np.meshgrid([0, 9], [20, 36], [50, 76], indexing="ij"), float).reshape(3, 8).T
    sides = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    mesh = Mesh(corners, np.array([face for a, b, c, d in sides for face in ((a, b, c), (a, c, d))]))
    found = ted.inspect(
        scanned(ted.with_flaws(ted.made_of(ted.voxelize(mesh, 0.35), "Al"), ted.Pore((0, 0, 0), 3))), mesh
    )
    assert found.defects[0].cad_position == pytest.approx((4.5, 28, 63), abs=0.5)


def test_the_scan_of_a_good_part_serves_as_the_part():
    good, pore = sliced(bracket(SLICE), views=240, pose=ted.Pose()), ted.Pore((0, -6, -8), 2.5)
    assert ted.inspect(sliced(bracket(SLICE)), good).outcome == "pass"
    found = ted.inspect(sliced(ted.with_flaws(bracket(SLICE), pore)), good)
    assert found.defects[0].position == pytest.approx(pore.position, abs=0.5)


@pytest.mark.parametrize(
    ("thicker", "tolerance", "outcome"), [(0.3, 0.5, "pass"), (0.3, 0.15, "fail"), (-0.4, 0.2, "fail")]
)
def test_the_tolerance_decides_on_the_surface(thicker, tolerance, outcome):
    found = inspected_slice(bracket(SLICE, thicker), tolerance=tolerance)
    assert found.outcome == outcome
    assert np.median(found.deviation.data[found.deviation.data != 0]) == pytest.approx(thicker, rel=0.2)


def test_a_part_of_another_size_fails():
    part = bracket(SLICE)
    assert (
        inspected_slice(part.changed(part.data, ted.Grid(SLICE.shape, 0.25 * 1.035)), tolerance=0.3).outcome == "fail"
    )


@pytest.mark.parametrize("change", [{"fin": 0}, {"lean": 1.5}])
def test_a_missing_or_bent_fin_fails(change):
    found = inspected_slice(bracket(SLICE, **change))
    assert found.outcome == "fail"
    assert found.defects[0].position[1:] == pytest.approx((9, -9), abs=5)


def test_no_tolerance_excuses_a_feature_that_has_vanished():
    assert inspected_slice(bracket(SLICE, fin=0), tolerance=1, nominal=bracket(SLICE, fin=0.5)).outcome == "fail"
    drilled = ted.with_flaws(bracket(SLICE), ted.Pore((0, -6, -8), 1.8))
    (lump,) = inspected_slice(bracket(SLICE), tolerance=1, nominal=drilled).defects
    assert (lump.kind, lump.position) == ("extra", pytest.approx((0, -6, -8), abs=0.5))


def test_no_tolerance_excuses_a_pore_in_a_thin_wall():
    pore = ted.Pore((0, 9, -9), 2)
    found = ted.inspect(scanned(ted.with_flaws(bracket(), pore), photons=8000), bracket().binned(2), tolerance=0.8)
    assert found.outcome == "fail"
    assert found.defects[0].position == pytest.approx(pore.position, abs=1)


def test_pores_that_lie_close_are_listed_apart():
    pores = [ted.Pore((0, -6, -8), 2), ted.Pore((0, -6, -4), 2)]
    found = inspected_slice(ted.with_flaws(bracket(SLICE), pores))
    assert sorted(defect.position[2] for defect in found.defects) == pytest.approx([-8, -4], abs=0.5)


def test_a_gap_that_is_narrower_than_a_voxel_may_close():
    part = bracket(SLICE)
    _, y, x = SLICE.coordinates()
    slit = part.changed(part.data * (1 - (abs(x + 3.125) < 0.1) * (y < -1)))
    assert inspected_slice(part, nominal=slit, photons=100_000).outcome == "pass"


def test_a_flaw_that_noise_hides_does_not_pass():
    found = inspected_slice(ted.with_flaws(bracket(SLICE), ted.Pore((0, -6, -3), 1.5)), smallest=1.5, photons=400)
    assert found.outcome == "undecided"
    assert "not sensitive enough" in found.cause


def test_the_detectable_size_is_what_is_found():
    place = (0, -6, -3)
    size = at(inspected_slice(bracket(SLICE), 1.1, photons=5000).detectable, place)
    larger, smaller = (ted.with_flaws(bracket(SLICE), ted.Pore(place, factor * size)) for factor in (1.35, 0.6))
    assert inspected_slice(larger, 1.1, photons=5000, seed=1).outcome == "fail"
    assert inspected_slice(smaller, 1.1, photons=5000, seed=1).outcome != "fail"


@pytest.mark.parametrize("smallest", [2, 5])
def test_no_scan_claims_more_than_its_photons_allow(smallest):
    """An observer who knows everything scores a pore of the detectable size above any threshold."""
    place, part = (0, -6, -6), bracket(SLICE)
    size = at(inspected_slice(part, smallest, photons=150).detectable, place)
    clean, porous = (sliced(each, photons=1e12).data for each in (part, ted.with_flaws(part, ted.Pore(place, size))))
    variances = np.var([sliced(part, photons=150, seed=seed).data for seed in range(40)], axis=0)
    assert 4 < np.sqrt(np.sum((porous - clean) ** 2 / variances)) < 8


def test_a_part_that_the_detector_cuts_off_is_undecided_unless_a_flaw_shows():
    outcomes = [
        ted.inspect(scanned(ted.with_flaws(bracket(), flaws), rows=12), bracket().binned(2)) for flaws in ([], FLAWS[0])
    ]
    assert [found.outcome for found in outcomes] == ["undecided", "fail"]
    assert "does not cover" in outcomes[0].cause


def test_noise_scores_no_higher_at_the_detectors_rim():
    model = Model(finish(matched(scanned(bracket(), rows=12), bracket().binned(2), None, None, "cpu")), 2, 0.5, "cpu")
    scores, rng = MatchedFilter(model, Trust(1 / Errors(model).noise), 2), np.random.default_rng(7)
    assert np.std([scores(scores.drawn(rng)) for _ in range(100)], axis=0).max() < 1.5


def test_the_scan_of_another_part_is_undecided():
    _, y, x = SLICE.coordinates()
    found = inspected_slice(ted.made_of(ted.Volume.on(SLICE, abs(np.hypot(y, x) - 14) < 4), "Al"))
    assert (found.outcome, found.defects) == ("undecided", ())
    assert "not of this part" in found.cause


def test_a_mark_in_one_image_does_not_pass():
    scan = sliced(bracket(SLICE), views=40)
    scan.data[3, :, 60:63] += 0.2
    assert "does not explain" in ted.inspect(scan, bracket(SLICE).binned((1, 2, 2))).cause


def test_noise_passes_the_threshold_as_often_as_stated():
    model = Model(finish(matched(sliced(bracket(SLICE)), bracket(SLICE), None, None, "cpu")), 2, 0.5, "cpu")
    scores, rng = MatchedFilter(model, Trust(1 / Errors(model).noise), 2), np.random.default_rng(7)
    highest = [strength(scores(scores.drawn(rng)), model).max() for _ in range(1000)]
    assert 0.02 < np.mean(np.greater(highest, Chance(scores).threshold(0.05))) < 0.065


@pytest.mark.parametrize(
    "wrong", [{"smallest": 0}, {"tolerance": -1}, {"false_calls": 0}, {"false_calls": 5}, {"pose": 3}]
)
def test_bad_arguments_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        ted.inspect(sliced(bracket(SLICE)), bracket(SLICE), **wrong)
