"""North Star's real project, and scans made by the geometry that mbirjax states for such projects."""

import numpy as np
import pytest
import tifffile
from balls import BALLS, TURN, assert_shows_the_balls, save
from damage import assert_survives_damage
from scipy.spatial.transform import Rotation

import napari_tomoed as ted

AXIS = np.array([0.04, -1, 0.02]) / np.linalg.norm([0.04, -1, 0.02])  # it points down, and the beam runs along z
CORNER = (40.0, 22.0, 60.0)  # the centre of the first pixel; columns run along −x, and rows along −y
GAIN = np.linspace(0.5, 0.7, 32 * 48).reshape(32, 48)


def write_project(folder, clockwise=False, rotate=0, flips="", corner=CORNER, kind="step"):
    height, width = (48, 32) if rotate % 180 else (32, 48)
    text = rf"""<NSI Reconstruction Project>
      <Comments>
      <Object Radiograph>
        <file>Radiographs-Part 1\Part 1-radio*.tif
        <pitch>1.6 1.6
        <number>60
        <angleStep>6
      </Object Radiograph>
      <Correction>
        <flipH>{"H" in flips}
        <flipV>{"V" in flips}
        <rotate>{rotate}
      </Correction>
      <Geometry>
        <Radiograph>
          <number>10
          <angleStep>36
        </Radiograph>
        <Processed>
          <clockwise>{clockwise}
        </Processed>
        <Result>
          <source>0 0 -60
          <axis>{" ".join(map(str, AXIS))}
          <center>0 0 0
          <reference>{" ".join(map(str, corner))}
          <normal>0 0 1
          <horizontal>-1 0 0
        </Result>
      </Geometry>
      <Scan Type>{kind}
      <Detector>
        <width pixels>{width}
        <height pixels>{height}
      </Detector>
    </NSI Reconstruction Project>"""
    (folder / "Part 1.nsipro").write_text(text, newline="\r\n")
    return folder / "Part 1.nsipro"


def cast(clockwise):
    """In mbirjax a growing angle moves what is near the source to lower columns: clockwise, seen from above."""
    source = np.array([0, 0, -60])
    rays = CORNER - 1.6 * (np.arange(32)[:, None, None] * (0, 1, 0) + np.arange(48)[:, None] * (1, 0, 0)) - source
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    lean = Rotation.align_vectors([AXIS], [(0, -1, 0)])[0]
    turns = Rotation.from_rotvec(np.outer(TURN if clockwise else -TURN, AXIS), degrees=True) * lean
    misses = (np.cross((turns.apply((-x, z, y)) - source)[:, None, None], rays) for _, (z, y, x) in BALLS)
    chords = [2 * np.sqrt((ball[0] ** 2 - (miss**2).sum(-1)).clip(0)) for ball, miss in zip(BALLS, misses, strict=True)]
    return 0.08 * sum(chords)


def write_images(folder, integrals, rotate=0, flips=""):
    """mbirjax flips what is stored, and then turns it clockwise."""

    def stored(image):
        return np.flip(np.rot90(image, rotate // 90), ["VH".index(way) for way in flips]).astype(np.float32)

    for name in ("Radiographs-Part 1", "Corrections", "Geometry"):
        (folder / name).mkdir()
    save(folder / "Radiographs-Part 1", "Part 1-radio{:04}.tif", map(stored, 0.04 + GAIN * np.exp(-integrals)))
    for name, image in {"gain0": 0.04 + GAIN, "gain1": 0.04 + GAIN / 2, "offset": 0.04 + 0 * GAIN}.items():
        tifffile.imwrite(folder / f"Corrections/{name}.tif", stored(image))


def test_the_real_project(data):
    g = ted.read_geometry(data / "nsi/plastic-part")
    assert (g.source_origin, g.source_detector, *g.pixel_size) == pytest.approx((381.851, 775.533, 0.3, 0.3), rel=2e-6)
    assert g.shape == (1200, 1420, 1420)
    assert g.angles == pytest.approx(-0.3 * np.arange(1200))
    rows, columns, _ = g.vectors().project(np.zeros((1, 3)))
    assert (rows[0, 0], columns[0, 0]) == pytest.approx((212.710883 / 0.3, 213.565 / 0.3), abs=1e-3)
    with pytest.raises(ValueError, match=r"1200 images, named Plastic Part 6-5-2024-radio.*missing"):
        ted.read(data / "nsi/plastic-part")


@pytest.mark.parametrize(
    ("clockwise", "rotate", "flips"), [(False, 270, ""), (True, 90, "H"), (False, 180, "V"), (True, 0, "HV")]
)
def test_the_part_is_unmirrored(tmp_path, clockwise, rotate, flips):
    write_project(tmp_path, clockwise, rotate, flips)
    write_images(tmp_path, cast(clockwise), rotate, flips)
    scan = ted.read(tmp_path, align=False)
    np.testing.assert_allclose(scan.data, cast(clockwise), atol=1e-4)
    assert_shows_the_balls(scan)


def test_listed_defects_are_filled_in(tmp_path):
    integrals = cast(False)
    integrals[:, 1, 5] = 2
    write_images(tmp_path, integrals)
    (tmp_path / "Corrections/defective_pixels.defect").write_text(
        "<Defective Pixels>\n<Defect>5 1 0\n</Defective Pixels>"
    )
    np.testing.assert_allclose(ted.read(write_project(tmp_path), align=False).data, cast(False), atol=1e-4)


def test_the_report_places_the_detector(tmp_path):
    right = ted.read_geometry(write_project(tmp_path))
    (tmp_path / "Geometry Report [Geometry].rtf").write_text(
        r"{\rtf1 Image center\tab (40.000, 22.000) [mm]  / (1.575, 0.866) [in]\par}"
    )
    assert ted.read_geometry(write_project(tmp_path, corner=(37, 24, 60))) == right


@pytest.mark.parametrize(("change", "cause"), [({"kind": "VorteX"}, "helical"), ({"rotate": 45}, "multiple of 90")])
def test_what_cannot_be_read_is_refused(tmp_path, change, cause):
    with pytest.raises(ValueError, match=cause):
        ted.read_geometry(write_project(tmp_path, **change))


def test_a_damaged_project(tmp_path):
    assert_survives_damage(write_project(tmp_path), rounds=100)
