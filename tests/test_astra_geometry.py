"""The conversion to ASTRA and tomosipo, which needs no GPU."""

import numpy as np
import pytest
from truth import ball, box_chords, chords, error, orbit

import napari_tomoed as ted
from napari_tomoed.geometry.trajectory import from_vectors
from napari_tomoed.projection.astra import pointing_away, to_astra, to_tomosipo

astra = pytest.importorskip("astra")

GRID = ted.Grid((5, 6, 7), (1.0, 2.0, 3.0), (4, -5, 6))
DETECTOR = {"detector_shape": (90, 110), "pixel_size": (0.9, 1.1), "angles": [200, 0, 75], "detector_roll": 11}
OFFSETS = {"detector_offset": (3, -4), "axis_offset": 2}
GEOMETRIES = [
    ted.ConeBeam(source_origin=200, source_detector=350, **DETECTOR, **OFFSETS),
    ted.ParallelBeam(**DETECTOR, **OFFSETS),
]
POINT = (7.0, -9.0, 12.0)


def centroids(geometry):
    """Where a small ball at POINT lands in each view, as (row, column)."""
    images = chords(geometry, 2, POINT, samples=4)
    return np.array([[np.average(index, weights=image) for index in np.indices(image.shape)] for image in images])


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_astra_projects_a_point_where_we_do(geometry):
    from astra.experimental import projectPoint

    _, projections = to_astra(geometry.vectors(), GRID)
    found = np.array([projectPoint(projections, *POINT[::-1], view)[::-1] for view in range(3)])
    np.testing.assert_allclose(found, centroids(geometry), atol=0.05)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_tomosipo_has_our_volume_and_projects_a_point_where_we_do(geometry):
    pytest.importorskip("tomosipo")
    volume, projections = to_tomosipo(geometry.vectors(), GRID)
    assert volume.shape == GRID.shape
    np.testing.assert_allclose(volume.voxel_size, GRID.voxel_size)
    np.testing.assert_allclose(volume.pos[0], GRID.offset)
    found = projections.project_point(POINT) + (np.array(geometry.detector_shape) - 1) / 2
    np.testing.assert_allclose(found, centroids(geometry), atol=0.05)


def test_rays_that_would_meet_a_board_behind_the_source_are_known():
    source, centre, row, column = vectors = orbit([0, 90, 130], 25, near=32, far=40, pixel=3)
    backwards = box_chords([source, 2 * source - centre, -row, -column], (40, 44), (21, 91, 101)) > 0
    assert 0.2 < backwards.mean() < 0.4
    away = pointing_away(from_vectors(*vectors, (40, 44)).vectors(), ted.Grid((20, 90, 100)))
    np.testing.assert_array_equal(away, backwards)


def test_astras_cpu_fan_beam_agrees_with_our_central_slice(cone):
    geometry, grid = cone(7, detector_shape=(1, 90), axis_offset=2), ted.Grid((1, 50, 60), 1, (0, 2, -3))
    volume, projections = to_astra(geometry.vectors(), grid)
    window = [volume["option"][f"Window{end}{axis}"] for axis in "XY" for end in ("Min", "Max")]
    fan = astra.create_proj_geom("fanflat_vec", 90, projections["Vectors"][:, [0, 1, 3, 4, 6, 7]])
    projector = astra.create_projector("line_fanflat", fan, astra.create_vol_geom(50, 60, *window))
    disc = ball(grid, 15, (0, 6, -9))
    _, sinogram = astra.create_sino(disc[0, ::-1].copy(), projector)  # its 2D images have +y on top
    assert error(ted.projector(geometry, grid, "cpu")(disc)[:, 0], sinogram) < 0.03


@pytest.mark.parametrize("library", ["astra", "tomosipo"])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_geometries_come_back_from_other_libraries(library, geometry):
    pytest.importorskip(library)
    again, grid = getattr(ted, f"from_{library}")(*getattr(ted, f"to_{library}")(geometry, GRID))
    assert type(again) is type(geometry)
    assert grid.matches(GRID)
    np.testing.assert_allclose(centroids(again), centroids(geometry), atol=1e-3)


def test_astras_own_circular_scan_becomes_ours_with_its_rows_upwards():
    theirs = astra.create_proj_geom("cone", 1.1, 0.9, 90, 110, np.deg2rad([200, 0, 75]), 200, 150)
    geometry, grid = ted.from_astra(astra.create_vol_geom(30, 40, 24), theirs)
    plain = ted.ConeBeam(source_origin=200, source_detector=350, **DETECTOR | {"detector_roll": 0})
    assert error(ted.projector(geometry, grid)(ball(grid, 9, (2, 3, -8)))[:, ::-1], chords(plain, 9, (2, 3, -8))) < 0.06
