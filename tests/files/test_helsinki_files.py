"""MATLAB structs of the Finnish Inverse Problems Society."""

import numpy as np
import pytest
from damage import assert_survives_damage
from scipy.io import savemat

import napari_tomoed as ted


def struct(views, **sizes):
    parameters = {"distanceSourceOrigin": 60.0, "distanceSourceDetector": 180.0, "angles": np.arange(views) * 10.0}
    return {"sinogram": np.full((views, 6), 0.75), "parameters": parameters | (sizes or {"pixelSizePost": 0.2})}


@pytest.mark.parametrize(("name", "views", "last"), [("ta_full", 721, 360), ("ta_sparse_example", 121, 60)])
def test_stated_geometry(data, name, views, last):
    g = ted.read_geometry(data / f"fips-mat/htc2022/htc2022_{name}.mat")
    found = g.source_origin, g.source_detector, *g.shape, g.pixel_size[1], *g.angles[[0, -1]], g.axis_column
    assert found == pytest.approx((410.66, 553.74, views, 1, 560, 0.2, 0, last, 279.5), rel=2e-5)


def test_structs_can_be_chosen(tmp_path):
    series = np.array([struct(2), struct(3)], object)
    savemat(path := tmp_path / "a.mat", {"Full": struct(9), "other": 1, "Limited": struct(4), "Series": series})
    assert ted.contents(path) == ["Full", "Limited", "Series(1)", "Series(2)"]
    assert "'Full' was taken" in str(ted.read(path).notes)
    assert [len(ted.read(path, item=item).data) for item in (None, "Limited", 4)] == [9, 4, 3]


def test_heltomo_1_gives_the_pixel_at_the_axis(tmp_path):
    savemat(tmp_path / "a.mat", {"ctData": struct(4, effectivePixelSize=0.1, pixelSize=0.05)})
    assert ted.read_geometry(tmp_path / "a.mat").pixel_size == pytest.approx((0.3, 0.3))


def test_a_file_on_which_scipy_crashes_is_refused(tmp_path):
    savemat(path := tmp_path / "a.mat", {"CtData": struct(4)})
    whole = path.read_bytes()
    value_type = whole.index(np.float64(0.75).tobytes()) - 8
    path.write_bytes(whole[:value_type] + bytes(4) + whole[value_type + 4 :])
    with pytest.raises(ValueError, match=r"a\.mat"):
        ted.read(path)


@pytest.mark.parametrize("packed", [False, True])
def test_damage(tmp_path, packed):
    savemat(tmp_path / "a.mat", {"CtData": struct(4)}, do_compression=packed)
    assert_survives_damage(tmp_path / "a.mat", ted.read)
