"""VGSTUDIO: a `.vgi` file that describes the bare voxels in a `.vol` or raw file beside it.

A `{volume1}` block says under `[file1]` how the voxels are stored, and under `[representation]` what VGSTUDIO makes of
them in memory. A `{volumeprimitive1}` block gives their size.
"""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np

from ...data import Volume
from ...data.lazy import Lazy
from ...parameters import checks
from ..several import Several
from ..text import beside, read_text
from . import binary, pcr
from .grey import GreyScale
from .spacing import Spacing

SCALE_TEXT = "attenuation per mm is {} + {} * grey value"  # our description of a 16-bit volume
_SCALE_PATTERN = r"\s+".join(r"(\S+)" if word == "{}" else re.escape(word) for word in SCALE_TEXT.split())
_KINDS = {"unsigned integer": "u", "signed integer": "i", "integer": "i", "float": "f"}
_ORDERS = {"little": "<", "intel": "<", "lsb": "<", "big": ">", "motorola": ">", "msb": ">"}


@dataclass(frozen=True)
class Block:
    """The entries under one `{heading}`, by `section/key` in lower case."""

    entries: dict[str, str]

    def text(self, *keys: str) -> str:
        """The value of the first of `keys` that has one."""
        return next(filter(None, map(self.entries.get, keys)), "")

    def numbers(self, *keys: str, count: int = 3, default: str = "") -> tuple[float, ...]:
        """That value as `count` numbers, with a decimal point or comma. Without a `default` it must be there."""
        name, words = keys[0].split("/")[-1], (self.text(*keys) or default).replace(",", ".").split()
        if not words:
            raise ValueError(f"it lacks {name}")
        return checks.numbers(name, words, count)


def recognises(path: Path) -> bool:
    """Whether it is a header that names a file, or a file that has a header."""
    return bool(_volumes(_blocks(path))) if _is_header(path) else bool(_header_of(path) or _pcr_of(path))


def read(path: Path) -> Volume | Several:
    """The volumes of a `.vgi`, or the one whose voxels are in the file at `path`."""
    if _is_header(path):
        volumes = _volumes(_blocks(path))
        if not volumes:
            raise ValueError("it lacks the Name of a file of voxels, under [file1]")
        return Several("volumes", {name: partial(_volume, path, name) for name in volumes})
    found = _header_of(path)
    if found:
        return _volume(*found)
    record = _pcr_of(path)
    if record is None:
        raise ValueError("it holds bare voxels, and no .vgi or .pcr file beside it describes them")
    return pcr.read(record)


def names(header: Path, file: Path) -> bool:
    """Whether the `.vgi` at `header` states the name of `file`."""
    stated = (PureWindowsPath(volume.text("file1/name")) for volume in _volumes(_blocks(header)).values())
    return any(path.name == file.name and (path.anchor or len(path.parts) == 1) for path in stated)


def _volume(header: Path, name: str) -> Volume:
    blocks = _blocks(header)
    block = blocks[name]
    if block.text("file2/name") or block.text("file1/fileformat").lower() not in ("raw", ""):
        raise ValueError("its voxels are not in one raw file: if they are in images, open the folder of those")
    file = binary.named_by(header, block.text("file1/name"))
    size = checks.shape("size", block.numbers("file1/size", "representation/size"), ("x", "y", "z"))
    skip = checks.whole("SkipHeader", block.numbers("file1/skipheader", count=1, default="0")[0], least=0)
    kind = _kind(block)
    values, notes = _right_handed(binary.voxels(file, size[::-1], kind, skip), block)
    if file.name.lower() != PureWindowsPath(block.text("file1/name")).name.lower():
        notes.append(f"the file that it names is missing, so its values were taken from {file.name}")
    scale = None if kind.kind == "f" else _grey_scale(block, file)
    if scale:
        values = scale.applied(values)
        notes.append(f"its values are {scale}")
    return _spacing(blocks, name).volume(values.loaded_if_small()).noted(*notes)


def _kind(block: Block) -> np.dtype:
    name = " ".join(block.text("file1/datatype", "representation/datatype").lower().split())
    (bits,) = block.numbers("file1/bitsperelement", "representation/bitsperelement", count=1)
    if name not in _KINDS or bits not in ((32, 64) if name == "float" else (8, 16, 32)):
        raise ValueError(f"its Datatype {name!r} of {bits:g} bits is not a known kind of grey value")
    stated = block.text("file1/endian", "file1/byteorder", "representation/endian", "representation/byteorder")
    order = next((sign for word, sign in _ORDERS.items() if (stated or "little").lower().startswith(word)), None)
    if order is None:
        raise ValueError(f"its byte order {stated!r} is neither little nor big")
    return np.dtype(f"{order}{_KINDS[name]}{int(bits) // 8}")


def _right_handed(values: Lazy, block: Block) -> tuple[Lazy, list[str]]:
    """Two mirrors, which Waygate's files ask for, only turn the part over. One or three change its shape."""
    flags = zip("xyz", block.text("file1/mirror").split(), strict=False)
    axes = [axis for axis, flag in flags if flag == "1"]
    if len(axes) % 2 == 0:
        return values, [f"it lies as stored; VGSTUDIO reverses {' and '.join(axes)}"] if axes else []
    z, y, x = (slice(None, None, -1 if axis in axes else 1) for axis in "zyx")
    return values.picked(z).cropped(y, x), [f"it was mirrored in {' and '.join(axes)}, as the file asks"]


def _grey_scale(block: Block, file: Path) -> GreyScale | None:
    """From our description, from the range of floats that VGSTUDIO is to load them as, or from Waygate's `.pcr`."""
    ours = re.search(_SCALE_PATTERN, block.text("description/text"))
    if ours:
        return GreyScale(*(float(number.replace(",", ".")) for number in ours.groups()))
    ranges = ("file1/datarange", "representation/datarange")
    if block.text("representation/datatype").lower() == "float" and all(map(block.text, ranges)):
        return GreyScale.between(*(block.numbers(key, count=2) for key in ranges))
    record = _pcr_of(file)
    return pcr.grey_scale(record) if record else None


def _spacing(blocks: dict[str, Block], name: str) -> Spacing:
    """From the block that shows this volume, or else from the scene."""
    showing = [block for block in blocks.values() if (block.text("volume/volume").lower() or name) == name]
    showing.sort(key=lambda block: not block.text("volume/volume"))
    for section in ("geometry", "resolution"):
        for block in showing:
            if block.text(f"{section}/resolution"):
                sides = _resampling(blocks[name]) * block.numbers(f"{section}/resolution")
                unit = block.text(f"{section}/unit")
                notes = [] if unit else ["it states no unit, so mm was assumed"]
                return Spacing(sides[::-1].tolist(), [unit or "mm"] * 3, notes)
    return Spacing()


def _resampling(block: Block) -> np.ndarray:
    """A stored voxel in voxels of the representation, to which the resolution refers."""
    stored = np.array(block.numbers("file1/size", "representation/size"))
    shown = np.array(block.numbers("representation/size", "file1/size"))
    if (stored == shown).all() or not block.text("file1/regionofinterestend"):
        return shown / stored
    first = block.numbers("file1/regionofintereststart", default="0")
    return shown / (np.subtract(block.numbers("file1/regionofinterestend"), first) + 1)


def _blocks(header: Path) -> dict[str, Block]:
    blocks: dict[str, dict[str, str]] = defaultdict(dict)
    block, section = "volume1", ""
    for line in map(str.strip, read_text(header).splitlines()):
        key, equals, value = line.partition("=")
        if line.startswith("{"):
            block, section = line.strip("{ }").lower(), ""
        elif line.startswith("["):
            section = line.strip("[ ]").lower()
        elif equals:
            blocks[block].setdefault(f"{section}/{key.strip().lower()}", value.strip().strip('"'))
    return {name: Block(entries) for name, entries in blocks.items()}


def _volumes(blocks: dict[str, Block]) -> dict[str, Block]:
    return {name: block for name, block in blocks.items() if block.text("file1/name")}


def _is_header(path: Path) -> bool:
    return path.suffix.lower() == ".vgi"


def _header_of(file: Path) -> tuple[Path, str] | None:
    """The `.vgi` that leads to `file`, by preference the one of the same name, and which of its volumes that is."""
    headers = [path for path in file.parent.iterdir() if _is_header(path) and not path.name.startswith(".")]
    for header in sorted(headers, key=lambda path: (path.stem != file.stem, path)):
        for name, block in _volumes(_blocks(header)).items():
            with suppress(ValueError):  # the header of a volume that is not here
                if binary.named_by(header, block.text("file1/name")).samefile(file):
                    return header, name
    return None


def _pcr_of(file: Path) -> Path | None:
    record = beside(file, re.escape(f"{file.stem}.pcr"))
    return record if record and pcr.recognises(record) and pcr.values_file(record).samefile(file) else None
