"""NIfTI files that nibabel and SimpleITK wrote."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from damage import assert_survives_damage

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.io.volumes import nifti

VALUES = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)
LPS = np.diag([-30.0, -20, 10, 1])


def saved(path, values=VALUES.T, kind=nibabel.Nifti1Image, unit="unknown", **fields):
    image = kind(values, LPS)
    image.header.set_xyzt_units(unit, "sec")
    for name, value in fields.items():
        image.header[name] = value
    nibabel.save(image, path)
    return path


def test_simpleitk_files_keep_their_values_and_spacing(tmp_path):
    image = sitk.GetImageFromArray(VALUES)
    image.SetSpacing((0.03, 0.02, 0.01))
    sitk.WriteImage(image, tmp_path / "a.nii")
    volume = ted.read(tmp_path / "a.nii")
    assert np.array_equal(volume.data, VALUES)
    assert volume.grid.voxel_size == pytest.approx((0.01, 0.02, 0.03))
    assert volume.notes == ()


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("unit", "length"), [("unknown", 1), ("mm", 1), ("micron", 1e-3), ("meter", 1e3)])
def test_both_versions_in_each_unit_with_a_description_that_is_not_utf8(tmp_path, kind, unit, length):
    volume = ted.read(saved(tmp_path / "a.nii.gz", kind=kind, unit=unit, descrip=b"5 \xb5m"))
    assert np.array_equal(volume.data, VALUES)
    assert volume.grid.voxel_size == pytest.approx(length * np.array([10, 20, 30]))


def test_a_file_with_no_orientation_stays_as_stored(tmp_path):
    image = nibabel.Nifti1Image(VALUES.T, None)
    image.header.set_zooms((3, 2, 1))
    nibabel.save(image, tmp_path / "a.nii")
    volume = ted.read(tmp_path / "a.nii")
    assert np.array_equal(volume.data, VALUES)
    assert volume.grid.voxel_size == (1, 2, 3)


@pytest.mark.parametrize("eager", [10, 2**26])
def test_slopes_and_time_points_in_small_and_large_files(tmp_path, monkeypatch, eager):
    monkeypatch.setattr(nifti, "EAGER_IF_PACKED", eager)
    times = np.stack([VALUES, VALUES[::-1]]).astype(">i2")
    path = saved(tmp_path / "a.nii", times.T, scl_slope=0.5, scl_inter=-3)
    assert ted.contents(path) == ["time 1", "time 2"]
    volume = ted.read(path, item="time 2")
    assert isinstance(volume.data, Lazy) == (eager == 10)
    assert np.array_equal(volume.data[:, 1:4], VALUES[::-1, 1:4] / 2 - 3)


def test_one_time_point_is_just_a_volume(tmp_path):
    volume = ted.read(saved(tmp_path / "a.nii", VALUES[None].T))
    assert np.array_equal(volume.data, VALUES)
    assert volume.notes == ()


def test_what_is_masked_by_nan_is_empty(tmp_path):
    volume = ted.read(saved(tmp_path / "a.nii", np.where(VALUES < 9, np.nan, VALUES).T))
    assert np.array_equal(volume.data, VALUES * (VALUES >= 9))
    assert "NaN" in volume.notes[0]


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_truncated_files_are_refused(tmp_path, name):
    path = saved(tmp_path / name)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match=name):
        ted.read(path)


@pytest.mark.filterwarnings("ignore")
def test_damaged_files(tmp_path):
    assert_survives_damage(saved(tmp_path / "a.nii"), ted.read, reach=352)
