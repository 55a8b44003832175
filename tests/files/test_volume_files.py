"""Volumes, meshes and angle lists in; everything out and in again."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import mrcfile
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import trimesh
import zarr
from truth import ball, chords, error

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.io.reading import recognises

VALUES = np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7)
STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize(
    ("name", "shape", "voxel_size", "extremes"),
    [
        ("phantoms/heat_sink.tif", (58, 224, 224), (1, 1, 1), (0, 1)),
        ("mha/head", (93, 64, 64), (1.5, 3.2, 3.2), (0, 3926)),
        ("tiff/bone", (128, 128, 128), (1, 1, 1), (0, 255)),
        ("nifti/ct-pitch/CT_pitch.nii.gz", (58, 248, 175), (2.39705, 0.8125, 0.8125), (0, 255)),
        ("dicom/philips-phantom", (4, 512, 512), (5, 0.451171875, 0.451171875), (-1024, 779)),
        ("mrc/emdb/EMD-3197.map", (20, 20, 20), (11.4e-7,) * 3, None),
        ("mrc/emdb/EMD-3001.map", (73, 25, 43), (0.45875e-7, 0.3925e-7, 0.44825e-7), None),
    ],
)
def test_real_volumes(data, name, shape, voxel_size, extremes):
    volume = ted.read(data / name)
    assert volume.data.shape == shape
    assert volume.grid.voxel_size == pytest.approx(voxel_size, rel=1e-5)
    assert extremes in (None, (volume.data.min(), volume.data.max()))


def test_dicom_slices_go_by_position_and_a_gap_is_named(data, tmp_path):
    folder = data / "dicom/philips-phantom"
    slices = [sitk.GetArrayFromImage(sitk.ReadImage(folder / name))[0] for name in ("I80", "I90", "I100", "I110")]
    assert np.array_equal(ted.read(folder / "I100").data, slices)
    for name in ("I80", "I90", "I110"):
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    with pytest.raises(ValueError, match="missing after I90"):
        ted.read(tmp_path)


@pytest.mark.parametrize(
    ("name", "triangles", "extent", "volume"),
    [
        ("trimesh/featuretype.STL", 3476, (5, 2.5, 1.375), 11.628),
        ("trimesh/idler_riser.STL", 1572, (2.656, 2.953, 0.625), 1.488),
        ("trimesh/angle_block.STL", 704, (1.339, 1, 1.352), 1.146),
        ("trimesh/plate_holes.STL", 1252, (203.2, 304.8, 12.7), 767362),
        ("ansys/crossed_walls_p.stl", 44, (60, 60, 40), 44000),
        ("ansys/cantilever_s.stl", 180, (38.5, 10, 9), 1575),
        ("ansys/double_arches_p.stl", 244, (45, 10, 28), 6263.95),
        ("gears/gears.stl", 19426, (51.7, 51.7, 15), 22141.5),
    ],
)
def test_real_meshes(data, name, triangles, extent, volume):
    mesh = ted.read_mesh(data / "stl" / name)
    part = ted.voxelize(mesh, unit="inch", attenuation=2)
    assert len(mesh.faces) == triangles
    assert np.ptp(mesh.vertices, axis=0)[::-1] == pytest.approx(extent, abs=1e-3)
    assert part.data.sum(dtype=float) / 2 * (part.grid.voxel_size[0] / 25.4) ** 3 == pytest.approx(volume, rel=0.015)


@pytest.mark.parametrize("suffix", ["stl", "obj", "ply"])
def test_a_hollow_ball_gets_partial_volumes(tmp_path, suffix):
    cavity = trimesh.creation.icosphere(4, 3).apply_translation((4, -2, 1))
    cavity.invert()
    (trimesh.creation.icosphere(4, 10) + cavity).export(tmp_path / f"ball.{suffix}")
    part = ted.voxelize(ted.read_mesh(tmp_path / f"ball.{suffix}"), 1, attenuation=1)
    assert error(part, ball(part.grid, 10, samples=8) - ball(part.grid, 3, (1, -2, 4), samples=8)) < 0.015


def test_an_open_mesh_is_refused(tmp_path):
    whole = trimesh.creation.icosphere(2)
    trimesh.Trimesh(whole.vertices, whole.faces[:-30]).export(tmp_path / "open.stl")
    with pytest.raises(ValueError, match=r"open\.stl.*not closed"):
        ted.read(tmp_path / "open.stl")


def imagej(path):
    tifffile.imwrite(
        path,
        VALUES,
        imagej=True,
        resolution=(1 / 30, 1 / 20),
        metadata={"axes": "ZYX", "spacing": 10, "unit": "micron"},
    )


def ome(path):
    tifffile.imwrite(
        path,
        VALUES,
        ome=True,
        compression="zlib",
        metadata={"axes": "ZYX", "PhysicalSizeZ": 10, "PhysicalSizeY": 20, "PhysicalSizeX": 30},
    )


def itk(path):
    (image := sitk.GetImageFromArray(VALUES)).SetSpacing((0.03, 0.02, 0.01))
    sitk.WriteImage(image, path)


def older_zarr(path):
    axes = [{"name": "t"}, *({"name": name, "unit": "micrometer"} for name in "zyx")]
    level = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 10, 20, 30]}]}
    zarr.create_group(path, zarr_format=2, attributes={"multiscales": [{"axes": axes, "datasets": [level]}]})["s0"] = (
        VALUES[None]
    )


@pytest.mark.parametrize(
    ("make", "name"),
    [(imagej, "A.TIF"), (ome, "a.ome.tif"), (itk, "a.nrrd"), (itk, "a.nii"), (itk, "a.mhd"), (older_zarr, "a.zarr")],
)
def test_spacing_is_read_in_mm(tmp_path, make, name):
    make(tmp_path / name)
    volume = ted.read(tmp_path / name)
    assert np.array_equal(volume.data, VALUES)
    assert volume.grid.voxel_size == pytest.approx((0.01, 0.02, 0.03))


@pytest.mark.parametrize(
    ("make", "name"),
    [(imagej, "a.tif"), (ome, "a.tif"), (itk, "a.nii"), (itk, "a.mha"), (lambda path: np.save(path, VALUES), "a.npy")],
)
def test_truncated_volumes_are_refused(tmp_path, make, name):
    make(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:600])
    with pytest.raises(ValueError, match=name):
        ted.read(path)


def test_an_absurd_header_is_refused_before_allocating(tmp_path):
    (tmp_path / "a.mha").write_text(
        "NDims = 3\nDimSize = 90000 90000 90000\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    )
    with pytest.raises(ValueError, match="GiB"):
        ted.read(tmp_path / "a.mha")


def test_plain_stacks(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    (tmp_path / "slices").mkdir()
    for number, image in zip((8, 9, 10, 11, 12), VALUES, strict=True):
        tifffile.imwrite(tmp_path / "paged.tif", image, append=True)
        tifffile.imwrite(tmp_path / f"slices/s{number}.tif", image)
    for name in ("a.npy", "paged.tif", "slices"):
        assert np.array_equal(ted.read(tmp_path / name).data, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        "0\n22.5\n-45\n",
        "0, 22.5, -45",
        "0 22.5 -45",
        "\ufeffMy scan\r\n\r\nNr;Angle (°)\r\n1;0\r\n2;22,5\r\n;\r\n3;-45\r\n",
        "angle\n0\n22,5\n-45\n",
        '"view","ANGLE","time"\n1,"0",4.1\n2,"22,5",5.2\n3,"-45",6.3\n',
        "1\t0\n2\t22.5°\n3\t−45\n",
        f"theta_rad\n0\n{np.pi / 8}\n{-np.pi / 4}\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_angle_lists(tmp_path, text, encoding):
    (tmp_path / "angles.csv").write_bytes(text.removeprefix("\ufeff" * (encoding == "utf-16")).encode(encoding))
    assert ted.read_angles(tmp_path / "angles.csv") == pytest.approx([0, 22.5, -45])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5\n2,25\n3,75", "decimal comma"),
        ("4;5\n7;9", "2 columns"),
        ("0\n10\n2O\n30", "line 3"),
        ("none", "no line"),
        ("view,angle\n1,\n2,", "line 2"),
        ("view\n1\n2", "0 columns"),
        ("n,angle\n#REF!,0\n2,9", "line 2"),
    ],
)
def test_ambiguous_angle_lists(tmp_path, text, cause):
    (tmp_path / "angles.csv").write_text(text)
    with pytest.raises(ValueError, match=f"angles.csv.*{cause}"):
        ted.read_angles(tmp_path / "angles.csv")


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


@pytest.mark.parametrize("name", ["a.zarr", "a.tif"])
def test_an_earlier_result_survives_every_kind_of_unfinished_write(tmp_path, name):
    path = ted.write(ted.Volume(VALUES), tmp_path / name)
    with pytest.raises(FileExistsError, match="exists already"):
        ted.write(ted.Volume(0 * VALUES), path)

    steps = ted.write.steps(ted.Volume(0 * VALUES), path, overwrite=True)
    next(steps)
    steps.close()

    def full_disk(index, rows):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(OSError, match=f"cannot write .*{name}: No space"):
        ted.write(ted.Volume(Lazy(VALUES.shape, full_disk)), path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]

    killed = "import os, sys, numpy, napari_tomoed as t\n"
    killed += "s = t.write.steps(numpy.ones((20, 9, 9)), sys.argv[1], overwrite=True); next(s); next(s); os._exit(9)"
    assert subprocess.run([sys.executable, "-c", killed, path]).returncode == 9
    assert np.array_equal(ted.read(path).data, VALUES)


def test_a_folder_of_other_things_is_never_replaced(tmp_path):
    (tmp_path / "a.zarr").mkdir()
    with pytest.raises(ValueError, match="not a Zarr store"):
        ted.write(ted.Volume(VALUES), tmp_path / "a.zarr", overwrite=True)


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


def test_complex_values_are_refused_and_not_cut_to_their_real_part(tmp_path):
    waves = np.full((3, 4, 5), 1 + 2j, np.complex64)
    np.save(tmp_path / "waves.npy", waves)
    mrcfile.write(tmp_path / "waves.mrc", waves)
    tifffile.imwrite(tmp_path / "waves.tif", waves, photometric="minisblack")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="real numbers"):
            ted.read(path)
