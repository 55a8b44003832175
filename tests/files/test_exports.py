"""What we write, as other programs and our own readers see it, and what a write must never destroy."""

import errno
import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import zarr
from truth import ball, chords, error

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.io.reading import recognises
from napari_tomoed.io.writing import targets
from napari_tomoed.parameters.options import declared

VALUES = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)
STORED = Path(__file__).parents[1] / "stored"
NOTE = 'made <by> "hand" & µ: a:=b\nimages=9 C:\\new'
PART = ted.Volume(np.sin(VALUES) / 20 + 0.03, (0.03, 0.02, 0.0125), (1, 2, 3)).noted(NOTE)
HALF_A_GREY = np.ptp(PART.data) / 65535 / 2 + 1e-8
EXPORTS = ["a.tif", "slices", "a.nrrd", "a.vgi"]

each_dtype = pytest.mark.parametrize(("dtype", "slack"), [("float32", 0), ("uint16", HALF_A_GREY)])


def export(volume, path, **options):
    return ted.write(volume, path, slices=not path.suffix, **options)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def all_lazy(monkeypatch):
    for name in ("data.lazy.EAGER", "io.volumes.tiff.EAGER_IF_PACKED"):
        monkeypatch.setattr(f"napari_tomoed.{name}", 0)


@each_dtype
@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_comes_back(tmp_path, name, dtype, slack):
    path = export(PART, tmp_path / name, dtype=dtype)
    again = ted.read(path)
    assert path.is_dir() or recognises(path)
    assert set(tmp_path.iterdir()) == set(targets(path, slices=name == "slices"))
    assert np.abs(again.data - PART.data).max() <= slack
    assert again.grid.voxel_size == PART.grid.voxel_size
    assert name == "a.vgi" or (again.grid, again.notes) == (PART.grid, PART.notes)


@each_dtype
@pytest.mark.parametrize("name", ["a.tif", "slices"])
def test_tiffs_in_itk_and_by_imagejs_entries(tmp_path, name, dtype, slack):
    path = export(PART, tmp_path / name, dtype=dtype)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    image = sitk.ReadImage(files if path.is_dir() else path)
    assert image.GetSpacing()[:2] == pytest.approx((0.0125, 0.02))
    stored = sitk.GetArrayFromImage(image)
    assert stored.dtype == dtype
    assert dtype == "float32" or (stored.min(), stored.max()) == (0, 65535)
    for file in files:
        with tifffile.TiffFile(file) as opened:
            imagej = opened.imagej_metadata
            assert (imagej["unit"], opened.pages.first.resolution) == ("cm", pytest.approx((800, 500)))
        assert imagej["spacing"] == pytest.approx(0.003)
        assert dtype == "float32" or (imagej["cf"], imagej["vunit"]) == (0, "1/mm")
        assert np.abs(imagej.get("c0", 0) + imagej.get("c1", 1) * stored - PART.data).max() <= slack


def test_a_stack_beyond_4_gib_is_a_bigtiff(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_tomoed.io.exports.tiff._CLASSIC", 2 * VALUES.size - 1)
    path = ted.write(PART, tmp_path / "a.tif", dtype="uint16")
    with tifffile.TiffFile(path) as file:
        assert file.is_bigtiff
    assert np.abs(ted.read(path).data - PART.data).max() <= HALF_A_GREY


def test_the_default_tiff_is_ome(tmp_path):
    with tifffile.TiffFile(ted.write(PART, tmp_path / "a.tif")) as file:
        image = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        assert (file.series[0].kind, file.series[0].axes) == ("ome", "ZYX")
        assert np.array_equal(file.asarray(), PART.data)
    assert [image["Pixels"][f"PhysicalSize{axis}"] for axis in "ZYX"] == [0.03, 0.02, 0.0125]
    assert json.loads(image["Description"])["napari-tomoed"]["notes"] == [NOTE]


@each_dtype
def test_nrrd_in_itk_and_pynrrd(tmp_path, dtype, slack):
    path = ted.write(PART, tmp_path / "a.nrrd", dtype=dtype)
    image, (stored, header) = sitk.ReadImage(path), nrrd.read(str(path), index_order="C")
    assert stored.dtype == dtype
    assert np.array_equal(sitk.GetArrayFromImage(image), stored)
    assert image.GetSpacing() == pytest.approx((0.0125, 0.02, 0.03))
    assert image.TransformContinuousIndexToPhysicalPoint((3, 2.5, 2)) == pytest.approx((3, 2, 1))
    values = float(header.get("value_offset", 0)) + float(header.get("value_scale", 1)) * stored
    assert np.abs(values - PART.data).max() <= slack
    for record in (header["napari-tomoed"], image.GetMetaData("napari-tomoed")):
        assert json.loads(record)["notes"] == [NOTE]


@pytest.mark.parametrize(("dtype", "kind", "bits"), [("float32", "float", 32), ("uint16", "unsigned integer", 16)])
def test_a_vgi_states_its_vol_in_the_vendors_words(tmp_path, dtype, kind, bits):
    lines = ted.write(ted.Volume(VALUES, (3, 2, 1e-5)), tmp_path / "a.vgi", dtype=dtype).read_text().splitlines()
    assert np.array_equal(np.fromfile(tmp_path / "a.vol", dtype), VALUES.ravel())
    file_entries = lines[lines.index("[file1]") : lines.index("{volumeprimitive1}")]
    assert {"Name = a.vol", "Size = 7 6 5", f"Datatype = {kind}", f"BitsPerElement = {bits}"} <= set(file_entries)
    assert f"datarange = 0 {209 if kind == 'float' else 65535}" in file_entries
    assert {"resolution = 0.00001 2 3", "unit = mm"} <= set(lines[lines.index("[geometry]") :])


@pytest.mark.parametrize("values", [VALUES, VALUES - 1024, 0 * VALUES, 0 * VALUES + 0.3, (VALUES > 9) * 0.05])
def test_whole_numbers_and_single_materials_survive_16_bits_exactly(tmp_path, values):
    assert np.array_equal(ted.read(ted.write(values, tmp_path / "a.tif", dtype="uint16")), values.astype(np.float32))


@pytest.mark.parametrize("name", ["a.tif", "slices", "a.vgi"])
@pytest.mark.parametrize(
    ("shape", "side"), [((1, 6, 3), 1), ((3, 1, 4), 1e-9), ((4, 3, 1), 25.4 / 72), ((1, 1, 1), 50)]
)
def test_odd_shapes_and_sizes(tmp_path, name, shape, side):
    volume = ted.Volume(np.random.default_rng(0).random(shape), side)
    again = ted.read(export(volume, tmp_path / name))
    assert again.grid == volume.grid
    assert np.array_equal(again.data, volume.data)


@pytest.mark.parametrize("name", EXPORTS)
def test_a_volume_on_disk_is_never_whole_in_memory(tmp_path, name):
    volume = ted.Volume(Lazy((40, 128, 128), lambda index, rows: np.full((128, 128), index / 7)[rows]))
    tracemalloc.start()
    export(volume, tmp_path / name, dtype="uint16")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * volume.data.size


def test_slices_keep_their_scale_when_some_are_gone(tmp_path):
    folder = ted.write(PART, tmp_path / "part.tif", slices=True, dtype="uint16")
    assert folder == tmp_path / "part"
    (folder / "slice_0000.tif").unlink()
    rest = ted.read(folder)
    assert np.abs(rest.data - PART.data[1:]).max() <= HALF_A_GREY
    assert rest.grid.voxel_size == pytest.approx(PART.grid.voxel_size)
    assert "the folder holds 4 slices, and 5 were written" in rest.notes
    assert not recognises(folder / "slice_0001.tif")
    with pytest.raises(ValueError, match="1 of 5 slices"):
        ted.read(folder / "slice_0001.tif")


def test_what_a_format_cannot_hold_is_refused(tmp_path, cone):
    scan = ted.Scan(VALUES, cone(5, detector_shape=(6, 7)))
    broken = ted.Volume(Lazy.over(np.where(VALUES == 99, np.nan, VALUES)))
    for data, name, options, cause in [
        (scan, "a.nrrd", {}, "a scan is saved as .zarr or .tif"),
        (scan, "a.tif", {"dtype": "uint16"}, "only a volume"),
        (scan, "a", {"slices": True}, "only a volume"),
        (PART, "a.zarr", {"dtype": "uint16"}, "holds float32"),
        (PART, "a.nrrd", {"slices": True}, "slices are TIFF files"),
        (PART, "a.tif", {"dtype": "uint8"}, "dtype must be one of"),
        (PART, "a.png", {}, r"\.nrrd or \.vgi"),
        (broken, "a.vgi", {"dtype": "uint16"}, "slice 2 has NaN"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ted.write(data, tmp_path / name, **options)
    assert contents(tmp_path) == {}


def test_forms_and_commands_get_the_options():
    assert {name: one.default for name, one in declared(ted.write).items()} == {"dtype": "float32", "slices": False}


@pytest.mark.parametrize("name", ["a.ome.zarr", "a.tif"])
@pytest.mark.parametrize("shape", [(5, 6, 7), (1, 6, 3), (3, 1, 4)])
def test_volumes_and_scans_come_back_whole(tmp_path, cone, name, shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    volume = ted.Volume(values, (0.1, 0.2, 0.3), (1, 2, 3)).noted("made <by> hand & µ")
    again = ted.read(ted.write(volume, tmp_path / name))
    assert (again.grid, again.notes) == (volume.grid, volume.notes)
    assert np.array_equal(again.data, values)
    scan = ted.Scan(values, cone(shape[0], detector_shape=shape[1:], detector_roll=1), volume.grid)
    again = ted.read(ted.write(scan, tmp_path / name, overwrite=True))
    assert (again.geometry, again.grid) == (scan.geometry, scan.grid)
    assert np.array_equal(again.data, values)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("suffix", ["ome.zarr", "tif"])
@pytest.mark.parametrize(("version", "fidelity"), [(1, None), (2, "weighted")])
def test_files_of_every_format_version_open(suffix, version, fidelity):
    volume, scan = (ted.read(STORED / f"{name}-v{version}.{suffix}") for name in ("volume", "scan"))
    assert np.array_equal(volume.data, VALUES)
    assert np.array_equal(scan.data, VALUES)
    assert scan.fidelity == fidelity
    assert (volume.grid, volume.notes) == (ted.Grid((5, 6, 7), (0.1, 0.2, 0.3), (1, 2, 3)), ("counted",))
    assert (scan.geometry.angles.tolist(), scan.geometry.source_origin, scan.geometry.axis_offset) == (
        [0, 40, 80, 120, 160],
        50,
        0.5,
    )


def test_a_store_with_chunks_missing_is_refused(tmp_path):
    next(
        file for file in ted.write(ted.Volume(VALUES), tmp_path / "a.zarr").glob("0/c/**/*") if file.is_file()
    ).unlink()
    with pytest.raises(ValueError, match="chunks are missing"):
        ted.read(tmp_path / "a.zarr")


@pytest.mark.parametrize("name", ["a.zarr", *EXPORTS])
def test_an_earlier_result_survives_every_kind_of_unfinished_write(tmp_path, name):
    path = export(VALUES, tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="exists already"):
        export(0 * VALUES, path)

    steps = ted.write.steps(0 * VALUES, path, slices=not path.suffix, overwrite=True)
    next(steps)
    steps.close()

    def full_disk(index, rows):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(OSError, match=f"cannot write .*{name}( and .*vol)?: No space"):
        export(ted.Volume(Lazy(VALUES.shape, full_disk)), path, overwrite=True)
    assert contents(tmp_path) == before


def test_earlier_results_survive_a_killed_process(tmp_path):
    paths = [export(VALUES, tmp_path / name) for name in ["a.zarr", *EXPORTS]]
    killed = """
import os, sys, numpy, napari_tomoed as ted
ones = numpy.ones((20, 9, 9))
writes = [ted.write.steps(ones, path, slices=path.endswith("slices"), overwrite=True) for path in sys.argv[1:]]
for steps in writes * 2:
    next(steps)
os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", killed, *paths]).returncode == 9
    for path in paths:
        assert np.array_equal(ted.read(path).data, VALUES)


@pytest.mark.parametrize("name", ["a.zarr", *EXPORTS])
def test_an_earlier_export_is_replaced_whole(tmp_path, name):
    path = export(VALUES, tmp_path / name)
    if path.is_dir():
        (path / ".DS_Store").touch()
    assert np.array_equal(ted.read(export(VALUES[:2], path, overwrite=True)), VALUES[:2])


def test_a_folder_of_other_things_is_never_replaced(tmp_path):
    (tmp_path / "a.zarr").mkdir()
    with pytest.raises(ValueError, match="not a Zarr store"):
        ted.write(ted.Volume(VALUES), tmp_path / "a.zarr", overwrite=True)

    zarr.create_group(tmp_path / "theirs.zarr")["0"] = VALUES
    zarr.open_group(ted.write(VALUES, tmp_path / "labelled.zarr"))["labels"] = VALUES
    (export(VALUES, tmp_path / "annotated") / "notes.txt").write_text("mine")
    tifffile.imwrite(export(VALUES, tmp_path / "edited") / "slice_0003.tif", VALUES[0])
    shutil.copy(export(VALUES, tmp_path / "copied") / "slice_0003.tif", tmp_path / "copied/best.tif")
    (export(VALUES, tmp_path / "nested") / "more").mkdir()
    (tmp_path / "file").write_text("mine")
    before = contents(tmp_path)
    for path in tmp_path.iterdir():
        with pytest.raises(FileExistsError, match="will not be replaced"):
            export(VALUES, path, overwrite=True)
    assert contents(tmp_path) == before


def test_someone_elses_vol_is_never_replaced(tmp_path):
    for name in ("alone", "unnamed", "waygate"):
        ted.write(VALUES, tmp_path / f"{name}.vgi")
    (tmp_path / "alone.vgi").replace(tmp_path / "unnamed.vgi")
    (tmp_path / "waygate.pcr").write_text("[VolumeData]")
    before = contents(tmp_path)
    for name in ("alone", "unnamed", "waygate"):
        with pytest.raises(FileExistsError, match=rf"{name}\.vol .* will not be replaced"):
            ted.write(0 * VALUES, tmp_path / f"{name}.vgi", overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["slices", "a.vgi"])
def test_data_on_disk_survives_an_export_over_its_source(tmp_path, all_lazy, name):
    volume = ted.read(export(VALUES, tmp_path / name))
    assert isinstance(volume.data, Lazy)
    assert np.array_equal(ted.read(export(volume, tmp_path / name, dtype="uint16", overwrite=True)), VALUES)
    assert np.array_equal(volume, VALUES)


def test_an_image_that_is_still_being_read_is_never_replaced(tmp_path, all_lazy):
    for number, image in enumerate(VALUES):
        tifffile.imwrite(tmp_path / f"s{number}.tif", image)
    volume = ted.read(tmp_path)
    with pytest.raises(FileExistsError, match=r"s2\.tif .* still being read"):
        ted.write(volume, tmp_path / "s2.tif", overwrite=True)
    assert np.array_equal(volume, VALUES)
    ted.write(VALUES[:2], tmp_path / "whole.tif")
    assert np.array_equal(ted.read(ted.write(volume, tmp_path / "whole.tif", overwrite=True)), VALUES)


def test_streamed_fdk_matches_the_whole_and_reads_only_slabs(tmp_path, cone):
    from distributed import Client

    geometry, grid, asked = cone(40, detector_shape=(60, 64)), ted.Grid((44, 40, 40)), []
    images = chords(geometry, 17)
    scan = ted.Scan(
        Lazy(images.shape, lambda index, rows: asked.append(rows.stop - rows.start) or images[index, rows]), geometry
    )
    streamed = ted.reconstruct_to(scan, tmp_path / "a.zarr", grid, memory=0.1307)
    assert max(asked) < 30
    whole = ted.reconstruct(scan, "fdk", grid).volume
    assert error(streamed, whole) < 0.04  # slabs group their planes differently
    assert error(streamed, ball(grid, 17)) == pytest.approx(error(whole, ball(grid, 17)), rel=0.02)
    with Client(n_workers=1, processes=False, dashboard_address=None, protocol="inproc") as client:
        assert np.array_equal(
            ted.reconstruct_to(scan, tmp_path / "b.zarr", grid, memory=0.1307, client=client), streamed
        )
    with pytest.raises(ValueError, match="memory must be at least"):
        ted.reconstruct_to(scan, tmp_path / "c.zarr", grid, memory=0.01)
