"""NRRD, with its values in the same file or in one that a `.nhdr` header names.

The header is read here, since ITK drops its units and refuses most files with a fourth axis.
"""

import bz2
import gzip
import json
import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...data import Scan, Volume
from ...data.lazy import Lazy
from ...geometry.grid import Floats
from ...parameters import checks
from ...parameters.units import millimetres
from .. import records
from ..several import Several
from ..stamps import watched
from . import itk
from .axes import each_volume, placed, require_bytes

type Header = dict[str, str]  # the format's fields in lower case with no spaces, and other keys as they are

_FIELDS = re.compile(
    "dimension|type|sizes|encoding|endian|content|number|blocksize|(old)?(min|max)|datafile|(line|byte)skip|sampleunits"
    "|spacings|thicknesses|axis(mins|maxs)|center(ing)?s|labels|units|kinds"
    "|space(dimension|units|origin|directions)?|measurementframe"
)
_IN_SPACE = ("domain", "space", "???", "none")  # the kinds of axis that may be x, y or z
_C_TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}  # NumPy knows the others
_UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    "gz": gzip.decompress,
    "gzip": gzip.decompress,
    "bz2": bz2.decompress,
    "bzip2": bz2.decompress,
}


def recognises(path: Path) -> bool:
    """Whether the array has three axes or more."""
    return len(_sizes(_header(path)[0])) >= 3


def read(path: Path) -> Several:
    """What we stored, or else a volume for each time point and channel."""
    header, end = _header(path)
    sizes = _sizes(header)
    spatial = _spatial_axes(header)
    others = [axis for axis in range(len(sizes)) if axis not in spatial]
    scale, offset = (
        checks.number(key, header.get(key, usual)) for key, usual in (("value_scale", 1), ("value_offset", 0))
    )

    def content(indices: tuple[int, ...]) -> Volume | Scan:
        chosen = dict(zip(others, indices, strict=True))
        key = tuple(chosen.get(axis, slice(None)) for axis in range(len(sizes)))
        stored = _values(path, header, end, key[::-1])
        values = (
            Lazy.over(stored).mapped(lambda block, *_: offset + scale * block) if (scale, offset) != (1, 0) else stored
        )
        values = values.loaded_if_small() if isinstance(values, Lazy) else values
        if records.KEY in header:
            return records.restored(values, json.loads(header[records.KEY]))
        steps, in_mm = _steps(header, spatial)
        return placed(values, steps, in_mm=in_mm)

    kinds = _for_each_axis(header, "kinds", "")
    return each_volume([("time" if kinds[axis] == "time" else "volume", sizes[axis]) for axis in others], content)


def _header(path: Path) -> tuple[Header, int]:
    """The header, and the byte at which it ends."""
    header: Header = {}
    with path.open("rb") as file:
        if not re.fullmatch(rb"NRRD00[\d.]+\s*", file.readline(16)):
            raise ValueError("it does not start as NRRD does")
        for raw in iter(file.readline, b""):
            line = raw.decode(errors="surrogateescape").strip()
            if not line:
                break
            if line.startswith("#") or header.get("datafile", "").startswith("LIST"):
                continue
            name, _, value = line.partition(":")
            field = name.lower().replace(" ", "")
            if value.startswith("="):
                header[name] = re.sub(r"\\([\\n])", lambda escape: escape[1].replace("n", "\n"), value[1:])
            elif _FIELDS.fullmatch(field):
                header[field] = value.strip()
            else:
                raise ValueError(f"its header has a line that is no field of NRRD: {line[:40]!r}")
        return header, file.tell()


def _sizes(header: Header) -> list[int]:
    """The fastest axis comes first, here as in every field."""
    sizes = [checks.whole("sizes", size) for size in header["sizes"].split()]
    if len(sizes) != checks.whole("dimension", header["dimension"]):
        raise ValueError(f"it has {len(sizes)} sizes for dimension {header['dimension']}")
    return sizes


def _entries(text: str) -> list[str]:
    """A field's words, quoted strings or vectors in brackets."""
    return [entry.strip('"()') for entry in re.findall(r'"[^"]*"|\([^)]*\)|\S+', text.lower())]


def _for_each_axis(header: Header, field: str, usual: str) -> list[str]:
    count = len(_sizes(header))
    entries = _entries(header[field]) if field in header else [usual] * count
    if len(entries) != count:
        raise ValueError(f"its {field} have {len(entries)} entries for {count} axes")
    return entries


def _spatial_axes(header: Header) -> list[int]:
    """Where the header leaves more than three, those with a spacing go first, and those of length one last."""
    sizes = _sizes(header)
    kinds, directions = _for_each_axis(header, "kinds", "none"), _for_each_axis(header, "spacedirections", "")
    spacings = _for_each_axis(header, "spacings", "nan")
    axes = [axis for axis in range(len(sizes)) if kinds[axis] in _IN_SPACE and directions[axis] != "none"]
    if len(axes) < 3:
        raise ValueError(f"it should hold a volume, and has {len(axes)} axes in space")
    if "spacedirections" not in header:
        axes.sort(key=lambda axis: (spacings[axis] == "nan", sizes[axis] == 1))
    return sorted(axes[:3])


def _steps(header: Header, spatial: list[int]) -> tuple[Floats, bool]:
    """For `placed`, and whether they are in mm. Lengths with no unit are, as in ITK and Slicer."""
    if "spacedirections" in header:
        vectors = _for_each_axis(header, "spacedirections", "")
        steps = _signs(header) * np.array([vectors[axis].split(",")[:3] for axis in spatial], float).T
    else:
        steps = np.diag(_spacings(header)[spatial])
    if np.isnan(steps.diagonal()).any() and "spacedirections" not in header:
        return np.eye(3), False
    axis_units = _for_each_axis(header, "units", "")
    names = _entries(header["spaceunits"])[:3] if "spaceunits" in header else [axis_units[axis] for axis in spatial]
    units = [millimetres(name or "mm") for name in names]
    if not all(units):
        return steps, False
    lengths = np.diag(checks.numbers("space units", units, 3))
    return (lengths @ steps if "spaceunits" in header else steps @ lengths), True


def _signs(header: Header) -> Floats:
    """What turns the header's space into left, posterior, superior, as a column."""
    space = header.get("space", "").lower()
    to_right, to_front = space.startswith(("right", "ras")), "anterior" in space or space.startswith(("ras", "las"))
    return np.where([[to_right], [to_front], [False]], -1.0, 1.0)


def _spacings(header: Header) -> Floats:
    """As stated, or else from the ends of each axis; NaN where there is neither."""
    stated, first, last = (
        np.array(_for_each_axis(header, field, "nan"), float) for field in ("spacings", "axismins", "axismaxs")
    )
    at_nodes = np.equal(_for_each_axis(header, "centers" if "centers" in header else "centerings", "cell"), "node")
    return np.where(np.isnan(stated), (last - first) / np.maximum(np.array(_sizes(header)) - at_nodes, 1), stated)


def _values(path: Path, header: Header, end: int, key: tuple[int | slice, ...]) -> np.ndarray | Lazy:
    """The three axes that `key` leaves. Raw values stay on disk."""
    shape, encoding = tuple(_sizes(header)[::-1]), header["encoding"].lower()
    name = header.get("datafile", "")
    if encoding not in ("raw", *_UNPACKERS) or re.match(r"LIST\b|.*%\d*d", name):  # as text, or a file to each slice
        if len(shape) != 3:
            raise ValueError("with four axes, its values must lie in one raw or compressed block")
        return itk.read_values(itk.read_header(path))
    file = path.parent / name if name else path
    if not file.is_file():
        raise ValueError(f"its data file {name} is missing")
    dtype = _dtype(header)
    needed = math.prod(shape) * dtype.itemsize
    with file.open("rb") as source:
        source.seek(0 if name else end)
        for _ in zip(range(int(header.get("lineskip", 0))), source, strict=False):
            pass
        start = source.tell()
        if encoding != "raw":
            checks.require_memory(2 * needed + 4 * math.prod(shape), f"a volume of {shape}")
            unpacked = _UNPACKERS[encoding](source.read())
            return np.frombuffer(unpacked, dtype, math.prod(shape), _skip(header, len(unpacked), needed)).reshape(
                shape
            )[key]
    start += _skip(header, file.stat().st_size - start, needed)
    return watched(Lazy.reopening(lambda: np.memmap(file, dtype, "r", start, shape)[key]), file)


def _skip(header: Header, found: int, needed: int) -> int:
    """The bytes before the values. With a byte skip of −1, the values are the last bytes."""
    skip = checks.whole("byte skip", header.get("byteskip", 0), -1)
    require_bytes(found - max(skip, 0), needed)
    if "datafile" not in header and skip == 0 and found - needed > 2:  # a line end may follow
        raise ValueError(f"its sizes and type account for {needed} bytes, and {found} are there")
    return skip if skip >= 0 else found - needed


def _dtype(header: Header) -> np.dtype:
    name = re.sub(r"^signed | int$|_t$| ", "", header["type"].lower().replace("unsigned ", "u"))
    dtype = np.dtype(_C_TYPES.get(name, name))
    if dtype.kind not in "uif":
        raise ValueError(f"it must hold real numbers, and has the type {header['type']}")
    if dtype.itemsize == 1:
        return dtype
    is_big = checks.choice("endian", header["endian"].lower(), ("little", "big")) == "big"
    return dtype.newbyteorder(">" if is_big else "<")
