"""RTK's geometry XML, with an ITK image of projections beside it. Its (x, y, z) is our (x, z, −y)."""

import re
from pathlib import Path

import numpy as np

from ...data.lazy import EAGER_IF_PACKED, Lazy
from ...geometry.trajectory import from_vectors
from ..raw import UNSTATED, Images, Raw
from ..text import read_text
from ..volumes.itk import read_header

_IMAGES = r".*\.(mha|mhd|nrrd|nii|nii\.gz)"


def recognises(path: Path) -> bool:
    """Whether the XML is RTK's."""
    return "<RTKThreeDCircularGeometry" in read_text(path)[:1000]


def read(path: Path) -> Raw:
    """The rays of each view. The detector's shape and pitch come from the image file, if there is one."""
    from xml.etree import ElementTree

    import SimpleITK as sitk
    from scipy.spatial.transform import Rotation

    root = ElementTree.fromstring(read_text(path).strip())
    views = root.findall("Projection")
    if not views:
        raise ValueError("it lists no Projection")

    def each(name: str) -> np.ndarray:
        return np.array([float(view.findtext(name) or root.findtext(name) or 0) for view in views])

    if each("RadiusCylindricalDetector").any():
        raise ValueError("cylindrical detectors are not supported")
    stacks = [file for file in sorted(path.parent.iterdir()) if re.fullmatch(_IMAGES, file.name.lower())]
    headers = [header for header in map(read_header, stacks) if header.GetSize()[2:] == (len(views),)]
    headers = [header for header in headers if "proj" in Path(header.GetFileName()).name.lower()] or headers
    (columns, rows), (width, height), middle = UNSTATED, (1.0, 1.0), np.zeros(2)
    if len(headers) == 1:
        (columns, rows), (width, height) = headers[0].GetSize()[:2], headers[0].GetSpacing()[:2]
        middle = np.array(headers[0].GetOrigin()[:2]) + ((columns - 1) / 2 * width, (rows - 1) / 2 * height)

    angles = np.c_[each("GantryAngle"), each("OutOfPlaneAngle"), each("InPlaneAngle")]
    turn, near = Rotation.from_euler("YXZ", angles, degrees=True), each("SourceToIsocenterDistance")
    source = np.c_[each("SourceOffsetX"), each("SourceOffsetY"), near]
    centre = np.c_[
        each("ProjectionOffsetX") + middle[0],
        each("ProjectionOffsetY") + middle[1],
        near - each("SourceToDetectorDistance"),
    ]
    theirs = (turn.apply(vector) for vector in (source, centre, (0, -height, 0), (width, 0, 0)))
    source, centre, row, column = (vector[:, [1, 2, 0]] * (1, -1, 1) for vector in theirs)
    geometry = from_vectors(source, centre, row, column, (rows, columns))
    geometry = geometry.changed(angles=geometry.angles + 360 * np.round((angles[0, 0] - geometry.angles[0]) / 360))

    def images() -> Images:
        if len(headers) != 1:
            raise ValueError(
                f"one .mha, .nrrd or .nii file of {len(views)} projections should lie beside it, and {len(headers)} do"
            )
        name = headers[0].GetFileName()

        def read_view(index: int, part: slice) -> np.ndarray:
            reader = read_header(Path(name))
            reader.SetExtractIndex((0, part.start, index))
            reader.SetExtractSize((columns, part.stop - part.start, 1))
            return sitk.GetArrayFromImage(reader.Execute())[0]

        stack = Lazy((len(views), rows, columns), read_view)
        if stack.size <= EAGER_IF_PACKED:
            stack = Lazy.over(sitk.GetArrayFromImage(headers[0].Execute()))
        return Images(stack.upside_down(), counts="float" not in sitk.GetPixelIDValueAsString(headers[0].GetPixelID()))

    return Raw(geometry, images)
