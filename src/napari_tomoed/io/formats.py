"""The table of file formats, and which of them a file or a folder has.

To add a format, write a module with `recognises` and `read`, and give it a line in `SCANNERS` or `OTHERS`.
All these modules load together, so each imports its file library inside its functions.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from . import designs, mesh, series
from .scanners import (
    astra_vectors,
    hdf5,
    helsinki,
    nikon,
    north_star,
    rtk,
    rx_solutions,
    skyscan,
    tescan,
    waygate,
    zeiss,
)
from .several import Content, Several
from .volumes import dicom, itk, mrc, nifti, npy, nrrd, ome_zarr, pcr, tiff, vgi

if TYPE_CHECKING:
    from ..design.results import Design


class Reader(Protocol):
    """What a format's module offers. On a damaged file, either function may raise any error."""

    def recognises(self, path: Path) -> bool:
        """Whether the file is of this format, and not just named so."""

    def read(self, path: Path) -> "Content | Several | Design":
        """What the file holds."""


@dataclass(frozen=True)
class Format:
    """A reader, and the files that it is for."""

    reader: Reader
    suffixes: str  # in lower case, with spaces between
    fills_folder: bool = False  # all such files in a folder belong to one scan, whatever their names
    may_be_raw: bool = False  # no scanner's format, yet some of its files hold a scan's raw images
    beside: tuple[str, ...] = ()  # the suffixes of files beside it that may hold its volume

    def names(self, file: Path) -> bool:
        """Whether the file has one of the suffixes."""
        return file.suffix.lower() in self.suffixes.split()

    def accepts(self, file: Path) -> bool:
        """Whether the file is named so and is recognised. A damaged file is not."""
        with suppress(Exception):  # each library fails in its own way
            return self.names(file) and self.reader.recognises(file)
        return False


# In a folder, a scanner's file counts before any volume, and an earlier line before a later one.
SCANNERS = (
    Format(nikon, ".xtekct"),
    Format(waygate, ".pca"),
    Format(astra_vectors, ".geom", fills_folder=True),
    Format(tescan, ".txt", fills_folder=True),
    Format(skyscan, ".log", beside=series.SUFFIXES),
    Format(north_star, ".nsipro"),
    Format(rx_solutions, ".xml .csv", fills_folder=True, beside=series.SUFFIXES),
    Format(rtk, ".xml"),
    Format(zeiss, ".txrm"),
    Format(zeiss, ".txm"),
    Format(zeiss, ".xrm"),
    Format(hdf5, ".h5 .hdf5 .hdf .nxs .nx"),
    Format(helsinki, ".mat"),
)
OTHERS = (
    Format(mrc, ".mrc .map .rec .st .ali .mrcs .tlt .rawtlt", may_be_raw=True),
    Format(nifti, ".nii .gz"),
    Format(nrrd, ".nrrd .nhdr"),
    Format(itk, ".mha .mhd"),
    Format(dicom, ".dcm .ima"),
    Format(pcr, ".pcr", beside=(".vol",)),
    Format(vgi, ".vgi .vol", beside=(".vgi", ".vol")),
    Format(tiff, ".tif .tiff"),
    Format(npy, ".npy"),
    Format(ome_zarr, ".zarr"),
    Format(mesh, ".stl .obj .ply .3mf .step .stp"),
    Format(designs, ".json"),
)
SUFFIXES = tuple(dict.fromkeys(suffix for kind in SCANNERS + OTHERS for suffix in kind.suffixes.split()))
_FEW = 5  # files of a folder that are named in an error


def reader_of(file: Path) -> Reader:
    """By the suffix; Zarr stores and DICOM files need none."""
    if file.is_dir():
        return ome_zarr if ome_zarr.is_store(file) else dicom
    kind = _format_of(file)
    if kind:
        return kind.reader
    if dicom.is_dicom(file):
        return dicom
    raise ValueError(f"the known suffixes are {' '.join(SUFFIXES)}")


def is_recognised(file: Path) -> bool:
    """Whether the file's reader accepts it. A damaged file is not recognised."""
    with suppress(Exception):  # each library fails in its own way
        return reader_of(file).recognises(file)
    return False


def may_be_raw(file: Path) -> bool:
    """Whether the file's suffix is one under which raw images are kept."""
    kind = _format_of(file)
    return kind is not None and (kind in SCANNERS or kind.may_be_raw)


def companions(file: Path) -> list[Path]:
    """The files in its folder from which its volume may be read: all such images, or else those of its own name."""
    kind = _format_of(file)
    found = [other for other in file.parent.iterdir() if kind and other.suffix.lower() in kind.beside]
    return [other for other in found if other.suffix.lower() in series.SUFFIXES or other.stem == file.stem]


def is_mesh(file: Path) -> bool:
    """By the suffix."""
    kind = _format_of(file)
    return kind is not None and kind.reader is mesh


def file_at(path: Path) -> Path | None:
    """The file, Zarr store or DICOM folder that stands for `path`; None for a folder of plain images."""
    if not path.exists():
        raise ValueError("there is no such file")
    if path.is_file() or ome_zarr.is_store(path):
        return path
    files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    return _scanner_file(files) or (path if any(map(dicom.is_dicom, files)) else _only_volume(path, files))


def _format_of(file: Path) -> Format | None:
    """By the suffix, and where formats share that, by the content."""
    named = [kind for kind in SCANNERS + OTHERS if kind.names(file)]
    if len(named) > 1:
        return next((kind for kind in named if kind.accepts(file)), named[0])
    return named[0] if named else None


def _scanner_file(files: list[Path]) -> Path | None:
    for kind in SCANNERS:
        found = [file for file in files if kind.accepts(file)]
        if not found:
            continue
        # Scanners keep several files for one scan, with longer names for the later ones.
        first = min(found, key=lambda file: ("corrected" not in file.name, len(file.name)))
        if kind.fills_folder or all(file.stem.startswith(first.stem) for file in found):
            return first
        raise _several("scans", found)
    return None


def _only_volume(folder: Path, files: list[Path]) -> Path | None:
    volumes = [file for file in files if _format_of(file) in OTHERS]
    if len(series.images_in(folder)) > 1 or not volumes:
        return None
    if len({file.stem for file in volumes}) > 1:
        raise _several("volumes", volumes)
    return volumes[0]


def _several(what: str, files: list[Path]) -> ValueError:
    names = ", ".join(file.name for file in files[:_FEW])
    return ValueError(f"the folder holds several {what}, so name one: {names}")
