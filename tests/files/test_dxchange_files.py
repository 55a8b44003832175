"""DXchange as dxfile, dxchange and areaDetector's layouts write it."""

import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from balls import PARALLEL, assert_shows_the_balls, counts
from damage import assert_survives_damage

import napari_tomoed as ted

FOREIGN = Path(__file__).parent / "foreign/dxfile"
VIEWS = np.full((5, 3, 8), 1000, np.uint16)
VIEWS[:, 0, 2:4] = 550
ZEROS = np.zeros((1, 3, 8), np.uint16)
SETTINGS, INSTRUMENT = "process/acquisition", "measurement/instrument"


def written(folder, datasets, **attributes):
    """`attributes` are those of /exchange/data."""
    with h5py.File(folder / "scan.h5", "w") as file:
        file.update({"exchange/data": VIEWS} | datasets)
        file["exchange/data"].attrs.update(attributes)
    return folder / "scan.h5"


def test_the_tooths_axis_is_found_on_opening(data):
    scan = ted.read(data / "dxchange/tooth")
    assert scan.data.shape == (181, 2, 640)
    assert scan.geometry.angles[-1] == pytest.approx(179.0055)
    assert scan.geometry.axis_column == pytest.approx(295.9, abs=0.5)


def test_the_part_comes_out_unmirrored(tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["exchange/data"] = counts(replace(PARALLEL, axis_offset=2), 4000, 100)
        file["exchange/data_white"], file["exchange/data_dark"] = (np.full((3, 32, 48), 4000), np.full((32, 48), 100))
        file["exchange/theta"] = np.deg2rad(PARALLEL.angles)
        file["exchange/theta"].attrs["units"] = "rad"
        file[f"{INSTRUMENT}/detection_system/objective/resolution"] = 800.0
    assert_shows_the_balls(ted.read(tmp_path / "scan.h5"))


def test_what_dxfile_wrote():
    scan = ted.read(FOREIGN / "settings.h5", align=False)
    assert scan.data == pytest.approx(-np.log((VIEWS - 100) / 900), abs=1e-6)
    assert scan.geometry.pixel_size == pytest.approx((2.4e-3, 1.2e-3))
    assert scan.geometry.angles.tolist() == [10, 82, 154, 226, 298]


def test_sinograms_that_dxchange_wrote():
    scan = ted.read(FOREIGN / "sinograms.h5", align=False)
    assert scan.data == pytest.approx(-np.log(VIEWS / 1000), abs=1e-5)
    assert scan.geometry.angles.tolist() == [0, 45, 90, 135, 180]


@pytest.mark.parametrize(
    ("axes", "stored", "rows"),
    [("x:y:turn", VIEWS.T, 3), ("turn:x:y", VIEWS.swapaxes(1, 2), 3), (b"turn:x", VIEWS[:, 0], 1)],
)
def test_axes_give_the_order_and_name_the_angles(tmp_path, axes, stored, rows):
    path = written(tmp_path, {"exchange/data": stored, "exchange/turn": [0, 9, 18, 27, 36]}, axes=axes)
    scan = ted.read(path, align=False, values="line integrals")
    assert np.array_equal(scan.data, VIEWS[:, :rows])
    assert scan.geometry.angles[-1] == 36


def test_unknown_axes_are_refused(tmp_path):
    with pytest.raises(ValueError, match="axes energy:theta:x"):
        ted.read(written(tmp_path, {}, axes="energy:theta:x"))


@pytest.mark.parametrize(
    ("fields", "flat", "dark"),
    [
        ({}, 1000, 100),
        ({"exchange/data_white": ZEROS, "exchange/data_dark": ZEROS}, 1000, 100),
        ({"exchange/data_white": ZEROS[:, :1, :1], "exchange/data_dark": ZEROS + 50}, 1000, 50),
        ({f"{SETTINGS}/flat_fields/flat_field_value": [7], "exchange/data_white": ZEROS + 1000}, 1000, 100),
        ({f"{SETTINGS}/flat_fields/flat_field_value": [0], "exchange/data_white": ZEROS}, 1000, 100),  # from the air
    ],
)
def test_numbers_stand_in_for_placeholders(tmp_path, fields, flat, dark):
    values = {f"{SETTINGS}/flat_fields/flat_field_value": [1000.0], f"{SETTINGS}/dark_fields/dark_field_value": [100.0]}
    scan = ted.read(written(tmp_path, values | fields), align=False)
    assert scan.data == pytest.approx(-np.log((VIEWS - dark) / (flat - dark)), abs=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"rotation/rotation_start": [20.0], "rotation/rotation_step": [-30.0], "rotation/num_angles": [5]},
        {"rotation/start": [20.0], "rotation/step": [-30.0], "rotation/num_angles": [12]},
        {"setup/rotation_start_angle": 20, "setup/rotation_end_angle": -100},
    ],
)
@pytest.mark.parametrize("theta", [{}, {"exchange/theta": np.zeros(5)}])
def test_angles_follow_the_settings(tmp_path, settings, theta):
    path = written(tmp_path, {f"{SETTINGS}/{name}": value for name, value in settings.items()} | theta)
    assert ted.read_geometry(path).angles.tolist() == [20, -10, -40, -70, -100]


@pytest.mark.parametrize(
    "sizes",
    [
        {"detector/actual_pixel_size_x": [6.5e-7]},
        {"detector/actual_pixel_size_x": [0.65]},
        {"objective/resolution": [0.65], "detector/pixel_size": [3.45]},
        {"detector/pixel_size_x": 3.25e-6, "detector/binning_x": 2, "detection_system/objective/magnification": 10},
    ],
)
def test_the_pixel_size_at_the_sample(tmp_path, sizes):
    path = written(tmp_path, {f"{INSTRUMENT}/{name}": value for name, value in sizes.items()})
    assert ted.read_geometry(path).pixel_size == pytest.approx((0.00065, 0.00065))


def test_later_groups_can_be_chosen(tmp_path):
    integrals, slices = -np.log(VIEWS / 1000), np.arange(24.0).reshape(2, 3, 4)
    raw = {"exchange/theta": [0, 9, 18, 27, 36], f"{SETTINGS}/flat_fields/flat_field_value": [1000]}
    path = written(tmp_path, raw | {"exchange_1/data": integrals, "exchange2/data": slices})
    with h5py.File(path, "a") as file:
        file["exchange2/data"].attrs["axes"] = "z:y:x"
    assert sorted(ted.contents(path)) == ["exchange", "exchange2", "exchange_1"]
    assert "'exchange' was taken" in str(ted.read(path, align=False).notes)
    processed = ted.read(path, item="exchange_1", align=False)
    assert processed.data == pytest.approx(integrals)
    assert processed.geometry.angles[-1] == 36
    volume = ted.read(path, item="exchange2")
    assert isinstance(volume, ted.Volume)
    assert np.array_equal(volume.data, slices)


def test_absurd_sizes_are_refused_before_allocating(tmp_path):
    for name, shape in {"theta": (2**40,), "data_white": (2**40, 3, 8)}.items():
        with h5py.File(path := written(tmp_path, {}), "a") as file:
            file.create_dataset(f"exchange/{name}", shape, "f4", chunks=True)
        with pytest.raises(ValueError, match=f"{name} has shape"):
            ted.read(path)


def test_a_file_on_which_hdf5_loops_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_tomoed.io.scanners.rehearsal._SECONDS", 0.7)
    path = written(tmp_path, {}, axes="theta:y:x")
    whole = path.read_bytes()
    first_string = whole.index(b"GCOL") + 16
    path.write_bytes(whole[:first_string] + bytes(16) + whole[first_string + 16 :])
    with pytest.raises(ValueError, match=r"scan\.h5"):
        ted.read(path)
    path.write_bytes(whole)
    assert ted.read_geometry(path).shape == VIEWS.shape


def test_damage(tmp_path):
    path = Path(shutil.copy(FOREIGN / "settings.h5", tmp_path))
    assert_survives_damage(path)
    assert_survives_damage(path, lambda file: ted.read(file, align=False), rounds=25, reach=path.stat().st_size)
