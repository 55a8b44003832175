"""Any stack of images as a scan."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from ..data import Scan
from ..geometry import Geometry
from ..parameters import checks
from ..parameters.options import Option
from .angle_lists import read_angles
from .images import Place, Source, Values, as_folder, images_in_folder, open_stack, told
from .raw import Images, Raw, scan_from
from .reading import read_geometry, scanner_images
from .several import Item


def import_scan(
    images: Source,
    geometry: Geometry | Place,
    flats: Source | None = None,
    darks: Source | None = None,
    angles: ArrayLike | Place | None = None,
    values: Values = "auto",
    align: Annotated[
        bool, Option("Find the axis", "Check the axis and the direction of rotation against the images")
    ] = True,
    *,
    item: Item = None,
) -> Scan:
    """A scan from images, flats and darks, each an array, a layer, a file or a folder of numbered images.

    Flats and darks in the images' folder are found by their names, and either may be one number for all pixels.
    `geometry` may be a scanner's file, and `angles`, a list or a file of degrees, replaces its angles.
    """
    if isinstance(geometry, str | PathLike):
        geometry = read_geometry(geometry, item=item if str(geometry) == str(images) else None)
    checks.instance("geometry", geometry, Geometry)
    if angles is not None:
        degrees = read_angles(angles) if isinstance(angles, str | PathLike) else np.asarray(angles)
        geometry = replace(geometry, angles=degrees)
    stated = told(open_images(images, item), values, flats, darks)
    return scan_from(Raw(geometry, lambda: stated, ("imported from images",)), align)


def open_images(source: Source, item: Item = None) -> Images:
    """The projections in `source`, with the flats and darks that a folder or a scanner's file has."""
    held = scanner_images(Path(source), item) if isinstance(source, str | PathLike) else None
    if held:
        return held
    if item is not None:
        raise ValueError("item chooses among the entries of a scanner's file, and these images are not in one")
    folder = as_folder(source)
    return images_in_folder(folder) if folder else Images(open_stack("images", source), counts=None)
