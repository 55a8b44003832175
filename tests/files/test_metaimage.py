"""MetaImage files that SimpleITK wrote, and a real one."""

import sys

import numpy as np
import pytest
import SimpleITK as sitk
from damage import assert_survives_damage

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.io.volumes import itk
from napari_tomoed.parameters.units import NO_SPACING

VALUES = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)


def saved(path):
    image = sitk.GetImageFromArray(VALUES)
    image.SetSpacing((0.03, 0.02, 0.01))
    sitk.WriteImage(image, path)
    return path


def test_a_real_head(data):
    volume = ted.read(data / "mha/head")
    assert (volume.data.shape, volume.data.min(), volume.data.max()) == ((93, 64, 64), 0, 3926)
    assert volume.grid.voxel_size == pytest.approx((1.5, 3.2, 3.2), rel=1e-5)


@pytest.mark.parametrize("name", ["a.mha", "a.mhd"])
@pytest.mark.parametrize("eager", [10, 2**26])
def test_small_and_large_files_are_read_and_refused_when_cut_short(tmp_path, monkeypatch, name, eager):
    monkeypatch.setattr(itk, "EAGER_IF_PACKED", eager)
    volume = ted.read(path := saved(tmp_path / name))
    assert isinstance(volume.data, Lazy) == (eager == 10)
    assert np.array_equal(volume.data, VALUES)
    assert np.array_equal(volume.data[2, 1:3], VALUES[2, 1:3])
    assert volume.grid.voxel_size == pytest.approx((0.01, 0.02, 0.03))
    values = next(tmp_path.glob("*.raw"), path)
    values.write_bytes(values.read_bytes()[:600])
    with pytest.raises(ValueError, match=f"{name}.*cut short"):
        ted.read(path)


@pytest.mark.parametrize(
    ("lines", "size", "notes"),
    [(b"", (1, 1, 1), (NO_SPACING,)), (b"DistanceUnits = um\nElementSize = 30 20 10\n", (0.01, 0.02, 0.03), ())],
)
def test_typed_headers(tmp_path, lines, size, notes):
    header = b"Comment = \xb5CT\nNDims = 3\nDimSize = 7 6 5\n%bElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    (tmp_path / "a.mha").write_bytes(header % lines + VALUES.astype(np.uint8).tobytes())
    volume = ted.read(tmp_path / "a.mha")
    assert np.array_equal(volume.data, VALUES)
    assert volume.grid.voxel_size == pytest.approx(size)
    assert volume.notes == notes


@pytest.mark.parametrize(("axis", "name"), [(0, "time 2"), (3, "channel 2")])
def test_time_points_and_channels_can_be_chosen(tmp_path, axis, name):
    sitk.WriteImage(sitk.GetImageFromArray(np.stack([VALUES, -VALUES], axis), isVector=axis == 3), tmp_path / "a.mha")
    assert np.array_equal(ted.read(tmp_path / "a.mha", item=name).data, -VALUES)


def test_a_decimal_comma_is_refused(tmp_path):
    path = saved(tmp_path / "a.mhd")
    path.write_text(path.read_text().replace(" 0.01", " 1,5"))
    with pytest.raises(ValueError, match="decimal commas"):
        ted.read(path)


def test_an_absurd_header_is_refused_before_allocating(tmp_path):
    header = "NDims = 3\nDimSize = 90000 90000 90000\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    (tmp_path / "a.mha").write_text(header)
    with pytest.raises(ValueError, match="GiB"):
        ted.read(tmp_path / "a.mha")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_a_name_that_is_not_utf8_is_refused_and_does_not_end_the_process(tmp_path):
    with pytest.raises(ValueError, match="not UTF-8"):
        ted.read(saved(tmp_path / "a.mha").rename(tmp_path / "\udcb5.mha"))


def test_damaged_files(tmp_path):
    assert_survives_damage(saved(tmp_path / "a.mha"), ted.read, reach=330)
