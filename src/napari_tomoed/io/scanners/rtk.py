"""RTK's geometry XML, with an ITK image of projections beside it. Its (x, y, z) is our (x, z, −y)."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from ...data.lazy import EAGER_IF_PACKED, Lazy
from ...geometry import ConeBeam, Geometry, ParallelBeam
from ...geometry.grid import Floats
from ...geometry.trajectory import Trajectory, from_vectors
from ..raw import UNSTATED, Images, Raw
from ..several import Several
from ..text import read_text
from ..volumes.itk import read_header

if TYPE_CHECKING:
    from SimpleITK import ImageFileReader

_IMAGES = r"[^.].*\.(mha|mhd|nrrd|nhdr|nii|nii\.gz)"  # not hidden, as the `._` files of macOS are
_STAND_IN = 1000.0  # mm from the axis to the source and the detector, for a parallel beam


@dataclass(frozen=True)
class _Panel:
    """Where the pixels lie on the detector, as RTK's (u, v) in mm, and how the stored images become upright."""

    shape: tuple[int, int] = UNSTATED
    middle: tuple[float, float] = (0, 0)
    down: tuple[float, float] = (0, -1)
    across: tuple[float, float] = (1, 0)
    transposed: bool = False
    steps: tuple[int, int] = (1, 1)  # through the rows and the columns, after transposing


def recognises(path: Path) -> bool:
    """Whether the XML is RTK's."""
    return "<RTKThreeDCircularGeometry" in read_text(path)[:1000]


def read(path: Path) -> Raw | Several:
    """The rays of each view. The detector's shape and pitch come from the image file, if there is one."""
    root = ElementTree.fromstring(read_text(path).strip())
    views = len(root.findall("Projection"))
    if not views:
        raise ValueError("it lists no Projection")
    files = [file for file in sorted(path.parent.iterdir()) if re.fullmatch(_IMAGES, file.name.lower())]
    stacks = [file for file in files if read_header(file).GetSize()[2:] == (views,)]
    stacks = [file for file in stacks if "proj" in file.name.lower()] or stacks
    if stacks:
        return Several("projection files", {file.name: partial(_scan, root, file) for file in stacks})

    def missing() -> Images:
        raise ValueError(f"a .mha, .nrrd or .nii file of {views} projections should lie beside it, and none does")

    return Raw(_geometry(root, _Panel()), missing)


def _scan(root: ElementTree.Element, file: Path) -> Raw:
    panel = _panel_of(read_header(file))
    return Raw(_geometry(root, panel), partial(_images, file, panel))


def _panel_of(header: "ImageFileReader") -> _Panel:
    """By the image's origin, spacing and direction matrix."""
    size = np.array(header.GetSize()[:2])
    axes = (np.reshape(header.GetDirection(), (3, 3))[:2, :2] * header.GetSpacing()[:2]).T
    middle = header.GetOrigin()[:2] + (size - 1) / 2 @ axes
    transposed = abs(axes[0, 1]) > abs(axes[0, 0])
    order = [0, 1] if transposed else [1, 0]
    down, across = axes[order]
    steps = (-1 if down[1] > 0 else 1, -1 if across[0] < 0 else 1)
    rows, columns = size[order].tolist()
    return _Panel((rows, columns), middle, steps[0] * down, steps[1] * across, transposed, steps)


def _geometry(root: ElementTree.Element, panel: _Panel) -> Geometry:
    from scipy.spatial.transform import Rotation

    def each(name: str) -> Floats:
        """For every view. A value that all share is written once, and a zero not at all."""
        shared = root.findtext(name) or 0
        return np.array([float(view.findtext(name) or shared) for view in root.findall("Projection")])

    if each("RadiusCylindricalDetector").any():
        raise ValueError("cylindrical detectors are not supported")
    near, far = each("SourceToIsocenterDistance"), each("SourceToDetectorDistance")
    source = np.c_[each("SourceOffsetX"), each("SourceOffsetY"), near]
    centre = np.c_[each("ProjectionOffsetX"), each("ProjectionOffsetY"), near - far] + (*panel.middle, 0)
    parallel = not far.any()
    if parallel:
        source[:], centre[:, 2] = (0, 0, _STAND_IN), -_STAND_IN
    elif not far.all():
        raise ValueError("some of its views have a SourceToDetectorDistance, and others have none")

    angles = np.c_[each("GantryAngle"), each("OutOfPlaneAngle"), each("InPlaneAngle")]
    turn = Rotation.from_euler("YXZ", angles, degrees=True)
    theirs = (turn.apply(vector) for vector in (source, centre, (*panel.down, 0), (*panel.across, 0)))
    source, centre, row, column = (vector[:, [1, 2, 0]] * (1, -1, 1) for vector in theirs)
    cone = from_vectors(source, centre, row, column, panel.shape)
    cone = cone.turned(360 * round((angles[0, 0] - cone.angles[0]) / 360))
    return _parallel(cone) if parallel else cone


def _parallel(cone: ConeBeam) -> Geometry:
    """With every ray along the central ray of `cone`."""
    if isinstance(cone, Trajectory):
        raise ValueError(
            "it has no SourceToDetectorDistance, which means a parallel beam, and that is supported only with no "
            "OutOfPlaneAngle and with one offset and InPlaneAngle for all views"
        )
    kept = ("detector_shape", "pixel_size", "angles", "detector_offset", "detector_roll")
    return ParallelBeam.in_degrees(**{name: getattr(cone, name) for name in kept})


def _images(file: Path, panel: _Panel) -> Images:
    import SimpleITK as sitk

    header = read_header(file)
    width, height, views = header.GetSize()

    def read_view(index: int, rows: slice) -> np.ndarray:
        first, count = rows.start, rows.stop - rows.start
        reader = read_header(file)
        reader.SetExtractIndex((first, 0, index) if panel.transposed else (0, first, index))
        reader.SetExtractSize((count, height, 1) if panel.transposed else (width, count, 1))
        return values_of(reader)[0]

    def values_of(reader: "ImageFileReader") -> np.ndarray:
        values = sitk.GetArrayFromImage(reader.Execute())
        return values.swapaxes(1, 2) if panel.transposed else values

    stack = Lazy((views, *panel.shape), read_view)
    if stack.size <= EAGER_IF_PACKED:
        stack = Lazy.over(values_of(header))
    upright = stack.cropped(*(slice(None, None, step) for step in panel.steps))
    return Images(upright, counts="float" not in sitk.GetPixelIDValueAsString(header.GetPixelID()), files=[file])
