"""NXtomo: one sequence of frames in HDF5, each with a key that says whether it is a view, a flat or a dark."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...geometry import ParallelBeam
from ..raw import UNSTATED, Images, Raw
from . import datasets

if TYPE_CHECKING:
    from h5py import Dataset, Group

_VIEW, _FLAT, _DARK = 0, 1, 2  # image keys


def entry_in(group: "Group", depth: int = 2) -> "Group | None":
    """The first group defined as NXtomo, at most `depth` levels down."""
    import h5py

    definition = group.get("definition")
    if isinstance(definition, h5py.Dataset) and "nxtomo" in datasets.text(definition[()]):
        return group
    for name in group if depth else ():
        child = group.get(name)
        found = entry_in(child, depth - 1) if isinstance(child, h5py.Group) else None
        if found is not None:
            return found
    return None


def read(path: Path, entry: "Group") -> Raw:
    """The scan in an entry of the open file at `path`."""
    detector, angles = entry["instrument/detector"], datasets.degrees(entry["sample/rotation_angle"])
    keys = detector.get("image_key_control", detector["image_key"])[()].astype(int)
    if len(keys) != len(angles):
        raise ValueError(f"it has {len(keys)} image keys and {len(angles)} angles")
    stack = datasets.stack(detector.get("data"))
    absent = [_linked_file(detector)] if stack is None else _absent_sources(detector["data"], path.parent)
    upside_down, mirrored = (bool(np.any(detector.get(f"{axis}_flipped", False))) for axis in "yx")
    height, width = (datasets.length(detector.get(f"{axis}_pixel_size"), "m") for axis in "yx")
    geometry = ParallelBeam(
        detector_shape=stack.shape[1:] if stack else UNSTATED,
        pixel_size=(height or width, width) if width else 1,
        angles=angles[keys == _VIEW],
    )

    def images() -> Images:
        if stack is None or absent:
            raise ValueError(f"the link to its images is dangling: {absent[0]} is missing")
        if len(stack) != len(keys):
            raise ValueError(f"it has {len(stack)} images and {len(keys)} image keys")
        frames = stack.upside_down() if upside_down else stack
        frames = frames.cropped(slice(None), slice(None, None, -1)) if mirrored else frames
        flat, dark = (frames.picked(keys == key) if key in keys else None for key in (_FLAT, _DARK))
        times = datasets.flat_times(keys == _FLAT, keys == _VIEW)
        return Images(frames.picked(keys == _VIEW), flat, dark, True if flat else None, times)

    return Raw(geometry, images, () if width else (datasets.NO_PITCH,))


def _linked_file(detector: "Group") -> str:
    """Where the images should be."""
    import h5py

    link = detector.get("data", getlink=True)
    if isinstance(link, h5py.SoftLink):
        link = detector.file.get(link.path, getlink=True)
    return link.filename if isinstance(link, h5py.ExternalLink) else "data"


def _absent_sources(data: "Dataset", folder: Path) -> list[str]:
    """The missing files of a virtual dataset, which HDF5 would fill with zeros."""
    names = [source.file_name for source in data.virtual_sources()] if data.is_virtual else []
    return [name for name in names if name != "." and not (folder / name).exists()]
