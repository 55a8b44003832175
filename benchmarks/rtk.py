"""RTK set up on our geometry. Its rotation axis is y, so its (x, y, z) is our (x, z, −y)."""

import itk
import numpy as np
from itk import RTK

IMAGE = itk.Image[itk.F, 3]


def orbit(geometry):
    result = RTK.ThreeDCircularProjectionGeometry.New()
    for angle in geometry.angles:
        result.AddProjection(
            geometry.source_origin, geometry.source_detector, float(angle), 0, 0, 0, geometry.detector_roll
        )
    return result


def _image(array, spacing):
    image = itk.image_from_array(np.ascontiguousarray(array, np.float32))
    image.SetSpacing(spacing)
    image.SetOrigin([-(count - 1) / 2 * step for count, step in zip(array.shape[::-1], spacing, strict=True)])
    return image


def volume(array, grid):
    return _image(array.transpose(1, 0, 2)[::-1], [grid.voxel_size[axis] for axis in (2, 0, 1)])


def projections(array, geometry):
    return _image(array[:, ::-1], [*geometry.pixel_size[::-1], 1.0])


def our_volume(image):
    return itk.array_from_image(image)[::-1].transpose(1, 0, 2)


def our_projections(image):
    return itk.array_from_image(image)[:, ::-1]


def run(kind, first, second, geometry, **settings):
    step = kind.New(**settings)
    step.SetInput(0, first)
    step.SetInput(1, second)
    step.SetGeometry(orbit(geometry))
    if hasattr(step, "InPlaceOff"):
        step.InPlaceOff()
    step.Update()
    return step.GetOutput()


FORWARD = RTK.JosephForwardProjectionImageFilter[IMAGE, IMAGE]
BACK = RTK.JosephBackProjectionImageFilter[IMAGE, IMAGE]
FDK = RTK.FDKConeBeamReconstructionFilter[IMAGE]
TV = RTK.ADMMTotalVariationConeBeamReconstructionFilter[IMAGE]
