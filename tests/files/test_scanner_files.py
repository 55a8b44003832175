"""Real scanners' metadata, real scans, and scans simulated into each vendor's layout."""

import re
from dataclasses import replace

import h5py
import mrcfile
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from balls import CONE, PARALLEL, TURN, assert_shows_the_balls, counts, integrals, save
from scipy import ndimage

import napari_tomoed as ted
from napari_tomoed.io.scanners import zeiss

# File: source to axis, to detector, rows, columns, pitch, views, first and last angle, axis column.
STATED = {
    "nikon/balls": (149.2543, 867.5093, 2000, 2000, 0.2, 16, 0, -337.5, 999.5),
    "nikon/pillars": (137.4977, 867.5092, 2000, 2000, 0.2, 128, 0, -127 * 2.8125, 999.5),
    "nikon/balls7": (69.96471, 917.5093, 1000, 1000, 0.4, 512, -5.211245 - 0.5613, -365.108, 499.5),
    "nikon/lego": (
        33.97571,
        679.5143,
        1000,
        1000,
        0.4,
        1570,
        -40.20631,
        -40.20631 - 1569 * 0.2299575,
        499.5 - 0.0277442 / 0.02,
    ),
    "nikon/axitom": (76.751196, 1127.464, 2000, 1500, 0.2, 3142, -3.365, -3.365 - 3141 * 0.1145767, 749.5),
    "skyscan/1173": (197.738, 364.0, 2240, 2240, 0.049417, 1200, 0, 239.8, 1120),
    "skyscan/1272-oversize": (200.709, 270.98833, 896, 1075, 0.02673, 471, 0, 188, 537),
    "skyscan/1272-360/CC__rec.log": (200.2705, 274.44448, 820, 1224, 0.0296, 360, 0, 359, 619.5),
    "skyscan/1272-360/Number1_IR_rec.log": (52.523, 174.82748, 1640, 2452, 0.014646, 1200, 0, 359.7, 1246),
    "tescan/unitom-sweets": (149.99997, 599.9994, 948, 960, 0.3, 1440, 0, -359.75, 479.458),
    "waygate/vtomex-409": (41.52975, 807.1353464, 2024, 2014, 0.2, 1300, 0, 359.7231, 1006.5 + 28.524),
    "waygate/vtomex-413": (49.359, 807.1353464, 2024, 2014, 0.2, 900, 0, 359.6, 1006.5 + 22.067),
    "fips-mat/htc2022/htc2022_ta_full.mat": (410.66, 553.74, 1, 560, 0.2, 721, 0, 360, 279.5),
    "fips-mat/htc2022/htc2022_ta_sparse_example.mat": (410.66, 553.74, 1, 560, 0.2, 121, 0, 60, 279.5),
}


@pytest.mark.parametrize("name", STATED)
def test_stated_geometry(data, name):
    g = ted.read_geometry(data / name)
    found = (
        g.source_origin,
        g.source_detector,
        *g.detector_shape,
        g.pixel_size[1],
        len(g.angles),
        *g.angles[[0, -1]],
        g.axis_column,
    )
    assert found == pytest.approx(STATED[name], rel=2e-5)


def test_stated_heights_and_roll(data):
    for name, row in [("skyscan/1173", 1088), ("skyscan/1272-oversize", 528), ("tescan/unitom-sweets", 473.506)]:
        assert ted.read_geometry(data / name).vectors().project(np.zeros((1, 3)))[0][0, 0] == pytest.approx(
            row, abs=1e-3
        )
    assert ted.read_geometry(data / "nikon/lego").detector_roll == -0.07657059


def test_rtk_rays_go_where_the_files_own_matrices_say(data):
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


def test_angles_without_images(data):
    assert ted.read_geometry(data / "mrc/haadf-angles").angles == pytest.approx(np.arange(-76, 77, 2))
    assert ted.read_geometry(data / "nxtomo/i13-24888").angles == pytest.approx(np.arange(91) * 2 - 89.1, abs=1e-3)
    with pytest.raises(ValueError, match=r"24888.*dangling.*pco1-24888\.hdf"):
        ted.read(data / "nxtomo/i13-24888")
    with pytest.raises(ValueError, match=r"pillars.*128 images.*missing"):
        ted.read(data / "nikon/pillars")


def test_the_nikon_beads_are_where_they_were_measured(data):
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


def test_the_tooths_axis_is_found_on_opening(data):
    scan = ted.read(data / "dxchange/tooth")
    assert scan.data.shape == (181, 2, 640)
    assert scan.geometry.angles[-1] == pytest.approx(179.0055)
    assert scan.geometry.axis_column == pytest.approx(295.9, abs=0.5)


def test_the_zeiss_chip(data):
    raw = zeiss.read(data / "zeiss/chip/txrm_test_chip_tomo.txrm")
    first = raw.images().stack[0]
    assert (first.min(), first.max(), first.mean()) == pytest.approx((1, 434, 65.3147), rel=1e-5)
    assert isinstance(raw.geometry, ted.ParallelBeam)
    assert raw.geometry.shape == ted.read(data / "zeiss/chip").data.shape == (7, 256, 256)
    assert (*raw.geometry.angles[[0, -1]], 1e3 * raw.geometry.pixel_size[0]) == pytest.approx(
        (-45.018, 44.986, 0.15578948), rel=1e-4
    )


# Simulated scans: three unequal balls, which no mirror or turn maps onto themselves.


def nikon(folder, truth=replace(CONE, angles=-TURN - 12)):  # noqa: B008
    (folder / "part.xtekct").write_text(
        "[XTekCT]\r\nName=part\r\nSrcToObject=60\r\nSrcToDetector=120\r\nDetectorPixelsX=48\r\nDetectorPixelsY=32\r\n"
        "DetectorPixelSizeX=1.6\r\nDetectorPixelSizeY=1.6\r\nProjections=60\r\nInitialAngle=12\r\nAngularStep=6\r\nWhiteLevel=60000\r\n",
        newline="",
    )
    save(folder, "part_{:04}.tif", counts(truth, 60000), 1)
    return folder / "part.xtekct"


def flexray(folder):
    truth = replace(CONE, angles=np.arange(61) * 6, detector_offset=(-1.6, 3.2), axis_offset=0.8)
    (folder / "scan settings.txt").write_text(
        "COR : 46\nVC : 34\nHC : 44\nSDD : 120\nSOD : 60\nOriginal pixel size : 0.4\nBinned pixel size : 0.8\n"
        "ROI (LTRB) : 8,4,199,131\nStart angle : 0\nLast angle : 360\n"  # written before the images were binned again
    )
    save(folder, "scan_{:06}.tif", counts(truth, 30000, 900))
    save(folder, "io{:06}.tif", np.full((2, 32, 48), 30000, np.uint16))
    save(folder, "di{:06}.tif", np.full((1, 32, 48), 900, np.uint16))
    return folder


def skyscan(folder):
    (folder / "bone_.log").write_text(
        "[Acquisition]\nFilename Prefix=bone_\nNumber Of Files=  60\nNumber of Rows= 32\nNumber of Columns= 48\n"
        "Object to Source (mm)=60\nCamera to Source (mm)=120\nImage Pixel Size (um)=800\nRotation Step (deg)=6\n"
        "Rotation Direction=CC\nOptical Axis (line)=15.5\n"
    )
    save(folder, "bone_{:08}.tif", counts(replace(CONE, axis_offset=-2), 50000))
    save(folder, "bone_arc.tif", np.zeros((1, 5, 5), np.uint8))
    return folder / "bone_.log"


def waygate(folder):
    text = "[General]\nSystemName=µCT\n[Geometry]\nFDD=120\nFOD=60\nVoxelSizeX=0.8\nCalibValue=2\n"
    text += "[CalibValue]\nNumberImages=18\n"
    (folder / "S1.pca").write_text(
        text + "[CT]\nNumberImages=60\nRotationSector=360\n[Image]\nDimX=48\nDimY=32\nFreeRay=9000\n", "latin-1"
    )
    save(folder, "S1{:05}.tif", counts(replace(CONE, angles=np.arange(61) * 6, axis_offset=1.6), 9000), 1)
    return folder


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


def astra_table(angles):
    sin, cos, zero = np.sin(np.deg2rad(angles)), np.cos(np.deg2rad(angles)), 0 * angles
    return np.c_[
        60 * sin, -60 * cos, zero, -60 * sin, 60 * cos, zero, 1.6 * cos, 1.6 * sin, zero, zero, zero, zero + 1.6
    ]


def astra(folder):
    np.savetxt(folder / "vectors.geom", astra_table(TURN))
    save(folder, "p{}.tif", integrals(CONE)[:, ::-1])
    return folder / "vectors.geom"


def walnut(folder):
    np.savetxt(folder / "scan_geom_corrected.geom", astra_table(np.arange(61) * 6.0))
    stored = counts(CONE, 20000)[::-1, ::-1].transpose(0, 2, 1)[:, ::-1]
    save(folder, "scan_{:06}.tif", [stored[-1], *stored])
    save(folder, "io{:06}.tif", np.full((2, 48, 32), 20000, np.uint16))
    return folder


def dxchange(folder):
    with h5py.File(folder / "scan.h5", "w") as file:
        file["exchange/data"] = counts(replace(PARALLEL, axis_offset=2), 4000, 100)
        file["exchange/data_white"], file["exchange/data_dark"] = (np.full((3, 32, 48), 4000), np.full((32, 48), 100))
        file["exchange/theta"] = np.deg2rad(PARALLEL.angles)
        file["exchange/theta"].attrs["units"] = "rad"
        file["measurement/instrument/detection_system/objective/resolution"] = 800.0
    return folder / "scan.h5"


def nxtomo(folder):
    with h5py.File(folder / "images.hdf", "w") as file:
        file["data"] = np.concatenate(
            [np.full((1, 32, 48), value) for value in (100, 4000, 7)] + [counts(PARALLEL, 4000, 100)]
        )
    with h5py.File(folder / "scan.nxs", "w") as file:
        entry = file.create_group("entry1/tomo")
        entry["definition"], entry["sample/rotation_angle"] = "NXtomo", np.r_[0, 0, 0, PARALLEL.angles]
        entry["instrument/detector/image_key"] = np.r_[2.0, 1, 3, np.zeros(60)]
        entry["instrument/detector/data"] = h5py.ExternalLink("images.hdf", "data")
        entry["instrument/detector/x_pixel_size"] = 800.0
        entry["instrument/detector/x_pixel_size"].attrs["units"] = "microns"
    return folder / "scan.nxs"


def tilt_series(folder):
    mrcfile.write(folder / "tilts.mrc", integrals(PARALLEL)[:, ::-1].astype(np.float32), voxel_size=0.8e7)
    np.savetxt(folder / "tilts.tlt", PARALLEL.angles)
    return folder / "tilts.mrc"


@pytest.mark.parametrize(
    "layout", [nikon, flexray, skyscan, waygate, rtk, astra, walnut, dxchange, nxtomo, tilt_series]
)
def test_a_vendors_layout_gives_the_part_unmirrored(tmp_path, layout):
    path = layout(tmp_path)
    assert_shows_the_balls(ted.read(path, align=layout in (skyscan, dxchange)))  # only these two misstate their axis
    assert_shows_the_balls(ted.read(path))


def test_the_wrong_direction_is_noticed(tmp_path):
    scan = ted.read(nikon(tmp_path, replace(CONE, angles=TURN + 12, axis_offset=1)))
    assert any("opposite direction" in note for note in scan.notes)
    assert_shows_the_balls(scan)


def test_a_large_scan_is_aligned_when_first_reconstructed(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_tomoed.io.raw._ALIGNED_ON_OPENING", 0)
    monkeypatch.setattr("napari_tomoed.data.lazy.EAGER", 0)
    scan = ted.read(skyscan(tmp_path))
    assert scan.geometry.axis_offset == 0
    assert scan.binned(2).select([0, 5]).settled().geometry.axis_offset == pytest.approx(-2, abs=0.1)
    assert_shows_the_balls(scan)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "part_0007.tif").unlink(), "number 7 is missing"),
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
    ],
)
def test_damaged_folders_name_the_cause(tmp_path, damage, cause):
    path = nikon(tmp_path)
    damage(tmp_path)
    with pytest.raises(ValueError, match=f"part.xtekct.*{cause}"):
        ted.read(path)


@pytest.mark.parametrize("layout", [nikon, flexray, skyscan, waygate, rtk, astra, dxchange, tilt_series])
def test_fuzzed_files_give_a_geometry_or_a_quick_named_error(tmp_path, layout):
    (folder := tmp_path / "whole").mkdir()
    layout(folder)
    file = next(file for file in sorted(folder.iterdir()) if file.suffix not in (".tif", ".mha"))
    whole, rng, refused = file.read_bytes(), np.random.default_rng(0), 0
    for _ in range(40):
        at, junk = (
            rng.integers(min(len(whole), 1200)),
            rng.choice([b"", b"-", b"9" * 12, b"nan", b"\xff\x00", b"\n", b"e999"]),
        )
        file.write_bytes(whole[:at] + junk + (whole[at + rng.integers(4) :] if rng.random() < 0.8 else b""))
        try:
            assert np.isfinite(ted.read_geometry(file).vectors().centre).all()
        except ValueError as problem:
            refused += 1
            assert file.name in str(problem)  # noqa: PT017
    assert refused


def test_a_truncated_zeiss_file_is_refused(data, tmp_path):
    (tmp_path / "cut.txrm").write_bytes((data / "zeiss/chip/txrm_test_chip_tomo.txrm").read_bytes()[:500_000])
    with pytest.raises(ValueError, match=r"cut\.txrm"):
        ted.read(tmp_path / "cut.txrm")
