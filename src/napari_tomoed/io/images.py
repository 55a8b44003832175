"""Plain images, flats and darks, from arrays, layers, files and folders."""

from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..data import Layer, layers
from ..data.lazy import Lazy, Sliceable
from ..parameters import checks
from ..parameters.options import Option
from . import series
from .raw import Field, Images
from .roles import fields_in, flat_times, roles_in
from .volumes import tiff

Place = str | PathLike[str]
type Source = Place | Layer | ArrayLike
Values = Annotated[
    Literal["auto", "counts", "line integrals"],
    Option("Image values", "auto judges by their range and the air around the part; transmission is counts"),
]


def told(images: Images, values: str, flats: Source | None, darks: Source | None = None) -> Images:
    """`images`, with what the user says in place of what their files say."""
    if flats is not None:
        folder = as_folder(flats)
        times = flat_times(fields_in(folder, "flats") if folder else [], len(images.stack))
        images = replace(images, flat=_open_field("flats", flats), flat_times=times, counts=True)
    if darks is not None:
        images = replace(images, dark=_open_field("darks", darks), counts=True)
    kinds = {"auto": images.counts, "counts": True, "line integrals": False}
    return replace(images, counts=kinds[checks.choice("values", values, kinds)])


def as_folder(source: Source) -> Path | None:
    """The folder that `source` names; None if it is anything else."""
    return Path(source) if isinstance(source, str | PathLike) and Path(source).is_dir() else None


def images_in_folder(folder: Path) -> Images:
    """The folder's numbered projections, and the flats and darks that are named as such."""
    roles = roles_in(folder)
    stack, flat, dark = series.stacked(roles.views), *map(series.stacked_if_any, (roles.flats, roles.darks))
    times = flat_times(roles.flats, len(stack), roles.views)
    files = roles.views + roles.flats + roles.darks
    return Images(stack, flat, dark, True if roles.flats else None, times, files, roles.notes)


def open_stack(name: str, source: Source) -> Lazy:
    """All the images of `source`, which errors call `name`. One image is a stack of one."""
    if isinstance(source, str | PathLike):
        return _stack_at(name, Path(source))
    return _stack_over(name, _values_of(source))


def _values_of(source: Source) -> object:
    return source.data if layers.is_layer(source) else source


def _open_field(name: str, source: Source) -> Field:
    if isinstance(source, Real) or (isinstance(source, Sliceable) and source.shape == ()):
        return checks.number(name, source, positive=name == "flats")
    return open_stack(name, source)


def _stack_over(name: str, values: object) -> Lazy:
    stack = values if isinstance(values, Sliceable) else np.asarray(values)
    if len(stack.shape) not in (2, 3):
        raise ValueError(f"{name} must have shape (view, row, column), got shape {stack.shape}")
    return Lazy.over(stack if len(stack.shape) == 3 else np.asarray(stack)[None])


def _stack_at(name: str, path: Path) -> Lazy:
    if not path.exists():
        raise ValueError(f"cannot read {name}: there is no {path}")
    if path.is_dir():
        files = fields_in(path, name)
        if not files:
            raise ValueError(f"there are no images in {path}")
        return series.stacked(files)
    if path.suffix.lower() == ".npy":
        return _stack_over(name, np.load(path, mmap_mode="r"))
    pages = tiff.pages_of(path) if path.suffix.lower() in series.TIFF else None
    return series.stacked([path]) if pages is None else pages
