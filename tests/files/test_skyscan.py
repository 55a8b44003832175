"""SkyScan's logs, with projections and with NRecon's slices."""

from dataclasses import replace

import imageio.v3 as iio
import numpy as np
import pytest
from balls import CONE, assert_shows_the_balls, counts, save
from cone_summary import summary
from damage import assert_survives_damage
from PIL import Image

import napari_tomoed as ted
from napari_tomoed.io.scanners.skyscan import stated_geometry

ACQUISITION = (
    "[Acquisition]\nFilename Prefix=bone_\nNumber Of Files=  60\nNumber of Rows= 32\nNumber of Columns= 48\n"
    "Object to Source (mm)=60\nCamera to Source (mm)=120\nImage Pixel Size (um)=800\nRotation Step (deg)=6\n"
    "Rotation Direction=CC\nOptical Axis (line)=15.5\n"
)
RANGE = "Minimum for CS to Image Conversion=-0.01\nMaximum for CS to Image Conversion=0.09\n"
GREY = np.arange(3 * 4 * 5, dtype=np.uint8).reshape(3, 4, 5) * 4
STATED = {
    "1173": (197.738, 364.0, 2240, 2240, 0.049417, 1200, 0, 239.8, 1120),
    "1272-oversize": (200.709, 270.98833, 896, 1075, 0.02673, 471, 0, 188, 537),
    "1272-360/CC__rec.log": (200.2705, 274.44448, 820, 1224, 0.0296, 360, 0, 359, 619.5),
    "1272-360/Number1_IR_rec.log": (52.523, 174.82748, 1640, 2452, 0.014646, 1200, 0, 359.7, 1246),
}


def skyscan(folder):
    (folder / "bone_.log").write_text(ACQUISITION)
    save(folder, "bone_{:08}.tif", counts(replace(CONE, axis_offset=-2), 50000))
    save(folder, "bone_arc.tif", np.zeros((1, 5, 5), np.uint8))
    return folder / "bone_.log"


def reconstruction(folder, more=RANGE, slices=GREY, suffix="bmp", step=1):
    folder.mkdir(exist_ok=True)
    for number, image in enumerate(slices):
        iio.imwrite(folder / f"bone__rec{98 + step * number:08}.{suffix}", image)
    for preview in ("bone__rec_spr.bmp", "bone__rec_pp1.bmp", "bone__rec_pp2.bmp"):
        iio.imwrite(folder / preview, np.zeros((7, 7), np.uint8))
    (folder / "bone__rec.log").write_text(f"{ACQUISITION}[Reconstruction]\nPixel Size (um)=10\n{more}")
    return folder / "bone__rec.log"


@pytest.mark.parametrize("name", STATED)
def test_stated_geometry(data, name):
    assert summary(ted.read_geometry(data / "skyscan" / name)) == pytest.approx(STATED[name], rel=2e-5)


@pytest.mark.parametrize(("name", "rows", "line"), [("1173", 2240, 1088), ("1272-oversize", 896, 528)])
def test_the_optical_axis_counts_from_the_bottom(data, name, rows, line):
    row = ted.read_geometry(data / "skyscan" / name).vectors().project(np.zeros((1, 3)))[0][0, 0]
    assert row == pytest.approx(rows - 1 - line, abs=1e-3)


def test_nrecons_sections_are_those_that_every_view_sees(data):
    """The log says 29 to 795, counted upwards, with the optical axis at 454."""
    geometry = ted.read_geometry(data / "skyscan/1272-360/CC__rec.log")
    edges = np.array([((section - 454) * 0.0216, -612 * 0.0216, 0) for section in (29, 795)])
    assert geometry.vectors().project(edges)[0][0] == pytest.approx([819, 0], abs=1.5)


def test_the_part_is_unmirrored(tmp_path):
    assert_shows_the_balls(ted.read(skyscan(tmp_path)))


def test_a_large_scan_is_aligned_when_first_reconstructed(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_tomoed.io.raw._ALIGNED_ON_OPENING", 0)
    monkeypatch.setattr("napari_tomoed.data.lazy.EAGER", 0)
    scan = ted.read(skyscan(tmp_path))
    assert scan.geometry.axis_offset == 0
    assert scan.binned(2).select([0, 5]).settled().geometry.axis_offset == pytest.approx(-2, abs=0.1)
    assert_shows_the_balls(scan)


def test_stacked_scans_are_offered_each_with_its_own_axis(tmp_path):
    more = "Number of connected scans=2\n[Reconstruction]\nSub-scan post alignment [1]=1.5\n"
    (tmp_path / "bone.log").write_text(ACQUISITION.replace("bone_", "bone~00") + more)
    for part in (0, 1):
        save(tmp_path, f"bone~0{part}{{:08}}.tif", counts(CONE, 50000))
    assert ted.contents(tmp_path) == ["projections bone~00", "projections bone~01"]
    assert ted.read(tmp_path, item=2, align=False).geometry.axis_column == pytest.approx(25)


def test_a_spiral_is_not_taken_for_a_circle(tmp_path):
    (tmp_path / "bone_.log").write_text(ACQUISITION + "Scanning Trajectory=SPIRAL\n")
    with pytest.raises(ValueError, match=r"bone_\.log.*spiral"):
        ted.read_geometry(tmp_path / "bone_.log")


@pytest.mark.parametrize(("slices", "suffix"), [(GREY, "bmp"), (GREY.astype(np.uint16) * 257, "tif")])
def test_slices_are_attenuation_with_y_upwards(tmp_path, slices, suffix):
    reconstruction(tmp_path, slices=slices, suffix=suffix)
    volume = ted.read(tmp_path)
    np.testing.assert_allclose(volume.data, -0.01 + GREY[:, ::-1] / 255 * 0.1, atol=1e-7)
    assert volume.grid.voxel_size == pytest.approx((0.01, 0.01, 0.01))


def test_a_palette_does_not_change_the_values(tmp_path):
    path = reconstruction(tmp_path)
    expected = ted.read(path).data
    for file in tmp_path.glob("*_rec0*.bmp"):
        image = Image.fromarray(iio.imread(file))
        image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
        image.save(file)
    np.testing.assert_array_equal(ted.read(path).data, expected)


@pytest.mark.parametrize(
    ("more", "step", "thickness"),
    [
        ("Section to Section Step=3\n", 3, 0.03),
        ("Section to Section Step=3\n", 1, 0.03),
        ("Section to Section Step=1\n", 2, 0.02),
        ("Section to Section Step=2\nUndersampling factor=2\n", 2, 0.01),
    ],
)
def test_the_slice_step(tmp_path, more, step, thickness):
    volume = ted.read(reconstruction(tmp_path, more, step=step))
    assert volume.grid.voxel_size == pytest.approx((thickness, 0.01, 0.01))
    np.testing.assert_array_equal(volume.data, GREY[:, ::-1])
    assert "as stored" in volume.notes[0]


def test_slices_beside_a_real_log_of_another_name(data, tmp_path):
    log = tmp_path / "Number1_IR_rec.log"
    log.write_bytes((data / "skyscan/1272-360" / log.name).read_bytes())
    for number in (152, 153):
        iio.imwrite(tmp_path / f"Number1__IR_rec{number:08}.bmp", np.full((4, 4), 255, np.uint8))
    volume = ted.read(tmp_path)
    assert (*volume.grid.voxel_size, volume.data.max()) == pytest.approx((0.00440006,) * 3 + (0.1265,))
    assert "(1487, 1080, 1080)" in volume.notes[-1]
    assert stated_geometry(log).source_origin == 52.523


@pytest.mark.parametrize("below", ["", "bone_Rec"])
def test_a_folder_offers_projections_and_slices(tmp_path, below):
    skyscan(tmp_path)
    log = reconstruction(tmp_path / below)
    assert [name.split()[0] for name in ted.contents(tmp_path)] == ["projections", "slices"]
    scan = ted.read(tmp_path, align=False)
    assert scan.data.shape == CONE.shape
    assert any("bone__rec" in note for note in scan.notes)
    assert ted.read(tmp_path, item=2).data.shape == ted.read(log).data.shape == GREY.shape


def test_renamed_projections_are_still_offered_first(tmp_path):
    path = skyscan(tmp_path)
    for file in tmp_path.glob("bone_0*.tif"):
        file.rename(tmp_path / file.name.replace("bone_", "femur"))
    reconstruction(tmp_path)
    assert ted.read(path, align=False).data.shape == CONE.shape


def test_a_missing_slice_is_named(tmp_path):
    reconstruction(tmp_path, slices=np.tile(GREY, (2, 1, 1)))
    (tmp_path / "bone__rec00000100.bmp").unlink()
    with pytest.raises(ValueError, match="number 100 is missing"):
        ted.read(tmp_path)


def test_fuzzed_logs(tmp_path):
    assert_survives_damage(skyscan(tmp_path))
    assert_survives_damage(reconstruction(tmp_path / "slices"), ted.read)
