"""NIfTI, NRRD, MetaImage and DICOM series, through SimpleITK. Values stay as stored: DICOM's are Hounsfield units."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...data import Volume
from ...parameters import checks

if TYPE_CHECKING:
    from SimpleITK import ImageFileReader


def is_dicom(path: Path) -> bool:
    """By its content, since DICOM files often have no suffix."""
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def recognises(path: Path) -> bool:
    """Whether the file is DICOM, or else has three dimensions."""
    return is_dicom(path) or read_header(path).GetDimension() == 3


def read(path: Path) -> Volume:
    """The volume. One DICOM slice stands for its whole series."""
    import SimpleITK as sitk

    header = read_header(path)
    checks.require_memory(8 * math.prod(header.GetSize()), f"a volume of {header.GetSize()[::-1]}")
    image = sitk.ReadImage(_series(path, header)) if is_dicom(path) and header.GetSize()[2] == 1 else header.Execute()
    if (
        path.suffix.lower() == ".nii"
        and path.stat().st_size < image.GetNumberOfPixels() * image.GetSizeOfPixelComponent()
    ):
        raise ValueError("it is cut short")  # ITK would fill in zeros
    data = sitk.GetArrayFromImage(image)
    if data.ndim != 3 or image.GetDimension() != 3:
        raise ValueError(f"it should hold one grey volume, and has shape {data.shape}")
    mirrored = np.linalg.det(np.reshape(image.GetDirection(), (3, 3))) < 0
    volume = Volume(data[..., ::-1] if mirrored else data, image.GetSpacing()[::-1])
    return volume.noted("its axes are left-handed, so x was reversed") if mirrored else volume


def _series(path: Path, header: "ImageFileReader") -> list[str]:
    """All slices of the series that `path` belongs to, in order of position."""
    import SimpleITK as sitk

    series = header.GetMetaData("0020|000e").strip(" \0") if header.HasMetaDataKey("0020|000e") else ""
    files = list(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path.parent), series)) or [str(path)]
    checks.require_memory(8 * len(files) * math.prod(header.GetSize()), f"a series of {len(files)} slices")
    steps = np.linalg.norm(np.diff([read_header(Path(file)).GetOrigin() for file in files], axis=0), axis=1)
    if len(steps) and steps.max() > 1.1 * steps.min():
        after = Path(files[steps.argmax()]).name
        raise ValueError(
            f"its slices are unevenly spaced, from {steps.min():g} to {steps.max():g} mm: is one missing after {after}?"
        )
    return files


def read_header(path: Path) -> "ImageFileReader":
    """A reader that knows the file's size and spacing, and has not yet read its values."""
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    kinds = {".nii": "Nifti", ".gz": "Nifti", ".nrrd": "Nrrd", ".nhdr": "Nrrd", ".mha": "Meta", ".mhd": "Meta"}
    reader.SetImageIO(f"{kinds.get(path.suffix.lower(), 'GDCM')}ImageIO")
    reader.ReadImageInformation()
    return reader
