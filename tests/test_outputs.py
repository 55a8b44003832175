"""Where results go: never over an input, into folders made for them, and a design's two files together."""

import errno
import os
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from test_astra_vectors import astra
from test_cli import tomoed as tomoed
from test_nikon import nikon
from test_skyscan import reconstruction, skyscan
from test_tescan import flexray
from test_waygate import waygate

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.io.writing import write_design

STORED = Path(__file__).parent / "stored"
VALUES = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)


def contents():
    """Everything below the working folder."""
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def design():
    return ted.read_design(STORED / "design-v1.json")


@pytest.fixture
def scan(cone):
    return ted.Scan(np.zeros((6, 4, 8)), cone(6, detector_shape=(4, 8)))


@pytest.fixture
def inputs(tomoed, scan, design):
    for name in ("scan.ome.zarr", "scan.tif", "scan-v.tif", "Flat Field.tif", "outer.zarr", "outer.zarr/inner.tif"):
        ted.write(scan, name)
    write_design(design, "d.json")
    for folder in ("slices", "Flats", "only", "empty"):
        Path(folder).mkdir()
    for number, image in enumerate(VALUES):
        tifffile.imwrite(f"slices/s{number}.tif", image)
    for name in ("Flats/open.tif", "only/part.tif"):
        shutil.copy("part.tif", name)
    for link, real in {"link.tif": "scan.tif", "link.zarr": "scan.ome.zarr", "here": ".", "m.html": "part.tif"}.items():
        Path(link).symlink_to(real)
    Path("outer.zarr/out.tif").symlink_to("../scan.tif")
    Path("in.tif").symlink_to("outer.zarr/inner.tif")
    os.link("scan.tif", "hard.tif")


@pytest.mark.parametrize(
    "line",
    [
        "reconstruct scan.ome.zarr -o .",
        "reconstruct scan.ome.zarr -o . --method fdk",
        "reconstruct scan.ome.zarr/ -o scan.ome.zarr/",
        "reconstruct scan.ome.zarr -o link.zarr --method fdk",
        "reconstruct link.zarr -o scan.ome.zarr",
        "reconstruct scan.ome.zarr -o link.zarr/0/v.tif",
        "reconstruct scan.ome.zarr -o scan.ome.zarr/new/",
        "reconstruct outer.zarr/inner.tif -o outer.zarr",
        "reconstruct outer.zarr/out.tif -o outer.zarr",
        "reconstruct in.tif -o outer.zarr",
        "reconstruct scan.tif -o {}.tif",
        "reconstruct scan.tif -o hard.tif",
        "reconstruct link.tif -o scan.tif",
        "reconstruct scan.tif -o here/empty/../scan.tif",
        "reconstruct scan.tif -o absent/../scan.tif",
        "reconstruct ~/scan.tif -o scan.tif",
        "reconstruct scan.tif -o ~/scan.tif",
        "reconstruct outer.zarr scan.tif scan-v.tif -o {}-v.tif",
        "reconstruct scan.tif --flats 'Flat Field.tif' -o 'Flat Field.tif'",
        "reconstruct scan.tif --flats Flats -o Flats/open.tif",
        "simulate part.tif -o part.tif",
        "simulate only -o only/part.tif",
        "simulate slices -o slices/s3.tif",
        "simulate part.tif --geometry scan.tif -o scan.tif",
        "design part.tif --geometry d.json -o d.json",
        "design part.tif --angles d.csv -o d.json",
        "design part.tif --region outer.zarr -o outer.zarr/zarr.json",
        "design only part.tif -o e.json --report m.html",
    ],
)
def test_an_input_is_never_a_target(tomoed, inputs, tmp_path, monkeypatch, line):
    monkeypatch.setenv("HOME", str(tmp_path))
    before = contents()
    status, output = tomoed(f"{line} --overwrite")
    assert (status, len(output.splitlines())) == (1, 1)
    assert "an input is never written to" in output
    assert contents() == before


def test_a_vendors_slices_are_inputs(tomoed):
    Path("rec").mkdir()
    log = reconstruction(Path("rec"), suffix="tif")
    assert "never written to" in tomoed(f"export {log} -o {max(Path('rec').glob('*0*.tif'))} --overwrite")[1]


@pytest.mark.parametrize("layout", [nikon, flexray, skyscan, waygate, astra])
def test_a_scanners_images_are_inputs_and_their_neighbours_are_not(tomoed, layout):
    folder = Path("scan")
    folder.mkdir()
    path, before = layout(folder), contents()
    images = sorted(image for image in folder.glob("*.tif") if image.name != "bone_arc.tif")
    for image in (images[0], images[1], images[-1]):  # with a dark and a flat, where there are any
        for source in (path, folder):
            assert "never written to" in tomoed(f"reconstruct {source} -o {image} --overwrite")[1]
    assert contents() == before
    Path("scan/volume.tif").write_text("an earlier result")
    tomoed(f"reconstruct {path} -o scan/volume.tif --overwrite --method fdk --centre keep")
    assert isinstance(ted.read("scan/volume.tif"), ted.Volume)


def test_flats_may_be_a_file_of_any_name(tomoed):
    path = nikon(Path())
    tifffile.imwrite("Open Beam.tif", np.zeros((3, 3), np.uint16))
    assert "the flat field has shape (3, 3)" in tomoed(f"info {path} --flats 'Open Beam.tif'")[1]


@pytest.mark.parametrize(
    ("line", "made"),
    [
        ("reconstruct scan.tif --method fdk -o volumes/", ["volumes/scan.ome.zarr"]),
        ("reconstruct scan.tif --method fdk -o a/b/v.tif", ["a/b/v.tif"]),
        ("reconstruct scan.tif --method fdk -o v.zarr/", ["v.zarr"]),
        ("reconstruct scan.tif hard.tif --method fdk -o out", ["out/scan.ome.zarr", "out/hard.ome.zarr"]),
        ("reconstruct scan.tif hard.tif --method fdk -o {}/v.tif", ["scan/v.tif", "hard/v.tif"]),
        ("simulate part.tif --angle-count 3 -o scans/", ["scans/part.ome.zarr"]),
        ("simulate part.tif --angle-count 3 -o empty", ["empty/part.ome.zarr"]),
    ],
)
def test_folders_are_made(tomoed, inputs, line, made):
    assert tomoed(line)[0] == 0
    for name in made:
        assert isinstance(ted.read(name), ted.Scan if line.startswith("simulate") else ted.Volume)


def test_a_design_and_its_report_get_their_folders(tomoed, finned):
    ted.write(ted.Volume(finned.data[3:4]).binned((1, 3, 3)), "thin.tif")
    assert tomoed("design thin.tif --views 3 --angle-count 6 --effort 0.01 -o designs/ --report a/b/")[0] == 0
    assert sorted(ted.read_design("designs/thin.json").angles) == ted.read_angles("designs/thin.csv").tolist()
    assert "<h1>" in Path("a/b/thin.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reconstruct absent.tif -o volumes/", "no such file"),
        ("simulate part.tif -o scans/s.png", "saved as .zarr"),
        ("simulate part.tif -o part.tif/scans/", "part.tif is not a folder"),
        ("design part.tif -o designs/ --views 500", "views must lie between"),
    ],
)
def test_a_command_that_fails_leaves_no_folder(tomoed, line, cause):
    before = contents()
    assert cause in tomoed(line)[1]
    assert contents() == before


@pytest.mark.parametrize("earlier", [(), ("d.csv",), ("d.json", "d.csv")])
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["write_text", "replace"])
def test_a_designs_files_agree_wherever_writing_stops(tmp_path, monkeypatch, design, earlier, failure, step):
    monkeypatch.chdir(tmp_path)
    for name in earlier:
        ted.write(design, name)
    before, real = contents(), getattr(Path, step)
    other = replace(design, score=replace(design.score, indices=(design.indices + 1) % len(design.weights)))

    def failing(*arguments):
        nonlocal left
        if Path("d.json").exists() and Path("d.csv").exists():  # as a killed process would leave them
            assert sorted(ted.read_design("d.json").angles) == ted.read_angles("d.csv").tolist()
        left -= 1
        if left == -1:
            raise failure
        return real(*arguments)

    monkeypatch.setattr(Path, step, failing)
    for allowed in range(2 + len(earlier) * (step == "replace")):
        left = allowed
        with pytest.raises(type(failure)):
            write_design(other, "d.json", overwrite=True)
        assert contents() == before
    write_design(other, "d.json", overwrite=True)
    assert set(contents()) == {Path("d.json"), Path("d.csv")}
    assert sorted(ted.read_design("d.json").angles) == ted.read_angles("d.csv").tolist() == sorted(other.angles)


def test_someone_elses_table_stops_both_files(tmp_path, design):
    record, table = tmp_path / "d.json", tmp_path / "d.csv"
    table.write_text("my measurements")
    with pytest.raises(FileExistsError, match=r"d\.csv exists already"):
        write_design(design, record)
    assert (list(tmp_path.iterdir()), table.read_text()) == ([table], "my measurements")
    assert write_design(design, record, overwrite=True) == (record, table)


@pytest.fixture
def all_lazy(monkeypatch):
    for name in ("data.lazy.EAGER", "io.volumes.tiff.EAGER_IF_PACKED", "io.volumes.ome_zarr.EAGER_IF_PACKED"):
        monkeypatch.setattr(f"napari_tomoed.{name}", 0)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("ours.tif", lambda path: ted.write(VALUES, path)),
        ("ours.zarr", lambda path: ted.write(VALUES, path)),
        ("whole-numbers.tif", lambda path: tifffile.imwrite(path, VALUES.astype(np.uint16))),
        ("packed.tif", lambda path: tifffile.imwrite(path, VALUES, compression="zlib")),
    ],
)
def test_data_on_disk_survives_being_written_over_its_source(tmp_path, all_lazy, name, make):
    path = tmp_path / name
    make(path)
    volume = ted.read(path).noted("a longer header moves the values")
    assert isinstance(volume.data, Lazy)
    for _ in range(2):
        ted.write(volume, path, overwrite=True)
        assert np.array_equal(ted.read(path), VALUES)
        assert np.array_equal(volume, VALUES)

    ted.write(VALUES[::-1, :3], path, overwrite=True)
    with pytest.raises(ValueError, match="read it again"):
        volume.loaded()


def test_a_replaced_slice_is_noticed_also_by_a_clusters_worker(tmp_path, all_lazy):
    import cloudpickle

    for number, image in enumerate(VALUES):
        tifffile.imwrite(tmp_path / f"s{number}.tif", image)
    volume = ted.read(tmp_path)
    sent = pickle.loads(cloudpickle.dumps(volume.data.read))
    assert np.array_equal(sent(2, slice(0, 6)), VALUES[2])
    tifffile.imwrite(tmp_path / "s2.tif", VALUES)
    for read in (volume.data.read, sent):
        with pytest.raises(ValueError, match=r"s2\.tif was changed"):
            read(2, slice(0, 6))


def test_streaming_replaces_an_earlier_volume_but_never_the_scan(tmp_path, monkeypatch, scan):
    monkeypatch.chdir(tmp_path)
    ted.write(scan, "ours.zarr")
    zarr.create_group("theirs.zarr")["images"] = scan.data
    scans = {
        "ours.zarr": ted.read("ours.zarr"),
        "theirs.zarr": ted.Scan(zarr.open("theirs.zarr")["images"], scan.geometry),
    }
    before = contents()
    for name, stored in scans.items():
        with pytest.raises(ValueError, match="may be the scan"):
            ted.reconstruct_to(stored, name, overwrite=True)
    assert contents() == before
    ted.write(VALUES, "volume.zarr")
    assert ted.reconstruct_to(scan, "volume.zarr", overwrite=True).grid == scan.grid
