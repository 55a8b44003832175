"""Zarr stores that ngff-zarr and zarr wrote."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr
from damage import assert_survives_damage

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.io.volumes import ome_zarr
from napari_tomoed.parameters.units import NO_SPACING

FOREIGN = Path(__file__).parent / "foreign/ngff_zarr"
TIMES = np.arange(2 * 3 * 4 * 5, dtype=np.float32).reshape(2, 3, 4, 5)
VALUES = TIMES[0]
SCALE = {"t": 1, "c": 1, "z": 30, "y": 20, "x": 10}
SIZE = pytest.approx((0.03, 0.02, 0.01))


def saved(path, values=VALUES, names="zyx"):
    """As version 0.4."""
    axes = [{"name": name} | ({"unit": "micrometer"} if name in "zyx" else {}) for name in names]
    level = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [SCALE[name] for name in names]}]}
    attributes = {"multiscales": [{"axes": axes, "datasets": [level]}]}
    zarr.create_group(path, zarr_format=2, attributes=attributes)["s0"] = np.ascontiguousarray(values)
    return path


@pytest.mark.parametrize("version", ["0.4", "0.5", "0.6"])
def test_each_version_keeps_its_spacing(version):
    volume = ted.read(FOREIGN / f"v{version}.zarr")
    assert np.array_equal(volume.data, VALUES)
    assert (volume.grid.voxel_size, volume.notes) == (SIZE, ())


def test_time_points_can_be_chosen():
    assert ted.contents(FOREIGN / "times.zarr") == ["time 1", "time 2"]
    assert "time 2" in ted.read(FOREIGN / "times.zarr").notes[0]
    assert np.array_equal(ted.read(FOREIGN / "times.zarr", item=2).data, TIMES[1])


def test_one_time_point_is_just_a_volume(tmp_path):
    volume = ted.read(saved(tmp_path / "a.zarr", TIMES[:1], "tzyx"))
    assert np.array_equal(volume.data, VALUES)
    assert (volume.grid.voxel_size, volume.notes) == (SIZE, ())


@pytest.mark.parametrize("names", ["czyx", "xyzc", "yczx", "xzcy"])
@pytest.mark.parametrize("eager", [10, 2**26])
def test_axes_in_any_order(tmp_path, monkeypatch, names, eager):
    monkeypatch.setattr(ome_zarr, "EAGER_IF_PACKED", eager)
    volume = ted.read(saved(tmp_path / "a.zarr", np.einsum(f"czyx->{names}", TIMES), names), item="channel 2")
    assert isinstance(volume.data, Lazy) == (eager == 10)
    assert np.array_equal(volume.data[:, 1:], TIMES[1, :, 1:])
    assert volume.grid.voxel_size == SIZE


def test_a_transformation_into_another_system_is_followed(tmp_path):
    group = zarr.open_group(shutil.copytree(FOREIGN / "v0.6.zarr", tmp_path / "a.zarr"))
    ome = group.attrs["ome"]
    axes = [{"name": name, "type": "space", "unit": "millimeter"} for name in "zyx"]
    ome["multiscales"][0]["coordinateSystems"].append({"name": "part", "axes": axes})
    affine = [[0, 0, 1e-3, 5], [0, -1e-3, 0, 6], [1e-3, 0, 0, 7]]
    change = {"type": "affine", "affine": affine, "input": {"name": "intrinsic"}, "output": {"name": "part"}}
    ome["multiscales"][0]["coordinateTransformations"] = [change]
    group.attrs["ome"] = ome
    volume = ted.read(tmp_path / "a.zarr")
    assert np.array_equal(volume.data, VALUES.T[:, ::-1])
    assert volume.grid.voxel_size[::-1] == SIZE


def test_nested_images_and_labels_can_be_chosen(tmp_path):
    store = tmp_path / "a.zarr"
    zarr.create_group(store, zarr_format=2, attributes={"bioformats2raw.layout": 3}).create_group("OME")
    for number in range(2):
        saved(store / str(number), TIMES[number])
    zarr.create_group(store / "1/labels", zarr_format=2, attributes={"labels": ["pores"]})
    saved(store / "1/labels/pores", VALUES % 2)
    assert ted.contents(store) == ["0", "1", "1/labels/pores"]
    assert np.array_equal(ted.read(store).data, VALUES)
    assert np.array_equal(ted.read(store, item="1").data, TIMES[1])
    assert np.array_equal(ted.read(store / "1", item="labels/pores").data, VALUES % 2)


@pytest.mark.parametrize("version", [2, 3])
def test_a_plain_array_has_no_spacing(tmp_path, version):
    zarr.save_array(tmp_path / "a.zarr", VALUES, zarr_format=version)
    volume = ted.read(tmp_path / "a.zarr")
    assert np.array_equal(volume.data, VALUES)
    assert volume.notes == (NO_SPACING,)


def test_a_movie_is_no_volume(tmp_path):
    with pytest.raises(ValueError, match="axes t, y, x"):
        ted.read(saved(tmp_path / "a.zarr", VALUES, "tyx"))


def test_our_store_with_chunks_missing_is_refused(tmp_path):
    chunks = ted.write(ted.Volume(VALUES), tmp_path / "a.zarr").glob("0/c/**/*")
    next(file for file in chunks if file.is_file()).unlink()
    with pytest.raises(ValueError, match="chunks are missing"):
        ted.read(tmp_path / "a.zarr")


def test_damaged_metadata(tmp_path):
    store = saved(tmp_path / "a.zattrs.zarr")  # so that its name, which errors give, holds the damaged file's
    assert_survives_damage(store / ".zattrs", lambda file: ted.read(file.parent))
