"""Any stack of images as a scan."""

from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import tifffile

from ..data import Scan
from ..data import layers as duck_layers
from ..data.lazy import Lazy
from ..geometry import Geometry
from ..parameters import checks
from ..parameters.options import Option
from . import series, tiff
from .angle_lists import read_angles
from .raw import Field, Images, Raw, scan_from

Values = Annotated[
    Literal["auto", "counts", "line integrals"],
    Option("Image values", "auto judges by their range and the air around the part; transmission is counts"),
]


def import_scan(
    images: Any,
    geometry: Any,
    flats: Any = None,
    darks: Any = None,
    angles: Any = None,
    values: Values = "auto",
    align: Annotated[
        bool, Option("Find the axis", "Check the axis and the direction of rotation against the images")
    ] = True,
) -> Scan:
    """A scan from images, flats and darks, each an array, a layer, a file or a folder of numbered images.

    Flats and darks in the images' folder are found by their names, and either may be one number for all pixels.
    `geometry` may be a scanner's file, and `angles`, a list or a file of degrees, replaces its angles.
    """
    if isinstance(geometry, str | PathLike):
        from .reading import read_geometry

        geometry = read_geometry(geometry)
    checks.instance("geometry", geometry, Geometry)
    if angles is not None:
        degrees = read_angles(angles) if isinstance(angles, str | PathLike) else angles
        geometry = replace(geometry, angles=degrees)
    stated = told(open_images(images), values, flats, darks)
    return scan_from(Raw(geometry, lambda: stated, ("imported from images",)), align)


def told(images: Images, values: str, flats: Any, darks: Any = None) -> Images:
    """`images`, with what the user says in place of what their files say."""
    if flats is not None:
        in_folder = series.images_in(Path(flats)) if _is_folder(flats) else []
        times = series.flat_times(in_folder, len(images.stack))
        images = replace(images, flat=_open_field("flats", flats), flat_times=times, counts=True)
    if darks is not None:
        images = replace(images, dark=_open_field("darks", darks), counts=True)
    kinds = {"auto": images.counts, "counts": True, "line integrals": False}
    return replace(images, counts=kinds[checks.choice("values", values, kinds)])


def open_images(source: Any) -> Images:
    from .reading import scanner_images

    if _is_folder(source):
        return images_in_folder(Path(source))
    held = scanner_images(Path(source)) if isinstance(source, str | PathLike) else None
    return held or Images(open_stack("images", source), counts=None)


def _open_field(name: str, source: Any) -> Field:
    if isinstance(source, Real) or getattr(source, "shape", None) == ():
        return checks.number(name, source, positive=name == "flats")
    return open_stack(name, source)


def _is_folder(source: Any) -> bool:
    return isinstance(source, str | PathLike) and Path(source).is_dir()


def images_in_folder(folder: Path) -> Images:
    """The folder's numbered projections, and the flats and darks that are named as such."""
    files = series.images_in(folder)
    flats, darks = ([file for file in files if kind.search(file.stem.lower())] for kind in (series.FLAT, series.DARK))
    if len(flats) + len(darks) == len(files):  # the word is part of the sample's name
        flats, darks = [], []
    if not (views := series.numbered([file for file in files if file not in {*flats, *darks}])):
        raise ValueError(f"there are no numbered images in {folder}")
    flat, dark = series.stacked_if_any(flats), series.stacked_if_any(darks)
    return Images(
        series.stacked(views), flat, dark, True if flats else None, series.flat_times(flats, len(views), views)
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
