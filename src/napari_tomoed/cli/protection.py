"""An input is never a target, under whatever name."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import napari_tomoed as ted

from ..io import series
from ..io.reading import files_behind
from ..io.volumes.ome_zarr import is_store
from .options import Given, given_for

type Identity = tuple[int, int] | Path


def protect(inputs: Iterable[Path | None], targets: Sequence[Path], given: Given) -> None:
    """Refuse a target that is an input or one of its images, that holds an input, or that lies in an input's store.

    The flats among the `given` options count as an input.
    """
    named = [path.expanduser() for path in inputs if path] + _flats(given)
    sources = [path for path in named if path.exists()]
    same = {_identity(source): source for source in sources}
    if any(target.resolve().is_file() for target in targets):  # only then is it worth opening the inputs
        same = {_identity(file): source for source in sources for file in files_behind(source)} | same
    holders = {folder: source for source in sources for folder in _folders_around(source)}
    stores = {_identity(source): source for source in sources if is_store(source)}

    for target in targets:
        identity = _identity(target)
        if identity in same:
            raise _refusal(f"{target} exists already, and belongs to the input {same[identity]}")
        if identity in holders:
            raise _refusal(f"{target} exists already, and holds the input {holders[identity]}")
        for folder in _folders_around(target) & stores.keys():
            raise _refusal(f"{target} lies inside the input {stores[folder]}")


def _flats(given: Given) -> list[Path]:
    """A file of flats, or every image in a folder of them."""
    flats = given_for(ted.read, given).get("flats")
    if not isinstance(flats, Path):
        return []
    return [flats, *series.images_in(flats)] if flats.is_dir() else [flats]


def _identity(path: Path) -> Identity:
    """The same for all spellings of a path, and for all links to its file."""
    real = path.resolve()
    if not real.exists():
        return real
    status = real.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else real  # some file systems do not number their files


def _folders_around(path: Path) -> set[Identity]:
    """Of a link, both those around the link itself and those around what it points to."""
    places = (path.resolve(), path.parent.resolve() / path.name)
    return {_identity(folder) for place in places for folder in place.parents}


def _refusal(cause: str) -> ValueError:
    return ValueError(f"{cause}: an input is never written to, so choose another name")
