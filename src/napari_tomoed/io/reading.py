"""Finds a file's format, and turns whatever goes wrong into an error that names the file."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ..data import Mesh, Scan, Volume
from ..geometry import Geometry
from ..parameters import checks
from ..parameters.options import Option
from ..parameters.units import NO_SPACING
from . import series
from .importing import Values, told
from .itk_volumes import is_dicom
from .ome_zarr import is_store
from .raw import Images, Raw, scan_from

if TYPE_CHECKING:
    from ..design.results import Design

# Each module has `recognises` and `read`. In a folder, a scanner's file counts before any volume.
SCANNERS = {
    "nikon": ".xtekct",
    "waygate": ".pca",
    "astra_vectors": ".geom",
    "tescan": ".txt",
    "skyscan": ".log",
    "rtk": ".xml",
    "zeiss": ".txrm",
    "hdf5": ".h5 .hdf5 .hdf .nxs .nx",
    "helsinki": ".mat",
}
OTHERS = {
    "mrc": ".mrc .map .rec .st .ali .mrcs .tlt .rawtlt",
    "itk_volumes": ".nii .gz .nrrd .nhdr .mha .mhd .dcm .ima",
    "tiff": ".tif .tiff",
    "npy": ".npy",
    "ome_zarr": ".zarr",
    "mesh": ".stl .obj .ply",
    "designs": ".json",
}
FORMATS = {suffix: name for name, suffixes in (SCANNERS | OTHERS).items() for suffix in suffixes.split()}
Place = str | PathLike[str]


def read(
    path: Place,
    *,
    align: bool = True,
    values: Values = "auto",
    flats: Annotated[
        float | Place | None, Option("Air counts", "What the open beam counts, in place of the scan's flat field")
    ] = None,
) -> Scan | Volume:
    """A scan ready to reconstruct, or a volume, from a file or a folder. Its `notes` say what was assumed or changed.

    A scanner's axis and direction of rotation are checked against its images, unless `align` is false.
    `values` and `flats` say what a scanner's file leaves open, as for `import_scan`.
    A mesh is voxelised as if in mm; `read_mesh` and `voxelize` give more say.
    """
    found = read_any(path, align=align, values=values, flats=flats)
    if isinstance(found, Mesh):
        from ..simulation.meshes import voxelize

        with _naming(path):
            return voxelize(found)
    if not isinstance(found, Scan | Volume):
        raise ValueError(f"{path} holds a design: open it with read_design")
    return found


def read_any(path: Place, *, align: bool = True, values: str = "auto", flats: float | Place | None = None) -> Any:
    """A Scan, Volume, Mesh or Design."""
    with _naming(path):
        found = _open(path)
        if isinstance(found, Raw):
            images = told(found.images(), values, flats)
            return scan_from(Raw(found.geometry, lambda: images, (f"read from {Path(path).name}", *found.notes)), align)
        if flats is not None or (values != "auto" and not (values == "line integrals" and isinstance(found, Scan))):
            raise ValueError("it holds no raw images, so values and flats do not apply")
        return found


def scanner_images(path: Path) -> Images | None:
    """The raw images, flats and darks of a scanner's file or a tilt series; None for any other file."""
    if not path.is_file() or FORMATS.get(path.suffix.lower()) not in (*SCANNERS, "mrc"):
        return None
    with _naming(path):
        found = _open(path)
        return found.images() if isinstance(found, Raw) else None


def read_geometry(path: Place) -> Geometry:
    """As the scanner stated it; no images are needed. A file that gives no detector shape yields (1, 1)."""
    with _naming(path):
        if (geometry := getattr(_open(path), "geometry", None)) is None:
            raise ValueError("it has no scanner geometry")
    return geometry


def read_mesh(path: Place) -> Mesh:
    checks.instance(str(path), mesh := read_any(path), Mesh)
    return mesh


def read_design(path: Place) -> "Design":
    from . import designs

    with _naming(path):
        return designs.read(Path(path).expanduser())


def recognises(path: Place) -> bool:
    """Whether this is one of our files, as opposed to an ordinary image or text with the same suffix."""
    with suppress(Exception):
        file = _file_at(Path(path))
        return file is not None and _format_of(file).recognises(file)
    return False


@contextmanager
def _naming(path: Place) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"cannot read {path}: it lacks {error}") from error
    except Exception as error:  # each library fails in its own way on a damaged file
        raise ValueError(f"cannot read {path}: {checks.one_line(error)}") from error


def _open(path: Place) -> Any:
    if file := _file_at(folder := Path(path).expanduser().absolute()):
        return _format_of(file).read(file)
    if len(slices := series.numbered(series.images_in(folder))) < 2:
        raise ValueError("the folder holds no scanner's file, no volume and no numbered slices")
    return Volume(series.stacked(slices).loaded_if_small()).noted(NO_SPACING)


def _format_of(file: Path) -> Any:
    name = (
        "ome_zarr" if file.is_dir() else FORMATS.get(file.suffix.lower()) or ("itk_volumes" if is_dicom(file) else None)
    )
    if not name:
        raise ValueError(f"the known suffixes are {' '.join(FORMATS)}")
    return importlib.import_module(f".{name}", __package__)


def _file_at(path: Path) -> Path | None:
    """The file that stands for `path`; None for a folder of plain images."""
    if not path.exists():
        raise ValueError("there is no such file")
    if path.is_file() or is_store(path):
        return path
    files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    for name in SCANNERS:
        if found := [file for file in files if FORMATS.get(file.suffix.lower()) == name and recognises(file)]:
            # Scanners keep several files for one scan, with longer names for the later ones.
            first = min(found, key=lambda file: ("corrected" not in file.name, len(file.name)))
            if name in ("tescan", "astra_vectors") or all(file.stem.startswith(first.stem) for file in found):
                return first
            raise ValueError(
                f"the folder holds several scans, so name one: {', '.join(file.name for file in found[:5])}"
            )
    if dicom := next((file for file in files[:5] if is_dicom(file)), None):
        return dicom
    volumes = [file for file in files if file.suffix.lower() in FORMATS and FORMATS[file.suffix.lower()] in OTHERS]
    if len(series.images_in(path)) > 1 or not volumes:
        return None
    if len({file.stem for file in volumes}) > 1:
        raise ValueError(
            f"the folder holds several volumes, so name one: {', '.join(file.name for file in volumes[:5])}"
        )
    return volumes[0]
