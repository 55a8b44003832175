"""Finds a file's format, and turns whatever goes wrong into an error that names the file."""

from os import PathLike
from pathlib import Path

from ..data import Scan, Volume
from ..geometry import Geometry
from . import helsinki, npy, tiff

FORMATS = {".tif": tiff, ".tiff": tiff, ".npy": npy, ".mat": helsinki}


def read(path: str | PathLike[str]) -> Scan | Volume:
    """A scan ready to reconstruct, or a volume. A folder stands for the one such file in it."""
    file = _file_at(Path(path).expanduser())
    try:
        return FORMATS[file.suffix.lower()].read(file)
    except KeyError as error:
        raise ValueError(f"cannot read {file}: it lacks {error}") from error
    except Exception as error:  # each library fails in its own way on a damaged file
        raise ValueError(f"cannot read {file}: {error}") from error


def read_geometry(path: str | PathLike[str]) -> Geometry:
    if not isinstance(scan := read(path), Scan):
        raise ValueError(f"{path} holds a volume, which has no scanner geometry")
    return scan.geometry


def recognises(path: str | PathLike[str]) -> bool:
    """Whether this is one of our files, as opposed to an ordinary image with the same suffix."""
    try:
        file = _file_at(Path(path))
        return FORMATS[file.suffix.lower()].recognises(file)
    except Exception:
        return False


def _file_at(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"cannot read {path}: there is no such file")
    if path.is_dir():
        files = [
            file
            for file in path.iterdir()
            if file.suffix.lower() in FORMATS and not file.name.startswith(".")
        ]
        if len(files) != 1:
            raise ValueError(
                f"cannot read {path}: the folder should hold one volume or scan, and holds {len(files)}"
            )
        return files[0]
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"cannot read {path}: the known suffixes are {', '.join(FORMATS)}")
    return path
