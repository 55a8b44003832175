"""Materials, beams, poses and flaws in the simulation, and what a known curve does with their scans."""

import re

import numpy as np
import pytest
import torch
import trimesh
import xraylib
from hypothesis import given
from hypothesis import strategies as st
from napari.layers import Layer
from scipy import ndimage
from scipy.spatial.transform import Rotation
from truth import ball, chords, error

import napari_tomoed as ted
from napari_tomoed.data import Mesh
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.plugin.layer_data import as_layer_data
from napari_tomoed.projection.blurring import blur_matrix
from napari_tomoed.projection.operator import Projector
from napari_tomoed.reconstruction.measurement import Measurement
from napari_tomoed.reconstruction.recipe import Recipe

TUBE = ted.Beam(150, {"Cu": 0.5}, {"CsI": 0.6})
REAL = ted.Beam(100, {"Al": 1}, {"CsI": 0.6}, blur=0.7, scatter=0.03)
z, y, x = ted.Grid((4, 48, 48)).coordinates()
RADIUS = np.hypot(x, y) + 0 * z
ROD = ted.made_of(ted.Volume(np.clip(20.5 - RADIUS, 0, 1)), "Al")
angles = st.floats(-180, 180) | st.sampled_from([0, 90, -90, 180])
poses = st.builds(ted.Pose, angles, st.tuples(angles, angles), st.tuples(*[st.floats(-4, 4)] * 3))


def along_y(columns, rows=1):
    return ted.ParallelBeam(detector_shape=(rows, columns), pixel_size=1, angles=[0])


def around(views):
    return ted.ParallelBeam(detector_shape=(4, 64), pixel_size=1, angles=np.arange(views) * 180 / views)


def wedge(steps, thickest):
    """Column n is n steps thick."""
    return ted.Volume(np.triu(np.ones((steps, steps + 1)), 1)[None], (1, thickest / steps, 1))


def per_mm(symbol, energies):
    number = xraylib.SymbolToAtomicNumber(symbol)
    return np.array([xraylib.CS_Total(number, energy) for energy in energies]) * xraylib.ElementDensity(number) / 10


@pytest.fixture(scope="module")
def spekpy_tube():
    """The energies of `TUBE`, and the photons detected of each for one mAs and mm² at 1 m."""
    import spekpy

    energies, fluence = spekpy.Spek(kvp=150, th=12).filter("Cu", 0.5).get_spectrum(diff=False)
    absorbed = -np.expm1(-0.06 * 4.51 * np.array([xraylib.CS_Total_CP("CsI", energy) for energy in energies]))
    return energies, fluence * absorbed / 100


@pytest.mark.parametrize(("symbol", "thickest"), [("Al", 80), ("Ti", 30), ("Fe", 15)])
def test_a_wedge_reads_as_in_spekpy(spekpy_tube, backend, symbol, thickest):
    energies, photons = spekpy_tube
    passed = np.exp(-np.outer(np.linspace(0, thickest, 21), per_mm(symbol, energies)))
    expected = -np.log(np.average(passed, axis=1, weights=photons * energies))
    scan = ted.simulate(ted.made_of(wedge(20, thickest), symbol), along_y(21), beam=TUBE, backend=backend)
    assert expected[-1] > 3.5
    assert scan.data[0, 0] == pytest.approx(expected, rel=0.01, abs=1e-6)


def test_two_materials_harden_the_beam_for_each_other(spekpy_tube):
    energies, photons = spekpy_tube
    part = ted.made_of(1 + wedge(10, 10).data, {1: "Al", 2: "Cu"})
    copper = np.arange(11)[:, None]
    passed = np.exp(-copper * per_mm("Cu", energies) - (10 - copper) * per_mm("Al", energies))
    expected = -np.log(np.average(passed, axis=1, weights=photons * energies))
    assert ted.simulate(part, along_y(11), beam=TUBE).data[0, 0] == pytest.approx(expected, rel=0.01)


def test_counting_noise_is_that_of_single_photons_of_each_energy(spekpy_tube):
    energies, photons = spekpy_tube
    slab = ted.made_of(ted.Volume(np.ones((100, 1, 100)), (1, 5, 1)), "Fe")
    counts = np.random.default_rng(0).poisson(
        2000 * photons / photons.sum() * np.exp(-5 * per_mm("Fe", energies)), (5000, len(energies))
    )
    scan = ted.simulate(slab, along_y(98, 98), ted.PoissonNoise(2000), beam=TUBE)
    assert scan.data.std() == pytest.approx(np.log(counts @ energies).std(), rel=0.03)


def test_an_exposure_gives_the_tubes_photons_and_a_duration(spekpy_tube, cone):
    geometry, exposure = cone(6, source_detector=500), ted.Exposure(current=0.1, time=0.02)
    assert exposure.photons(TUBE, geometry) == pytest.approx(spekpy_tube[1].sum() * 0.002 * 1.8**2 * 4, rel=0.02)
    scan = ted.simulate(ROD, geometry, exposure, beam=TUBE)
    assert scan.data[:, :4].std() ** -2 == pytest.approx(exposure.photons(TUBE, geometry) / 1.12, rel=0.1)
    assert (scan.duration, scan.select([0, 1]).duration) == pytest.approx((0.12, 0.04))
    with pytest.raises(ValueError, match="needs a Beam"):
        ted.simulate(ROD, geometry, exposure)


def test_blur_acts_on_intensities_and_scatter_is_a_smooth_floor(cone):
    part = ted.made_of(ROD, "steel")
    sharp, blurred, scattered = (
        np.exp(-ted.simulate(part, cone(2), beam=ted.Beam(80, **more)).data)
        for more in ({}, {"blur": 1.2}, {"scatter": 0.04})
    )
    assert blurred == pytest.approx(ndimage.gaussian_filter(sharp, (0, 1.2, 1.2)), abs=1e-4)
    field = scattered - 0.96 * sharp
    assert 0.03 < field.min() < field.max() <= 0.04 + 1e-6
    assert np.abs(np.diff(field, axis=2)).max() < 2e-4


def test_a_part_needs_a_material_for_a_beam_and_has_it_at_100_kev_without():
    with pytest.raises(ValueError, match="made_of"):
        ted.simulate(ted.Volume(ROD.data), around(2), beam=TUBE)
    assert ROD.data.max() == 1
    assert ted.simulate(ROD, around(2)).data.max() == pytest.approx(40 * 0.046, rel=0.01)


def test_thin_walls_and_noisy_volumes_become_true_shares():
    sheet = trimesh.creation.box((0.25, 8, 8))
    thin = ted.voxelize(Mesh(sheet.vertices, sheet.faces), 1)
    assert ted.made_of(thin, "Al").data.sum() == pytest.approx(16, rel=1e-4)
    noisy = 0.2 * ROD.data + np.random.default_rng(0).normal(0, 0.01, ROD.data.shape)
    assert ted.made_of(noisy, "Al").data[RADIUS < 18].mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name", ["part.tif", "part.zarr", "part.nrrd", "layer"])
def test_meshes_keep_their_places_and_materials_in_files_and_layers(tmp_path, name):
    boxes = trimesh.creation.box((4, 20, 10)), trimesh.creation.box((4, 6, 2)).apply_translation((0, 0, 3))
    part = ted.made_of([Mesh(box.vertices, box.faces) for box in boxes], ["nylon", "brass"], voxel_size=1)
    again = Layer.create(*as_layer_data(part)[0]) if name == "layer" else ted.read(ted.write(part, tmp_path / name))
    assert ted.transmission(again, along_y(10), beam=TUBE).lengths == pytest.approx(
        {ted.material("nylon").name: 14, "brass": 6}, abs=1e-3
    )
    assert ted.simulate(again, along_y(10), beam=TUBE).data.argmax() == 7


@pytest.mark.parametrize(
    ("material", "cause"), [({1: "Al"}, "each label"), ("1=Al, x", "are written as"), (["Al", "Fe"], "one for each")]
)
def test_materials_that_do_not_fit_the_part_are_refused(material, cause):
    with pytest.raises(ValueError, match=cause):
        ted.made_of(1 + wedge(4, 4).data, material)


def test_the_advice_for_a_dark_part_would_do():
    part, noise = ted.made_of(ROD, "Ti"), ted.PoissonNoise(2000)
    found = ted.transmission(part, around(8), noise, beam=ted.Beam(60))
    assert found.least == pytest.approx(np.exp(-ted.simulate(part, around(8), beam=ted.Beam(60)).data.max()), rel=0.01)
    assert not found.enough
    with pytest.raises(ValueError, match=r"photon-starved.*would do"):
        ted.simulate(part, around(8), noise, beam=ted.Beam(60))
    voltage = int(re.search(r"(\d+) kV would do", found.advice)[1])
    higher, lower = (ted.transmission(part, around(8), noise, beam=ted.Beam(kv)) for kv in (voltage, 0.8 * voltage))
    assert higher.enough
    assert lower.photons < 10 <= higher.photons


@given(poses)
def test_a_poses_matrix_turns_about_x_then_y_then_z(pose):
    turned = Rotation.from_euler("xyz", (*pose.tilt[::-1], pose.turn), degrees=True).as_matrix()[::-1, ::-1]
    assert pose.matrix[:3] == pytest.approx(np.c_[turned, pose.shift])
    assert ted.Pose.from_matrix(pose.matrix).matrix == pytest.approx(pose.matrix, abs=1e-6)


BALL = ted.Volume(ball(ted.Grid((20, 20, 20)), 5, (2, -3, 4)))


@given(poses, st.booleans())
def test_a_posed_ball_casts_its_shadow_where_the_matrix_puts_it(cone, pose, parallel):
    geometry = cone(3, detector_shape=(36, 36))
    if parallel:
        geometry = ted.ParallelBeam(detector_shape=(36, 36), pixel_size=0.9, angles=geometry.angles)
    centre = (pose.matrix @ (2, -3, 4, 1))[:3]
    scan = ted.simulate(BALL, geometry, pose=pose)
    assert scan.geometry == geometry
    assert error(scan.data, chords(geometry, 5, centre, samples=2)) < 0.08
    assert error(ted.posed(BALL, pose), ball(scan.grid, 5, centre, 2)) < 0.2


@given(st.floats(0.4, 5), st.tuples(*[st.floats(-2, 2)] * 3), st.tuples(st.floats(0.1, 1), *[st.floats(-1, 1)] * 2))
def test_flaws_have_their_true_volume_and_place(diameter, position, normal):
    block = ted.Volume(np.ones((12, 16, 16)), (1, 0.8, 0.8))
    flaws = {
        ted.Pore(position, diameter): np.pi / 6 * diameter**3,
        ted.Crack(position, diameter, 0.1, normal): np.pi / 4 * diameter**2 * 0.1,
    }
    for flaw, volume in flaws.items():
        lost = 1 - ted.with_flaws(block, flaw).data
        assert 0.64 * lost.sum() == pytest.approx(volume, rel=0.02)
        centre = [(axis * lost).sum() / lost.sum() for axis in block.grid.coordinates()]
        assert centre == pytest.approx(position, abs=0.5 if diameter < 2 or isinstance(flaw, ted.Crack) else 0.12)


def test_an_inclusion_is_of_its_own_material_and_the_original_stays():
    part = ted.with_flaws(ROD, ted.Inclusion((0, 0, 0.5), 3, "tungsten"))
    lengths = ted.transmission(part, along_y(64), beam=TUBE).lengths
    assert lengths == pytest.approx({"aluminium": 37.3, "tungsten": 2.7}, abs=0.1)
    assert ROD.data.max() == 1
    with pytest.raises(ValueError, match="meets no material"):
        ted.with_flaws(ROD, ted.Pore((0, 22, 22), 2))


def test_random_flaws_lie_inside_and_apart():
    flaws = ted.random_flaws(ROD, pores=6, inclusions=2, cracks=2, flaw_size=3, seed=1)
    places = np.array([flaw.position for flaw in flaws])
    assert np.hypot(*places[:, 1:].T).max() <= 18.6
    assert min(np.linalg.norm(a - b) for n, a in enumerate(places) for b in places[:n]) >= 6
    with pytest.raises(ValueError, match="has room for"):
        ted.random_flaws(ROD, pores=99, flaw_size=3)


@pytest.fixture(scope="module")
def hardened():
    return ted.simulate(ROD, around(60), beam=REAL, refine=2)


def rim_and_core(scan):
    volume = ted.reconstruct(scan, "fdk").volume.data
    return volume[(RADIUS > 15) & (RADIUS < 17)].mean(), volume[RADIUS < 5].mean()


def test_a_known_curve_gives_the_attenuation_at_its_stated_energy(hardened, tmp_path):
    rim, core = rim_and_core(hardened)
    assert rim > 1.1 * core
    prepared = ted.read(ted.write(ted.prepare(hardened, hardening=True), tmp_path / "scan.tif"))
    true = per_mm("Al", [prepared.hardening.energy])[0]
    assert rim_and_core(prepared) == pytest.approx((true, true), rel=0.02)

    bare = ted.Scan(hardened.data, hardened.geometry, hardened.grid)
    for options in ({"hardening": prepared.hardening}, {"hardening": True, "beam": REAL, "material": "Al"}):
        assert np.array_equal(ted.prepare(bare, **options), prepared)
    assert np.array_equal(ted.prepare(prepared, hardening=True), prepared)
    assert ted.plot(prepared.hardening).axes[0].lines


def test_rows_read_from_disk_are_linearised_like_whole_images(cone, monkeypatch):
    scan = ted.simulate(ROD, cone(3), beam=REAL)
    whole = ted.prepare(scan, centre="keep", hardening=True)
    monkeypatch.setattr("napari_tomoed.preprocessing.api._IN_MEMORY", 0)
    lazy = ted.prepare(scan, centre="keep", hardening=True, rows=(10, 20))
    assert isinstance(lazy.data, Lazy)
    assert lazy.data[:, 2:5] == pytest.approx(whole.data[:, 12:15], abs=1e-5)


@pytest.mark.parametrize("fidelity", ["weighted", "poisson"])
def test_the_weights_of_a_linearised_scan_are_its_inverse_variances(fidelity):
    steps = wedge(8, 12)
    part, geometry = (
        ted.made_of(ted.Volume(np.repeat(steps.data, 4000, 0), steps.grid.voxel_size), "Fe"),
        along_y(9, 3998),
    )
    scan = ted.simulate(part, geometry, ted.PoissonNoise(1e6), beam=ted.Beam(150, {"Al": 1}, scatter=0.02))
    linear = ted.prepare(scan, centre="keep", hardening=True)
    weights = Measurement(linear, part.grid, Recipe(fidelity=fidelity, backend="cpu")).fidelity.weights.numpy()
    whitened = weights.mean(axis=(0, 1)) * np.diff(linear.data, axis=1).var(axis=(0, 1))
    assert weights.max() > 300 * weights.min()
    assert whitened / whitened[0] == pytest.approx(1, abs=0.15)


def test_a_blurred_projector_is_a_gaussian_with_an_exact_transpose(cone, exact_backend):
    geometry, rng = cone(3, detector_shape=(3, 30)), np.random.default_rng(0)
    A = Projector(geometry, ROD.grid, exact_backend, (1.2, 0.7))
    sharp, images = ted.projector(geometry, ROD.grid, exact_backend)(ROD.data), rng.random(geometry.shape)
    assert error(A(ROD.data), ndimage.gaussian_filter(sharp, (0, 1.2, 0.7))) < 1e-4
    assert np.vdot(A(ROD.data), images) == pytest.approx(np.vdot(ROD.data, A.T(images)), rel=1e-5)
    down, across = (blur_matrix(*side) for side in zip((3, 30), A.kernels._taps, strict=True))
    assert error((down @ torch.from_numpy(sharp) @ across).numpy(), A(ROD.data)) < 1e-5


def test_a_design_for_a_beam_holds_on_a_raw_scan_also_after_reopening(finned, cone, tmp_path):
    part, geometry = ted.made_of(finned, "Al"), cone(24, detector_shape=(12, 64))
    exposure = ted.Exposure(0.1, 0.01)
    made = ted.design_angles(part, geometry, 6, exposure, beam=REAL, effort=0.02)
    design = ted.read_design(ted.write(made, tmp_path / "design.json"))
    assert (design.study.beam, design.duration) == (REAL, pytest.approx(0.06))
    assert "100 kV" in repr(design.study)

    scan = ted.simulate(part, geometry, exposure, beam=REAL, refine=3, seed=5)
    result = design.reconstruct(ted.Scan(scan.data, geometry, scan.grid), reference=part)
    assert result.quality.mse == pytest.approx(design.mse, rel=0.3)
    assert result.quality.mse < 0.5 * ted.reconstruct(scan.select(design.indices), reference=part).quality.mse
    assert ted.compare(design, seed=1).scores[0].mse == pytest.approx(design.mse, rel=0.3)


def test_jobs_that_overlap_leave_numpys_threads_as_they_were():
    from threadpoolctl import threadpool_info, threadpool_limits

    from napari_tomoed.projection.cpu.blas import one_blas_thread

    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert 1 in counts()
        second.__exit__(None, None, None)
        assert counts() == {2}
