"""TIFF stacks and folders of slices, as tifffile, Pillow, SimpleITK and ImageJ write them."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from damage import assert_survives_damage
from PIL import Image

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.io.reading import contents, recognises
from napari_tomoed.io.volumes.tiff import pages_of
from napari_tomoed.parameters.units import NO_SPACING

VALUES = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)
BYTES, WORDS = VALUES.astype(np.uint8), VALUES.astype(np.uint16)
IMAGEJ = Path(__file__).parent / "foreign/imagej"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.fixture(params=["loaded", "on disk"])
def either_size(request, monkeypatch):
    if request.param == "on disk":
        for name in ("data.lazy.EAGER", "io.volumes.tiff.EAGER_IF_PACKED"):
            monkeypatch.setattr(f"napari_tomoed.{name}", 0)


def imagej(path, values=VALUES, resolution=(1 / 30, 1 / 20), **metadata):
    tifffile.imwrite(path, values, imagej=True, resolution=resolution, metadata={"axes": "ZYX"} | metadata)


def ome(path, unit="µm"):
    sizes = {"PhysicalSizeZ": 10, "PhysicalSizeY": 20, "PhysicalSizeX": 30}
    units = {f"{key}Unit": unit for key in sizes if unit != "µm"}
    tifffile.imwrite(path, VALUES, ome=True, compression="zlib", metadata={"axes": "ZYX"} | sizes | units)


def in_microns(path):
    imagej(path, spacing=10, unit="micron")


def pillow(path, **options):
    first, *others = map(Image.fromarray, WORDS)
    first.save(path, save_all=True, append_images=others, **options)


@pytest.mark.parametrize(
    ("name", "shape", "extremes"),
    [("phantoms/heat_sink.tif", (58, 224, 224), (0, 1)), ("tiff/bone", (128, 128, 128), (0, 255))],
)
def test_real_stacks(data, name, shape, extremes):
    volume = ted.read(data / name)
    assert volume.data.shape == shape
    assert volume.grid.voxel_size == pytest.approx((1, 1, 1), rel=1e-5)
    assert (volume.data.min(), volume.data.max()) == extremes


@pytest.mark.parametrize("codec", ["tiff_lzw", "packbits", "tiff_adobe_deflate"])
def test_pillows_codecs(tmp_path, path, either_size, codec):
    pillow(path, compression=codec)
    (tmp_path / "slices").mkdir()
    for number, image in enumerate(WORDS):
        Image.fromarray(image).save(tmp_path / f"slices/s{number}.tif", compression=codec)
    for place in (path, tmp_path / "slices"):
        assert np.array_equal(ted.read(place), VALUES)


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw", "predictor": True},
        {"compression": "zstd", "bigtiff": True},
        {"compression": "jpeg2000", "compressionargs": {"reversible": True}},
        {"byteorder": ">"},
        {"tile": (16, 16)},
        {"tile": (16, 16, 16), "volumetric": True, "compression": "zlib"},
        {"truncate": True},
    ],
)
def test_tifffiles_layouts(path, either_size, options):
    tifffile.imwrite(path, WORDS, **options)
    volume = ted.read(path)
    assert np.array_equal(volume, VALUES)
    assert np.array_equal(volume.data[3, 2:4], VALUES[3, 2:4])


def test_plain_stacks(tmp_path):
    (tmp_path / "slices").mkdir()
    for number, image in zip((8, 9, 10, 11, 12), VALUES, strict=True):
        tifffile.imwrite(tmp_path / "paged.tif", image, append=True)
        tifffile.imwrite(tmp_path / f"slices/s{number}.tif", image)
    for name in ("paged.tif", "slices"):
        volume = ted.read(tmp_path / name)
        assert np.array_equal(volume.data, VALUES)
        assert NO_SPACING in volume.notes


@pytest.mark.parametrize(("make", "name"), [(in_microns, "A.TIF"), (ome, "a.ome.tif")])
def test_spacing_is_read_in_mm(tmp_path, make, name):
    make(tmp_path / name)
    volume = ted.read(tmp_path / name)
    assert np.array_equal(volume.data, VALUES)
    assert volume.grid.voxel_size == pytest.approx((0.01, 0.02, 0.03))


@pytest.mark.parametrize(("unit", "length"), [("pm", 1e-9), ("Å", 1e-7), ("nm", 1e-6), ("m", 1e3)])
def test_omes_units(path, unit, length):
    ome(path, unit)
    assert np.divide(ted.read(path).grid.voxel_size, length) == pytest.approx((10, 20, 30))


@pytest.mark.parametrize(
    ("metadata", "sides"),
    [
        ({"unit": "\\u00C5", "spacing": 10}, (10e-7, 20e-7, 30e-7)),
        ({"unit": "\\u00B5m", "zunit": "mm", "spacing": -2}, (2, 0.02, 0.03)),
        ({"unit": "mm"}, (1, 20, 30)),
        ({"unit": "pixel", "spacing": 10}, (1, 2, 3)),
        ({"unit": "inch", "resolution": (72, 72)}, (1, 1, 1)),
        ({"unit": "cm", "resolution": (500, 500)}, (0.02, 0.02, 0.02)),
    ],
)
def test_imagejs_units(path, metadata, sides):
    imagej(path, **metadata)
    assert ted.read(path).grid.voxel_size == pytest.approx(sides)


def test_micro_manager_states_microns_beside_tags_in_cm(path):
    description = "ImageJ=1.51\nimages=5\nslices=5\nunit=um\nspacing=10\n"
    tifffile.imwrite(path, WORDS, description=description, metadata=None, resolution=(400, 500), resolutionunit=3)
    assert ted.read(path).grid.voxel_size == pytest.approx((0.01, 0.02, 0.025))


@pytest.mark.parametrize("make", [lambda path: ome(path, "cubit"), lambda path: imagej(path, unit="cubit", spacing=10)])
def test_an_unknown_unit_is_named_and_gives_only_proportions(path, make):
    make(path)
    volume = ted.read(path)
    assert volume.grid.voxel_size == pytest.approx((1, 2, 3))
    assert volume.notes == ("its unit 'cubit' is not known", NO_SPACING)


def test_itks_resolution_tags_give_the_pixel_size(path):
    image = sitk.GetImageFromArray(WORDS)
    image.SetSpacing((0.127, 0.02, 5))
    sitk.WriteImage(image, path)
    volume = ted.read(path)
    assert volume.grid.voxel_size == pytest.approx((0.127, 0.02, 0.127))
    assert "no distance between its slices" in volume.notes[-1]


@pytest.mark.parametrize(("dots", "unit"), [(72, 2), (96, 2), (300, 2), (1, 2), (28.35, 3), (1, 3), (500, 1), (0, 2)])
def test_a_resolution_for_printing_is_no_size(path, dots, unit):
    tifffile.imwrite(path, VALUES, resolution=(dots, dots), resolutionunit=unit)
    volume = ted.read(path)
    assert (volume.grid.voxel_size, volume.notes) == ((1, 1, 1), (NO_SPACING,))


@pytest.mark.parametrize(("name", "values"), [("signed.tif", VALUES - 100), ("calibrated.tif", VALUES / 2 + 3)])
def test_values_are_those_that_imagej_shows(either_size, name, values):
    volume = ted.read(IMAGEJ / name)
    assert np.array_equal(volume, values)
    assert np.array_equal(pages_of(IMAGEJ / name), values)
    assert volume.grid.voxel_size == pytest.approx((0.01, 0.02, 0.03), rel=1e-4)  # ImageJ keeps six decimals


@pytest.mark.parametrize(
    ("stored", "calibration", "values"),
    [
        (WORDS, {"cf": 1, "c0": 1, "c1": 2, "c2": 3}, 1 + 2 * VALUES + 3 * VALUES**2),
        (WORDS, {"cf": 0, "c0": -9, "c1": 1, "zeroclip": True}, np.maximum(VALUES - 9, 0)),
        (-VALUES.astype(np.int16), {"cf": 0, "c0": -32768, "c1": 1}, -VALUES),
        (VALUES, {"cf": 0, "c0": -32768, "c1": 1}, VALUES),
    ],
)
def test_other_calibrations(path, stored, calibration, values):
    imagej(path, stored, vunit="Gray Value", **calibration)
    assert np.array_equal(ted.read(path), values)


def test_a_calibration_that_is_not_applied_is_named(path):
    imagej(path, WORDS, cf=7, c0=1, c1=2, c2=3, c3=4, vunit="OD")
    assert "function 7 was not applied" in ted.read(path).notes[-1]


@pytest.mark.parametrize(("stated", "depth"), [({"spacing": 0.05}, 0.05), ({}, 0.02)])
def test_a_folder_of_imagej_slices(tmp_path, either_size, stated, depth):
    for number, image in enumerate(WORDS):
        imagej(tmp_path / f"s{number}.tif", image, (50, 25), axes="YX", unit="mm", cf=0, c0=-7, c1=2, **stated)
    volume = ted.read(tmp_path)
    assert volume.grid.voxel_size == pytest.approx((depth, 0.04, 0.02))
    assert np.array_equal(volume, 2 * VALUES - 7)


@pytest.mark.parametrize(("axis", "planar"), [(1, "separate"), (3, "contig")])
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_grey_saved_as_colour_opens_and_colour_is_refused(path, either_size, axis, planar, compression):
    def save(*planes):
        tifffile.imwrite(path, np.stack(planes, axis), photometric="rgb", planarconfig=planar, compression=compression)

    for alpha in ([], [np.full_like(BYTES, 255)]):
        save(BYTES, BYTES, BYTES, *alpha)
        assert recognises(path)
        assert np.array_equal(ted.read(path), VALUES)
    save(BYTES, BYTES, BYTES // 2)
    assert not recognises(path)
    with pytest.raises(ValueError, match=r"a\.tif.*in colour"):
        ted.read(path)


def test_a_photographs_planes_are_no_slices_but_a_thin_arrays_are(path):
    tifffile.imwrite(path, BYTES[:3], photometric="rgb", planarconfig="separate")
    assert pages_of(path) is None
    with pytest.raises(ValueError, match="one image"):
        ted.read(path)
    tifffile.imwrite(path, VALUES[:3], photometric="rgb", planarconfig="separate")  # long the default for this shape
    assert np.array_equal(ted.read(path), VALUES[:3])


@pytest.mark.parametrize(
    ("axes", "options"), [("TZCYX", {"imagej": True}), ("CTZYX", {"ome": True, "compression": "zlib"})]
)
def test_channels_and_time_points_are_chosen(path, either_size, axes, options):
    whole = VALUES + 1000 * np.arange(6, dtype=np.float32).reshape(2, 3, 1, 1, 1)
    tifffile.imwrite(path, whole.transpose(["TCZYX".index(axis) for axis in axes]), metadata={"axes": axes}, **options)
    name = "time point 2, channel 1" if axes[0] == "T" else "channel 1, time point 2"
    assert len(contents(path)) == 6
    assert np.array_equal(ted.read(path, item=name), whole[1, 0])
    first = ted.read(path)
    assert np.array_equal(first, VALUES)
    assert "to read another" in first.notes[-1]
    with pytest.raises(ValueError, match="holds 6 series, channels or time points"):
        pages_of(path)


def test_each_series_has_its_own_spacing_and_a_thumbnail_is_passed_over(path, either_size):
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(BYTES[0, :2], metadata={"axes": "YX"})
        for size, values in ((100, VALUES), (200, VALUES[:2, :5])):
            file.write(values, metadata={"axes": "ZYX", "PhysicalSizeX": size})
    assert contents(path) == ["series 2", "series 3"]
    first, second = ted.read(path), ted.read(path, item=2)
    assert np.array_equal(first, VALUES)
    assert np.array_equal(second, VALUES[:2, :5])
    assert (first.grid.voxel_size, second.grid.voxel_size) == ((0.1,) * 3, (0.2,) * 3)
    assert "single images outside its stacks were left out: 1" in first.notes


def test_a_stack_that_calls_its_slices_frames_opens_with_a_note(path):
    imagej(path, axes="TYX")
    volume = ted.read(path)
    assert np.array_equal(volume, VALUES)
    assert "its time points were taken as slices" in volume.notes


def test_other_peoples_files_are_declined(tmp_path):
    tifffile.imwrite(tmp_path / "photo.tif", np.zeros((9, 9, 3), np.uint8))
    tifffile.imwrite(tmp_path / "flat.tif", VALUES[0])
    imagej(tmp_path / "movie.tif", axes="TYX")
    imagej(tmp_path / "stained.tif", np.stack([VALUES, VALUES], 1), axes="ZCYX")
    assert [path.name for path in [tmp_path, *tmp_path.iterdir()] if recognises(path)] == []


def test_a_large_stack_stays_on_disk(path):
    tifffile.imwrite(path, shape=(65, 512, 512), dtype=np.uint8)
    assert isinstance(ted.read(path).data, Lazy)


@pytest.mark.parametrize("make", [in_microns, ome, pillow, lambda path: pillow(path, compression="tiff_lzw")])
def test_truncated_stacks_are_refused(path, make):
    make(path)
    whole = path.read_bytes()
    for length in (600, len(whole) * 3 // 5):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"a\.tif"):
            ted.read(path)


@pytest.mark.parametrize("make", [in_microns, ome, pillow, lambda path: ted.write(VALUES / 7, path, dtype="uint16")])
def test_damaged_stacks(path, make):
    make(path)
    assert_survives_damage(path, ted.read)


def test_an_absurd_count_of_slices_is_refused_before_allocating(path):
    description = "ImageJ=1.51\nimages=5\nslices=99999999999\n"
    tifffile.imwrite(path, WORDS, description=description, metadata=None, compression="zlib")
    with pytest.raises(ValueError, match="cut short"):
        ted.read(path)


def test_complex_values_are_refused_and_not_cut_to_their_real_part(path):
    tifffile.imwrite(path, np.full((3, 4, 5), 1 + 2j, np.complex64), photometric="minisblack")
    with pytest.raises(ValueError, match="real numbers"):
        ted.read(path)
