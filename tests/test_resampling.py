"""Volumes are set upright without moving what is in them."""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from napari_tomoed.data.lazy import Lazy
from napari_tomoed.data.resampling import upright

VALUES = np.arange(3 * 4 * 5, dtype=np.float32).reshape(3, 4, 5)
TURNED = Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix() * (2, 1, 0.8)
SHEARED = np.array([[2, 0.4, 0], [0, 0.9, 0], [0, 0, -1]])


def placed(steps):
    return np.vstack([np.column_stack([steps, (10, -20, 30)]), (0, 0, 0, 1)])


@pytest.mark.parametrize("kind", [np.asarray, Lazy.over])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_swapped_and_reversed_axes_keep_every_voxel_in_its_place(kind, order):
    for signs in itertools.product((1, -1), repeat=3):
        steps = np.eye(3)[:, order] * signs * (0.5, 2, 3)
        volume = upright(kind(VALUES), placed(steps + 1e-7))
        places = np.indices(VALUES.shape).reshape(3, -1).T @ steps.T + (10, -20, 30)
        indices = (places - volume.grid.origin) / volume.grid.voxel_size
        assert indices == pytest.approx(indices.round(), abs=1e-4)
        assert np.array_equal(volume.data[:][tuple(indices.round().astype(int).T)], VALUES.ravel())
        assert np.array_equal(volume.data[1, 1:3], volume.data[:][1, 1:3])
        assert isinstance(volume.data, Lazy) == (kind is not np.asarray and order[0] == 0)
        assert volume.notes == ()


@pytest.mark.parametrize("steps", [TURNED, SHEARED])
@pytest.mark.parametrize("air", [0, -1000, 9000])
def test_an_oblique_mark_keeps_its_place_and_its_mass_in_air(steps, air):
    values = np.full((12, 20, 24), air, np.float32)
    values[1:6, 11:19, 3:9] += 500
    volume = upright(values, placed(steps))
    mark = volume.data.astype(float) - air
    centroid = [(mark * along).sum() / mark.sum() for along in volume.grid.coordinates()]
    assert centroid == pytest.approx(steps @ (3, 14.5, 5.5) + (10, -20, 30), abs=0.02)
    assert mark.sum() * np.prod(volume.grid.voxel_size) == pytest.approx(500 * 240 * abs(np.linalg.det(steps)), 0.01)
    assert "resampled" in volume.notes[0]


@pytest.mark.parametrize("pore", [0, 1])
def test_a_block_that_fills_its_box_does_not_grow(pore):
    values = np.ones((20, 30, 30))
    values[9, 9, 9] -= pore
    volume = upright(values, placed(TURNED))
    assert volume.data.sum() * np.prod(volume.grid.voxel_size) == pytest.approx(values.sum() * 1.6, rel=0.005)


def test_flat_voxels_and_absurd_grids_are_refused():
    with pytest.raises(ValueError, match="three different directions"):
        upright(VALUES, placed(np.diag([1, 0, 1])))
    with pytest.raises(ValueError, match="GiB"):
        upright(VALUES, placed(TURNED * (1e6, 1, 1)))
