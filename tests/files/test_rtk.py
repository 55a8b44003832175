"""RTK's geometry and projections: a real scanner's, those that RTK wrote, and simulated ones."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from balls import CONE, TURN, assert_shows_the_balls, integrals
from damage import assert_survives_damage

import napari_tomoed as ted

FOREIGN = Path(__file__).parent / "foreign/rtk"
BALL = (2, 1.5, 3)  # RTK's (3, 2, −1.5) as our (z, y, x)


def rtk(folder):
    shifts = 2 + np.sin(TURN)
    views = "".join(
        f"<Projection><GantryAngle>{t}</GantryAngle><ProjectionOffsetX>{s}</ProjectionOffsetX></Projection>"
        for t, s in zip(TURN, shifts, strict=True)
    )
    distances = "<SourceToIsocenterDistance>60</SourceToIsocenterDistance>"
    distances += "<SourceToDetectorDistance>120</SourceToDetectorDistance>"
    (folder / "geometry.xml").write_text(
        f"<RTKThreeDCircularGeometry version='3'>{distances}{views}</RTKThreeDCircularGeometry>"
    )
    images = [
        integrals(replace(CONE, angles=[t], detector_offset=(0, s)))[0, ::-1] for t, s in zip(TURN, shifts, strict=True)
    ]
    stack = sitk.GetImageFromArray(np.array(images))
    stack.SetSpacing((1.6, 1.6, 1))
    stack.SetOrigin((-23.5 * 1.6, -15.5 * 1.6, 0))
    sitk.WriteImage(stack, folder / "projections.mha")
    return folder / "geometry.xml"


def assert_rays_cross_the_ball_as_in_rtk(scan):
    vectors = scan.geometry.vectors()
    pixels = vectors.pixels(*map(np.arange, vectors.detector_shape))
    rays = vectors.directions(pixels)
    miss = np.linalg.norm(np.cross(pixels - BALL, rays), axis=-1) / np.linalg.norm(rays, axis=-1)
    chords = 2 * np.sqrt(np.maximum(9 - miss**2, 0))
    np.testing.assert_allclose(np.moveaxis(scan.data, 0, -1), 0.1 * chords, atol=1e-4)
    assert chords.max(axis=(0, 1)).min() > 5


def test_rays_go_where_a_real_files_own_matrices_say(data):
    path = data / "rtk/elekta/geometry_elekta.xml"
    geometry = ted.read_geometry(path)
    matrices = np.array(
        [text.split() for text in re.findall(r"<Matrix>(.*?)</Matrix>", path.read_text(), re.DOTALL)], float
    )
    u, v, w = (matrices.reshape(-1, 3, 4) @ (30, 20, -50, 1)).T
    rows, columns, _ = geometry.vectors().project(np.array([[20.0, 50, 30]]))
    np.testing.assert_allclose(np.c_[columns, -rows], np.c_[u / w, v / w], atol=1e-3)
    assert (len(geometry.angles), geometry.source_origin, geometry.source_detector) == pytest.approx((691, 1000, 1536))
    assert (geometry.angles[0], geometry.angles[-1] - geometry.angles[0]) == pytest.approx(
        (179.795, -359.567), abs=1e-3
    )


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, "ConeBeam") for name in ("plain", "rows_reversed", "columns_reversed", "transposed", "rotated")]
    + [("tilted", "Trajectory"), ("parallel", "ParallelBeam")],
)
def test_what_rtk_projected(name, kind):
    scan = ted.read(FOREIGN / name, align=False)
    assert_rays_cross_the_ball_as_in_rtk(scan)
    assert type(scan.geometry).__name__ == kind


@pytest.mark.parametrize("name", ["plain", "transposed", "columns_reversed"])
def test_large_stacks_are_read_by_rows(monkeypatch, name):
    whole = ted.read(FOREIGN / name, align=False).data
    monkeypatch.setattr("napari_tomoed.io.scanners.rtk.EAGER_IF_PACKED", 0)
    monkeypatch.setattr("napari_tomoed.data.lazy.EAGER", 0)
    np.testing.assert_array_equal(ted.read(FOREIGN / name, align=False).data[1:, 4:9], whole[1:, 4:9])


def test_a_tilted_parallel_beam_is_refused():
    with pytest.raises(ValueError, match=r"parallel_tilted.*OutOfPlaneAngle"):
        ted.read_geometry(FOREIGN / "parallel_tilted")


def test_the_hidden_files_of_macos_are_passed_over(tmp_path):
    shutil.copytree(FOREIGN / "plain", tmp_path, dirs_exist_ok=True)
    for name in ("._projections.mha", "._geometry.xml"):
        (tmp_path / name).write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X")
    assert_rays_cross_the_ball_as_in_rtk(ted.read(tmp_path, align=False))


def test_several_stacks_are_offered_and_none_is_named(tmp_path):
    shutil.copy(FOREIGN / "plain/geometry.xml", tmp_path)
    with pytest.raises(ValueError, match="file of 4 projections"):
        ted.read(tmp_path)
    for name in ("plain", "transposed"):
        shutil.copy(FOREIGN / name / "projections.mha", tmp_path / f"{name}.mha")
    assert ted.contents(tmp_path) == ["plain.mha", "transposed.mha"]
    assert ted.read(tmp_path, item=2, align=False).data.shape == (4, 22, 18)


def test_the_part_is_unmirrored(tmp_path):
    path = rtk(tmp_path)
    assert_shows_the_balls(ted.read(path, align=False))
    assert_shows_the_balls(ted.read(path))


@pytest.mark.parametrize("name", ["tilted", "parallel"])
def test_fuzzed_geometry(tmp_path, name):
    shutil.copytree(FOREIGN / name, tmp_path, dirs_exist_ok=True)
    assert_survives_damage(tmp_path / "geometry.xml")
