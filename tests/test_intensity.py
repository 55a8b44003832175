"""Air, flats, counts and rings, on analytic shadows and measured scans."""

import pickle
from dataclasses import replace

import cloudpickle
import h5py
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from truth import chords, error

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.geometry.trajectory import from_vectors
from napari_tomoed.preprocessing.corrections import without_rings

BEAM = ted.ParallelBeam(detector_shape=(6, 96), pixel_size=1, angles=np.arange(60) * 3.0)
FADING = np.linspace(1, 0.9, 60)[:, None, None]
FLICKER = np.random.default_rng(0).uniform(0.97, 1.03, (60, 1, 1))
ACROSS = np.linspace(-1, 1, 96)


def rays(geometry):
    """Each view's angle, and the distances of eight rays a pixel from the axis."""
    columns = (np.arange(8 * geometry.shape[2]) + 0.5) / 8 - 0.5
    return np.deg2rad(geometry.angles)[:, None] + 1e-9, columns - geometry.axis_column


def pixels(paths, geometry):
    return np.repeat(paths.reshape(len(paths), 1, -1, 8).mean(axis=-1), geometry.shape[1], axis=1)


def rod(radius, aside=0, geometry=BEAM):
    t, u = rays(geometry)
    return pixels(2 * np.sqrt(np.maximum(radius**2 - (u - aside * np.cos(t)) ** 2, 0)), geometry)


def bar(width, depth, geometry=BEAM):
    t, u = rays(geometry)
    along_x = np.array([(u * np.cos(t) + side * width / 2) / np.sin(t) for side in (-1, 1)])
    along_y = np.array([(side * depth / 2 - u * np.sin(t)) / np.cos(t) for side in (-1, 1)])
    enter, leave = np.maximum(along_x.min(0), along_y.min(0)), np.minimum(along_x.max(0), along_y.max(0))
    return pixels(np.maximum(leave - enter, 0), geometry)


def counted(truth, beam=1, photons=3e4):
    return np.random.default_rng(1).poisson(photons * beam * np.exp(-truth))


def opened(images, geometry=BEAM, **options):
    return ted.import_scan(images, geometry, align=False, **options)


def worst_view(scan, truth):
    return np.abs((np.asarray(scan) - truth).mean(axis=(1, 2))).max()


WITH_AIR = {
    "tall": 0.02 * rod(36) + 0.05 * rod(6, 15),
    "light": 0.002 * rod(36),
    "swinging through the border": 0.03 * rod(18, 40),
    "tube": 0.05 * (rod(42) - rod(39)),
    "wide, with air above": 0.01 * rod(70) * (np.arange(6) > 1)[:, None],
}
WITHOUT_AIR = {
    "region of interest": 0.005 * rod(70) + 0.05 * rod(8, 10),
    "small region of interest": 0.002 * rod(180) + 0.1 * rod(8, 10),
    "box": 0.004 * bar(150, 130) + 0.1 * rod(8),
    "tube": 0.03 * (rod(50) - rod(44)),
}
PLATE = 0.01 * (bar(300, 6) + bar(4, 40))  # with a rib; it shows air only edge-on


@pytest.mark.parametrize("source", [FADING, FLICKER, 2, 0.5 * FADING], ids=["fading", "flicker", "double", "half"])
@pytest.mark.parametrize("name", WITH_AIR)
def test_each_view_is_normalised_by_its_air(name, source):
    scan = opened(counted(WITH_AIR[name], source), flats=3e4)
    assert worst_view(scan, WITH_AIR[name]) < 0.004
    assert "normalised by its air" in scan.notes[-1]


def test_the_note_gives_the_sources_range():
    assert "90.0% to 100.0%" in opened(FADING * np.exp(-WITH_AIR["tall"]), flats=1).notes[-1]


@pytest.mark.parametrize("truth", [*WITH_AIR.values(), *WITHOUT_AIR.values()])
def test_a_steady_scan_is_left_as_it_is(truth):
    counts = counted(truth)
    assert worst_view(opened(counts, flats=3e4), -np.log(counts / 3e4)) < 1e-5


def test_a_plate_that_shows_air_only_edge_on_keeps_its_thickness():
    assert worst_view(opened(counted(PLATE), flats=3e4), PLATE) < 0.004


def test_views_without_air_follow_those_around_them():
    geometry = replace(BEAM, angles=np.arange(60) * 6.0 + 90)
    truth = 0.02 * bar(130, 30, geometry)
    scan = opened(counted(truth, FADING), geometry, flats=3e4)
    assert worst_view(scan, truth) < 0.004
    assert "views with none" in scan.notes[-1]


@pytest.mark.parametrize("angles", [np.linspace(-55, 55, 60), np.arange(8) * 22.5], ids=["tilted", "sparse"])
def test_a_plate_is_not_taken_for_a_dim_source(angles):
    geometry = replace(BEAM, angles=angles)
    truth = 0.01 * bar(600, 8, geometry) + 0.05 * rod(6, 5, geometry)
    assert worst_view(opened(np.exp(-truth), geometry, flats=1), truth) < 1e-5


def test_a_plate_in_laminography_is_not_taken_for_a_short_exposure():
    t, lean = np.deg2rad(np.arange(60) * 6), np.deg2rad(30)
    ahead = np.c_[np.sin(lean) + 0 * t, np.cos(lean) * np.cos(t), -np.cos(lean) * np.sin(t)]
    across = np.c_[0 * t, np.sin(t), np.cos(t)]
    geometry = from_vectors(-400 * ahead, 400 * ahead, np.cross(across, ahead), across, (6, 96))
    truth = 0.4 + 0.05 * rod(6, 10)
    assert worst_view(opened(np.exp(-truth), geometry, flats=1), truth) < 1e-5


def test_given_line_integrals_keep_their_offsets():
    values = (WITH_AIR["tall"] - np.log(FADING)).astype(np.float32)
    assert np.array_equal(opened(values), values)


@pytest.mark.parametrize("aside", [0, 180])
def test_any_rows_of_a_large_view_get_the_same_factor(monkeypatch, aside):
    monkeypatch.setattr("napari_tomoed.data.lazy.EAGER", 0)
    geometry = ted.ParallelBeam(detector_shape=(200, 400), pixel_size=1, angles=np.arange(40) * 4.5)
    truth, reads = 0.01 * rod(80, aside, geometry), []
    counts = FLICKER[:40] * np.exp(-truth)

    def read(view, rows):
        reads.append(rows.stop - rows.start)
        return counts[view, rows]

    stack = Lazy(counts.shape, read)
    whole, piecewise = (opened(stack, geometry, flats=1).data for _ in range(2))
    reads.clear()
    slabs = [piecewise[:, first : first + 2] for first in (198, 0, 90)]
    assert sum(reads) < 0.6 * 40 * 200
    assert np.array_equal(np.hstack(slabs), whole[:, [198, 199, 0, 1, 90, 91]])
    assert worst_view(pickle.loads(cloudpickle.dumps(whole)), truth) < 1e-4


# Flats in time. The part fills the view and the beam's pattern drifts, so that air cannot stand in for them.

FULL = WITHOUT_AIR["region of interest"]


def beam_at(view):
    return (2e4 * (1 - view / 600 + view / 1000 * np.sin(9 * ACROSS)) * np.ones((6, 1))).astype(np.float32)


def drifting(beam=beam_at):
    return np.array([beam(view) for view in range(60)]) * np.exp(-FULL).astype(np.float32)


def test_nxtomo_flats_are_interpolated_between_all_their_times(tmp_path):
    def beam(view):
        return beam_at(abs(view - 19.5))

    views, flats = drifting(beam), [[beam(time) - 50, beam(time) + 50] for time in (-0.5, 19.5, 59.5)]
    keys = np.r_[1, 1, [0] * 20, 1, 1, [0] * 40, 1, 1]
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file["entry/definition"], file["entry/instrument/detector/image_key"] = "NXtomo", keys
        file["entry/instrument/detector/data"] = np.concatenate([flats[0], views[:20], flats[1], views[20:], flats[2]])
        file["entry/sample/rotation_angle"] = 3.0 * np.cumsum(keys == 0)
    assert error(ted.read(tmp_path / "a.nxs", align=False), FULL) < 1e-5


@pytest.mark.parametrize("by_angle", [True, False])
def test_dxchange_flats_are_interpolated(tmp_path, by_angle):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["exchange/data"], file["exchange/theta"] = drifting(), BEAM.angles
        file["exchange/data_white"] = [beam_at(time) for time in ((0, 59) if by_angle else (-0.5, 59.5))]
        if by_angle:
            file["exchange/theta_white"] = [0, 177]
        else:
            file["defaults/HDF5FrameLocation"] = [
                b"/exchange/" + n for n in [b"data_white", *[b"data"] * 60, b"data_white"]
            ]
    assert error(ted.read(tmp_path / "a.h5", align=False), FULL) < 1e-5


@pytest.mark.parametrize("names", [("io000000", "io000001"), ("flat_pre", "flat_post"), ("flat_0", "flat_61")])
def test_a_folders_flats_are_interpolated(tmp_path, names):
    for number, view in enumerate(drifting(), 1):
        tifffile.imwrite(tmp_path / f"scan_{number:06}.tif", view)
    for name, time in zip(names, (-0.5, 59.5), strict=True):
        tifffile.imwrite(tmp_path / f"{name}.tif", beam_at(time))
    assert error(opened(tmp_path), FULL) < 1e-5
    if names[0] == "io000000":
        settings = "SDD : 900\nSOD : 450\nPixel size : 2\n"
        for more, interpolated in [("", True), ("# post flat fields: 0", False)]:
            (tmp_path / "scan settings.txt").write_text(settings + more)
            assert (error(ted.read(tmp_path, align=False), FULL) < 1e-5) == interpolated


# No flat.


@pytest.mark.parametrize("photons", [3e4, 1], ids=["counts", "transmission"])
@pytest.mark.parametrize("name", WITH_AIR)
def test_air_stands_in_for_a_flat(name, photons):
    assert worst_view(opened(counted(WITH_AIR[name]) * photons / 3e4), WITH_AIR[name]) < 0.004


@pytest.mark.parametrize("beam", [1 - 0.25 * ACROSS**2, np.exp(-0.3 * (ACROSS - 0.2) ** 2), 1 + 0.1 * ACROSS])
def test_an_uneven_beam_is_fitted(beam):
    truth = 0.005 * rod(28, 3)
    assert np.abs((opened(counted(truth, beam)).data - truth).mean(axis=(0, 1))).max() < 0.01


@pytest.mark.parametrize("name", WITHOUT_AIR)
def test_counts_without_air_are_refused_until_told_its_level(name):
    counts = counted(WITHOUT_AIR[name])
    with pytest.raises(ValueError, match=r"ambiguous.*flats"):
        opened(counts)
    assert worst_view(opened(counts, flats=3e4), WITHOUT_AIR[name]) < 0.004


def test_stated_counts_need_only_one_column_of_air():
    truth = 0.05 * (rod(47) - rod(45))
    assert worst_view(opened(counted(truth), values="counts"), truth) < 0.004


@given(st.sampled_from(sorted(WITH_AIR)), st.floats(0.05, 3000), st.sampled_from([0, 0.01]))
def test_line_integrals_of_any_scale_are_recognised(name, scale, noise):
    truth = WITH_AIR[name] / WITH_AIR[name].max()
    values = (scale * np.random.default_rng(0).normal(truth, noise)).astype(np.float32)
    assert np.array_equal(opened(values), values)


def test_line_integrals_that_are_largest_at_the_sides_are_recognised():
    assert error(opened(2 * WITHOUT_AIR["tube"]), 2 * WITHOUT_AIR["tube"]) < 1e-6


def test_collimated_counts_are_not_taken_for_line_integrals():
    with pytest.raises(ValueError, match="ambiguous"):
        opened(counted(0.02 * rod(15), np.abs(ACROSS) < 0.8))


def test_an_ambiguous_file_can_be_told_what_it_holds(tmp_path):
    values = 0.005 * rod(70)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["exchange/data"], file["exchange/theta"] = values, BEAM.angles
    with pytest.raises(ValueError, match=r"a\.h5.*ambiguous.*values="):
        ted.read(path)
    assert error(ted.read(path, align=False, values="line integrals"), values) < 1e-6
    assert error(ted.read(path, align=False, flats=1), -np.log(values)) < 1e-6
    assert error(opened(path, path, flats=1), -np.log(values)) < 1e-6
    with pytest.raises(ValueError, match="flats must be positive"):
        ted.read(path, flats=0)
    np.save(tmp_path / "volume.npy", values)
    with pytest.raises(ValueError, match="no raw images"):
        ted.read(tmp_path / "volume.npy", values="counts")


@pytest.fixture(params=["dxchange/tooth", "fips-mat/htc2022/htc2022_07a_full.mat"])
def measured(request, data):
    return ted.read(data / request.param)


def test_measured_air_is_found(measured):
    fading = np.linspace(0.5, 0.45, len(measured.data))[:, None, None]
    for flats in (1e4, None):
        scan = opened(1e4 * fading * np.exp(-measured.data), measured.geometry, flats=flats)
        assert worst_view(scan, measured.data) < 0.025
        assert abs(scan.data[..., :20].mean()) < 0.005


# Rings.


def deringed(values, geometry):
    return without_rings(Lazy.over(values.astype(np.float32)), geometry)[:]


CENTRED = {
    "pin": lambda geometry: 0.01 * rod(25, 0, geometry) + 0.3 * rod(1.2, 0, geometry),
    "thin tube": lambda geometry: 0.1 * (rod(22, 0, geometry) - rod(21.3, 0, geometry)),
    "disc": lambda geometry: 0.02 * rod(24, 0, geometry),
    "bar": lambda geometry: 0.02 * bar(40, 9, geometry),
}


@pytest.mark.parametrize("name", CENTRED)
@given(st.floats(10, 85), st.sampled_from([8, 15, 90]), st.sampled_from([0, 0.01]), st.sampled_from([1, 3]))
def test_ring_removal_leaves_clean_scans_alone(name, axis, views, noise, rows):
    geometry = replace(BEAM, detector_shape=(rows, 96), angles=np.arange(views) * 180 / views).with_axis_at(axis)
    values = np.random.default_rng(0).normal(CENTRED[name](geometry), noise)
    assert np.abs(deringed(values, geometry) - values).max() < 0.005 + noise


@pytest.mark.parametrize("name", CENTRED)
def test_stripes_go_and_centred_features_stay(name):
    geometry, stripes = BEAM.with_axis_at(40.3), np.zeros(96)
    stripes[[6, 30, 47, 48, 80, 81, 82]] = 0.05, -0.06, 0.08, 0.08, -0.1, -0.1, -0.1
    truth = CENTRED[name](geometry)
    assert error(truth + stripes - deringed(truth + stripes, geometry), stripes + 0 * truth) < 0.15


def test_the_axis_is_followed_across_a_rolled_detector(cone):
    geometry = cone(12, detector_shape=(64, 64), detector_roll=8, axis_offset=3)
    beads = sum(chords(geometry, 1.1, (height, 0, 0), samples=3) for height in (-24, 0, 24))
    assert error(deringed(beads, geometry), beads) < 1e-3


def test_measured_stripes_are_removed(measured):
    def roughness(values):
        return np.median(np.abs(np.diff(values.mean(axis=0), 2)))

    cleaned = deringed(measured.data, measured.geometry)
    assert roughness(cleaned) < 0.4 * roughness(measured.data)
    assert np.abs(cleaned - measured.data).max() < 0.03
    stripes = np.random.default_rng(0).normal(0, 0.02, measured.data.shape[1:])
    assert (deringed(measured.data + stripes, measured.geometry) - cleaned).std() < 0.55 * 0.02


def test_a_bright_fringe_around_the_part_does_not_hide_the_air(cone):
    """Interpolating to a rolled detector overshoots at the outline, as refraction does."""
    z, y, x = ted.Grid((40, 32, 32)).coordinates()
    part = ted.Volume(0.02 * ((x**2 + y**2 < 144) & (abs(z) < 18)))
    true = ted.simulate(part, cone(30, detector_shape=(52, 48), pixel_size=2, detector_roll=4), refine=2)
    assert true.data.min() < -0.003
    assert np.abs(ted.import_scan(5000 * np.exp(-true.data), true.geometry, align=False).data - true.data).max() < 1e-3
