"""RX Solutions' real files, and scans cast along the rays that gVXR's reader for CIL makes of such files."""

import shutil

import numpy as np
import pytest
from balls import BALLS, CONE, TURN, assert_shows_the_balls, counts, save
from damage import assert_survives_damage
from scipy.spatial.transform import Rotation

import napari_tomoed as ted

HEADING = "name;;source;;;Imager Center;;;Imager Top;;;Imager Right;;;\n;x;y;z;x;y;z;x;y;z;x;y;z\n"
HEIGHT = -147  # of the source; y is up
# The source, and the centre, top and right of a detector that is raised, rolled and leaning.
TILT = Rotation.from_euler("zx", [2, 1], degrees=True)
FIRST_VIEW = np.array([(0, 0, 60), *(TILT.apply([(0, 0, 0), (0, 25.6, 0), (38.4, 0, 0)]) + (0, 2, -60))])
POINTS = np.array([Rotation.from_euler("y", t, degrees=True).apply(FIRST_VIEW) for t in TURN]) + (0, HEIGHT, 0)


def write_project(folder, x=0, y=0, turns=1):
    (folder / "unireconstruction.xml").write_text(
        f"""<?xml version='1.0'?>
        <unireconstruction version="1.1"><conebeam>
        <volume><voxelSize X="3" Y="3" Z="3"/></volume>
        <volume_acquisition><voxelSize X="0.8" Y="0.8" Z="0.8"/></volume_acquisition>
        <profile turns="{turns}" images="60"/>
        <acquisitionInfo><geometry sdd="120" sod="60"/></acquisitionInfo>
        <correction offsetX="{x}" offsetY="{y}" tiltZ="0"/>
        </conebeam></unireconstruction>"""
    )
    return folder / "unireconstruction.xml"


def write_table(folder):
    names = [rf"G:\Tomo\Proj\img_{view:05}.tif" for view in range(60)] + [r"G:\Tomo\Ref\img_00000.tif"]
    rows = (
        ";".join([name, *map("{:g}".format, p.ravel())]) for name, p in zip(names, [*POINTS, POINTS[0]], strict=True)
    )
    (folder / "geom.csv").write_text(HEADING + ";\n".join(rows) + ";\n")
    return folder / "geom.csv"


def write_images(folder, images):
    (folder / "Proj").mkdir()
    save(folder / "Proj", "img_{:05}.tif", images)


def cast(offset_x, offset_y):
    """Top and right are the detector's edges, row 0 is on top, and the offsets move it left and down by pixels."""
    source, centre, top, right = POINTS.swapaxes(0, 1)[:, :, None, None]
    up, across = 15.5 - np.arange(32)[:, None, None] - offset_y, np.arange(48)[:, None] - 23.5 - offset_x
    rays = centre + up * (top - centre) / 16 + across * (right - centre) / 24 - source
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    misses = (np.cross((x, z + HEIGHT, -y) - source, rays) for _, (z, y, x) in BALLS)
    chords = [2 * np.sqrt((ball[0] ** 2 - (miss**2).sum(-1)).clip(0)) for ball, miss in zip(BALLS, misses, strict=True)]
    return np.round(60000 * np.exp(-0.08 * sum(chords))).astype(np.uint16)


@pytest.mark.parametrize("name", ["", "geom.csv", "unireconstruction.xml"])
def test_the_real_table_agrees_with_the_real_project(data, name):
    g = ted.read_geometry(data / "rx-solutions/al-part" / name)
    assert (g.source_origin, g.source_detector) == pytest.approx((306.416, 807.249), abs=2e-3)
    assert g.default_grid().voxel_size == pytest.approx((0.056937,) * 3, rel=1e-5)
    assert g.shape == (1120, 2872, 1432)
    _, y, x = g.vectors().source[[0, -1]].T
    assert np.rad2deg(np.arctan2(x, -y)) % 360 == pytest.approx((0.086, 359.765), abs=1e-3)
    # The project's volume is centred at y = −145.269, where the source is at −147.67, and has offsetX = 1.6.
    rows, columns, _ = g.vectors().project(np.array([[147.67 - 145.269, 0, 0]]))
    assert np.c_[rows, columns] == pytest.approx(np.tile((1435.5, 715.5 + 1.6), (1120, 1)), abs=0.03)


def test_the_real_project_alone_turns_as_its_table_does(data, tmp_path):
    g = ted.read_geometry(shutil.copy(data / "rx-solutions/al-part/unireconstruction.xml", tmp_path))
    both = ted.read_geometry(data / "rx-solutions/al-part")
    assert g.angles == pytest.approx(both.angles, abs=0.06)
    assert g.pixel_size == pytest.approx((0.15, 0.15), rel=1e-5)


@pytest.mark.parametrize("offsets", [None, (2, -3)])
def test_the_part_is_unmirrored(tmp_path, offsets):
    write_table(tmp_path)
    write_images(tmp_path, cast(*offsets or (0, 0)))
    if offsets:
        write_project(tmp_path, *offsets)
    assert_shows_the_balls(ted.read(tmp_path, align=False))


def test_a_project_without_a_table_is_a_circle(tmp_path):
    write_images(tmp_path, counts(CONE.changed(detector_offset=(-4.8, -3.2)), 60000))
    scan = ted.read(write_project(tmp_path, 2, -3), align=False)
    assert_shows_the_balls(scan)
    assert any("no geom.csv" in note for note in scan.notes)
    with pytest.raises(ValueError, match="several turns"):
        ted.read(write_project(tmp_path, turns=3))


def test_slices_beside_a_project_are_its_volume(tmp_path):
    values = np.arange(24, dtype=np.uint16).reshape(2, 3, 4)
    save(tmp_path, "slice{:05}.tif", values)
    volume = ted.read(write_project(tmp_path).parent)
    assert np.array_equal(volume.data, values)
    assert volume.grid.voxel_size == (3, 3, 3)


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"size of a pixel.*unireconstruction\.xml"):
        ted.read_geometry(write_table(tmp_path))
    write_project(tmp_path)
    with pytest.raises(ValueError, match=r"60 images.*missing"):
        ted.read(tmp_path)
    write_images(tmp_path, np.ones((60, 32, 20), np.uint16))
    with pytest.raises(ValueError, match="32 × 20 square pixels do not fit"):
        ted.read(tmp_path)
    (tmp_path / "Proj/img_00000.tif").unlink()
    with pytest.raises(ValueError, match=r"img_00000\.tif is missing"):
        ted.read(tmp_path)


@pytest.mark.parametrize(("name", "text"), [("angles.csv", "view,angle\n1,0\n2,10\n"), ("other.xml", "<a/>")])
def test_another_file_is_told_what_it_is_not(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{name}.*RX Solutions or RTK.*read_angles"):
        ted.read(tmp_path / name)


def test_damaged_files(tmp_path):
    assert_survives_damage(write_project(tmp_path))
    assert_survives_damage(write_table(tmp_path))
