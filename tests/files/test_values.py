"""Values that are not attenuation."""

import numpy as np
import pytest

import napari_tomoed as ted

z, y, x = ted.Grid((4, 32, 32)).coordinates()
RADIUS = np.hypot(x, y) + 0 * z
DISC = RADIUS < 10
NOISE = np.random.default_rng(0).normal(size=DISC.shape)


def scanned(values):
    return ted.simulate(ted.Volume(values), ted.ParallelBeam(detector_shape=(1, 32), pixel_size=1, angles=[0, 30, 90]))


@pytest.mark.parametrize("padding", [-1000, -1024, -2000, -3024])
def test_hounsfield_units_give_the_attenuation_of_water(padding):
    scan = scanned(np.where(RADIUS > 15, padding, np.where(DISC, 0, -1000) + 10 * NOISE))
    assert scan.data.min() >= 0
    assert scan.data[0, 0, 16] == pytest.approx(20 * 0.0193, rel=0.02)
    assert "Hounsfield" in scan.notes[0]


@pytest.mark.parametrize(("air", "part", "noise"), [(-32768, -12768, 50), (-128, 72, 0), (0, 5000, 40), (-1, 1, 0.01)])
def test_signed_grey_values_are_raised_until_air_is_zero(air, part, noise):
    scan = scanned(np.where(DISC, part, air) + noise * NOISE)
    assert scan.data.min() >= 0
    assert scan.data[0, 0, 16] == pytest.approx(20 * (part - air), rel=0.02)


@pytest.mark.parametrize("values", [DISC * 1.0, DISC * 255.0, 0.05 * DISC + 0.005 * NOISE])
def test_masks_grey_values_and_noisy_attenuation_are_kept(values):
    scan = scanned(values)
    assert scan.data[0, 0] == pytest.approx(values[1:3].mean(axis=0).sum(axis=0), abs=1e-4 * values.max())


def test_a_reference_in_hounsfield_units_is_converted_like_the_part():
    part = ted.Volume(np.where(DISC, 0, -1000))
    scan = ted.simulate(part, ted.scanner_for(part.grid, 30))
    result = ted.reconstruct(scan, "sirt", iterations=60, reference=part)
    assert result.quality.mse < 0.01 * 0.0193**2
    assert ted.with_attenuation(part, 0.05).data == pytest.approx(0.05 * DISC)


def test_a_part_with_nothing_above_its_air_is_refused():
    with pytest.raises(ValueError, match="holds no attenuation"):
        scanned(np.full(DISC.shape, -50))
