"""MRC volumes and tilt series, written by mrcfile and altered as IMOD's description of the format allows."""

import mrcfile
import numpy as np
import pytest
from balls import PARALLEL, assert_shows_the_balls, integrals
from damage import assert_survives_damage

import napari_tomoed as ted

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

VALUES = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)
TILTS = np.linspace(-60, 60, 21)
SLANT = 1 / np.cos(np.deg2rad(TILTS))[:, None, None]
ACROSS = np.arange(64) - 31.5 - 10 * np.cos(np.deg2rad(TILTS))[:, None, None]
ROD = np.sqrt(np.maximum(1 - (ACROSS / 8) ** 2, 0)).repeat(8, axis=1)
NOISE = np.random.default_rng(0).normal(size=ROD.shape)
IMOD = 1146047817


def written(path, values, tilts=None, **fields):
    with mrcfile.new(path, values, overwrite=True) as file:
        file.voxel_size = 10
        for name, value in fields.items():
            file.header[name] = value
    if tilts is not None:
        np.savetxt(path.with_suffix(".rawtlt"), tilts)
    return path


def overwrite(path, at, *words):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(np.array(words, "<i4").tobytes())


@pytest.mark.parametrize(
    ("name", "shape", "voxel_size"),
    [("3197", (20, 20, 20), (11.4e-7,) * 3), ("3001", (73, 25, 43), (0.45875e-7, 0.3925e-7, 0.44825e-7))],
)
def test_real_volumes(data, name, shape, voxel_size):
    volume = ted.read(data / f"mrc/emdb/EMD-{name}.map")
    assert volume.data.shape == shape
    assert volume.grid.voxel_size == pytest.approx(voxel_size, rel=1e-5)


def test_real_angles_without_images(data):
    assert ted.read_geometry(data / "mrc/haadf-angles").angles == pytest.approx(np.arange(-76, 77, 2))
    with pytest.raises(ValueError, match=r"HAADF\.mrc, are missing"):
        ted.read(data / "mrc/haadf-angles")


@pytest.mark.parametrize("kind", ["<f4", ">f4", ">i2", ">u2", "<f2"])
def test_an_old_header_has_no_stamps_nor_axes(tmp_path, kind):
    overwrite(path := written(tmp_path / "a.mrc", VALUES.astype(kind), mapc=0, mapr=0, maps=0), 208, 0, 0)
    volume = ted.read(path)
    assert np.array_equal(volume.data, VALUES)
    assert volume.grid.voxel_size == pytest.approx((1e-6,) * 3)


@pytest.mark.parametrize(
    ("imod", "fields", "value"),
    [
        ((0, 0), {}, -56),
        ((0, 0), {"dmin": 0, "dmax": -1}, -56),
        ((0, 0), {"nversion": 0}, -56),
        ((IMOD, 1), {"nversion": 0, "dmin": 0, "dmax": 200}, -56),
        ((IMOD, 0), {"nversion": 0}, 200),
        ((0, 0), {"dmin": 0, "dmax": 200}, 200),
        ((0, 0), {"nversion": 0, "dmin": 0, "dmax": 0}, 200),
    ],
)
def test_bytes_are_signed_or_not(tmp_path, imod, fields, value):
    overwrite(path := written(tmp_path / "a.mrc", np.full((4, 4, 4), -56, np.int8), **fields), 152, *imod)
    assert (ted.read(path).data == value).all()


@pytest.mark.parametrize("fields", [{"mapr": -2}, {"exttyp": b"FEI1", "nversion": 20140}])
def test_rows_that_count_downwards(tmp_path, fields):
    path = written(tmp_path / "a.mrc", VALUES, **fields)
    assert np.array_equal(ted.read(path).data, VALUES[:, ::-1])
    overwrite(path, 152, IMOD, 0)
    assert np.array_equal(ted.read(path).data, VALUES)


def test_a_stack_of_volumes(tmp_path):
    path = written(tmp_path / "a.mrc", np.stack([VALUES, -VALUES]))
    assert ted.contents(path) == ["volume 1", "volume 2"]
    assert np.array_equal(ted.read(path, item=2).data, -VALUES)


def test_complex_values_are_refused(tmp_path):
    with pytest.raises(ValueError, match="real numbers"):
        ted.read(written(tmp_path / "waves.mrc", np.full((3, 4, 5), 1 + 2j, np.complex64)))


def test_a_wrong_length_is_named(tmp_path):
    whole = written(path := tmp_path / "a.mrc", VALUES).read_bytes()
    path.write_bytes(whole + bytes(9))
    assert "9 bytes after" in str(ted.read(path).notes)
    path.write_bytes(whole[:-9])
    with pytest.raises(ValueError, match="9 bytes are missing"):
        ted.read(path)


@pytest.mark.parametrize(
    ("name", "tilts", "fields"),
    [("a.mrc", TILTS, {}), ("a.rec", TILTS[:5], {}), ("a.mrc", TILTS[:5], {"label": b"Tomographic reconstruction"})],
)
def test_a_reconstruction_beside_its_angles_is_a_volume(tmp_path, name, tilts, fields):
    volume = ted.read(written(tmp_path / name, VALUES, tilts, **fields))
    assert isinstance(volume, ted.Volume)
    assert np.array_equal(volume.data, VALUES)


@pytest.mark.parametrize(("name", "count"), [("a.mrc", 20), ("a.st", 9)])
def test_a_series_that_lost_angles_is_refused(tmp_path, name, count):
    with pytest.raises(ValueError, match=f"21 images for the {count} angles"):
        ted.read(written(tmp_path / name, ROD.astype("f4"), TILTS[:count]))


def test_refined_angles_go_with_the_aligned_images(tmp_path):
    written(tmp_path / "a.mrc", ROD.astype("f4"), TILTS)
    written(tmp_path / "a_ali.mrc", ROD[:, :4].astype("f4"))
    np.savetxt(tmp_path / "a.tlt", TILTS)
    rows = [ted.read_geometry(tmp_path / name).detector_shape[0] for name in ("a.rawtlt", "a.tlt", "a_ali.mrc")]
    assert rows == [8, 4, 4]


def test_a_tilt_series_gives_the_part_unmirrored(tmp_path):
    mrcfile.write(tmp_path / "tilts.mrc", integrals(PARALLEL)[:, ::-1].astype(np.float32), voxel_size=0.8e7)
    np.savetxt(tmp_path / "tilts.tlt", PARALLEL.angles)
    assert_shows_the_balls(ted.read(tmp_path / "tilts.mrc", align=False))
    assert_shows_the_balls(ted.read(tmp_path / "tilts.mrc"))


CLEAR = {  # the stored values, their type, and what the rod's middle should read
    "bright field": (20000 * np.exp(-ROD) + 30 * NOISE, "u2", 1),
    "bright field with a sign": (20000 * np.exp(-ROD) - 32768, "i2", 1),
    "bright field across zero": (50000 * np.exp(-ROD) - 32768 + 30 * NOISE, "i2", 1),
    "bright field in bytes": (np.round(250 * np.exp(-ROD)) - 128, "i1", 1),
    "bright field on a film": (20000 * np.exp(-ROD - 0.3 * SLANT) + 10 * NOISE, "u2", 1),
    "transmission": (np.exp(-ROD), "f4", 1),
    "dark field": (2000 * ROD + 5 * NOISE, "i2", 2000),
    "dark field with a sign": (20000 * ROD - 32000, "i2", 20000),
    "dark field with an offset": (3000 * ROD + 9000 + 10 * NOISE, "u2", 3000),
    "dark field on a film": (3000 * ROD + 500 + 400 * SLANT + 10 * NOISE, "f4", 3000),
    "dark field about zero": (ROD - ROD.mean(), "f4", 1),
}


@pytest.mark.parametrize("name", CLEAR)
def test_vacuum_tells_what_a_series_holds(tmp_path, name):
    values, kind, depth = CLEAR[name]
    scan = ted.read(written(tmp_path / "a.mrc", values.astype(kind), TILTS), align=False)
    assert np.abs(scan.data / depth - ROD).max() < 0.02


def test_bright_field_that_lost_its_zero_is_refused_with_ways_out(tmp_path):
    counts = 20000 * np.exp(-ROD)
    stored = ((counts - counts.mean()) / counts.std()).astype("f4")
    path = written(tmp_path / "a.mrc", stored, TILTS)
    with pytest.raises(ValueError, match=r"zero is unknown.*darks.*values="):
        ted.read(path)
    assert np.array_equal(ted.read(path, align=False, values="line integrals").data, stored)
    scan = ted.import_scan(path, path, darks=-counts.mean() / counts.std(), align=False)
    assert np.abs(scan.data - ROD).max() < 1e-4


@pytest.mark.parametrize("feature", [0.02 * np.sin(ACROSS / 3) + 0 * ROD, -0.1 * ROD])
@pytest.mark.parametrize("vacuum", [5, 1000])
def test_a_slab_in_bright_field_needs_its_vacuum_stated(tmp_path, feature, vacuum):
    truth = 0.3 * SLANT + feature
    path = written(tmp_path / "a.mrc", (vacuum * np.exp(-truth)).astype("f4"), TILTS)
    with pytest.raises(ValueError, match=r"ambiguous.*flats"):
        ted.read(path)
    assert np.abs(ted.read(path, align=False, flats=vacuum).data - truth).max() < 1e-4


def test_a_pore_in_a_dark_field_slab_is_not_taken_for_a_shadow(tmp_path):
    with pytest.raises(ValueError, match="brightens with the tilt"):
        ted.read(written(tmp_path / "a.mrc", (3000 * SLANT - 1000 * ROD).astype("u2"), TILTS))


def test_stated_values_overrule_the_look(tmp_path):
    stored = (3000 * ROD + 9000).astype("u2")
    path = written(tmp_path / "a.mrc", stored, TILTS)
    assert np.array_equal(ted.read(path, align=False, values="line integrals").data, stored)
    assert np.abs(ted.read(path, align=False, flats=20000).data + np.log(stored / 20000)).max() < 1e-4


def test_damage(tmp_path):
    assert_survives_damage(written(tmp_path / "volume.mrc", VALUES), ted.read, rounds=150, reach=230)
    series = written(tmp_path / "a.mrc", (20000 * ROD - 32000).astype("i2"), TILTS)
    assert_survives_damage(series, lambda file: ted.read(file, align=False), reach=230)
    assert_survives_damage(series.with_suffix(".rawtlt"))
