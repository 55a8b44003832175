from types import SimpleNamespace

import numpy as np
import pytest
from truth import ball, chords, error

import napari_tomoed as ted


def test_gaussian_noise_has_its_snr_and_follows_the_seed(finned, cone):
    clean, noisy, again, other = (
        ted.simulate(finned, cone(), noise, seed=seed).data
        for noise, seed in [
            (None, 0),
            (ted.GaussianNoise(20), 1),
            (ted.GaussianNoise(20), 1),
            (ted.GaussianNoise(20), 2),
        ]
    )
    assert error(noisy, clean) == pytest.approx(0.1, rel=0.02)
    assert np.array_equal(noisy, again)
    assert not np.array_equal(noisy, other)


def test_poisson_counts_have_their_mean_as_variance(finned, cone):
    expected = 500 * np.exp(-ted.simulate(finned, cone()).data)
    counts = 500 * np.exp(-ted.simulate(finned, cone(), ted.PoissonNoise(500)).data)
    scores = (counts - expected) / np.sqrt(expected)
    assert abs(scores.mean()) < 0.03
    assert scores.std() == pytest.approx(1, rel=0.02)


def test_a_starved_scan_is_refused_with_advice(finned, cone):
    with pytest.raises(ValueError, match=r"photon-starved.*multiply them by"):
        ted.simulate(ted.Volume(255 * (finned.data > 0)), cone(), ted.PoissonNoise(1e4))


def test_refining_changes_the_model_but_not_the_part(cone):
    part = ted.Volume(ball(ted.Grid((24, 24, 24)), 10))
    plain, refined = (ted.simulate(part, cone(), refine=factor).data for factor in (1, 2))
    assert error(refined, plain) > 2e-3
    assert error(refined, chords(cone(), 10, samples=4)) < 0.03


def test_phantoms():
    cooler, head = ted.cooling_device(), ted.shepp_logan(64, attenuation=1)
    assert cooler.data.shape == (58, 224, 224)
    assert np.unique(cooler.data).tolist() == pytest.approx([0, 0.046])
    assert head.data[32, 32, 32] == pytest.approx(0.2)
    assert (head.data > 0).mean() == pytest.approx(np.pi / 6 * 0.69 * 0.92 * 0.81, rel=0.05)


def test_anything_with_a_surface_layers_attributes_is_voxelised_at_its_scale_and_in_its_units():
    import pint
    import trimesh

    cube, units = trimesh.creation.box((1, 1, 1)), (pint.Unit("cm"),) * 3
    layer = SimpleNamespace(
        vertices=cube.vertices, faces=cube.faces, scale=(1, 2, 3), translate=(0, 0, 0), units=units, metadata={}
    )
    inside = ted.voxelize(layer, voxel_size=1, attenuation=1).data
    assert [inside.sum(axis=axis).max() for axis in range(3)] == pytest.approx([10, 20, 30])
    with pytest.raises(ValueError, match="mesh must be a Mesh, got ndarray"):
        ted.voxelize(np.zeros((8, 3)))
