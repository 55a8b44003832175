"""Tilted, helical and other orbits, against analytic chords."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from truth import ball, ball_chords, box_chords, error, mismatch, orbit, rays

import napari_tomoed as ted
from napari_tomoed.cli.inputs import scanner_from
from napari_tomoed.geometry.trajectory import Trajectory, from_vectors
from napari_tomoed.io.records import geometry_from, geometry_record
from napari_tomoed.projection.detector import obliquity
from napari_tomoed.reconstruction.coupling import view_norm
from napari_tomoed.reconstruction.fdk import feldkamp as fdk

FEW = np.array([0, 45, 67, 90, 160, 200, 315])
TURN = np.arange(90) * 4.0
SHAPE = (40, 44)
CENTRE = np.array([6.0, -4, 7])


def leaning(vectors, degrees):
    """The whole scanner turned about a level axis."""
    return vectors @ Rotation.from_rotvec(np.deg2rad(degrees) * np.array([0, 0.6, 0.8])).as_matrix()


def scan_of(vectors, centres=(CENTRE,), radius=6, shape=SHAPE):
    return ted.Scan(ball_chords(vectors, shape, radius, centres, samples=2), from_vectors(*vectors, shape))


def distances(grid, centre):
    return np.sqrt(sum((line - middle) ** 2 for line, middle in zip(grid.coordinates(), centre, strict=True)))


def as_array(geometry):
    vectors = geometry.vectors()
    return np.array([vectors.source, vectors.centre, vectors.row, vectors.column])


VIEWS = {
    **{f"{tilt}°": orbit(FEW, tilt) for tilt in (10, 30, -40, 45, 60, 75, -85, 90)},
    "mixed": orbit(FEW, [0, 90, -35, 20, -90, 55, 130]),
    "flat detector": orbit(FEW, 40, flat=True),
    "wide cone": orbit(FEW, 50, near=35, far=70, pixel=3),
    "wide cone from below": orbit(FEW, 90, near=28, far=56, pixel=3.5),
}


@pytest.mark.parametrize("voxel_size", [1, (0.3, 1, 1), (1, 0.5, 0.8)])
@pytest.mark.parametrize("case", VIEWS)
def test_a_ball_projects_to_its_chords(backend, case, voxel_size):
    grid = ted.Grid(np.ceil(np.divide((28, 28, 28), voxel_size)).astype(int), voxel_size, (1, 2, -3))
    images = ted.projector(from_vectors(*VIEWS[case], SHAPE), grid, backend)(ball(grid, 13, (1, 2, -3), samples=3))
    assert error(images, ball_chords(VIEWS[case], SHAPE, 13, [(1, 2, -3)], samples=2)) < 0.025


@pytest.mark.parametrize("slices", [2, 10])
@pytest.mark.parametrize("case", VIEWS)
def test_every_ray_through_a_plate_has_its_length(backend, case, slices):
    """The plate is so wide that it reaches behind the nearer sources."""
    grid, vectors = ted.Grid((slices, 150, 150)), VIEWS[case]
    plate = np.broadcast_to(np.abs(grid.coordinates()[0]) < 1, grid.shape)
    images = ted.projector(from_vectors(*vectors, SHAPE), grid, backend)(plate)
    expected = box_chords(vectors, SHAPE, (2, 150, 150))
    through = (expected > 0) & np.isclose(box_chords(vectors, SHAPE, (4, 140, 140)), 2 * expected)
    assert np.abs(images[through] / expected[through] - 1).max() < 0.08


@given(
    shape=st.tuples(*[st.integers(1, 20)] * 3),
    voxel_size=st.tuples(*[st.floats(0.4, 2)] * 3),
    detector_shape=st.tuples(st.integers(1, 20), st.integers(1, 20)),
    views=st.lists(st.tuples(st.floats(0, 360), st.floats(-90, 90)), min_size=1, max_size=3),
    near=st.floats(40, 400),
    pixel=st.floats(0.5, 6),
)
def test_transpose_holds_on_any_orbit(shape, voxel_size, detector_shape, views, near, pixel):
    geometry = from_vectors(*orbit(*np.transpose(views), near=near, far=2 * near, pixel=pixel), detector_shape)
    A = ted.projector(geometry, ted.Grid(shape, voxel_size), "cpu")
    assert not A(np.ones(shape)).any() or mismatch(A) < 1e-4


@pytest.mark.parametrize("case", ["30°", "mixed", "wide cone"])
def test_back_projection_is_the_transpose(exact_backend, case):
    assert mismatch(ted.projector(from_vectors(*VIEWS[case], SHAPE), ted.Grid((9, 60, 70)), exact_backend)) < 1e-4


@pytest.mark.parametrize("case", ["mixed", "flat detector"])
def test_astras_obliquity_is_each_views_own(case):
    normals = np.cross(VIEWS[case][2], VIEWS[case][3])[:, None, None] / 4
    cosines = np.abs(np.sum(rays(VIEWS[case], SHAPE)[1] * normals, axis=-1))
    assert np.abs(obliquity(from_vectors(*VIEWS[case], SHAPE).vectors()).numpy() * cosines - 1).max() < 1e-5


CIRCLES = {
    **{f"{tilt}°": orbit(TURN, tilt) for tilt in (2, -2, 5, -5, 10, -10, 30, -30, 45)},
    "flat detector": orbit(TURN, 45, flat=True),
    "short scan": orbit(TURN[:55], 10),
    "leaning axis": leaning(orbit(TURN), 15),
    "level axis": leaning(orbit(TURN, 10), 90),
}


@pytest.mark.parametrize("case", CIRCLES)
def test_fdk_puts_a_ball_in_its_place_with_its_value(backend, case):
    volume = ted.reconstruct(scan_of(CIRCLES[case]), "fdk", backend=backend).volume
    assert volume.data[distances(volume.grid, CENTRE) < 3].mean() == pytest.approx(1, abs=0.04)
    weights = volume.data * (volume.data > 0.5)
    found = [(weights * line).sum() / weights.sum() for line in volume.grid.coordinates()]
    assert found == pytest.approx(CENTRE, abs=0.3)


def test_fdk_does_not_depend_on_where_the_origin_is():
    usual = ted.reconstruct(scan_of(orbit(TURN, 30)), "fdk").volume
    raised = ted.reconstruct(scan_of(orbit(TURN, 30, height=75), [CENTRE + (75, 0, 0)]), "fdk").volume
    assert raised.grid.offset[0] == pytest.approx(usual.grid.offset[0] + 75)
    assert error(raised, usual) < 1e-3


@pytest.mark.parametrize(("case", "tolerance"), [("-30°", 0.01), ("flat detector", 0.01), ("leaning axis", 0.1)])
def test_slabs_and_blocks_give_the_whole(tmp_path, monkeypatch, case, tolerance):
    scan = scan_of(CIRCLES[case])
    whole = ted.reconstruct(scan, "fdk").volume
    monkeypatch.setattr(fdk, "_SMEARED_AT_ONCE", 2**12)
    assert error(ted.reconstruct_to(scan, tmp_path / "a.zarr", memory=0.132), whole) < tolerance


def test_a_tilted_scan_has_a_preview_and_a_sweep():
    scan = scan_of(orbit(TURN, 30), [(0, -4, 7)])
    assert np.quantile(ted.preview(scan).volume.data, 0.998) == pytest.approx(1, abs=0.1)
    off = scan.changed(geometry=scan.geometry.with_axis_at(scan.geometry.axis_column + 2))
    sweep = ted.sweep_centre(off, reach=3, step=1)
    best = np.argmin([error(image, ball(sweep.grid, 6, (0, -4, 7))[0]) for image in sweep.slices])
    assert sweep.columns[best] == pytest.approx(21.5)
    assert sweep.slices[best][distances(sweep.grid, (0, -4, 7))[0] < 3].mean() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(
    ("vectors", "cause"),
    [
        (orbit(2 * TURN, height=np.linspace(-20, 20, 90)), "circular scan, and this source climbs 40 mm"),
        (orbit(TURN, 15 * np.cos(np.deg2rad(2 * TURN))), "circular scan, and this source climbs"),
        (orbit(TURN, near=150 + 30 * np.cos(np.deg2rad(2 * TURN))), "between 120 and 180 mm from the axis"),
        (orbit(TURN, -75), "is 75°: too steep"),
        (orbit(TURN, 90), "is 90°: too steep"),
        (orbit(TURN, 58, near=40, far=80), "rays are too steep"),
    ],
)
def test_fdk_refuses_with_the_cause(vectors, cause):
    with pytest.raises(ValueError, match=cause):
        ted.reconstruct(scan_of(vectors), "fdk")


@pytest.mark.parametrize("method", ["tv", "sirt", "tikhonov"])
@pytest.mark.parametrize(
    ("vectors", "centres"),
    [
        (orbit(np.arange(90) * 17.0, height=np.linspace(-30, 30, 90)), [(25, 2, 3), (-25, -3, 0)]),
        (orbit(np.arange(24) * 15.0, 10), [(3, 2, 3)]),
        (orbit(np.arange(24) * 137.5, np.linspace(-90, 90, 24)), [(3, 2, 3)]),
    ],
    ids=["helix", "tilted", "mixed"],
)
def test_iterative_methods_find_the_value_on_the_default_grid(vectors, centres, method):
    volume = ted.reconstruct(scan_of(vectors, centres, 5, (22, 22)), method, iterations=40).volume
    for centre in centres:
        assert volume.data[distances(volume.grid, centre) < 3].mean() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("shape", [(4, 30, 30), (70, 16, 16)])
@pytest.mark.parametrize("case", ["30°", "75°", "flat detector"])
def test_the_step_size_fits_a_tilted_view(case, shape):
    A = ted.projector(from_vectors(*VIEWS[case], SHAPE).select(1), ted.Grid(shape), "cpu")
    x = np.ones(shape)
    for _ in range(8):
        x = A.T(A(x / np.linalg.norm(x)))
    assert 0.6 < np.linalg.norm(x) / view_norm(A.geometry, A.grid) < 1.1


@pytest.mark.parametrize("tilt", [0, 10, -30, 50])
def test_the_default_grid_holds_what_is_seen_of_the_axis(tilt):
    geometry = from_vectors(*orbit(TURN, tilt, height=np.linspace(10, 70, 90)), SHAPE)
    z = np.linspace(-60, 140, 2001)
    rows = geometry.vectors().project(np.outer(z, (1, 0, 0)))[0]
    seen, grid = z[(np.abs(rows - 19.5) <= 20).any(axis=0)], geometry.default_grid()
    assert grid.offset[0] + grid.extent[0] * np.array([-0.5, 0.5]) == pytest.approx(seen[[0, -1]], abs=0.5)
    assert grid.shape[1:] == (44, 44)


def test_a_wobble_leaves_the_default_grid_as_it_is():
    wobbling = from_vectors(*orbit(TURN, height=0.3 * np.sin(TURN)), SHAPE)
    assert isinstance(wobbling, Trajectory)
    assert wobbling.default_grid() == ted.Grid((40, 44, 44))


@pytest.mark.parametrize("height", [0, 60])
@pytest.mark.parametrize(("tilt", "flat"), [(30, False), (-75, False), (85, False), (60, True)])
def test_nominal_values_hold_at_a_tilt(tilt, flat, height):
    geometry = from_vectors(*orbit(TURN, tilt, height, flat=flat), SHAPE)
    assert geometry.angles == pytest.approx(TURN)
    assert geometry.tilts == pytest.approx(tilt)
    assert (geometry.source_origin, geometry.magnification) == pytest.approx((150, 2))
    assert geometry.beam_height == pytest.approx(height, abs=1e-6)


def test_a_steep_detector_that_is_askew_keeps_its_magnification():
    vectors = orbit(TURN, 84)
    vectors[2] = orbit(TURN, 81)[2]
    assert from_vectors(*vectors, SHAPE).magnification == pytest.approx(2)


def test_a_beam_along_the_axis_takes_its_angles_from_the_detector():
    geometry = from_vectors(*orbit(TURN, 90), SHAPE)
    assert geometry.angles == pytest.approx(TURN)
    assert geometry.magnification == pytest.approx(2)


@pytest.mark.parametrize("change", [replace, Trajectory.changed])
def test_new_nominal_values_move_the_rays(cone, change):
    tilted = from_vectors(*orbit(FEW, 30), SHAPE)
    moved = change(tilted, angles=5.0 - FEW, source_origin=120.0, source_detector=330.0)
    np.testing.assert_allclose(as_array(moved), orbit(5 - FEW, 30, near=120, far=330), atol=1e-6)

    circle, new = cone(detector_roll=3, detector_offset=(1, 2)), {"axis_offset": 4.0, "detector_roll": 25.0}
    measured = Trajectory(**circle.arguments(), frames=circle._frames())
    np.testing.assert_allclose(as_array(change(measured, **new)), as_array(replace(circle, **new)), atol=1e-9)

    with pytest.raises(ValueError, match="cannot take 3 angles"):
        change(tilted, angles=np.array([0.0, 10, 20]))


def test_a_trajectory_keeps_its_rays_when_stored():
    vectors = orbit(-FEW, 30, height=FEW / 10)
    geometry = from_vectors(*vectors, SHAPE).select([4, 1])
    record = geometry_record(geometry)
    assert set(record) == {"type", "frames", *from_vectors(*orbit(FEW), SHAPE).arguments()}
    for again in (geometry_from(record), pickle.loads(pickle.dumps(geometry))):
        assert again == geometry
        np.testing.assert_allclose(as_array(again), vectors[:, [4, 1]], atol=1e-9)


def test_given_angles_move_the_rays_of_a_scanners_file(tmp_path):
    np.savetxt(file := tmp_path / "a.geom", np.hstack(orbit(FEW, 30)[[0, 1, 3, 2], :, ::-1]))
    np.savetxt(angles := tmp_path / "angles.txt", FEW / 2)
    imported = ted.import_scan(np.zeros((7, 4, 4)), file, angles=angles, values="line integrals", align=False)
    for geometry in (imported.geometry, scanner_from(None, file, angles, {})):
        np.testing.assert_allclose(as_array(geometry), orbit(FEW / 2, 30), atol=1e-6)


def test_the_sweep_of_a_raised_scan_cuts_through_the_beam():
    sweep = ted.sweep_centre(scan_of(orbit(TURN, 30, height=75), [(75, -4, 7)]), reach=1, step=1)
    assert sweep.slices[1][distances(sweep.grid, (75, -4, 7))[0] < 3].mean() == pytest.approx(1, abs=0.04)
