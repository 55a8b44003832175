"""Every result says how well it explains its scan."""

import numpy as np
import pytest
from truth import chords

import napari_tomoed as ted

BALLS = [(9, (0, 6, -7)), (4, (3, -9, 9)), (3, (-6, 12, 10))]


@pytest.fixture(scope="module")
def clean(cone):
    geometry = cone(48, detector_shape=(40, 40), pixel_size=2.2)
    return ted.Scan(0.05 * sum(chords(geometry, *ball, samples=2) for ball in BALLS), geometry)


@pytest.mark.parametrize("method", ["fdk", "tv", "tikhonov", "sirt"])
def test_a_right_scan_is_explained_however_noisy(clean, method):
    scan = clean.changed(clean.data + np.random.default_rng(0).normal(0, 0.04, clean.data.shape))
    result, rms = ted.reconstruct(scan, method), np.sqrt(np.mean(scan.data**2))
    left = ted.simulate(result.volume, scan.geometry).data - scan.data
    assert result.residual.size == pytest.approx(np.sqrt(np.mean(left**2)) / rms, rel=0.15)
    assert result.residual.noise == pytest.approx(0.04 / rms, rel=0.15)
    assert result.residual.explained
    assert "residual" in repr(result)
    assert "residual" in result.volume.notes[-1]


FAULTS = {
    "transposed": (lambda scan: scan.changed(scan.data.transpose(0, 2, 1)), "geometry"),
    "axis": (lambda scan: scan.changed(geometry=scan.geometry.with_axis_at(23)), "geometry"),
    "angles": (lambda scan: scan.changed(geometry=scan.geometry.changed(angles=scan.geometry.angles / 2)), "geometry"),
    "flicker": (lambda scan: scan.changed(scan.data + 0.1 * np.cos(np.arange(48) * 2.0)[:, None, None]), "level"),
}


@pytest.mark.parametrize("method", ["fdk", "tv"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_scan_is_no_success(clean, fault, method):
    spoil, cause = FAULTS[fault]
    result = ted.reconstruct(spoil(clean).binned(2), method)
    assert cause in result.residual.cause
    assert "does not explain its scan" in repr(result)
    assert "converged" not in repr(result)


@pytest.mark.parametrize(
    ("views", "options", "cause"),
    [
        (6, {"method": "fdk"}, "more views"),
        (48, {"alpha": 1e3}, "too large"),
        (48, {"method": "sirt", "iterations": 1}, "too few"),
        (48, {"alpha": 0.01, "bounds": (0, 0.01)}, "bounds"),
        (48, {"method": "tsvd", "rank": 3}, "rank 3"),
    ],
)
def test_a_setting_that_is_at_fault_is_named(clean, views, options, cause):
    assert cause in ted.reconstruct(clean.select(slice(0, 48, 48 // views)).binned(2), **options).residual.cause


def test_sweeps_designs_and_streams_say_so_too(clean, tmp_path):
    right, wrong = clean.binned(2), FAULTS["axis"][0](clean).binned(2)
    for name, scan in {"right": right, "wrong": wrong}.items():
        said = [
            repr(ted.sweep_alpha(scan, iterations=30)),
            repr(ted.design_angles(scan, views=3, effort=0.001)),
            ted.reconstruct_to(scan, tmp_path / f"{name}.zarr").notes[-1],
        ]
        assert ["does not explain" in text for text in said] == [name == "wrong"] * 3


@pytest.mark.parametrize("method", ["fdk", "tv"])
def test_a_thin_slab_of_a_large_part_is_explained(clean, method):
    assert ted.reconstruct(clean, method, ted.Grid((2, 12, 12), 1.1, (5, 6, -7))).residual.explained
