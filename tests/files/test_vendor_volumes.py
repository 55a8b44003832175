"""Bare voxels with VGSTUDIO's `.vgi` or Waygate's `.pcr`."""

import shutil

import numpy as np
import pytest
from damage import assert_survives_damage

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.io.reading import contents, recognises
from napari_tomoed.parameters.units import NO_SPACING

VALUES = np.arange(4 * 5 * 6).reshape(4, 5, 6)
UNSIGNED = "datatype = unsigned integer\ndatarange = 0 65535\nbitsperelement = 16"
FLOAT = "Datatype = float\ndatarange = -9.5 394\nBitsPerElement = 32"
GEOMETRY = "resolution = 0.3 0.2 0.1\nunit = mm"


def vgi(stored=UNSIGNED, name="part.vol", shown=UNSIGNED, geometry=GEOMETRY, number=1, size="6 5 4"):
    return (
        f"{{volume{number}}}\n[representation]\nsize = {size}\n{shown}\n"
        f"[file1]\nRegionOfInterestStart = 0 0 0\nRegionOfInterestEnd   = 5 4 3\nFileFormat = raw\nSize = 6 5 4\n"
        f"Name = {name}\n{stored}\n"
        f"{{volumeprimitive{number + 8}}}\n[geometry]\n{geometry}\n[volume]\nvolume = volume{number}\n"
    )


def pcr(code=5, size=6):
    return (
        f"[ROI]\nROI_SizeX=12\n[VolumeData]\nVolume_SizeX={size}\nVolume_SizeY=5\nVolume_SizeZ=4\nVoxelSizeRec=0.02\n"
        f"Resolution=2\nFormat={code}\nMin=-0.5\nMax=2.05\nVOL_File=S:\\CT data\\Doe, J\\part.vol\n"
    )


@pytest.fixture
def saved(tmp_path):
    def save(text, kind="<u2", name="part.vgi", values="part.vol", before=b""):
        (tmp_path / values).write_bytes(before + VALUES.astype(kind).tobytes())
        (tmp_path / name).write_text(text, "latin-1", newline="\r\n")
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("stored", "kind", "skip"),
    [
        (UNSIGNED, "<u2", 0),
        (FLOAT, "<f4", 0),  # as Nikon's have it, below a representation of 16 bits
        ("", "<u2", 0),
        ("Datatype = unsigned integer\nBitsPerElement = 8\nSkipHeader = 19", "u1", 19),
        ("Datatype = signed integer\nBitsPerElement = 32", "<i4", 0),
        (f"{UNSIGNED}\nEndian = big", ">u2", 0),
        (f"{FLOAT}\nByteOrder = BigEndian", ">f4", 0),
    ],
)
def test_the_header_its_voxels_and_their_folder_all_open(saved, stored, kind, skip):
    header = saved(vgi(stored), kind, before=b"x" * skip)
    for path in (header, header.with_suffix(".vol"), header.parent):
        volume = ted.read(path)
        assert recognises(path)
        assert np.array_equal(volume.data, VALUES)
        assert (volume.grid.voxel_size, volume.notes) == ((0.1, 0.2, 0.3), ())


@pytest.mark.parametrize(
    ("stated", "actual"),
    [
        ("X:\\24 May\\Stück 1.vol", "Stück 1.vol"),
        ("/mnt/scans/BODY.RAW", "body.raw"),
        (".\\voxels\\body.vol", "voxels/body.vol"),
        ("before renaming.vol", "part.vol"),
    ],
)
def test_the_voxels_are_found(tmp_path, saved, stated, actual):
    (tmp_path / "voxels").mkdir()
    volume = ted.read(saved(vgi(name=stated), values=actual))
    assert np.array_equal(volume.data, VALUES)
    assert any("taken from part.vol" in note for note in volume.notes) == (actual == "part.vol")


@pytest.mark.parametrize(
    ("changes", "sides", "note"),
    [
        ({"geometry": "resolution = 30 20 10\nunit = µm"}, (0.01, 0.02, 0.03), ""),
        ({"geometry": "resolution = 0,3 0,2 0,1"}, (0.1, 0.2, 0.3), "mm was assumed"),
        ({"geometry": "{scene}\n[resolution]\nresolution = 0.5\nunit = cm"}, (5, 5, 5), ""),
        ({"geometry": "resolution = 30 20 10\nunit = cubit"}, (1, 2, 3), "'cubit' is not known"),
        ({"geometry": ""}, (1, 1, 1), NO_SPACING),
        ({"size": "3 5 2"}, (0.05, 0.2, 0.15), ""),
    ],
)
def test_voxel_sizes(saved, changes, sides, note):
    volume = ted.read(saved(vgi(**changes)))
    assert volume.grid.voxel_size == pytest.approx(sides)
    assert note in volume.notes[0] if note else not volume.notes


@pytest.mark.parametrize(
    ("flags", "values"), [("0 0 1", VALUES[::-1]), ("1 0 0", VALUES[..., ::-1]), ("0 1 1", VALUES)]
)
def test_a_mirror_is_applied_where_it_changes_the_shape(saved, flags, values):
    volume = ted.read(saved(vgi(f"Mirror = {flags}")))
    assert np.array_equal(volume.data, values)
    assert len(volume.notes) == 1


def test_grey_values_that_are_to_be_loaded_as_floats_get_that_range(saved):
    header = saved(vgi(shown="datatype = float\ndatarange = -1 654.35\nbitsperelement = 32"))
    assert ted.read(header).data == pytest.approx(VALUES / 100 - 1, abs=1e-6)


def test_our_scale_is_found_in_a_description_that_was_edited(saved):
    header = saved(vgi("[description]\ntext = Gear 7: attenuation per mm is\xa0-1 + 0,5 * grey value (checked)"))
    assert np.array_equal(ted.read(header), VALUES / 2 - 1)


def test_one_of_several_volumes_is_chosen(tmp_path, saved):
    header = saved(vgi() + vgi(FLOAT, "other.vol", geometry="resolution = 2 2 2\nunit = mm", number=2))
    (-VALUES).astype("<f4").tofile(tmp_path / "other.vol")
    assert contents(header) == ["volume1", "volume2"]
    assert "volume2" in ted.read(header).notes[-1]
    for volume in (ted.read(header, item="volume2"), ted.read(tmp_path / "other.vol")):
        assert np.array_equal(volume.data, -VALUES)
        assert volume.grid.voxel_size == (2, 2, 2)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Size = 6 5 4", "Size = 6 5 3", "need 180 bytes, and part.vol has 240"),
        ("Size = 6 5 4", "Size = 90000 90000 90000", "and part.vol has 240"),
        ("Size = 6 5 4", "Size = 6 5", "size must be"),
        ("unsigned integer", "rgba", "'rgba'"),
        ("= raw", "= tiff", "not in one raw file"),
        ("{volumeprimitive9}", "[file2]\nName = more.vol\n{volumeprimitive9}", "not in one raw file"),
        ("= raw", "= raw\nEndian = middle", "'middle'"),
        ("0.3 0.2", "0.3 0", "positive"),
        ("Name", "Title", "lacks the Name"),
    ],
)
def test_a_vgi_that_does_not_fit_is_refused(saved, old, new, cause):
    with pytest.raises(ValueError, match=rf"part\.vgi.*{cause}"):
        ted.read(saved(vgi().replace(old, new)))


@pytest.mark.parametrize(("text", "name"), [(vgi(), "part.vgi"), (pcr(), "part.pcr")], ids=["vgi", "pcr"])
def test_either_half_alone_is_refused(tmp_path, saved, text, name):
    header = saved(text, name=name, values="lost.vol")
    assert not recognises(tmp_path / "lost.vol")
    with pytest.raises(ValueError, match=r"put part\.vol beside it"):
        ted.read(header)
    with pytest.raises(ValueError, match=r"no \.vgi or \.pcr"):
        ted.read(tmp_path / "lost.vol")


@pytest.mark.parametrize(
    ("code", "kind", "values"), [(1, "u1", VALUES / 100 - 0.5), (5, "<u2", VALUES / 25700 - 0.5), (10, "<f4", VALUES)]
)
def test_waygates_grey_values_are_mapped_back(saved, code, kind, values):
    header = saved(pcr(code), kind, "part.pcr")
    for path in (header, header.with_suffix(".vol")):
        volume = ted.read(path)
        assert volume.data == pytest.approx(values, abs=1e-7)
        assert volume.grid.voxel_size == (0.02,) * 3


def test_all_three_of_waygates_files_give_the_same_values(tmp_path, saved):
    saved(pcr(), name="part.pcr")
    saved(vgi("Mirror = 0 1 1", "S:\\CT data\\part.vol"))
    for path in [tmp_path, *tmp_path.iterdir()]:
        assert ted.read(path).data == pytest.approx(VALUES / 25700 - 0.5, abs=1e-7)


@pytest.mark.parametrize(("changes", "cause"), [({"code": 7}, "Format is 7"), ({"size": 7}, "need 280 bytes")])
def test_a_pcr_that_does_not_fit_is_refused(saved, changes, cause):
    with pytest.raises(ValueError, match=rf"part\.pcr.*{cause}"):
        ted.read(saved(pcr(**changes), name="part.pcr"))


@pytest.mark.parametrize(
    ("scan", "shape", "side", "extremes"),
    [
        (409, (1951, 531, 456), 0.01029065, (-0.0885586, 3.274684)),
        (413, (2021, 724, 570), 0.01223066, (-0.1557304, 2.505340)),
    ],
)
def test_real_pcr_files_open_without_loading(data, tmp_path, scan, shape, side, extremes):
    name = f"SCN230530_{scan}"
    shutil.copyfile(data / f"waygate/vtomex-{scan}/{name}.pcr", tmp_path / f"{name}.pcr")
    with (tmp_path / f"{name}.vol").open("wb") as file:  # zeros that take no room, and one white voxel
        file.seek(2 * int(np.prod(shape)) - 2)
        file.write(b"\xff\xff")
    volume = ted.read(tmp_path)
    assert isinstance(volume.data, Lazy)
    assert volume.grid.shape == shape
    assert volume.grid.voxel_size == pytest.approx((side,) * 3)
    assert volume.data[-1, -1, -2:] == pytest.approx(extremes)


@pytest.mark.parametrize(("text", "name"), [(vgi(), "part.vgi"), (pcr(), "part.pcr")], ids=["vgi", "pcr"])
def test_damaged_headers(saved, text, name):
    assert_survives_damage(saved(text, name=name), ted.read, rounds=120)
