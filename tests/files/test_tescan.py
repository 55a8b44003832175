"""TESCAN's real settings, and a scan simulated into the layout of FleX-ray."""

from dataclasses import replace

import numpy as np
import pytest
from balls import CONE, assert_shows_the_balls, counts, save
from damage import assert_survives_damage

import napari_tomoed as ted


def flexray(tmp_path):
    truth = replace(CONE, angles=np.arange(61) * 6, detector_offset=(-1.6, 3.2), axis_offset=0.8)
    (tmp_path / "scan settings.txt").write_text(
        "COR : 46\nVC : 34\nHC : 44\nSDD : 120\nSOD : 60\nOriginal pixel size : 0.4\nBinned pixel size : 0.8\n"
        "ROI (LTRB) : 8,4,199,131\nStart angle : 0\nLast angle : 360\n"  # written before the images were binned again
    )
    save(tmp_path, "scan_{:06}.tif", counts(truth, 30000, 900))
    save(tmp_path, "io{:06}.tif", np.full((2, 32, 48), 30000, np.uint16))
    save(tmp_path, "di{:06}.tif", np.full((1, 32, 48), 900, np.uint16))
    return tmp_path


def test_stated_geometry(data):
    g = ted.read_geometry(data / "tescan/unitom-sweets")
    distances, turn = (g.source_origin, g.source_detector), (len(g.angles), *g.angles[[0, -1]])
    assert (*distances, *g.detector_shape, g.pixel_size[1], *turn, g.axis_column) == pytest.approx(
        (149.99997, 599.9994, 948, 960, 0.3, 1440, 0, -359.75, 479.458), rel=2e-5
    )
    assert g.vectors().project(np.zeros((1, 3)))[0][0, 0] == pytest.approx(473.506, abs=1e-3)


@pytest.mark.parametrize("align", [False, True])
def test_the_part_is_unmirrored(tmp_path, align):
    assert_shows_the_balls(ted.read(flexray(tmp_path), align=align))


def test_damaged_settings(tmp_path):
    assert_survives_damage(flexray(tmp_path) / "scan settings.txt")
