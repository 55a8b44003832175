"""Waygate and GE phoenix: a `.pca` file beside flat-corrected images."""

from pathlib import Path

import numpy as np

from ...geometry import ConeBeam
from .. import series
from ..raw import Images, Raw
from ..text import Settings


def recognises(path: Path) -> bool:
    """Nothing else has this suffix."""
    return True


def read(path: Path) -> Raw:
    """The stated cone beam, with the images that are named after the file."""
    settings = Settings(path)
    near, far = settings.number("Geometry/FOD"), settings.number("Geometry/FDD")
    voxel, views = settings.number("Geometry/VoxelSizeX"), settings.count("CT/NumberImages")
    geometry = ConeBeam(
        source_origin=near,
        source_detector=far,
        detector_shape=(settings.count("Image/DimY"), settings.count("Image/DimX")),
        pixel_size=voxel * far / (near or 1),  # right whatever the binning
        angles=np.arange(views) * settings.number("CT/RotationSector") / views,
        axis_offset=settings.number("Geometry/CalibValue", default=0) * voxel,
    )

    def images() -> Images:
        files = series.projections_near(path, path.stem, views)
        air = settings.number("Image/FreeRay", default=0) if series.bits(files[0]) == 16 else 0
        return Images(series.stacked(files), air or None, files=files)

    return Raw(geometry, images)
