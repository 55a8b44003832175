"""ASTRA's table of vectors, alone and as the CWI walnuts have it."""

import numpy as np
import pytest
from balls import CONE, TURN, assert_shows_the_balls, counts, integrals, save
from damage import assert_survives_damage

import napari_tomoed as ted


def table(angles):
    sin, cos, zero = np.sin(np.deg2rad(angles)), np.cos(np.deg2rad(angles)), 0 * angles
    return np.c_[
        60 * sin, -60 * cos, zero, -60 * sin, 60 * cos, zero, 1.6 * cos, 1.6 * sin, zero, zero, zero, zero + 1.6
    ]


def astra(folder):
    np.savetxt(folder / "vectors.geom", table(TURN))
    save(folder, "p{}.tif", integrals(CONE)[:, ::-1])
    return folder / "vectors.geom"


def walnut(folder):
    np.savetxt(folder / "scan_geom_corrected.geom", table(np.arange(61) * 6.0))
    stored = counts(CONE, 20000)[::-1, ::-1].transpose(0, 2, 1)[:, ::-1]
    save(folder, "scan_{:06}.tif", [stored[-1], *stored])
    save(folder, "io{:06}.tif", np.full((2, 48, 32), 20000, np.uint16))
    return folder


@pytest.mark.parametrize("layout", [astra, walnut])
def test_the_part_is_unmirrored(tmp_path, layout):
    path = layout(tmp_path)
    assert_shows_the_balls(ted.read(path, align=False))
    assert_shows_the_balls(ted.read(path))


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (", ", "."), (";", ","), ("\t", ",")])
def test_a_table_that_a_spreadsheet_saved(tmp_path, separator, mark):
    rows = [separator.join(f"{value:.9f}".replace(".", mark) for value in row) for row in table(TURN)]
    (tmp_path / "a.geom").write_text("\n".join([separator.join(["srcX", "srcY", "srcZ"]), *rows]))
    geometry = ted.read_geometry(tmp_path / "a.geom")
    assert (geometry.source_origin, geometry.source_detector, *geometry.angles) == pytest.approx((60, 120, *TURN))


def test_a_damaged_table(tmp_path):
    np.savetxt(tmp_path / "vectors.geom", table(TURN))
    assert_survives_damage(tmp_path / "vectors.geom")
