"""NRRD files that pynrrd and SimpleITK wrote, and headers as people type them."""

import json

import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from damage import assert_survives_damage

import napari_tomoed as ted
from napari_tomoed.data import lazy
from napari_tomoed.io import records
from napari_tomoed.parameters.units import NO_SPACING

VALUES = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)
STEPS = np.diag([30.0, 20, 10])
LPS = {"space": "left-posterior-superior", "space directions": STEPS}
NONE = [np.nan] * 3


def saved(path, header, values=VALUES.T):
    nrrd.write(str(path), values, dict(header))
    return path


@pytest.mark.parametrize(
    ("header", "size"),
    [
        (LPS, (10, 20, 30)),
        (LPS | {"space units": ["um"] * 3}, (0.01, 0.02, 0.03)),
        (LPS | {"space units": ["um", "mm", "cm"]}, (100, 20, 0.03)),
        ({"spacings": [30, 20, 10], "units": ["microns"] * 3}, (0.01, 0.02, 0.03)),
        ({"axis mins": [0, 0, 1], "axis maxs": [21, 10, 6], "centerings": ["cell", "node", "cell"]}, (1, 2, 3)),
    ],
)
def test_spacing_is_read_in_mm(tmp_path, header, size):
    volume = ted.read(saved(tmp_path / "a.nrrd", header))
    assert np.array_equal(volume.data, VALUES)
    assert volume.grid.voxel_size == pytest.approx(size)
    assert volume.notes == ()


@pytest.mark.parametrize(("header", "size"), [({}, (1, 1, 1)), (LPS | {"space units": ["pixel"] * 3}, (1, 2, 3))])
def test_a_missing_size_is_noted(tmp_path, header, size):
    volume = ted.read(saved(tmp_path / "a.nrrd", header))
    assert (volume.grid.voxel_size, volume.notes) == (size, (NO_SPACING,))


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
def test_each_encoding_is_read_and_refused_when_cut_short(tmp_path, name, encoding):
    path = saved(tmp_path / name, LPS | {"encoding": encoding})
    assert np.array_equal(ted.read(path).data, VALUES)
    values = next((file for file in tmp_path.iterdir() if file != path), path)
    values.write_bytes(values.read_bytes()[:-40])
    with pytest.raises(ValueError, match=name):
        ted.read(path)


@pytest.mark.parametrize("dtype", ["i1", "u1", "<i2", ">u2", "<i4", ">u4", "<i8", "<u8", ">f4", "<f8"])
def test_each_type_as_both_libraries_name_it(tmp_path, dtype):
    values = (VALUES - 100).astype(np.int64).astype(dtype)
    sitk.WriteImage(sitk.GetImageFromArray(values.astype(dtype[-2:])), tmp_path / "itk.nrrd")
    for path in (tmp_path / "itk.nrrd", saved(tmp_path / "a.nrrd", {}, values.T)):
        assert np.array_equal(ted.read(path).data, values.astype(np.float32))


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("skip", ["byte skip: -1", "line skip: 1\r\nbyte skip: 3"])
def test_a_typed_header_for_a_raw_file(tmp_path, encoding, skip):
    (tmp_path / "my part.raw").write_bytes(b"title\nabc" + VALUES.astype(">i2").tobytes())
    lines = ["NRRD0004", "# Maß", "type: signed short int", "dimension: 3", "sizes: 7 6 5", "spacings: 30 20 10"]
    lines += ['units: "µm" "µm" "µm"', "endian: big", "encoding: raw", skip, "data file: my part.raw"]
    (tmp_path / "a.nhdr").write_bytes("\r\n".join(lines).encode(encoding))
    volume = ted.read(tmp_path / "a.nhdr")
    assert np.array_equal(volume.data, VALUES)
    assert volume.grid.voxel_size == pytest.approx((0.01, 0.02, 0.03))


@pytest.mark.parametrize("files", ["s%02d.raw 0 4 1", "LIST\n" + "\n".join(f"s0{index}.raw" for index in range(5))])
def test_a_file_for_each_slice(tmp_path, files):
    for index, image in enumerate(VALUES):
        image.astype(np.uint8).tofile(tmp_path / f"s{index:02}.raw")
    header = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 7 6 5\nencoding: raw\ndata file: {files}\n"
    (tmp_path / "a.nhdr").write_text(header)
    assert np.array_equal(ted.read(tmp_path / "a.nhdr").data, VALUES)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    ("axis", "header"),
    [
        (3, LPS | {"space directions": [*STEPS, NONE], "kinds": ["domain"] * 3 + ["time"]}),
        (0, LPS | {"space directions": [NONE, *STEPS]}),
        (0, {"spacings": [np.nan, 30, 20, 10], "encoding": "raw"}),
        (3, {"space": "LPST", "space directions": np.diag([30.0, 20, 10, 1])}),
    ],
)
def test_a_fourth_axis_counts_volumes(tmp_path, count, axis, header):
    path = saved(tmp_path / "a.nrrd", header, np.stack([VALUES.T + index for index in range(count)], axis))
    volume = ted.read(path, item=count)
    assert np.array_equal(volume.data, VALUES + count - 1)
    assert volume.grid.voxel_size == (10, 20, 30)
    assert len(volume.notes) == count - 1


@pytest.mark.parametrize("eager", [10, 2**24])
def test_scaled_values_and_our_record_come_back(tmp_path, monkeypatch, eager):
    monkeypatch.setattr(lazy, "EAGER", eager)
    ours = ted.Volume(VALUES, (0.1, 0.2, 0.3), (1, 2, 3)).noted('5 µm, "C:\\new"\nand more')
    image = sitk.GetImageFromArray(VALUES.astype(np.uint16))
    image.SetMetaData("value_scale", "0.25")
    image.SetMetaData("value_offset", "-2")
    image.SetMetaData(records.KEY, json.dumps(records.record_of(ours)))
    sitk.WriteImage(image, tmp_path / "a.nrrd")
    volume = ted.read(tmp_path / "a.nrrd")
    assert isinstance(volume.data, lazy.Lazy) == (eager == 10)
    assert np.array_equal(volume.data, VALUES / 4 - 2)
    assert (volume.grid, volume.notes) == (ours.grid, ours.notes)


def test_a_misspelt_field_is_refused(tmp_path):
    path = saved(tmp_path / "a.nrrd", LPS | {"space units": ["um"] * 3})
    path.write_bytes(path.read_bytes().replace(b"space units", b"space unit"))
    with pytest.raises(ValueError, match="no field of NRRD: 'space unit"):
        ted.read(path)


@pytest.mark.parametrize(("sizes", "cause"), [(b"90000 90000 90000", "cut short|GiB"), (b"7 6 4", "account for")])
@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_sizes_that_do_not_fit_the_values_are_refused(tmp_path, sizes, cause, encoding):
    path = saved(tmp_path / "a.nrrd", {"encoding": encoding})
    path.write_bytes(path.read_bytes().replace(b"7 6 5", sizes))
    with pytest.raises(ValueError, match=cause):
        ted.read(path)


@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_damaged_files(tmp_path, encoding):
    path = saved(tmp_path / "a.nrrd", LPS | {"encoding": encoding, "space units": ["um"] * 3})
    assert_survives_damage(path, ted.read, rounds=100, reach=450)
