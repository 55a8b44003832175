"""Which files are ours, and which of a file's items is read."""

import h5py
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from balls import PARALLEL, counts
from test_cli import tomoed as tomoed

import napari_tomoed as ted
from napari_tomoed.io.reading import recognises

VALUES = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)


def test_other_peoples_files_are_declined(tmp_path):
    tifffile.imwrite(tmp_path / "photo.tif", np.zeros((9, 9, 3), np.uint8))
    tifffile.imwrite(tmp_path / "flat.tif", VALUES[0])
    tifffile.imwrite(tmp_path / "movie.tif", VALUES, imagej=True, metadata={"axes": "TYX"})
    iio.imwrite(tmp_path / "a.png", np.zeros((9, 9), np.uint8))
    np.save(tmp_path / "table.npy", VALUES[0])
    for name, text in {"a.log": "started", "a.xml": "<a/>", "a.json": "{}", "a.txt": "1", "a.h5": "?"}.items():
        (tmp_path / name).write_text(text)
    assert [path.name for path in [tmp_path, *tmp_path.iterdir()] if recognises(path)] == []


def test_our_own_folder_of_slices_is_recognised(tmp_path):
    assert recognises(ted.write(VALUES, tmp_path / "part", slices=True))


@pytest.fixture
def two_scans(tmp_path):
    with h5py.File(tmp_path / "two.h5", "w") as file:
        for group, views in [("exchange", 60), ("exchange1", 30)]:
            file[f"{group}/data"], file[f"{group}/theta"] = counts(PARALLEL, 9000)[:views], PARALLEL.angles[:views]
            file[f"{group}/data_white"] = np.full((1, 32, 48), 9000)
    return tmp_path / "two.h5"


def test_an_item_is_chosen_by_name_or_number_and_is_named_in_the_notes(two_scans):
    first, second = ted.contents(two_scans)
    for read in (ted.read, lambda path, **options: ted.import_scan(path, path, **options)):
        for item, name, views in [(None, first, 60), (2, second, 30), (second.upper(), second, 30)]:
            scan = read(two_scans, item=item, align=False)
            assert len(scan.data) == views
            assert any(note.startswith(f"{name!r} was taken") for note in scan.notes)
    with pytest.raises(ValueError, match=rf"two\.h5.*no item 3.*{second}"):
        ted.read(two_scans, item=3)


def test_the_command_lists_items_and_takes_one(tomoed, two_scans):
    assert "Item 2:" in tomoed(f"info {two_scans}")[1]
    assert tomoed(f"export {two_scans} -o second.tif --item 2")[0] == 0
    assert len(ted.read("second.tif").data) == 30


@pytest.mark.parametrize("noise", [0, 30])
def test_blank_images_are_air(noise):
    images = np.random.default_rng(0).normal(1000, noise, PARALLEL.shape).round()
    scan = ted.import_scan(images, PARALLEL)
    assert abs(scan.data.mean()) < 0.002
