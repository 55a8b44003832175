from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from truth import chords, error

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy

BALLS = [(14, (0, 2, -3)), (5, (1, -8, 9)), (3, (-1, 15, 12))]


def integrals(geometry):
    return 0.03 * sum(chords(geometry, *ball, samples=2) for ball in BALLS)


@pytest.mark.parametrize("pixels", [-2.5, 2.5, 11.3])
@pytest.mark.parametrize(
    "angles", [np.arange(91) * 4, np.arange(102) * 2, np.arange(90) * 2], ids=["0 to 360", "short", "parallel"]
)
def test_the_axis_is_found_to_a_quarter_pixel(cone, pixels, angles):
    shared = {"detector_shape": (6, 80), "angles": angles}
    stated = ted.ParallelBeam(pixel_size=0.9, **shared) if len(angles) == 90 else cone(**shared)
    noise = np.random.default_rng(0).normal(0, 0.01, stated.shape)
    scan = ted.Scan(integrals(replace(stated, axis_offset=0.9 * pixels)) + noise, stated)
    assert ted.find_centre(scan) == pytest.approx(39.5 + pixels, abs=0.25)
    prepared = ted.prepare(scan, 2, columns=(4, 80))
    assert prepared.geometry.axis_offset == pytest.approx(0.9 * pixels, abs=0.22)
    assert "px or" in prepared.notes[0]
    assert "mm" in prepared.notes[0]


def test_a_scan_without_opposite_views_keeps_its_axis(cone):
    scan = ted.Scan(integrals(geometry := cone(angles=np.arange(30) * 2)), geometry)
    assert ted.prepare(scan).geometry == geometry
    with pytest.raises(ValueError, match="180° apart"):
        ted.find_centre(scan)


def test_the_sweep_is_sharpest_at_the_true_axis(cone):
    stated = cone(120, detector_shape=(6, 80))
    sweep = ted.sweep_centre(ted.Scan(integrals(replace(stated, axis_offset=1.8)), stated), reach=3, step=1)
    assert sweep.columns[np.square(sweep.slices).sum(axis=(1, 2)).argmax()] == pytest.approx(41.5)


def test_unusable_pixels_are_repaired_and_counted(cone):
    truth = integrals(geometry := cone(4))
    flat, dark = np.full((24, 64), 5000.0), np.full((24, 64), 100, np.uint16)
    counts = np.round(100 + 4900 * np.exp(-truth)).astype(np.uint16)
    counts[0, 12, 30], counts[1, 12, 31], flat[3, 3], flat[20, 60] = 0, 99, 100, np.nan
    scan = ted.import_scan(counts, geometry, flat, dark, align=False)
    assert scan.repaired == 2 + 2 * 4
    assert np.abs(scan.data - truth).max() < 0.03


def test_a_folder_is_read_in_natural_order_without_its_strays(tmp_path, cone):
    truth = integrals(geometry := cone(12))
    images = {f"p{number}": 1000 * np.exp(-view) for number, view in enumerate(truth, 1)}
    for name, image in (images | {"flat": np.full((24, 64), 1000.0), "p_180deg": truth[0]}).items():
        tifffile.imwrite(tmp_path / f"{name}.tif", image.astype(np.float32))
    (tmp_path / "angles.csv").write_text("Angle\n" + "\n".join(map(str, geometry.angles)))
    scan = ted.import_scan(tmp_path, cone(1), angles=tmp_path / "angles.csv", align=False)
    assert scan.geometry == geometry
    assert error(scan, truth) < 1e-5
    (tmp_path / "p7.tif").unlink()
    with pytest.raises(ValueError, match="number 7 is missing"):
        ted.import_scan(tmp_path, geometry)


def test_counts_are_told_from_line_integrals(cone):
    truth = integrals(geometry := cone())
    for images in (truth, 3000 * np.exp(-truth)):
        assert error(ted.import_scan(images, geometry, align=False), truth) < 1e-3


def test_rings_and_specks_are_removed(cone):
    truth = integrals(geometry := cone(90))
    stripes, specks = np.zeros((24, 64)), np.zeros(truth.shape)
    stripes[:, [25, 36, 44]], specks[::3, 11, 33] = (0.15, -0.1, 0.2), 3
    for fault, remedy in [(stripes, "rings"), (specks, "despeckle")]:
        scan = ted.Scan(truth + fault, geometry)
        assert error(ted.prepare(scan, centre="keep", **{remedy: True}), truth) < 0.35 * error(scan, truth)


def test_a_preview_shows_the_part(cone):
    geometry = cone(60, detector_shape=(8, 600), pixel_size=0.2)
    volume = ted.preview(ted.Scan(0.02 * chords(geometry, 20), geometry)).volume
    assert volume.grid.shape[1:] == (200, 200)
    assert volume.data[:, 80:120, 80:120].mean() == pytest.approx(0.02, rel=0.02)


@given(
    st.tuples(st.integers(-4, 3) | st.slices(4), st.integers(-6, 5) | st.slices(6), st.integers(-5, 4) | st.slices(5))
)
def test_a_lazy_stack_is_indexed_like_an_array(key):
    values = np.arange(120, dtype=np.float32).reshape(4, 6, 5)
    assert np.array_equal(Lazy.over(values)[key], values[key])


def test_lazy_and_loaded_scans_are_reshaped_alike(cone):
    values = np.random.default_rng(0).random(cone().shape, np.float32)
    loaded, lazy = (
        ted.Scan(data, cone()).select([5, 1]).cropped(slice(3, 22), slice(2, None)).binned(2, 3)
        for data in (values, Lazy.over(values))
    )
    assert error(lazy.data[:, 2:7], loaded.data[:, 2:7]) < 1e-6


def test_a_lazy_stack_does_arithmetic():
    values = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    assert np.array_equal((2 * Lazy.over(values) - 1).max(axis=0), 2 * values[1] - 1)
    assert Lazy.over(values).mean() == 11.5
