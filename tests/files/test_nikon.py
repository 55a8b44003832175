"""Nikon's files: real ones, and scans that are laid out as CIL's reader says."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from balls import CONE, TURN, assert_shows_the_balls, counts, save
from cone_summary import summary
from damage import assert_survives_damage
from scipy import ndimage
from scipy.spatial.transform import Rotation

import napari_tomoed as ted

SETTINGS = {
    "Name": "part", "SrcToObject": 60, "SrcToDetector": 120, "DetectorPixelsX": 48, "DetectorPixelsY": 32,
    "DetectorPixelSizeX": 1.6, "DetectorPixelSizeY": 1.6, "Projections": 60, "InitialAngle": 12, "AngularStep": 6,
    "WhiteLevel": 60000,
}  # fmt: skip
TRUTH = replace(CONE, angles=-TURN - 12)
STATED = {
    "balls": (149.2543, 867.5093, 2000, 2000, 0.2, 16, 0, -337.5, 999.5),
    "pillars": (137.4977, 867.5092, 2000, 2000, 0.2, 128, 0, -127 * 2.8125, 999.5),
    "balls7": (69.96471, 917.5093, 1000, 1000, 0.4, 512, -5.211245 - 0.5613, -365.108, 499.5),
    "lego": (33.97571, 679.5143, 1000, 1000, 0.4, 1570, -40.20631, -40.20631 - 1569 * 0.2299575, 499.5 - 1.38721),
    "axitom": (76.751196, 1127.464, 2000, 1500, 0.2, 3142, -3.365, -3.365 - 3141 * 0.1145767, 749.5),
}


def xtekct(folder, **more):
    lines = ["[XTekCT]", *(f"{key}={value}" for key, value in (SETTINGS | more).items()), ""]
    (folder / "part.xtekct").write_text("\r\n".join(lines), newline="")
    return folder / "part.xtekct"


def nikon(folder, truth=TRUTH):
    save(folder, "part_{:04}.tif", counts(truth, 60000), 1)
    return xtekct(folder)


def ctdata(folder, rows):
    heading = "Projections\tFrames\tExposure(ms)\n60\t1\t354.00\nProjection\tAngle(deg)\tTime(s)\n"
    (folder / "_ctdata.txt").write_text(heading + "".join(f"{number}\t{angle}\t3.5\n" for number, angle in rows))
    return folder / "_ctdata.txt"


def where_cil_sees(point, aside=0, roll=0, tilt=0, offset=(0, 0)):
    """Rows and columns. CIL's beam runs along y, its columns along −x, and its part turns about the leaning axis."""
    lean = Rotation.from_euler("yx", (roll, -tilt), degrees=True)
    turn = Rotation.from_euler("z", (180 - 12 - TURN)[:, None], degrees=True)
    height = aside * np.sin(np.deg2rad(roll))  # of our origin, which is level with the source
    z, y, x = point
    x, y, z = ((lean * turn).apply((x, -y, z + height)) + (-aside, 0, 0)).T
    scale = 120 / (60 + y)
    return 15.5 - (scale * z - offset[1]) / 1.6, 23.5 - (scale * x + offset[0]) / 1.6


@pytest.mark.parametrize("name", STATED)
def test_stated_geometry(data, name):
    assert summary(ted.read_geometry(data / "nikon" / name)) == pytest.approx(STATED[name], rel=2e-5)


def test_a_real_files_roll_and_missing_images(data):
    assert ted.read_geometry(data / "nikon/lego").detector_roll == 0.07657059
    with pytest.raises(ValueError, match=r"pillars.*128 images.*missing"):
        ted.read(data / "nikon/pillars")


def test_the_beads_are_where_they_were_measured(data):
    scan = ted.read(data / "nikon/balls")
    assert scan.geometry.axis_column == pytest.approx(1000.3, abs=0.25)
    volume = ted.reconstruct(scan.binned(16), "tv", ted.Grid((64, 80, 80), 0.5), alpha=0.02, iterations=60).volume
    labels, _ = ndimage.label(volume.data > 0.4 * np.quantile(volume.data, 0.999))
    largest = np.argsort(np.bincount(labels.ravel()))[-7:-1]
    found = (np.array(ndimage.center_of_mass(labels > 0, labels, largest)) * 0.5 + volume.grid.origin)[:, ::-1]
    beads = [
        (8.11, -6.61, -3.02),
        (-8.06, 10.67, -5.44),
        (-10.9, -7.35, 3.96),
        (4.77, 8.67, 7.42),
        (1.41, -15.15, 9.09),
        (-0.47, -0.7, 10.93),
    ]
    assert np.linalg.norm(found[:, None] - beads, axis=2).min(axis=0).max() < 0.2


@pytest.mark.parametrize(
    ("settings", "cil"),
    [
        ({"ObjectRoll": 2}, {"roll": 2}),
        ({"ObjectOffsetX": 1.5, "ObjectRoll": -3}, {"aside": 1.5, "roll": -3}),
        (
            {"CentreOfRotationTop": 3, "CentreOfRotationBottom": -1},
            {"aside": 0.5, "roll": -np.rad2deg(np.arctan2(4, 51.2))},
        ),
        ({"DetectorOffsetX": 3, "DetectorOffsetY": 2}, {"offset": (3, 2)}),
        ({"ObjectTilt": 30}, {"tilt": 30}),
        (
            {"ObjectTilt": -40, "ObjectRoll": 5, "ObjectOffsetX": 2, "DetectorOffsetX": -3, "DetectorOffsetY": 2},
            {"tilt": -40, "roll": 5, "aside": 2, "offset": (-3, 2)},
        ),
    ],
)
def test_rays_go_where_cil_says(tmp_path, settings, cil):
    geometry = ted.read_geometry(xtekct(tmp_path, **settings))
    for point in [(5, 6, 8), (-7, 3, -4)]:
        rows, columns, _ = geometry.vectors().project(np.array([point], float))
        np.testing.assert_allclose([rows[:, 0], columns[:, 0]], where_cil_sees(point, **cil), atol=1e-6)
    assert (type(geometry) is ted.ConeBeam) == ("tilt" not in cil)


def test_a_tilted_scan_keeps_its_angles(tmp_path):
    geometry = ted.read_geometry(xtekct(tmp_path, ObjectTilt=30, InitialAngle=300))
    assert geometry.angles == pytest.approx(-300 - TURN)
    assert geometry.tilts == pytest.approx(30)


def test_every_length_is_in_the_stated_units(tmp_path):
    lengths = {"SrcToObject": 60, "SrcToDetector": 120, "DetectorPixelSizeX": 1.6, "DetectorPixelSizeY": 1.6}
    lengths |= {"DetectorOffsetX": 3, "DetectorOffsetY": 2, "ObjectOffsetX": 1}
    found = ted.read_geometry(xtekct(tmp_path, Units="um", **{key: 1000 * mm for key, mm in lengths.items()}))
    assert found == replace(TRUTH, detector_offset=(-2, 3), axis_offset=1)
    with pytest.raises(ValueError, match=r"part\.xtekct.*'cubit'"):
        ted.read_geometry(xtekct(tmp_path, Units="cubit"))


def test_the_part_is_unmirrored(tmp_path):
    path = nikon(tmp_path)
    assert_shows_the_balls(ted.read(path, align=False))
    assert_shows_the_balls(ted.read(path))


def test_the_wrong_direction_is_noticed(tmp_path):
    scan = ted.read(nikon(tmp_path, replace(CONE, angles=TURN + 12, axis_offset=1)))
    assert any("opposite direction" in note for note in scan.notes)
    assert_shows_the_balls(scan)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "part_0007.tif").unlink(), "number 7 is missing"),
        (lambda folder: (folder / "part_0001.tif").rename(folder / "part_0061.tif"), "number 1 is missing"),
        (lambda folder: [(folder / f"part_00{n}.tif").unlink() for n in (59, 60)], "58 images for 60 angles"),
        (
            lambda folder: (folder / "part_0030.tif").write_bytes((folder / "part_0030.tif").read_bytes()[:900]),
            "part_0030.tif",
        ),
        (
            lambda folder: tifffile.imwrite(folder / "part_0031.tif", np.ones((9, 9), np.uint16)),
            r"part_0031.tif.*shape \(9, 9\)",
        ),
        (lambda folder: (folder / "part.ang").write_text("Proj\tAngle\n1:\t0\n2:\t-6\n"), "2 angles for 60"),
        (lambda folder: ctdata(folder, enumerate(TURN + 6, 2)), "in place of projection 1"),
    ],
)
def test_damaged_folders_name_the_cause(tmp_path, damage, cause):
    path = nikon(tmp_path)
    damage(tmp_path)
    with pytest.raises(ValueError, match=f"part.xtekct.*{cause}"):
        ted.read(path)


def test_fuzzed_settings(tmp_path):
    assert_survives_damage(xtekct(tmp_path))
    assert_survives_damage(xtekct(tmp_path, Units="mm", ObjectTilt=30, ObjectRoll=1, ObjectOffsetX=1))


def test_fuzzed_angle_log(tmp_path):
    path = xtekct(tmp_path)
    assert_survives_damage(ctdata(tmp_path, enumerate(TURN, 1)), lambda _: ted.read_geometry(path))
