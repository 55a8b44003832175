"""NumPy's own files."""

import numpy as np
import pytest
from damage import assert_survives_damage

import napari_tomoed as ted
from napari_tomoed.io.reading import recognises
from napari_tomoed.parameters.units import NO_SPACING

VALUES = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)


@pytest.mark.parametrize(
    "array", [VALUES, np.asfortranarray(VALUES), VALUES.astype(">f2"), VALUES[None, None], VALUES[None, ..., None]]
)
def test_volumes(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    volume = ted.read(tmp_path / "a.npy")
    assert np.array_equal(volume.data, VALUES)
    assert volume.notes == (NO_SPACING,)


@pytest.mark.parametrize(
    ("array", "cause"),
    [(VALUES[0], "z, y, x"), (VALUES + 2j, "real numbers"), (VALUES.astype("u2").view("V2"), "bfloat16")],
)
def test_other_arrays_are_refused(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    assert recognises(tmp_path / "a.npy") == (array.ndim == 3)
    with pytest.raises(ValueError, match=cause):
        ted.read(tmp_path / "a.npy")


@pytest.mark.filterwarnings("ignore")
def test_damaged_and_truncated_files(tmp_path):
    np.save(path := tmp_path / "a.npy", VALUES)
    assert_survives_damage(path, ted.read, reach=128)
    path.write_bytes(path.read_bytes()[:600])
    with pytest.raises(ValueError, match=r"a\.npy"):
        ted.read(path)


def test_a_tensor_of_bfloat16_makes_a_volume():
    import torch

    assert np.array_equal(ted.Volume(torch.tensor(VALUES, dtype=torch.bfloat16)).data, VALUES)
