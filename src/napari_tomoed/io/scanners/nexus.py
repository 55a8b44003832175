"""Where a NeXus file keeps its scans: at NXtomo's paths, or where a beamline that states no definition put them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import basename, dirname
from typing import TYPE_CHECKING

from . import datasets

if TYPE_CHECKING:
    from h5py import Dataset, File, Group

_ANGLE = re.compile(r"theta|angle|omega|(?<![a-z])s?rot")
_DEPTH = 3  # below an entry, as in instrument/detector/data


@dataclass(frozen=True)
class Layout:
    """Paths from the file's root. Each link may dangle."""

    entry: str
    detector: str
    images: str
    keys: tuple[str, ...]  # the first that exists counts
    angles: tuple[str, ...]  # all that may be the rotation, the likeliest first
    defined: bool  # as NXtomo


def layouts(file: "File") -> dict[str, Layout]:
    """By the entry's name, or by the images' path where an entry has several detectors."""
    if _is_nxtomo(file):
        return {"/": _defined(file, "")}
    found: dict[str, Layout] = {}
    for name, entry in _groups(file).items():
        subentries = {f"{name}/{inner}": group for inner, group in _groups(entry).items()}
        defined = [path for path, group in {name: entry, **subentries}.items() if _is_nxtomo(group)]
        found |= {path: _defined(file, path) for path in defined} or _searched(entry, name)
    return found


def _groups(parent: "Group") -> dict[str, "Group"]:
    import h5py

    members = {name: parent.get(name) for name in datasets.in_order(parent)}
    return {name: member for name, member in members.items() if isinstance(member, h5py.Group)}


def _is_nxtomo(group: "Group") -> bool:
    definition = datasets.first(group, "definition")
    return datasets.text(datasets.listed(definition) if definition else group.attrs.get("definition", "")) == "nxtomo"


def _defined(file: "File", entry: str) -> Layout:
    """The group `data` should only link to the detector's and the sample's datasets, but may be their only home."""
    detector, data = f"{entry}/instrument/detector", f"{entry}/data"
    images = f"{detector}/data" if f"{detector}/data" in file else f"{data}/data"
    keys = tuple(f"{group}/{name}" for name in ("image_key_control", "image_key") for group in (detector, data))
    angles = f"{entry}/sample/rotation_angle", f"{data}/rotation_angle"
    return Layout(entry or "/", detector, images, keys, angles, defined=True)


def _searched(entry: "Group", name: str) -> dict[str, Layout]:
    """Stacks of images in an entry that has image keys or a `rotation_angle`, without which it may be anything."""
    members = dict(_members(entry, name, _DEPTH))
    keys = [path for path in members if basename(path) == "image_key"]
    angles = [path for path, member in members.items() if member and _is_angle(path, member)]
    if not keys and "rotation_angle" not in map(basename, angles):
        return {}
    stacks: dict[Dataset, str] = {}  # a dataset is linked from several places
    for path, member in members.items():
        if member and member.ndim == 3 and member.shape[2] > 1:
            stacks.setdefault(member, path)
    lost = [path for path, member in members.items() if member is None and basename(path) == "data"]

    def layout(images: str) -> Layout:
        camera = basename(dirname(images))
        own_first = sorted(keys, key=lambda path: basename(dirname(path)) != camera)
        # An angle as it was read back comes before the one that was asked for.
        ranked = sorted(angles, key=lambda path: (path.endswith("_set"), dirname(path) != dirname(images)))
        named = [path for path in ranked if basename(path) == "rotation_angle"]
        return Layout(name, f"{name}/instrument/{camera}", images, (*own_first,), (*(named or ranked),), defined=False)

    largest_first = [stacks[stack] for stack in sorted(stacks, key=lambda stack: -stack.size)] or lost[:1]
    return {name if len(largest_first) == 1 else images: layout(images) for images in largest_first}


def _members(group: "Group", path: str, depth: int) -> Iterator[tuple[str, "Dataset | None"]]:
    """The datasets below a group by their paths, with None for a dangling link."""
    import h5py

    for name in datasets.in_order(group):
        member = group.get(name)
        if member is None or (isinstance(member, h5py.Dataset) and member.size):
            yield f"{path}/{name}", member
        elif isinstance(member, h5py.Group) and depth > 1:
            yield from _members(member, f"{path}/{name}", depth - 1)


def _is_angle(path: str, dataset: "Dataset") -> bool:
    if dataset.dtype.kind not in "fiu" or dataset.size == 1 or dataset.size != len(dataset):
        return False
    return bool(_ANGLE.search(basename(path).lower())) or datasets.unit(dataset).startswith(("deg", "rad", "°"))
