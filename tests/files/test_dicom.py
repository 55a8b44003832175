"""DICOM series that pydicom wrote, and a real one."""

import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from damage import assert_survives_damage
from dicom_files import image, write_series
from pydicom import Dataset, encaps, uid

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.io.reading import recognises
from napari_tomoed.io.volumes import dicom

STORED = 10 * np.arange(4 * 6 * 7, dtype=np.uint16).reshape(4, 6, 7)
HU = STORED - 1024.0
SIZE = (2, 0.5, 0.25)
SAMPLES = Path(pydicom.__file__).parent / "data/test_files"


def attenuation(hounsfield):
    return pytest.approx(np.maximum(0.0193 * (1 + np.asarray(hounsfield) / 1000), 0), abs=1e-7)


def has_note(volume, words):
    return any(words in note for note in volume.notes)


def test_a_real_series_becomes_attenuation_in_the_order_of_its_positions(data):
    folder = data / "dicom/philips-phantom"
    slices = [sitk.GetArrayFromImage(sitk.ReadImage(folder / name))[0] for name in ("I80", "I90", "I100", "I110")]
    assert (np.min(slices), np.max(slices)) == (-1024, 779)
    for volume in (ted.read(folder), ted.read(folder / "I100")):
        assert volume.grid == ted.Grid((4, 512, 512), (5, 0.451171875, 0.451171875))
        assert np.abs(volume.data - attenuation(slices).expected).max() < 1e-7
        assert has_note(volume, "Hounsfield")


def test_a_gap_in_a_real_series_is_named(data, tmp_path):
    for name in ("I80", "I90", "I110"):
        shutil.copy(data / "dicom/philips-phantom" / name, tmp_path)
    with pytest.raises(ValueError, match="missing after I90"):
        ted.read(tmp_path)


def test_each_slice_has_its_own_slope_and_intercept(tmp_path):
    slopes, intercepts = np.array([1, 0.5, 0.25, 0.0001]), np.array([-1024, -1000, -900.5, -800])
    write_series(tmp_path, STORED, lambda k: {"RescaleSlope": slopes[k], "RescaleIntercept": intercepts[k]})
    volume = ted.read(tmp_path)
    assert volume.data == attenuation(STORED * slopes[:, None, None] + intercepts[:, None, None])
    assert volume.grid == ted.Grid((4, 6, 7), SIZE)


@pytest.mark.parametrize(
    ("padding", "stated"), [(-2000, None), (-2000, ("SS", -2000)), (32767, ("SS", 32767)), (-2000, ("US", 63536))]
)
@pytest.mark.parametrize("unit", ["HU", "US"])
def test_padding_is_air(tmp_path, padding, stated, unit):
    stored = np.full((4, 6, 7), 24, np.int16)
    stored[:, 2:4, 2:4] = 1024
    expected = stored - 1024
    stored[:, 0] = padding if stated or unit == "HU" else 24

    def state_it(dataset):
        if stated:
            dataset.add_new("PixelPaddingValue", *stated)

    write_series(tmp_path, stored, change=state_it, RescaleType=unit)
    assert ted.read(tmp_path).data == (attenuation(expected) if unit == "HU" else pytest.approx(expected))


@pytest.mark.parametrize(
    ("attributes", "expected", "cause"),
    [
        ({"Modality": "MR"}, HU, "MR"),
        ({"RescaleType": "MGML"}, HU, "MGML"),
        ({"SoftwareVersions": ["DICONDE11", "4.2"]}, HU, "not give them in HU"),
        ({"RescaleIntercept": None, "RescaleSlope": None}, STORED, "not give them in HU"),
        ({"RescaleIntercept": 0, "RescaleSlope": 0.5}, STORED / 2, "down to air"),
    ],
)
def test_values_that_are_not_hounsfield_units_are_kept(tmp_path, attributes, expected, cause):
    write_series(tmp_path, STORED, **attributes)
    volume = ted.read(tmp_path)
    assert np.array_equal(volume.data, expected)
    assert has_note(volume, cause)


@pytest.fixture
def study(tmp_path):
    """Two series of CT, a longer one of PET, scouts, a report and other files, all in one folder."""
    for number in range(9):
        (tmp_path / f"A{number}.txt").write_text("about the study")
    (tmp_path / "._I1.dcm").write_bytes(b"\0\5\26\7")
    shutil.copy(SAMPLES / "reportsi.dcm", tmp_path)
    write_series(tmp_path, STORED[:2], prefix="B", SeriesNumber=2, SeriesDescription="Thick")
    write_series(tmp_path, STORED, SeriesNumber=3, SeriesDescription="Thin")
    write_series(tmp_path, STORED[[0] * 5], prefix="P", SeriesNumber=4, Modality="PT")
    write_series(tmp_path, STORED[[0] * 6], prefix="A", SeriesNumber=3, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    return tmp_path


def test_the_largest_ct_series_comes_first_and_others_can_be_chosen(study):
    assert recognises(study)
    assert ted.contents(study) == ["series 3 Thin", "series 2 Thick", "series 4"]
    volume = ted.read(study)
    assert volume.data == attenuation(HU)
    assert has_note(volume, "Thick")
    assert has_note(volume, "scouts")
    assert ted.read(study, item="series 2 Thick").data == attenuation(HU[:2])


def test_a_slice_stands_for_its_own_series_and_a_scout_for_none(study):
    assert ted.read(study / "B1").data == attenuation(HU[:2])
    with pytest.raises(ValueError, match=r"A1.*scout"):
        ted.read(study / "A1")


def test_a_disc_with_a_dicomdir_is_searched_in_depth(tmp_path):
    write_series(tmp_path / "DICOM/ST1/SE1", STORED)
    shutil.copy(SAMPLES / "dicomdirtests/DICOMDIR", tmp_path)
    assert ted.read(tmp_path).data == attenuation(HU)
    assert ted.read(tmp_path / "DICOMDIR").data == attenuation(HU)


def test_repeated_passes_are_volumes_of_their_own_and_copies_are_not(tmp_path):
    files = write_series(tmp_path, STORED, lambda k: {"ImagePositionPatient": [0, 0, k // 2]})
    shutil.copy(files[0], tmp_path / "copy")
    assert ted.contents(tmp_path) == ["series 1", "series 1 (2)"]
    assert ted.read(tmp_path).data == attenuation(HU[::2])
    assert ted.read(tmp_path, item=2).data == attenuation(HU[1::2])


def test_slices_with_a_series_uid_each_make_one_volume(tmp_path):
    write_series(tmp_path, STORED, lambda k: {"SeriesInstanceUID": f"1.2.{k}"})
    assert ted.read(tmp_path).data == attenuation(HU)


@pytest.mark.parametrize("position", [None, [0, 0, 0]])
@pytest.mark.parametrize(
    ("each", "step"),
    [
        (lambda k: {"SliceLocation": 7 + 1.5 * k, "SliceThickness": 9, "InstanceNumber": 9 - k}, 1.5),
        (lambda k: {"SpacingBetweenSlices": -3, "SliceThickness": 9}, 3),
        (lambda k: {"SliceThickness": 4, "InstanceNumber": 10 * k}, 4),
        (lambda k: {}, 0.25),
    ],
)
def test_slices_without_positions_keep_their_spacing(tmp_path, position, each, step):
    write_series(tmp_path, STORED, each, ImagePositionPatient=position, ImageOrientationPatient=None)
    volume = ted.read(tmp_path)
    assert volume.data == attenuation(HU)
    assert volume.grid.voxel_size == (step, 0.5, 0.25)
    assert has_note(volume, "no positions")


@pytest.mark.parametrize("attributes", [{}, {"ImagePositionPatient": None}])
def test_a_missing_slice_is_named(tmp_path, attributes):
    write_series(tmp_path, STORED[[0] * 9], **attributes)[3].unlink()
    with pytest.raises(ValueError, match="missing after I7"):
        ted.read(tmp_path)


def test_a_damaged_slice_at_the_end_is_named(tmp_path):
    last = write_series(tmp_path, STORED)[-1]
    for length in (-9, 400):
        last.write_bytes(last.read_bytes()[:length])
        volume = ted.read(tmp_path)
        assert volume.data == attenuation(HU[:3])
        assert has_note(volume, "left out (1): I1")


def test_sections_of_different_spacing_keep_their_true_heights(tmp_path):
    heights = np.array([0, 1, 2, 3, 6, 9, 12])
    stored = np.broadcast_to(1024 + 100 * heights[:, None, None], (7, 2, 3)).astype(np.uint16)
    write_series(tmp_path, stored, lambda k: {"ImagePositionPatient": [0, 0, int(heights[k])]})
    volume = ted.read(tmp_path)
    assert volume.grid.voxel_size[0] == 1
    assert volume.data[:, 0, 0] == attenuation(100 * np.arange(13))
    assert has_note(volume, "interpolated")


def group(**sequences):
    described = Dataset()
    for keyword, attributes in sequences.items():
        item = Dataset()
        item.update(attributes)
        setattr(described, keyword, [item])
    return described


def packed(syntax, encode):
    def change(dataset):
        bits = dataset.pixel_array.view(np.uint16) & (2**dataset.BitsStored - 1)
        dataset.PixelData = encaps.encapsulate([encode(frame) for frame in bits.reshape(-1, *bits.shape[-2:])])
        dataset.file_meta.TransferSyntaxUID = syntax

    return change


SYNTAXES = {
    "explicit": lambda dataset: None,
    "implicit": lambda dataset: setattr(dataset.file_meta, "TransferSyntaxUID", uid.ImplicitVRLittleEndian),
    "deflated": lambda dataset: setattr(dataset.file_meta, "TransferSyntaxUID", uid.DeflatedExplicitVRLittleEndian),
    "rle": lambda dataset: dataset.compress(uid.RLELossless),
    "jpeg": packed(uid.JPEGLosslessSV1, lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=12)),
    "jpeg-ls": packed(uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "jpeg 2000": packed(uid.JPEG2000Lossless, lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k")),
}


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_an_enhanced_file_in_each_transfer_syntax(tmp_path, syntax):
    stored, slopes = HU.astype(np.int16), np.array([1, 2, 0.5, 1.5])
    absent = dict.fromkeys(["PixelSpacing", "ImageOrientationPatient", "RescaleSlope", "RescaleIntercept"])
    dataset = image(stored, SOPClassUID=uid.EnhancedCTImageStorage, BitsStored=12, HighBit=11, **absent)
    dataset.SharedFunctionalGroupsSequence = [
        group(
            PixelMeasuresSequence={"PixelSpacing": [0.5, 0.25], "SliceThickness": 9},
            PlaneOrientationSequence={"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]},
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence={"ImagePositionPatient": [0, 0, -2 * index]},
            PixelValueTransformationSequence={"RescaleSlope": slope, "RescaleIntercept": 5, "RescaleType": "HU"},
        )
        for index, slope in enumerate(slopes)
    ]
    SYNTAXES[syntax](dataset)
    dataset.save_as(tmp_path / "ct.dcm", enforce_file_format=True)
    volume = ted.read(tmp_path / "ct.dcm")
    assert volume.data[::-1] == attenuation(HU * slopes[:, None, None] + 5)
    assert volume.grid.voxel_size == SIZE


@pytest.mark.parametrize(
    "name", ["MR_small_bigendian", "MR_small_RLE", "MR_small_jp2klossless", "MR_small_jpeg_ls_lossless"]
)
def test_the_samples_of_pydicom_equal_their_plain_twin(tmp_path, name):
    volume = ted.read(shutil.copy(SAMPLES / f"{name}.dcm", tmp_path))
    assert np.array_equal(volume.data[0], pydicom.dcmread(SAMPLES / "MR_small.dcm").pixel_array)


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_signed_values_that_gdcm_compressed(tmp_path, compressor):
    stored = np.random.default_rng(0).integers(-1000, 3000, (1, 16, 16), np.int16)
    sitk.WriteImage(sitk.GetImageFromArray(stored), tmp_path / "a.dcm", useCompression=True, compressor=compressor)
    assert pydicom.dcmread(tmp_path / "a.dcm").file_meta.TransferSyntaxUID.is_compressed
    assert np.array_equal(ted.read(tmp_path).data, stored)


def test_a_lone_tilted_slice_in_an_old_file_with_no_preamble(tmp_path):
    dataset = image(STORED[0], SliceThickness=2, ImageOrientationPatient=[1, 0, 0, 0, 0.8, -0.6])
    del dataset.file_meta
    dataset.save_as(tmp_path / "old.ima", implicit_vr=True)
    volume = ted.read(tmp_path / "old.ima")
    assert volume.data == attenuation(HU[:1])
    assert volume.grid.voxel_size == pytest.approx(SIZE)


def test_a_large_series_stays_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(dicom, "EAGER_IF_PACKED", 10)
    files = write_series(tmp_path, STORED, ImageOrientationPatient=[-1, 0, 0, 0, 1, 0])
    volume = ted.read(tmp_path)
    assert isinstance(volume.data, Lazy)
    assert volume.data[1:, 2:4] == attenuation(HU[1:, 2:4, ::-1])
    files[0].write_bytes(b"gone")
    with pytest.raises(ValueError, match="changed or removed"):
        volume.loaded()


@pytest.mark.parametrize("attributes", [{"NumberOfFrames": 2**30}, {"Rows": 65535, "Columns": 65535}])
def test_absurd_sizes_are_refused(tmp_path, attributes):
    with pytest.raises(ValueError, match=r"I1.*cut short"):
        ted.read(write_series(tmp_path, STORED[:1], **attributes)[0])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("syntax", ["explicit", "jpeg"])
def test_damaged_slices(tmp_path, syntax):
    assert_survives_damage(write_series(tmp_path, STORED[:2], change=SYNTAXES[syntax])[0], ted.read)
