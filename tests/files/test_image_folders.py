"""Folders of slices, views, flats and darks, as tifffile, Pillow and imagecodecs write them."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from balls import save
from damage import assert_survives_damage
from PIL import Image

import napari_tomoed as ted
from napari_tomoed.io.importing import open_images

VALUES = np.arange(12 * 6 * 7, dtype=np.uint16).reshape(12, 6, 7)
BEAM = ted.ParallelBeam(detector_shape=(6, 7), pixel_size=1, angles=np.arange(12) * 15)
GAIN = np.linspace(3e4, 5e4, 42).reshape(6, 7)
INTEGRALS = VALUES / 500
COUNTS = (100 + (GAIN - 100) * np.exp(-INTEGRALS)).astype(np.float32)


def grey(path, images, **options):
    tifffile.imwrite(path, images, photometric="minisblack", **options)


def with_pillow(path, images):
    first, *others = map(Image.fromarray, images)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")


def as_one_block(path, images):
    tifffile.imwrite(path, images, imagej=True, truncate=True, metadata={"axes": "ZYX"})


def with_a_thumbnail(path, images):
    grey(path, images, metadata=None)
    grey(path, images[0, ::2, ::2], append=True, subfiletype=1, metadata=None)


def assert_imports_right(folder, **fields):
    scan = ted.import_scan(folder, BEAM, align=False, **fields)
    np.testing.assert_allclose(scan.data, INTEGRALS, atol=1e-4)
    return scan


def save_fields(flats, darks):
    flats.parent.mkdir(exist_ok=True)
    darks.parent.mkdir(exist_ok=True)
    grey(flats, np.float32([GAIN - 900, GAIN + 900]))
    grey(darks, np.float32([0 * GAIN, 0 * GAIN + 200]))


def test_slices_go_by_number(tmp_path):
    save(tmp_path, "s{}.tif", VALUES.astype(np.float32), 8)
    assert np.array_equal(ted.read(tmp_path).data, VALUES)


@pytest.mark.parametrize("write", [grey, with_pillow, as_one_block, with_a_thumbnail])
def test_every_page_of_every_file_is_read(tmp_path, write):
    for number, block in enumerate(np.split(VALUES, [5, 10])):
        write(tmp_path / f"block_{number}.tif", block)
    assert np.array_equal(ted.read(tmp_path).data, VALUES)
    assert np.array_equal(open_images(tmp_path).stack[:, 2:4], VALUES[:, 2:4])


@pytest.mark.parametrize("write", [grey, with_pillow, as_one_block])
def test_a_block_that_is_cut_short_is_refused(tmp_path, write):
    for number in range(2):
        write(file := tmp_path / f"block_{number}.tif", VALUES)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match=r"block_1\.tif"):
        ted.read(tmp_path)


def test_damaged_pages(tmp_path):
    for number in range(2):
        with_pillow(tmp_path / f"block_{number}.tif", VALUES[:3])
    assert_survives_damage(tmp_path / "block_1.tif", lambda file: ted.read(file.parent))


def test_views_flats_and_darks_may_each_be_one_file(tmp_path):
    grey(tmp_path / "projections.tif", COUNTS)
    save_fields(tmp_path / "flat.tif", tmp_path / "dark.tif")
    assert_imports_right(tmp_path)


def test_each_page_of_a_flat_has_the_time_of_its_file(tmp_path):
    for name, images in {"p_1": COUNTS[:7], "p_2": COUNTS[7:], "flat_0": COUNTS[:2], "flat_3": COUNTS[:3]}.items():
        grey(tmp_path / f"{name}.tif", images)
    assert open_images(tmp_path).flat_times.tolist() == [-0.5, -0.5, 11.5, 11.5, 11.5]


COLOURED = {
    "planes.tif": lambda path, rgb: tifffile.imwrite(path, np.moveaxis(rgb, -1, 0), photometric="rgb", planarconfig=2),
    "pixels.tif": lambda path, rgb: tifffile.imwrite(path, rgb, photometric="rgb"),
    "pixels.png": lambda path, rgb: path.write_bytes(imagecodecs.png_encode(rgb)),
    "opaque.png": lambda path, rgb: path.write_bytes(imagecodecs.png_encode(np.insert(rgb, 3, 65535, axis=-1))),
}


@pytest.mark.parametrize("name", COLOURED)
def test_grey_may_be_saved_as_colour_but_true_colour_is_refused(tmp_path, name):
    images = np.stack([VALUES] * 3, axis=-1)
    for number, image in enumerate(images):
        COLOURED[name](tmp_path / f"{number}_{name}", image)
    assert np.array_equal(ted.read(tmp_path).data, VALUES)
    images[5, 3, 3, 2] += 1
    COLOURED[name](tmp_path / f"5_{name}", images[5])
    with pytest.raises(ValueError, match=f"5_{name}.*colour"):
        ted.read(tmp_path)


def test_imagej_channels_are_not_taken_for_slices(tmp_path):
    for number in range(2):
        tifffile.imwrite(tmp_path / f"s{number}.tif", VALUES[:2], imagej=True, metadata={"axes": "CYX"})
    with pytest.raises(ValueError, match="colour channels"):
        ted.read(tmp_path)


def test_imagej_slices_keep_their_spacing(tmp_path):
    for number, image in enumerate(VALUES):
        metadata = {"unit": "mm", "spacing": 0.04}
        tifffile.imwrite(tmp_path / f"s{number}.tif", image, imagej=True, resolution=(50, 50), metadata=metadata)
    assert ted.read(tmp_path).grid.voxel_size == pytest.approx((0.04, 0.02, 0.02))


NAMES = {
    "angle, then counter": lambda n: f"part_{n * 12:.4f}_{n:03}",
    "counter, then angle": lambda n: f"part_{n:03}_{n * 137.5 % 360:g}deg",
    "counter, then whole degrees": lambda n: f"part_{n}_{(n * 30 + 90) % 360:03}",
    "angle alone": lambda n: f"part_{n * 22.5:g}",
    "rounded angle": lambda n: f"part_{n * 360 / 11:.1f}deg".replace(".", "p"),
    "signed angle": lambda n: f"tilt_{n * 3 - 15:.1f}",
    "hyphen": lambda n: f"scan2-{n}",
    "point": lambda n: f"scan2.{n}",
    "time": lambda n: f"20240131_1259{50 + n // 3}_{n}",
    "counter, then time": lambda n: f"{n:04}_{1700000000 + n * n}",
}


@pytest.mark.parametrize("kind", NAMES)
def test_names_may_hold_more_than_a_counter(tmp_path, kind):
    for number, image in enumerate(VALUES):
        grey(tmp_path / f"{NAMES[kind](number)}.tif", image)
    assert np.array_equal(open_images(tmp_path).stack[:], VALUES)
    (tmp_path / f"{NAMES[kind](4)}.tif").unlink()
    with pytest.raises(ValueError, match=f"missing between {NAMES[kind](3)}"):
        open_images(tmp_path)


def test_a_number_that_comes_twice_is_refused(tmp_path):
    save(tmp_path, "s{:02}.tif", VALUES)
    grey(tmp_path / "s3.tif", VALUES[0])
    with pytest.raises(ValueError, match=r"s03\.tif and s3\.tif have the same number"):
        ted.read(tmp_path)


def test_each_run_of_slices_is_offered_and_the_rest_is_named(tmp_path):
    save(tmp_path, "part1_{:02}.tif", VALUES[:5])
    save(tmp_path, "part2_{:02}.tif", VALUES[5:])
    grey(tmp_path / "preview.tif", VALUES[0])
    assert ted.contents(tmp_path) == ["part2_00.tif", "part1_00.tif"]
    assert np.array_equal(ted.read(tmp_path, item="part1_00.tif").data, VALUES[:5])
    volume = ted.read(tmp_path)
    assert np.array_equal(volume.data, VALUES[5:])
    assert all(name in " ".join(volume.notes) for name in ("part1_00.tif", "preview.tif"))


@pytest.mark.parametrize(
    ("sample", "flat", "dark"),
    [
        ("plate", "flatfield_1", "darkfield_1"),
        ("flat_plate", "flatfield_1", "dark_1"),
        ("flat_plate", "flat", "dark"),
        ("flat_plate", "flat_plate_flat_1", "flat_plate_dark_1"),
        ("dark_chocolate", "dark_chocolate_white_1", "dark_chocolate_dark_1"),
        ("DC_motor", "OB_1", "DC_1"),
        ("tomo", "ob_0001", "dc_0001"),
        ("knob", "knobOpenBeam", "knobDarkCurrent"),
        ("scan", "io000000", "di000000"),
        ("p", "flats/p_1", "Dark fields/p_1"),
    ],
)
def test_flats_and_darks_are_found_by_name(tmp_path, sample, flat, dark):
    save(tmp_path, sample + "_{:03}.tif", COUNTS, 10)
    save_fields(tmp_path / f"{flat}.tif", tmp_path / f"{dark}.tif")
    grey(tmp_path / f"{sample}_preview.tif", VALUES[0])
    assert f"of the folder's images, 1 went unread: {sample}_preview.tif" in assert_imports_right(tmp_path).notes


@pytest.mark.parametrize("sample", ["plate", "flat_plate"])
def test_flats_may_outnumber_the_views(tmp_path, sample):
    save(tmp_path, sample + "_{}.tif", COUNTS)
    save(tmp_path, f"{sample}_flat_{{}}.tif", np.float32([GAIN] * 20))
    assert_imports_right(tmp_path, darks=100)


@pytest.mark.parametrize(("flats", "darks"), [("a/1.tif", "b/1.tif"), ("a/white_1.tif", "a/dark_1.tif")])
def test_folders_of_flats_and_darks(tmp_path, flats, darks):
    save(tmp_path, "p{}.tif", COUNTS)
    save_fields(tmp_path / flats, tmp_path / darks)
    assert_imports_right(tmp_path, flats=(tmp_path / flats).parent, darks=(tmp_path / darks).parent)
