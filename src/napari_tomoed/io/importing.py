"""Any stack of images as a scan."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import tifffile

from .. import checks, duck_layers
from ..data import Scan
from ..geometry import Geometry
from ..lazy import Lazy
from ..options import Option
from . import series, tiff
from .angle_lists import read_angles
from .raw import Images, Raw, as_scan


def import_scan(
    images: Any,
    geometry: Any,
    flats: Any = None,
    darks: Any = None,
    angles: Any = None,
    values: Annotated[
        Literal["auto", "counts", "line integrals"], Option("Image values", "auto judges by the air around the part")
    ] = "auto",
    align: Annotated[
        bool, Option("Find the axis", "Check the axis and the direction of rotation against the images")
    ] = True,
) -> Scan:
    """A scan from images, flats and darks, each an array, a layer, a file or a folder of numbered images.

    Flats and darks in the images' folder are found by their names. `geometry` may be a scanner's file,
    and `angles`, a list or a file of degrees, replaces its angles.
    """
    if isinstance(geometry, str | PathLike):
        from .reading import read_geometry

        geometry = read_geometry(geometry)
    checks.instance("geometry", geometry, Geometry)
    if angles is not None:
        degrees = read_angles(angles) if isinstance(angles, str | PathLike) else angles
        geometry = type(geometry)(**geometry.arguments() | {"angles": degrees})
    folder = isinstance(images, str | PathLike) and Path(images).is_dir()
    found = images_in_folder(Path(images)) if folder else Images(open_stack("images", images))
    flat = found.flat if flats is None else open_stack("flats", flats)
    dark = found.dark if darks is None else open_stack("darks", darks)
    kinds = {"auto": True if flat else None, "counts": True, "line integrals": False}
    counts = kinds[checks.choice("values", values, kinds)]
    return as_scan(Raw(geometry, lambda: Images(found.stack, flat, dark, counts), ("imported from images",)), align)


def images_in_folder(folder: Path) -> Images:
    """The folder's numbered projections, and the flats and darks that are named as such."""
    files = series.images_in(folder)
    flats, darks = ([file for file in files if kind.search(file.stem.lower())] for kind in (series.FLAT, series.DARK))
    if len(flats) + len(darks) == len(files):  # the word is part of the sample's name
        flats, darks = [], []
    if not (views := series.numbered([file for file in files if file not in {*flats, *darks}])):
        raise ValueError(f"there are no numbered images in {folder}")
    return Images(
        series.stacked(views), series.stacked_if_any(flats), series.stacked_if_any(darks), True if flats else None
    )


def open_stack(name: str, source: Any) -> Lazy:
    if not isinstance(source, str | PathLike):
        stack = source.data if duck_layers.is_layer(source) else source
        stack = stack if hasattr(stack, "shape") else np.asarray(stack)
        if len(stack.shape) not in (2, 3):
            raise ValueError(f"{name} must have shape (view, row, column), got shape {stack.shape}")
        return Lazy.over(stack if len(stack.shape) == 3 else np.asarray(stack)[None])
    if not (path := Path(source)).exists():
        raise ValueError(f"cannot read {name}: there is no {path}")
    if path.is_dir():
        if not (files := series.images_in(path)):
            raise ValueError(f"there are no images in {path}")
        return images_in_folder(path).stack if name == "images" else series.stacked(files)
    if path.suffix.lower() == ".npy":
        return open_stack(name, np.load(path, mmap_mode="r"))
    if path.suffix.lower() in (".tif", ".tiff"):
        with tifffile.TiffFile(path) as file:
            if len(file.pages) > 1 or (file.is_imagej and file.series[0].ndim == 3):
                return Lazy.over(tiff.stack_of(file))
    return series.stacked([path])
