"""A part lies as its file says, in the same way for every format: x to the left, y to the back, z to the head."""

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import write_series
from scipy import ndimage
from scipy.spatial.transform import Rotation

import napari_tomoed as ted

SHAPE = (10, 14, 18)
MARK = np.zeros(SHAPE, np.uint16)
MARK[1:4, 8:13, 2:5] = 1000
MARK_AT, MIDDLE = (3, 10, 2), (8.5, 6.5, 4.5)  # indices (column, row, slice)
RAS = np.diag([-1, -1, 1])
TILT = np.deg2rad(25)
EXACT = {  # columns lead to the next column, row and slice
    "axial": np.eye(3),
    "mirrored": np.diag([-1, 1, 1]),
    "feet first": np.diag([-1, 1, -1]),
    "coronal": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "sagittal": np.array([[0, 0, 1], [1, 0, 0], [0, -1, 0]]),
}
OBLIQUE = {
    "turned": Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix(),
    "tilted gantry": np.array([[1, 0, 0], [0, np.cos(TILT), 0], [0, -np.sin(TILT), 1]]),
}


def by_nibabel(folder, steps):
    nibabel.save(nibabel.Nifti1Image(MARK.T, nibabel.affines.from_matvec(RAS @ steps, (5, 6, 7))), folder / "a.nii.gz")
    return folder / "a.nii.gz"


def by_pynrrd(folder, steps):
    nrrd.write(str(folder / "a.nrrd"), MARK.T, {"space": "right-anterior-superior", "space directions": steps.T @ RAS})
    return folder / "a.nrrd"


def by_itk(folder, steps):
    image, sides = sitk.GetImageFromArray(MARK), np.linalg.norm(steps, axis=0)
    image.SetSpacing(sides)
    image.SetDirection((steps / sides).ravel())
    sitk.WriteImage(image, folder / "a.mha")
    return folder / "a.mha"


def by_pydicom(folder, steps):
    sides = np.linalg.norm(steps, axis=0)
    write_series(
        folder,
        MARK,
        lambda index: {"ImagePositionPatient": (steps[:, 2] * index).round(4).tolist()},
        ImageOrientationPatient=(steps / sides).T[:2].round(6).ravel().tolist(),
        PixelSpacing=sides[1::-1].round(6).tolist(),
        RescaleIntercept=-1000,
    )
    return folder


def centroid(volume):
    """As (x, y, z)."""
    return (volume.grid.origin + np.multiply(ndimage.center_of_mass(volume.data), volume.grid.voxel_size))[::-1]


def mass(volume):
    return volume.data.sum(dtype=float) * np.prod(volume.grid.voxel_size)


@pytest.mark.parametrize("write", [by_nibabel, by_pynrrd, by_itk, by_pydicom])
@pytest.mark.parametrize("name", EXACT | OBLIQUE)
def test_a_mark_lies_where_the_file_puts_it(tmp_path, write, name):
    steps = (EXACT | OBLIQUE)[name] * (0.5, 0.8, 1.5)
    volume, level = ted.read(write(tmp_path, steps)), 0.0193 if write is by_pydicom else 1000
    assert centroid(volume) == pytest.approx(steps @ np.subtract(MARK_AT, MIDDLE), abs=1e-4 if name in EXACT else 0.03)
    assert mass(volume) == pytest.approx(45 * level * abs(np.linalg.det(steps)), rel=0.01)
    assert volume.grid.offset == (0, 0, 0)
    assert any("resampled" in note for note in volume.notes) == (name in OBLIQUE)
    assert (len(np.unique(volume.data)) == 2) == (name in EXACT)


@pytest.mark.parametrize("write", [by_nibabel, by_pynrrd, by_itk, by_pydicom])
def test_simpleitk_sees_the_same_space(tmp_path, write):
    path = write(tmp_path, EXACT["sagittal"] * (0.5, 0.8, 1.5))
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path)
    theirs, ours = sitk.DICOMOrient(theirs, "LPS"), ted.read(path)
    assert np.array_equal(ours.data > 0, sitk.GetArrayFromImage(theirs) > sitk.GetArrayFromImage(theirs).min())
    assert ours.grid.voxel_size[::-1] == pytest.approx(theirs.GetSpacing())


def test_a_real_head_that_is_pitched_about_x(data):
    path = data / "nifti/ct-pitch/CT_pitch.nii.gz"
    theirs, ours = sitk.ReadImage(path), ted.read(path)
    values = sitk.GetArrayFromImage(theirs)
    assert (values.shape, values.min(), values.max()) == ((58, 248, 175), 0, 255)
    assert theirs.GetSpacing() == pytest.approx((0.8125, 0.8125, 2.39705), rel=1e-5)
    middle = theirs.TransformContinuousIndexToPhysicalPoint((np.array(theirs.GetSize()) - 1) / 2)
    expected = sitk.Resample(
        theirs,
        ours.data.shape[::-1],
        outputOrigin=ours.grid.origin[::-1] + middle,
        outputSpacing=ours.grid.voxel_size[::-1],
        outputDirection=np.eye(3).ravel(),
        outputPixelType=sitk.sitkFloat32,
    )
    differs = np.abs(ours.data - sitk.GetArrayFromImage(expected)) > 0.05
    assert differs.mean() < 0.01  # ITK does not fade into air at the faces
    assert mass(ours) == pytest.approx(values.sum() * np.prod(theirs.GetSpacing()), rel=1e-3)
    assert np.prod(ours.grid.voxel_size) <= np.prod(theirs.GetSpacing())
