"""What napari shows is what gets scanned. napari's own `data_to_world` is the truth."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from napari.layers import Image, Layer, Surface
from scipy.spatial.transform import Rotation

import napari_tomoed as ted
from napari_tomoed.data import Mesh, layers
from napari_tomoed.plugin.layer_data import as_layer_data
from napari_tomoed.plugin.snapshots import Copier

MARK = np.array([5.0, 14.0, 8.0])  # indices
angles = st.tuples(*[st.sampled_from([0, 90, 180, 17, -40])] * 3)
scales = st.tuples(*[st.sampled_from([1, 0.8, -1.25, 1.5])] * 3)
shifts = st.tuples(*[st.floats(-30, 30)] * 3)


def marked():
    z, y, x = np.indices((14, 20, 24)) - MARK[:, None, None, None]
    return np.exp(-(z**2 + y**2 + x**2) / 4).astype(np.float32)


def centroid(volume):
    return np.array([(axis * volume.data).sum() for axis in volume.grid.coordinates()]) / volume.data.sum(dtype=float)


def shown(volume):
    return Layer.create(*as_layer_data(volume)[0])


def snapshot(layer):
    copier = Copier()
    taken = copier.take(layer)
    list(copier.fill())
    return taken


def transform(layer, scale, turn, shift, shear, outer):
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = Rotation.from_euler("xyz", outer, degrees=True).as_matrix(), shift[::-1]
    layer.scale, layer.rotate, layer.translate, layer.shear, layer.affine = scale, turn, shift, (shear, 0, 0), affine
    return layer


@given(scales, angles, shifts, st.sampled_from([0, 0.3]), angles, st.booleans())
def test_a_mark_is_scanned_where_it_is_shown(scale, turn, shift, shear, outer, ours):
    layer = transform(shown(ted.Volume(marked())) if ours else Image(marked()), scale, turn, shift, shear, outer)
    volume = ted.as_volume(layer)
    assert centroid(volume) + layers.origin(layer) == pytest.approx(layer.data_to_world(MARK), abs=0.03)
    mass = volume.data.sum() * np.prod(volume.grid.voxel_size)
    assert mass == pytest.approx(marked().sum() * abs(np.prod(scale)), rel=0.02)
    assert layers.grid(layer) == volume.grid
    assert np.allclose(ted.as_volume(snapshot(layer)).data, volume.data, atol=1e-6)


@given(scales, angles, shifts, st.sampled_from([0, 0.3]), angles)
def test_a_surface_is_voxelised_as_it_is_shown(scale, turn, shift, shear, outer):
    box = trimesh.creation.box((4, 6, 9))
    layer = transform(Surface((np.array(box.vertices) + 3, np.array(box.faces))), scale, turn, shift, shear, outer)
    corners = np.array([layer.data_to_world(vertex) for vertex in layer.vertices])
    part = ted.voxelize(snapshot(layer), 0.5, attenuation=1)
    assert part.data.sum() / 8 == pytest.approx(216 * abs(np.prod(scale)), rel=0.04)
    assert part.grid.extent == pytest.approx(np.ptp(corners, axis=0) + 2.25, abs=0.26)
    assert centroid(part) + layers.origin(layer) == pytest.approx(corners.mean(axis=0), abs=0.1)


@pytest.mark.parametrize(
    ("changes", "offset"),
    [
        ({"scale": (0.1, 0.1, 0.1)}, (0, 0, 0)),
        ({"scale": (1, -1, 1)}, (0, 0, 0)),
        ({"rotate": 30}, (0, 0, 0)),
        ({"units": ("um",) * 3}, (0, 0, 0)),
        ({"scale": (0.1, 0.1, 0.1), "translate": (-0.65, -0.95, -1.15)}, (0, 0, 0)),
        ({"translate": (-6.5, -4.5, -11.5)}, (0, 5, 0)),
    ],
)
def test_only_a_translation_takes_a_part_off_the_axis(changes, offset):
    layer = shown(ted.Volume(marked()))
    for name, value in changes.items():
        setattr(layer, name, value)
    assert ted.as_volume(layer).grid.offset == pytest.approx(offset)


def test_a_negative_scale_also_flips_data_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_tomoed.data.lazy.EAGER", 0)
    np.save(tmp_path / "part.npy", marked())
    layer = shown(ted.read(tmp_path / "part.npy"))
    layer.scale = (-1, 1, -1)
    assert np.array_equal(ted.as_volume(layer).data, marked()[::-1, :, ::-1])


def test_a_surface_layer_keeps_its_bodies_apart():
    block, insert = (trimesh.creation.box((side,) * 3) for side in (8, 4))
    assembly = Mesh.joined([Mesh(box.vertices, box.faces) for box in (block, insert)])
    assert ted.voxelize(shown(assembly), 1, attenuation=1).data.sum() == pytest.approx(512)


def test_a_turned_image_stays_one_slice():
    volume = ted.as_volume(Image(marked()[5], scale=(2, 3), rotate=90))
    assert volume.grid == ted.Grid((1, 24, 20), (2, 3, 2))
    assert np.array_equal(volume.data[0], np.rot90(marked()[5]))


@pytest.mark.parametrize("name", ["part.tif", "part.zarr"])
def test_cad_coordinates_survive_a_turned_layer_and_a_file(tmp_path, name):
    part = ted.Volume(marked(), 0.5)
    part.to_cad = np.eye(4)
    part.to_cad[:3, 3] = (100, 200, 300)
    layer = shown(part)
    layer.rotate = 25
    again = ted.read(ted.write(layer, tmp_path / name))
    assert (again.to_cad @ (*centroid(again), 1))[:3] == pytest.approx(centroid(part) + (100, 200, 300), abs=0.02)
