"""NXtomo as nxtomo writes it, and NeXus as Diamond's beamlines do."""

from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pint
import pytest
from balls import CONE, PARALLEL, assert_shows_the_balls, counts
from damage import assert_survives_damage
from nxtomo import NXtomo
from nxtomo.utils.transformation import DetZFlipTransformation, Transformation

import napari_tomoed as ted
from napari_tomoed.io.reading import recognises

UNITS = pint.get_application_registry()
FOREIGN = Path(__file__).parent / "foreign"
MARKED = np.full((3, 3, 8), 1000, np.uint16)
MARKED[:, 0, 1] = 500


def entry_of(views=MARKED, angles=(0, 60, 120), white=1000):
    entry = NXtomo()
    entry.instrument.detector.data = np.concatenate([np.full_like(views[:1], white), views])
    entry.instrument.detector.image_key_control = [1] + [0] * len(views)
    entry.sample.rotation_angle = np.r_[0.0, angles] * UNITS.degree
    return entry


def saved(entry, folder, name="entry0000"):
    entry.save(str(folder / "scan.nx"), name, overwrite=True)
    return folder / "scan.nx"


def mark_in(path, **options):
    """The row and the column of the one dark pixel."""
    view = ted.read(path, align=False, **options).data[0]
    assert view.max() == pytest.approx(np.log(2))
    return np.unravel_index(view.argmax(), view.shape)


@pytest.mark.parametrize(
    ("mirrored", "upside_down", "place"), [(0, 0, (0, 1)), (1, 0, (0, 6)), (0, 1, (2, 1)), (1, 1, (2, 6))]
)
def test_flips_are_undone(tmp_path, mirrored, upside_down, place):
    entry = entry_of()
    entry.instrument.detector.set_transformation_from_lr_flipped(bool(mirrored))
    entry.instrument.detector.set_transformation_from_ud_flipped(bool(upside_down))
    path = saved(entry, tmp_path)
    assert mark_in(path) == place
    with h5py.File(path, "a") as file:  # as the first versions had it
        detector = file["entry0000/instrument/detector"]
        del detector["transformations"]
        detector["x_flipped"], detector["y_flipped"] = bool(mirrored), bool(upside_down)
    assert mark_in(path) == place


def test_flips_of_nxtomo_2_have_other_axes():
    assert mark_in(FOREIGN / "nxtomo2/flips.nx", item="mirrored") == (0, 6)
    assert mark_in(FOREIGN / "nxtomo2/flips.nx", item="upside_down") == (2, 1)


def test_turns_about_the_beam(tmp_path):
    def turned(step):
        entry = entry_of()
        entry.instrument.detector.transformations.add_transformation(step)
        return saved(entry, tmp_path)

    assert mark_in(turned(DetZFlipTransformation(flip=True))) == (2, 6)
    slightly = turned(Transformation("roll", 0.3 * UNITS.degree, "rotation", (0, 0, 1)))
    assert "transformations/roll was left out" in str(ted.read(slightly, align=False).notes)
    with pytest.raises(ValueError, match="turned by 90°"):
        ted.read(turned(Transformation("roll", 90 * UNITS.degree, "rotation", (0, 0, 1))))


@pytest.mark.parametrize(
    ("source", "behind", "at_sample", "kind", "pitch", "magnification"),
    [
        (None, 50, 0.65, ted.ParallelBeam, 0.65, 1),
        (None, 50, None, ted.ParallelBeam, 6.5, 1),
        (-145_000, 1450, None, ted.ParallelBeam, 6.5 / 1.01, 1),
        (-100, 300, None, ted.ConeBeam, 6.5, 4),
        (100, 300, 0.65, ted.ConeBeam, 2.6, 4),
        (-100, None, 0.65, ted.ConeBeam, 6.5, 10),
        (-100, None, None, ted.ParallelBeam, 6.5, 1),
    ],
)
def test_the_beam_and_the_pixel_size(tmp_path, source, behind, at_sample, kind, pitch, magnification):
    entry = entry_of()
    entry.instrument.source.distance = source and source * UNITS.mm
    entry.instrument.detector.distance = behind and behind * UNITS.mm
    entry.instrument.detector.x_pixel_size = entry.instrument.detector.y_pixel_size = 6.5 * UNITS.um
    entry.sample.x_pixel_size = entry.sample.y_pixel_size = at_sample and at_sample * UNITS.um
    geometry = ted.read_geometry(saved(entry, tmp_path))
    assert isinstance(geometry, kind)
    assert (*geometry.pixel_size, geometry.magnification) == pytest.approx((pitch / 1e3, pitch / 1e3, magnification))


def test_a_cone_beam_gives_the_part_unmirrored(tmp_path):
    entry = entry_of(counts(CONE, 4000)[:, :, ::-1], CONE.angles, 4000)
    entry.instrument.source.distance, entry.instrument.detector.distance = -0.06 * UNITS.m, 6 * UNITS.cm
    entry.instrument.detector.x_pixel_size = entry.instrument.detector.y_pixel_size = 1.6 * UNITS.mm
    entry.instrument.detector.set_transformation_from_lr_flipped(True)
    assert_shows_the_balls(ted.read(saved(entry, tmp_path), align=False))


def test_entries_are_listed_in_order_and_can_be_chosen(tmp_path):
    saved(entry_of(angles=(10, 20, 30)), tmp_path, "entry10")
    path = saved(entry_of(), tmp_path, "entry2")
    with h5py.File(path, "a") as file:
        file["entry3"] = h5py.ExternalLink("gone.nx", "entry")
    assert ted.contents(path) == ["entry2", "entry10"]
    notes = str(ted.read(path, align=False).notes)
    assert "'entry2' was taken" in notes
    assert "gone.nx, which is missing" in notes
    assert ted.read_geometry(path, item="entry10").angles.tolist() == [10, 20, 30]


def test_what_is_left_out_is_noted(tmp_path):
    entry = entry_of()
    entry.instrument.detector.image_key_control = [1, 0, 0, -1]
    entry.sample.y_translation = np.array([0, 0, 5, 0.0]) * UNITS.mm
    scan = ted.read(saved(entry, tmp_path), align=False)
    assert scan.geometry.angles.tolist() == [0, 60]
    assert "for alignment were left out" in str(scan.notes)
    assert "translations change" in str(scan.notes)


def test_linked_and_compressed_images_give_the_part_unmirrored(tmp_path):
    frames = [np.full((1, 32, 48), value) for value in (100, 4000, 7)] + [counts(PARALLEL, 4000, 100)]
    with h5py.File(tmp_path / "images.hdf", "w") as file:
        file.create_dataset("data", data=np.concatenate(frames), chunks=(1, 32, 48), **hdf5plugin.Bitshuffle())
    with h5py.File(path := tmp_path / "scan.nxs", "w") as file:
        entry = file.create_group("entry1/tomo")
        entry["definition"], entry["sample/rotation_angle"] = "NXtomo", np.r_[0, 0, 0, PARALLEL.angles]
        entry["instrument/detector/image_key"] = np.r_[2.0, 1, 3, np.zeros(60)]
        entry["instrument/detector/data"] = h5py.ExternalLink("images.hdf", "data")
        entry["instrument/detector/x_pixel_size"] = 800.0
        entry["instrument/detector/x_pixel_size"].attrs["units"] = "microns"
    assert_shows_the_balls(ted.read(path, align=False))
    assert_shows_the_balls(ted.read(path))


def test_a_virtual_dataset_needs_its_sources(tmp_path):
    entry = entry_of()
    with h5py.File(tmp_path / "camera.h5", "w") as file:
        file["frames"] = entry.instrument.detector.data
        entry.instrument.detector.data = [h5py.VirtualSource(file["frames"])]
    path = saved(entry, tmp_path)
    assert mark_in(path) == (0, 1)
    h5py.File(tmp_path / "camera.h5", "w").close()
    with pytest.raises(ValueError, match=r"frames in camera\.h5 is missing"):
        ted.read(path)
    (tmp_path / "camera.h5").unlink()
    with pytest.raises(ValueError, match=r"dangling.*camera\.h5"):
        ted.read(path)


def test_diamonds_real_file_has_angles_and_no_images(data):
    assert ted.read_geometry(data / "nxtomo/i13-24888").angles == pytest.approx(np.arange(91) * 2 - 89.1, abs=1e-3)
    with pytest.raises(ValueError, match=r"24888.*dangling.*pco1-24888\.hdf"):
        ted.read(data / "nxtomo/i13-24888")


@pytest.fixture
def undefined(tmp_path):
    """Laid out as Diamond's K11 does."""
    with h5py.File(tmp_path / "k11.nxs", "w") as file:
        entry = file.create_group("entry")
        entry["imaging/data"] = entry_of().instrument.detector.data
        entry["instrument/imaging/data"] = entry["imaging/data"]
        entry["instrument/imaging/image_key"], entry["instrument/EtherCAT/image_key"] = [1, 0, 0, 0], [0, 0, 0, 0]
        entry["imaging_sum/sum"] = np.ones((4, 1, 1))
        entry["imaging/gts_theta_value"], entry["imaging/gts_theta_value_set"] = [0, 0.1, 60.1, 120.1], [0, 0, 60, 120]
        entry["imaging/dcm_theta"] = [7.5] * 4
    return tmp_path / "k11.nxs"


def test_a_file_with_no_definition(undefined):
    assert mark_in(undefined) == (0, 1)
    scan = ted.read(undefined, align=False)
    assert scan.geometry.angles.tolist() == [0.1, 60.1, 120.1]
    assert "entry/imaging/gts_theta_value as angles" in str(scan.notes)


def test_two_turning_motors_are_refused_until_one_is_named(undefined):
    with h5py.File(undefined, "a") as file:
        file["entry/imaging/stage_rot"] = [0, 0, 20, 40]
    with pytest.raises(ValueError, match=r"stage_rot.*link the angles as entry/sample/rotation_angle"):
        ted.read(undefined)
    with h5py.File(undefined, "a") as file:
        file["entry/sample/rotation_angle"] = h5py.SoftLink("/entry/imaging/stage_rot")
    assert ted.read_geometry(undefined).angles.tolist() == [0, 20, 40]


def test_a_second_camera_can_be_chosen(undefined):
    with h5py.File(undefined, "a") as file:
        file["entry/webcam/data"] = np.ones((4, 2, 5))
    assert ted.contents(undefined) == ["entry/imaging/data", "entry/webcam/data"]
    assert ted.read_geometry(undefined, item=2).detector_shape == (2, 5)


def test_other_nexus_files_are_declined(tmp_path):
    with h5py.File(tmp_path / "crystal.nxs", "w") as file:
        file["entry/definition"], file["entry/data/data"], file["entry/data/omega"] = "NXmx", MARKED, [0, 5, 10]
        file["entry/loop"] = file["entry"]
    assert not recognises(tmp_path / "crystal.nxs")


def test_damage(tmp_path, undefined):
    for path in (saved(entry_of(), tmp_path), undefined):
        assert_survives_damage(path, lambda file: ted.read(file, align=False), rounds=25, reach=path.stat().st_size)
