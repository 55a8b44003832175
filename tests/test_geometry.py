from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import chords, error

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy


def test_conventions(cone):
    vectors = cone(angles=[0, 90]).vectors()
    np.testing.assert_allclose(vectors.source[:, ::-1], [(0, -150, 0), (150, 0, 0)], atol=1e-9)
    np.testing.assert_allclose(vectors.column[:, ::-1], [(1.8, 0, 0), (0, 1.8, 0)], atol=1e-9)
    np.testing.assert_allclose(vectors.row[:, ::-1], [(0, 0, -1.8)] * 2, atol=1e-9)


def test_cropping_and_binning_keep_the_rays(cone):
    geometry = cone(3, detector_shape=(25, 65), detector_roll=7, detector_offset=(1, -2), axis_offset=1)
    scan = ted.Scan(chords(geometry, 8, (1, 2, 3)), geometry)
    cropped, binned = scan.cropped(slice(3, 20), slice(10, None)), scan.binned(2, 2)
    assert error(cropped.data, chords(cropped.geometry, 8, (1, 2, 3))) < 1e-5
    assert error(binned.data, chords(binned.geometry, 8, (1, 2, 3), samples=2)) < 1e-5


@pytest.mark.parametrize("lazy", [False, True])
def test_cropping_with_a_step_keeps_the_rays(cone, lazy):
    geometry = cone(3, detector_shape=(25, 65), detector_roll=7, detector_offset=(1, -2))
    images = chords(geometry, 8, (1, 2, 3))
    scan = ted.Scan(Lazy.over(images) if lazy else images, geometry).cropped(slice(3, 21, 2), slice(-50, None, 3))
    expected = chords(scan.geometry, 8, (1, 2, 3))
    assert error(scan.data, expected) < 1e-5
    assert error(scan.data[:, 2:5], expected[:, 2:5]) < 1e-5


@pytest.mark.parametrize(
    ("rows", "cause"), [(slice(None, None, -1), "mirrored"), (slice(5, 5), "at least one"), (slice(90, 99), "at least")]
)
def test_a_reversed_or_empty_crop_is_refused(cone, rows, cause):
    with pytest.raises(ValueError, match=cause):
        ted.Scan(np.zeros(cone().shape), cone()).cropped(rows, slice(None))


@given(rows=st.slices(9), columns=st.slices(7), part=st.slices(4))
def test_lazy_images_crop_as_arrays_do(rows, columns, part):
    images = np.arange(126).reshape(2, 9, 7)
    np.testing.assert_array_equal(Lazy.over(images).cropped(rows, columns)[:, part], images[:, rows, columns][:, part])


def test_binning_a_volume_keeps_its_mass_and_its_first_corner():
    volume = ted.Volume(np.random.default_rng(0).random((5, 6, 7)), (1, 2, 3), (4, 5, 6))
    binned = volume.binned(2)
    assert 8 * binned.data.sum() == pytest.approx(volume.data.sum(), rel=1e-5)
    np.testing.assert_allclose(binned.grid.offset - binned.grid.extent / 2, volume.grid.offset - volume.grid.extent / 2)


def test_selection_keeps_views_and_angles_together(cone):
    scan = ted.Scan(np.arange(12)[:, None, None] + np.zeros((12, 24, 64)), cone()).select([7, 0, 3])
    assert scan.geometry.angles.tolist() == [210, 0, 90]
    assert scan.data[:, 0, 0].tolist() == [7, 0, 3]


def test_a_geometry_prints_as_the_call_that_rebuilds_it(cone):
    geometry = cone(4, axis_offset=2)
    assert eval(repr(geometry), {"ConeBeam": ted.ConeBeam}) == geometry
    assert replace(geometry, axis_offset=1) != geometry


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"source_origin": 300, "source_detector": 150}, "swapped"),
        ({"source_origin": -1}, "source_origin must be positive"),
        ({"source_detector": np.nan}, "source_detector must be finite"),
        ({"angles": []}, "angles must hold"),
        ({"angles": 10}, "angles must be a flat list"),
        ({"angles": [0, np.nan]}, "angles has NaN"),
        ({"angles": np.linspace(0, 6.28, 50)}, "look like radians"),
        ({"detector_shape": (0, 5)}, "detector_shape"),
        ({"detector_shape": 64}, r"detector_shape must be \(rows, columns\)"),
        ({"detector_shape": (10**6, 5)}, "limited to"),
        ({"pixel_size": (1, 2, 3)}, "pixel_size"),
    ],
)
def test_bad_geometry_names_its_cause(cone, changes, cause):
    with pytest.raises(ValueError, match=cause):
        cone(**changes)


def test_bad_data_names_its_cause(cone):
    with pytest.raises(ValueError, match=r"must have shape \(z, y, x\)"):
        ted.Volume(np.ones((4, 4)))
    with pytest.raises(ValueError, match="1 NaN"):
        ted.Volume([[[0, np.nan]]])
    with pytest.raises(ValueError, match="real numbers"):
        ted.Volume([[[1j]]])
    with pytest.raises(ValueError, match="geometry has"):
        ted.Scan(np.ones((12, 64, 24)), cone())
    with pytest.raises(ValueError, match="indices"):
        cone().select([12])
