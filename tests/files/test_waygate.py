"""Waygate's real `.pca` files, and a scan simulated into their layout."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from balls import CONE, assert_shows_the_balls, counts, save
from damage import assert_survives_damage

import napari_tomoed as ted

TRUTH = replace(CONE, angles=np.arange(61) * 6, axis_offset=1.6)
# Source to axis, to detector, rows, columns, pitch, views, first and last angle, axis column.
STATED = {
    "vtomex-409": (41.52975, 807.1353464, 2024, 2014, 0.2, 1300, 0, 359.7231, 1006.5 + 28.524),
    "vtomex-413": (49.359, 807.1353464, 2024, 2014, 0.2, 900, 0, 359.6, 1006.5 + 22.067),
}


def project(tmp_path):
    text = "[General]\nSystemName=µCT\n[Geometry]\nFDD=120\nFOD=60\nVoxelSizeX=0.8\nCalibValue=2\n"
    text += "[CalibValue]\nNumberImages=18\n"
    text += "[CT]\nNumberImages=60\nRotationSector=360\n[Image]\nDimX=48\nDimY=32\nFreeRay=9000\n"
    (tmp_path / "S1.pca").write_text(text, "latin-1")
    return tmp_path / "S1.pca"


def waygate(folder):
    save(folder, "S1{:05}.tif", counts(TRUTH, 9000), 1)
    return project(folder)


@pytest.mark.parametrize("name", STATED)
def test_stated_geometry(data, name):
    g = ted.read_geometry(data / "waygate" / name)
    distances, turn = (g.source_origin, g.source_detector), (len(g.angles), *g.angles[[0, -1]])
    found = (*distances, *g.detector_shape, g.pixel_size[1], *turn, g.axis_column)
    assert found == pytest.approx(STATED[name], rel=2e-5)


@pytest.mark.parametrize("align", [False, True])
def test_the_part_is_unmirrored(tmp_path, align):
    assert_shows_the_balls(ted.read(waygate(tmp_path).parent, align=align))


def test_images_that_were_packed_into_blocks_are_found(tmp_path):
    for number, block in enumerate(np.split(counts(TRUTH, 9000), [30])):
        tifffile.imwrite(tmp_path / f"block{number}.tif", block)
    assert_shows_the_balls(ted.read(project(tmp_path), align=False))


def test_a_damaged_project(tmp_path):
    assert_survives_damage(project(tmp_path))
