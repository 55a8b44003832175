"""Poses and calibration, judged on scans that are made from exact chords, with a beam and scatter of their own."""

import subprocess
import sys

import numpy as np
import pytest
import truth
from scipy import ndimage
from scipy.spatial.transform import Rotation

import napari_tomoed as ted
from napari_tomoed.inspection.locating.placements import Placements
from napari_tomoed.inspection.locating.sharpening import sharpened
from napari_tomoed.inspection.locating.tracing import PATH, STRETCH, rays_to, traced
from napari_tomoed.inspection.match import matched
from napari_tomoed.progress import finish
from napari_tomoed.projection.operator import Projector

GRID, BOX = ted.Grid((20, 30, 44)), (15.3, 24.6, 39.4)
CAVITIES = [(5.0, (1, 3, -11)), (3.0, (-2, -6, 9))]  # the radius and the centre of each
ANGLES, DETECTOR, PHOTONS, RAYS = (0, 60, 120), (64, 76), 1e4, 4
SCANNER = ted.ConeBeam(source_origin=150, source_detector=300, detector_shape=DETECTOR, pixel_size=2, angles=ANGLES)
POSE = ted.Pose(131, (3, -4), (2, -7, 5))


def drawn(cavities=CAVITIES, box=BOX):
    z, y, x = (np.clip(side / 2 + 0.5 - abs(at), 0, 1) for side, at in zip(box, GRID.coordinates(), strict=True))
    return ted.Volume(z * y * x - sum(truth.ball(GRID, *cavity) for cavity in cavities))


def lengths(pose, cavities=CAVITIES, box=BOX, scale=1.0):
    """Of RAYS² rays for each pixel."""
    vectors = truth.orbit(ANGLES)
    vectors[:2] -= pose.shift
    vectors = vectors @ pose.rotation / scale
    vectors[2:] /= RAYS
    shape = np.multiply(DETECTOR, RAYS)
    hollow = sum(truth.ball_chords(vectors, shape, radius, [np.array(centre)]) for radius, centre in cavities)
    return scale * (truth.box_chords(vectors, shape, box) - hollow)


def by_pixel(rays):
    return rays.reshape(3, DETECTOR[0], RAYS, DETECTOR[1], RAYS).mean(axis=(2, 4))


def scanned(paths):
    """By three energies, with blur, scatter that fades exponentially, and counted photons."""
    sharp = sum(share * np.exp(-attenuation * paths) for share, attenuation in ((0.2, 0.2), (0.5, 0.08), (0.3, 0.05)))
    direct = ndimage.gaussian_filter(by_pixel(sharp), (0, 0.8, 0.8))
    spread = np.exp(-abs(np.arange(-30, 31)) / 8)
    halo = ndimage.convolve1d(ndimage.convolve1d(direct, spread, 1), spread, 2) / spread.sum() ** 2
    counts = np.random.default_rng(0).poisson(PHOTONS * (0.96 * direct + 0.02 + 0.02 * halo))
    return ted.Scan(-np.log(counts / PHOTONS), SCANNER)


def match(scan, part):
    return finish(matched(scan, part, None, None, "cpu"))


def scores(found):
    return (found.scan.data - found.expected) * np.sqrt(found.scan.photon_weights(found.expected)) / found.noise


def assert_near(found, pose, degrees=0.15, mm=0.05):
    """Each is a twentieth of a pixel, at the ends of this small part."""
    assert np.degrees(Rotation.from_matrix(found.rotation.T @ pose.rotation).magnitude()) < degrees
    assert np.linalg.norm(np.subtract(found.shift, pose.shift)) < mm


@pytest.fixture(scope="module")
def part():
    return drawn()


@pytest.fixture(scope="module")
def scan():
    return scanned(lengths(POSE, scale=1.01))


@pytest.fixture(scope="module")
def good(scan, part):
    return match(scan, part)


def test_pose_scale_and_beam_are_found_and_only_noise_is_left(good):
    assert good.belongs
    assert_near(good.pose, POSE)
    assert good.scale == pytest.approx(1.01, abs=0.003)
    assert good.scan.blur == pytest.approx((0.8, 0.8), abs=0.1)
    assert good.noise == pytest.approx(good.scan.hardening.linear[1] / good.scan.hardening.measured[1] / 100, rel=0.15)
    assert good.misfit < 1.15
    assert np.abs(scores(good)).max() < 7


def test_a_match_agrees_with_the_projector_and_the_parts_coordinates(good, part):
    assert truth.error(Projector.of(good.scan, good.nominal.grid, "cpu")(good.nominal.data), good.expected) < 1e-5
    assert good.in_part(good.nominal.grid.corners()) == pytest.approx(part.grid.corners())
    assert 0.05 < good.nominal.data.max() < 0.1


@pytest.mark.parametrize("seed", range(2))
def test_a_part_may_lie_any_way(part, seed):
    rng = np.random.default_rng(seed)
    pose = ted.Pose(rng.uniform(-180, 180), rng.uniform(-180, 180, 2), rng.uniform(-8, 8, 3))
    assert_near(ted.locate(scanned(lengths(pose)), part), pose)


def test_two_views_and_a_shadow_that_is_cut_off_will_do(scan, part):
    assert_near(ted.locate(scan.select([0, 2]).cropped(slice(None), slice(0, 48)), part), POSE, 0.5, 0.1)


def test_a_symmetric_part_gets_the_pose_nearest_to_the_guess():
    scan, brick = scanned(lengths(POSE, [])), drawn([])
    assert_near(ted.locate(scan, brick), POSE @ ted.Pose(180))
    upside_down = POSE @ ted.Pose(tilt=180)
    assert_near(ted.locate(scan, brick, guess=ted.Pose(20) @ upside_down), upside_down)


def test_a_round_part_is_not_turned():
    z, y, x = ted.Grid((32, 72, 72), 0.5).coordinates()
    cup = ted.Volume(0.05 * ((np.hypot(y, x) < 17) & (abs(z) < 7) & ((np.hypot(y, x) > 9) | (z < 0))), 0.5)
    found = ted.locate(ted.simulate(cup, SCANNER, ted.PoissonNoise(PHOTONS), pose=POSE), cup.binned(2))
    assert abs(found.turn) < 5
    assert found.rotation[:, 0] == pytest.approx(POSE.rotation[:, 0], abs=0.002)


def test_a_small_feature_outweighs_a_wrong_guess():
    pit = [(1.5, (3, 6, 12))]
    assert_near(ted.locate(scanned(lengths(POSE, pit)), drawn(pit), guess=POSE @ ted.Pose(180)), POSE)


def test_a_flaw_neither_pulls_the_fit_nor_vanishes_in_it(good, part):
    flaw = (4.5, (0, -4, -1))
    flawed = match(scanned(lengths(POSE, [*CAVITIES, flaw], scale=1.01)), part)
    assert flawed.belongs
    assert_near(flawed.pose, POSE)
    missing = by_pixel(lengths(POSE) - lengths(POSE, [*CAVITIES, flaw]))
    seen = (flawed.expected - flawed.scan.data)[missing > 5].sum() / flawed.nominal.data.max()
    assert seen == pytest.approx(missing[missing > 5].sum(), rel=0.1)


def test_a_surface_that_is_off_all_round_is_not_taken_for_scale(part):
    fat = match(scanned(lengths(POSE, [(r - 0.25, at) for r, at in CAVITIES], np.add(BOX, 0.5))), part)
    assert_near(fat.pose, POSE)
    assert fat.scale == pytest.approx(1, abs=0.004)
    assert scores(fat)[fat.expected > 0.1].mean() > 1


def test_a_noisy_reconstruction_in_grey_values_serves_as_the_part(scan, part):
    noise = np.random.default_rng(0).normal(0, 0.15, GRID.shape)
    found = match(scan, ted.Volume(200 * (ndimage.gaussian_filter(part.data, 0.6) + noise)))
    assert found.belongs
    assert_near(found.pose, POSE, 0.3, 0.1)
    assert found.nominal.data.max() == pytest.approx(0.075, rel=0.2)


def test_a_second_material_hardens_the_beam_in_its_own_way(part):
    both = ted.made_of([part, ted.Volume(truth.ball(GRID, 5, (0, 4, 5)))], ["Al", "steel"])
    found = match(ted.simulate(both, SCANNER, ted.PoissonNoise(PHOTONS), beam=ted.Beam(100, "Al 2"), pose=POSE), both)
    assert_near(found.pose, POSE)
    assert found.misfit < 1.1


@pytest.mark.parametrize("linear", [False, True])
def test_a_slice_in_parallel_rays_keeps_to_its_plane(part, linear):
    one, pose = ted.made_of(ted.Volume(part.data[9:10]), "Al"), ted.Pose(-100, 0, (0, 4, -6))
    geometry = ted.ParallelBeam(detector_shape=(1, 90), pixel_size=0.8, angles=[0, 40, 80, 120])
    scan = ted.simulate(one, geometry, beam=ted.Beam(90, "Al 1", scatter=0.02), pose=pose)
    found = ted.locate(ted.prepare(scan, hardening=True) if linear else scan, one)
    assert_near(found, pose)
    assert (*found.tilt, found.shift[0]) == (0, 0, 0)


def test_values_that_are_no_attenuation_keep_their_unit(part):
    grey = ted.Volume(255 * part.data)
    found = match(ted.simulate(grey, SCANNER, ted.GaussianNoise(30), pose=POSE), grey)
    assert_near(found.pose, POSE)
    assert found.nominal.data.max() == pytest.approx(255, rel=0.01)
    assert found.misfit < 1.1


def test_a_mesh_serves_as_the_part():
    import trimesh

    from napari_tomoed.data import Mesh

    box = trimesh.creation.box(BOX)
    assert_near(ted.locate(scanned(lengths(POSE, [])), Mesh(box.vertices, box.faces), guess=POSE), POSE)


def test_a_scan_of_something_else_is_refused(scan, part):
    noise = np.random.default_rng(0).normal(0, 0.01, SCANNER.shape)
    for images, other, cause in [
        (scan, drawn([], (18, 18, 36)), "off by"),
        (scan, ted.Volume(part.data, 1.08), "times as large"),
        (scan, ted.Volume(part.data, 25.4), "does not fit"),
        (scan.changed(noise), part, "no shadow"),
        (scan.changed(0 * noise), part, "blank"),
    ]:
        with pytest.raises(ValueError, match=f"not of this part.*{cause}"):
            ted.locate(images, other)


def test_bad_arguments_are_named(scan, part):
    with pytest.raises(ValueError, match="part is empty"):
        ted.locate(scan, ted.Volume(0 * part.data))
    with pytest.raises(ValueError, match="guess"):
        ted.locate(scan, part, guess=30)


def test_traced_derivatives_are_those_of_the_traced_paths(part):
    soft = ted.Volume(np.pad(ndimage.gaussian_filter(np.pad(part.data, 6), 2), 1), (1.2, 1, 0.9))
    pivot, rays = np.array([1.0, 2, 3]), rays_to(SCANNER.vectors(), *map(np.arange, DETECTOR)).reshape(-1, 6)
    placed, step = Placements.of(POSE, pivot), 1e-3
    results = traced(soft, pivot, placed, rays)[0]
    moved = [placed.moved(step * move[None]) for move in np.eye(6)]
    for index, other in enumerate([*moved, Placements(placed.rotations / (1 + step), placed.places)]):
        assert truth.error((traced(soft, pivot, other, rays)[0, PATH] - results[PATH]) / step, results[index]) < 0.03
    assert index == STRETCH


def test_sharpening_keeps_each_voxel_and_restores_the_surface():
    coarse = ted.Volume(truth.ball(ted.Grid((16,) * 3), 6, samples=8))
    fine, exact = sharpened(coarse, (2, 2, 2)), truth.ball(ted.Grid((32,) * 3, 0.5), 6)
    assert fine.binned(2).data == pytest.approx(coarse.data, abs=1e-5)
    assert truth.error(fine.data, exact) < truth.error(np.kron(coarse.data, np.ones((2, 2, 2))), exact) / 3


def test_the_name_loads_no_heavy_library():
    script = "import sys, napari_tomoed as ted; ted.locate; assert not {'torch', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
