"""Zeiss Xradia's files: a real one, and others that are laid out as mbirjax, CIL and dxchange read them."""

import pickle
from dataclasses import replace

import compound_file
import numpy as np
import pytest
from balls import CONE, TURN, assert_shows_the_balls, counts
from damage import assert_survives_damage

import napari_tomoed as ted
from napari_tomoed.io.scanners import zeiss
from napari_tomoed.io.scanners.xradia import Container

CHIP = "zeiss/chip/txrm_test_chip_tomo.txrm"
TYPES = {"uint8": 3, "uint16": 5, "float32": 10}
VIGNETTED = np.tile(20000 * (1 - 0.3 * np.linspace(-1, 1, 8) ** 2), (4, 1)).astype(np.float32)


def floats(values):
    return np.asarray(values, "<f4").tobytes()


def whole(value):
    return np.asarray(value, "<u4").tobytes()


def dates(minutes):
    return b"".join(f"01/31/2024 10:{int(m):02}:{m % 1 * 60:06.3f}".encode().ljust(40, b"\0") for m in minutes)


def xradia(path, images, angles, more=()):
    sizes = zip(("NoOfImages", "ImageHeight", "ImageWidth"), images.shape, strict=True)
    info = {name: whole(size) for name, size in sizes} | {
        "DataType": whole(TYPES[images.dtype.name]),
        "XrayGeometry": whole(1),
        "PixelSize": floats(800),
        "Angles": floats(angles),
        "StoRADistance": floats([-60] * len(images)),
        "DtoRADistance": floats([60] * len(images)),
    }
    streams = {f"ImageInfo/{name}": content for name, content in info.items()}
    streams |= {f"ImageData{-(-n // 100)}/Image{n}": image.tobytes() for n, image in enumerate(images, 1)}
    return compound_file.write(path, streams | dict(more))


def reference(image):
    return {"ReferenceData/Image": floats(image), "ReferenceData/DataType": whole(10)}


def references(images):
    streams = {f"MultiReferenceData/Image{n}": floats(image) for n, image in enumerate(images, 1)}
    return streams | {"MultiReferenceData/DataType": whole(10)}


def raw_views(path):
    return zeiss.read(path).images().stack[:]


def test_the_chip(data):
    raw = zeiss.read(data / CHIP)
    first = raw.images().stack[0]
    assert (first.min(), first.max(), first.mean()) == pytest.approx((1, 434, 65.3147), rel=1e-5)
    assert isinstance(raw.geometry, ted.ParallelBeam)
    assert raw.geometry.shape == ted.read(data / "zeiss/chip").data.shape == (7, 256, 256)
    assert (*raw.geometry.angles[[0, -1]], 1e3 * raw.geometry.pixel_size[0]) == pytest.approx(
        (-45.018, 44.986, 0.15578948), rel=1e-4
    )


@pytest.mark.parametrize("storage", ["AutoRecon", "ReconSettings"])
def test_rays_go_where_mbirjax_says(tmp_path, storage):
    """Its part turns by minus the angle, with the source at +y, rows along z, and the axis at minus the shift."""
    path = xradia(tmp_path / "a.txrm", np.ones((60, 32, 48), np.uint8), TURN, {f"{storage}/CenterShift": floats(2.5)})
    x, y, z, turn = 8, -6, -5, np.deg2rad(-TURN)
    side, towards = x * np.cos(turn) - y * np.sin(turn), x * np.sin(turn) + y * np.cos(turn)
    scale = 120 / (60 - towards) / 1.6
    rows, columns, _ = ted.read_geometry(path).vectors().project(np.array([[-z, -y, x]], float))
    np.testing.assert_allclose([rows[:, 0], columns[:, 0]], [15.5 + scale * z, 23.5 - 2.5 + scale * side], atol=1e-5)


def test_the_part_is_unmirrored(tmp_path):
    images = counts(replace(CONE, angles=180 - TURN), 30000)
    path = xradia(tmp_path / "a.txrm", images, TURN - 180, reference(np.full((32, 48), 30000)))
    assert_shows_the_balls(ted.read(path, align=False))


def test_undated_references_are_averaged(tmp_path):
    more = references([0.9 * VIGNETTED, 1.1 * VIGNETTED])
    path = xradia(tmp_path / "a.txrm", np.array([VIGNETTED / 2] * 3).astype(np.uint16), [0, 30, 60], more)
    np.testing.assert_allclose(raw_views(path), 0.5, atol=1e-4)
    assert zeiss.read(path).notes == ("2 reference images were averaged",)


def test_dated_references_follow_a_fading_source(tmp_path):
    def source(minutes):
        return np.multiply.outer(1 - np.array(minutes) / 20, VIGNETTED).astype(np.float32)

    views, flats = [1, 2, 3, 4], [0.5, 2.5, 4.5]
    more = references(source(flats)) | {
        "ImageInfo/Date": dates(views),
        "MultiReferenceData/ImageInfo/Date": dates(flats),
    }
    path = xradia(tmp_path / "a.txrm", source(views) / 2, [0, 30, 60, 90], more)
    np.testing.assert_allclose(raw_views(path), 0.5, atol=1e-6)


def test_drift_is_undone_after_the_reference_and_dead_pixels_are_filled(tmp_path):
    flat, images = VIGNETTED.copy(), np.array([VIGNETTED] * 2)
    flat[0, 0], images[:, 1, 3] = 0, VIGNETTED[1, 3] / np.e
    more = reference(flat) | {"Alignment/X-Shifts": floats([0, 2.2]), "Alignment/Y-Shifts": floats([0, 0.9])}
    scan = ted.read(xradia(tmp_path / "a.txrm", images, [0, 90], more), align=False)
    assert np.argwhere(np.abs(scan.data) > 1e-3).tolist() == [[0, 1, 3], [1, 2, 5]]


def test_a_stopped_scan_keeps_the_views_that_were_taken(tmp_path):
    more = {"ImageInfo/NoOfImages": whole(9), "ImageInfo/ImagesTaken": whole(3)}
    scan = ted.read(xradia(tmp_path / "a.txrm", np.array([VIGNETTED] * 3), TURN[:9], more), align=False)
    assert scan.geometry.angles.tolist() == [0, -6, -12]
    assert "the scan was stopped after 3 of its 9 views" in scan.notes


def test_radiographs_open_as_one_scan_or_alone(tmp_path):
    flat = reference(np.full((32, 48), 30000))
    for angle, image in zip(TURN - 180, counts(replace(CONE, angles=180 - TURN), 30000), strict=True):
        path = xradia(tmp_path / f"part_{angle:.2f}_Degree.xrm", image[None], [angle], flat)
    alone = xradia(tmp_path / "ref_001.xrm", VIGNETTED[None], [0])
    scan = ted.read(path, align=False)
    assert scan.geometry.angles == pytest.approx(180 - TURN)
    assert_shows_the_balls(scan)
    assert ted.read(path, item=2).geometry.angles.tolist() == [-174]
    assert ted.read(alone).data.shape == (1, 4, 8)


def test_radiographs_of_one_angle_are_no_scan(tmp_path):
    for energy in (8300, 8310):
        path = xradia(tmp_path / f"part_{energy}eV.xrm", VIGNETTED[None], [0])
    with pytest.raises(ValueError, match=r"8310eV\.xrm.*repeat an angle.*item 2"):
        ted.read(path)


@pytest.mark.parametrize(("kind", "top"), [("uint8", 255), ("uint16", 65535), ("float32", None)])
def test_a_volume_has_its_voxel_size_and_value_range(tmp_path, kind, top):
    stored = (np.arange(102 * 2 * 3).reshape(102, 2, 3) % 251).astype(kind)
    more = {"GlobalMinMax/GlobalMin": floats(-0.5), "GlobalMinMax/GlobalMax": floats(1.5)}
    volume = ted.read(xradia(tmp_path / "a.txm", stored, [], more))
    np.testing.assert_allclose(volume.data, stored / top * 2 - 0.5 if top else stored, atol=1e-6)
    assert volume.grid.voxel_size == pytest.approx((0.8, 0.8, 0.8))
    assert "unit" in volume.notes[0]


def test_a_large_volume_stays_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_tomoed.data.lazy.EAGER", 0)
    path = xradia(tmp_path / "a.txm", np.array([VIGNETTED] * 3).astype(np.uint16), [])
    volume = ted.read(path)
    assert not isinstance(volume.data, np.ndarray)
    np.testing.assert_array_equal(volume.data[2, 1:3], VIGNETTED[1:3].astype(np.uint16))
    assert pickle.loads(pickle.dumps(Container(path))).image_shape == (4, 8)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"ImageInfo/ImageWidth": whole(30000)}, "4 × 30000 pixels"),
        ({"ImageInfo/NoOfImages": whole(2**31)}, "NoOfImages"),
        ({"ImageInfo/DataType": whole(12)}, "data type 12"),
        ({"ImageInfo/Angles": floats([0])}, "Angles should hold 2"),
        ({"Alignment/X-Shifts": floats([0, np.nan])}, "X-Shifts"),
    ],
)
def test_a_wrong_stream_is_named(tmp_path, more, cause):
    with pytest.raises(ValueError, match=rf"a\.txrm.*{cause}"):
        ted.read(xradia(tmp_path / "a.txrm", np.array([VIGNETTED] * 2), [0, 90], more))


def test_a_truncated_file_is_refused(data, tmp_path):
    (tmp_path / "cut.txrm").write_bytes((data / CHIP).read_bytes()[:500_000])
    with pytest.raises(ValueError, match=r"cut\.txrm"):
        ted.read(tmp_path / "cut.txrm")


def unaligned(path):
    return ted.read(path, align=False)


@pytest.mark.parametrize("name", ["a.txrm", "a.txm", "a.xrm"])
def test_fuzzed_files(tmp_path, name):
    images = np.array([VIGNETTED] * (1 if name == "a.xrm" else 3)).astype(np.uint16)
    path = xradia(tmp_path / name, images, [0, 30, 60], references([VIGNETTED] * 2))
    assert_survives_damage(path, unaligned, rounds=80, reach=10**6)


@pytest.mark.parametrize("reach", [100, 20_000])
def test_the_fuzzed_chip(data, tmp_path, reach):
    (tmp_path / "chip.txrm").write_bytes((data / CHIP).read_bytes())
    assert_survives_damage(tmp_path / "chip.txrm", unaligned, rounds=15, reach=reach)
