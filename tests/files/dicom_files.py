"""DICOM series as pydicom writes them."""

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset


def image(stored, **attributes):
    """A CT image of these stored values, with an intercept of −1024. An attribute of None is left out."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.set_pixel_data(stored, "MONOCHROME2", 8 * stored.itemsize)
    usual = {
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "SeriesInstanceUID": f"1.2.3.{attributes.get('SeriesNumber', 1)}",
        "SeriesNumber": 1,
        "PixelSpacing": [0.5, 0.25],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
    }
    dataset.update({keyword: value for keyword, value in (usual | attributes).items() if value is not None})
    return dataset


def write_series(folder, stored, each=lambda index: {}, prefix="I", change=lambda dataset: None, **attributes):
    """Slices 2 mm apart, in files with no suffix whose names run against the positions."""
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"{prefix}{len(stored) - index}" for index in range(len(stored))]
    for index, file in enumerate(files):
        usual = {"InstanceNumber": index + 1, "ImagePositionPatient": [-9, 4, 2 * index]}
        dataset = image(np.ascontiguousarray(stored[index]), **usual | attributes | each(index))
        change(dataset)
        dataset.save_as(file, enforce_file_format=True)
    return files
