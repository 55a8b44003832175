"""Scans in HDF5, whose suffixes do not tell DXchange from NXtomo and other NeXus files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..raw import Raw
from ..several import Content, Several
from . import datasets, dxchange, nexus, nxtomo
from .rehearsal import rehearse

if TYPE_CHECKING:
    from h5py import File

type Reading = Callable[["File"], Content]


def recognises(path: Path) -> bool:
    """Whether the file has any of the layouts."""
    rehearse("h5py", _readings, path)
    return bool(_readings(path))


def read(path: Path) -> Several:
    """NeXus entries come before exchange groups."""
    if not recognises(path):
        layouts = "it has neither /exchange/data (DXchange), an NXtomo entry, nor NeXus images with an image_key"
        with datasets.opened(path) as file:
            raise ValueError("; ".join([layouts, *_lost_entries(file)]))
    return Several("entries", {name: partial(_picked, reading, path) for name, reading in _readings(path).items()})


def _readings(path: Path) -> dict[str, Reading]:
    with datasets.opened(path) as file:
        entries = {name: partial(nxtomo.read, layout=layout) for name, layout in nexus.layouts(file).items()}
        return {**entries, **{name: partial(dxchange.read, name=name) for name in dxchange.groups(file)}}


def _picked(reading: Reading, path: Path) -> Content:
    rehearse("h5py", partial(_glance, reading), path)
    return _content(reading, path)


def _content(reading: Reading, path: Path) -> Content:
    with datasets.opened(path) as file:
        return reading(file).noted(*_lost_entries(file))


def _glance(reading: Reading, path: Path) -> None:
    """Reads all but the bulk of the images."""
    content = _content(reading, path)
    if isinstance(content, Raw):
        content.images().stack.read(0, slice(0, 1))


def _lost_entries(file: "File") -> list[str]:
    return [f"{name!r} links to {target}, which is missing" for name, target in datasets.dangling(file).items()]
