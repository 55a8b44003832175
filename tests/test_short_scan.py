"""`design.reconstruct` on the scan that really comes back."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from truth import error

import napari_tomoed as ted

NOISE = ted.GaussianNoise(30)


@pytest.fixture(scope="module")
def part(finned):
    return ted.Volume(finned.data[:, 4:36, 4:36])


@pytest.fixture(scope="module")
def design(part, cone):
    return ted.design_angles(part, cone(24, detector_shape=(34, 80)), 8, NOISE, effort=0.01)


def measured(part, geometry, noise=NOISE):
    """Like a scanner's, it does not know its part."""
    return ted.Scan(ted.simulate(part, geometry, noise, seed=5).data, geometry)


def least_error(design, scan, part):
    return ted.reconstruct(scan.select(design.indices), alpha="best", reference=part).quality.mse


def test_a_scan_like_the_studys_gets_its_grid_and_its_alpha(design, part):
    result = design.reconstruct(measured(part, design.geometry))
    assert (result.volume.grid, result.alpha) == (part.grid, design.alpha)


def test_a_faint_part_that_fills_its_grid_keeps_it(data, cone):
    bone = ted.Volume(ted.read(data / "tiff/bone").data[35:93] / 255)
    geometry = cone(10, source_origin=500, source_detector=1000, detector_shape=(100, 240), pixel_size=1.7)
    unfinished = next(step.best for step in ted.design_angles.steps(bone, geometry, 10) if step.best)
    scan = measured(bone, geometry, ted.GaussianNoise(12))
    assert unfinished.reconstruct(scan, method="fdk").volume.grid == bone.grid


@pytest.mark.parametrize(("offset", "size"), [((6, 0, 0), 1), ((0, -7, 0), 1), ((-3, 4, 6), 1), ((0, 0, 0), 1.5)])
def test_the_whole_part_comes_back(design, part, offset, size):
    moved = ted.Volume(ndimage.zoom(part.data, size, order=0), 1, offset)
    scan = measured(moved, design.geometry)
    volume = design.reconstruct(scan).volume
    first = np.round(moved.grid.origin - volume.grid.origin).astype(int)
    expected = ndimage.affine_transform(moved.data, np.ones(3), -first, volume.grid.shape, order=0)
    assert expected.sum() == pytest.approx(moved.data.sum())
    truth = ted.Volume.on(volume.grid, expected)
    assert ted.quality(volume, truth).mse < min(1.4 * least_error(design, scan, truth), 0.04 * np.mean(expected**2))
    assert design.reconstruct(ted.simulate(moved, design.geometry, NOISE)).volume.grid == moved.grid


@pytest.mark.parametrize(("contrast", "decibels"), [(1 / 255, 30), (20, 30), (1, 26), (1, 12), (0.5, 45)])
def test_alpha_follows_contrast_and_noise(design, part, contrast, decibels):
    other = ted.Volume(contrast * part.data)
    scan = measured(other, design.geometry, ted.GaussianNoise(decibels))
    assert design.reconstruct(scan, reference=other).quality.mse < 1.4 * least_error(design, scan, other)


def test_another_method_or_noise_model_gets_its_own_alpha(design, part):
    scan = measured(part, design.geometry)
    ours, plain = (
        run(scan.select(design.indices), method="tikhonov", bounds=(0, None), reference=part)
        for run in (design.reconstruct, ted.reconstruct)
    )
    assert ours.alpha == plain.alpha
    counted = ted.simulate(part, design.geometry, ted.PoissonNoise(1e3))
    assert "weighted data" in design.reconstruct(counted).volume.notes[-1]
    assert design.reconstruct(scan, alpha=0.5).alpha == 0.5
    assert design.reconstruct(scan, method="fdk").method == "fdk"


def test_a_design_from_a_model_of_0_and_1_suits_the_measured_casting(casting):
    scan, truth = casting.select(np.s_[::6]), ted.reconstruct(casting, "fdk").volume
    model = ted.Volume.on(truth.grid, truth.data > 0.5 * np.quantile(truth.data, 0.9))
    design = ted.design_angles(model, scan.geometry, 12, NOISE, effort=0.001)
    assert design.reconstruct(scan, reference=truth).quality.mse < 1.5 * least_error(design, scan, truth)


@pytest.mark.parametrize("method", ["tv", "tikhonov"])
def test_a_fan_beams_alpha_ignores_the_height_of_its_pixels(part, cone, method):
    fan, flat = cone(16, detector_shape=(1, 48)), ted.Volume(part.data[3:4])
    images = ted.simulate(flat, fan, NOISE).data
    design = ted.design_angles(flat, fan, 16, NOISE, regularizer=method)
    scans = [ted.Scan(images, replace(fan, pixel_size=(height, 1.8))) for height in (1.8, 0.1, 30)]
    assert [design.reconstruct(scan).alpha for scan in scans] == [design.alpha] * 3
    usual, *others = (ted.reconstruct(scan, method) for scan in scans)
    for other in others:
        assert other.alpha == pytest.approx(usual.alpha, rel=0.02)
        assert error(other.volume, usual.volume) < 0.01
