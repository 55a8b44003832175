"""Parts that reach beyond the grid or the detector. The scans are analytic, or made on finer voxels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import chords, error

import napari_tomoed as ted
from napari_tomoed.reconstruction.surroundings import margin as surroundings
from napari_tomoed.reconstruction.surroundings.continuation import continued
from napari_tomoed.reconstruction.surroundings.outline import outline

MU = 0.02
ITERATIVE = {"tv": {}, "smoothed-tv": {}, "tikhonov": {}, "sirt": {}, "least-squares": {"iterations": 30}}


def scan_of(inside, extent, geometry):
    """Of a uniform part, as a scanner gives it: nothing says where the part ends."""
    z, y, x = ted.Grid(np.multiply(extent, 2), 0.5).coordinates()
    part = ted.Volume(MU * inside(z, y, x) + 0 * (z + y + x), 0.5)
    return ted.Scan(ted.simulate(part, geometry, ted.PoissonNoise(1e5)).data, geometry)


def radii(grid):
    return np.hypot(*grid.coordinates()[1:])[0]


@pytest.fixture(scope="module")
def rod(cone):
    geometry = cone(40, source_origin=60, source_detector=120, detector_shape=(16, 32), pixel_size=2)
    return scan_of(lambda z, y, x: np.hypot(x, y) < 11, (30, 24, 24), geometry)


@pytest.mark.parametrize("method", ITERATIVE)
def test_a_rod_taller_than_the_detector_keeps_its_value_to_the_ends(rod, method):
    result = ted.reconstruct(rod, method, **ITERATIVE[method])
    assert result.volume.grid == rod.grid
    for ring in (radii(rod.grid) < 5, abs(radii(rod.grid) - 8) < 1.5):
        assert result.volume.data[:, ring].mean(axis=1) == pytest.approx(MU, rel=0.1)
    assert result.residual.explained


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize("method", ITERATIVE)
def test_a_grid_within_the_part(rod, monkeypatch, method, coarse):
    if coarse:
        monkeypatch.setattr(surroundings, "_SMALL", 3000)
    grid = ted.Grid((4, 8, 8), 1, (2, 3, -2))
    volume = ted.reconstruct(rod, method, grid, **ITERATIVE[method]).volume
    assert volume.grid == grid
    assert any("coarse voxels" in note for note in volume.notes) == coarse
    for axis in range(3):
        assert np.moveaxis(volume.data, axis, 0).mean(axis=(1, 2)) == pytest.approx(MU, rel=0.1)


@pytest.mark.parametrize("fidelity", ["weighted", "poisson"])
def test_rays_keep_their_weights_behind_other_material(fidelity):
    import torch

    from napari_tomoed.reconstruction.fidelity import FIDELITIES

    measured, outside, z = torch.rand(3, 50, generator=torch.Generator().manual_seed(0))
    whole = FIDELITIES[fidelity](measured)
    torch.testing.assert_close(whole.behind(outside).value(z), whole.value(z + outside))


def test_a_function_a_sweep_and_the_svd_get_the_grid_that_was_asked_for(rod):
    grid, truth = ted.Grid((2, 8, 8)), np.full((2, 8, 8), MU)

    def flat(x):
        assert x.shape == grid.shape
        return sum(x.diff(dim=axis).square().sum() for axis in range(3))

    assert error(ted.reconstruct(rod, flat, grid, alpha=30).volume, truth) < 0.1
    assert ted.reconstruct(rod, "tsvd", grid, rank=128).volume.data.mean() == pytest.approx(MU, rel=0.1)
    assert ted.sweep_alpha(rod, reference=truth, iterations=40).mse.min() < (0.03 * MU) ** 2


SHAPES = {
    "disc": lambda z, y, x: np.hypot(x, y) < 30,
    "twice as wide": lambda z, y, x: np.hypot(x, y) < 44,
    "off centre": lambda z, y, x: np.hypot(x - 6, y) < 28,
    "block": lambda z, y, x: (abs(x) < 33) & (abs(y) < 27),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_part_wider_than_the_detector_is_no_worse_than_by_fdk(cone, shape):
    scan = scan_of(SHAPES[shape], (1, 90, 90), cone(60, detector_shape=(1, 40), pixel_size=2))
    fdk, tv = (ted.reconstruct(scan, method) for method in ("fdk", "tv"))
    seen, rim = radii(scan.grid) < 19.5, abs(radii(scan.grid) - 18.5) < 1
    fdk_error, tv_error = (np.abs(one.volume.data[0, seen] / MU - 1).mean() for one in (fdk, tv))
    assert tv_error < min(fdk_error, 0.05)
    assert tv.volume.data[0, rim].mean() == pytest.approx(MU, rel=0.1)
    assert any("wider than the detector" in note for note in tv.volume.notes)
    assert fdk.residual.explained or fdk_error > 0.1


@given(radius=st.floats(22, 60), aside=st.floats(-1.5, 1.5))
def test_a_discs_shadow_is_continued_exactly(radius, aside):
    geometry = ted.ParallelBeam(detector_shape=(1, 40), pixel_size=1, angles=[0, 50, 100])
    wide = continued(ted.Scan(chords(geometry, radius, (0, 0, aside)), geometry))
    assert error(wide, chords(wide.geometry, radius, (0, 0, aside))) < 0.01


@pytest.mark.parametrize("noise", [None, ted.GaussianNoise(20)])
def test_a_part_that_just_fills_its_grid_needs_no_more(cone, noise):
    part = ted.Volume(np.full((10, 30, 24), MU))
    scan = ted.Scan(ted.simulate(part, geometry := cone(20), noise).data, geometry)
    assert not outline(scan, part.grid, "cpu").overhang.any()
    assert outline(scan, ted.Grid((10, 30, 18)), "cpu").overhang[2].min() >= 3
    assert outline(scan, ted.Grid((6, 30, 24), 1, (-2, 0, 0)), "cpu").overhang[0, 1] >= 4


def test_a_design_on_the_scan_of_a_tall_part_is_not_misled_by_its_ends(rod):
    design = ted.design_angles(rod, views=8, effort=0.005)
    assert design.mse < 0.01 * MU**2
    assert design.reconstruct(rod).volume.data[:, radii(rod.grid) < 9] == pytest.approx(MU, rel=0.25)


def test_tv_settles_on_a_grid_wider_than_the_detector_with_views_along_its_diagonals():
    geometry = ted.ParallelBeam(detector_shape=(1, 160), pixel_size=1, angles=np.arange(100) * 1.8, axis_offset=-6)
    noise = np.random.default_rng(0).normal(0.02, 0.01, geometry.shape)
    scan = ted.Scan(MU * chords(geometry, 35, samples=1) + noise, geometry)
    for alpha in (0.1, 0.3, 1):
        objective = ted.reconstruct(scan, alpha=alpha, iterations=150).history.objective
        assert objective[6:].max() < 1.02 * objective.min()
