"""What an MRC header says, by MRC2014 and by IMOD's rules for the files that came before it."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...geometry.grid import Floats

_SIZE = 1024
_ANGSTROM = 1e-7
_IMOD_AT, _IMOD_STAMP = 152, 1146047817  # followed by flags, of which the lowest marks signed bytes
_VOLUME_STACKS = range(401, 631)  # space groups


@dataclass(frozen=True, eq=False)
class Header:
    path: Path
    kind: np.dtype
    start: int  # of the values, in bytes
    shape: tuple[int, ...]  # sections, rows, columns
    order: tuple[int, ...]  # which of those run along z, y and x
    spacing: Floats  # along z, y and x; zero where it is not known
    top_down: bool  # rows count downwards, against the rule
    volumes: int  # that share the sections
    image_stack: bool  # the sections are stated to be separate images
    labels: str  # in lower case
    notes: tuple[str, ...]

    def mapped(self) -> np.ndarray:
        """The values, with rows that count upwards."""
        values = np.memmap(self.path, self.kind, "r", self.start, self.shape)
        return values[:, ::-1] if self.top_down else values


def header_of(path: Path) -> Header:
    """Old files have no `MAP ` stamp, so a header is known by its sizes, which must fit the file."""
    fields, stamp, flags = _fields(path)
    shape, start = (int(fields.nz), int(fields.ny), int(fields.nx)), _SIZE + int(fields.nsymbt)
    kind = _kind(fields, bool(flags & 1) if stamp == _IMOD_STAMP else None)
    spare = path.stat().st_size - start - math.prod(shape) * kind.itemsize
    if spare < 0:
        raise ValueError(f"it is cut short: its header states the shape {shape}, for which {-spare} bytes are missing")
    notes = [f"{spare} bytes after the last section were left out"] if spare else []
    if any(0 < angle < 180 and abs(angle - 90) > 1e-3 for angle in fields.cellb.item()):
        notes.append("the cell is not rectangular, and was taken as if it were")

    axes = [abs(int(axis)) for axis in (fields.maps, fields.mapr, fields.mapc)]
    order = tuple(map(axes.index, (3, 2, 1))) if sorted(axes) == [1, 2, 3] else (0, 1, 2)
    counts = int(fields.mz), int(fields.my), int(fields.mx)
    cell = zip(fields.cella.item()[::-1], counts, strict=True)
    spacing = np.array([side / count * _ANGSTROM if count > 0 and 0 < side < math.inf else 0 for side, count in cell])
    early_fei = bytes(fields.exttyp).startswith(b"FEI") and fields.nversion == 20140
    stacked = int(fields.ispg) in _VOLUME_STACKS and counts[0] > 0 and shape[0] % counts[0] == 0
    return Header(
        path=path,
        kind=kind,
        start=start,
        shape=shape,
        order=order,
        spacing=spacing,
        top_down=stamp != _IMOD_STAMP and bool(early_fei or fields.mapr == -2),
        volumes=shape[0] // counts[0] if stacked else 1,
        image_stack=bool(fields.ispg == 0 and counts[0] == 1),
        labels=b" ".join(fields.label).decode("latin-1").lower(),
        notes=tuple(notes),
    )


def _fields(path: Path) -> tuple[np.recarray, int, int]:
    """With IMOD's stamp and flags, in the byte order that makes sense: the machine stamp may be absent or wrong."""
    from mrcfile.dtypes import HEADER_DTYPE

    with path.open("rb") as file:
        block = file.read(_SIZE)
    if len(block) < _SIZE:
        raise ValueError(f"it is shorter than the {_SIZE} bytes of an MRC header")
    little, big = (
        np.frombuffer(block, HEADER_DTYPE.newbyteorder(order)).reshape(()).view(np.recarray) for order in "<>"
    )
    fields = min(little, big, key=lambda one: sum(abs(int(one[name])) for name in ("nx", "ny", "nz", "mode")))
    if min(fields.nx, fields.ny, fields.nz) < 1 or fields.nsymbt < 0:
        raise ValueError("its header has sizes that no MRC file has")
    stamp, flags = np.frombuffer(block, fields.mode.dtype, 2, _IMOD_AT).tolist()
    return fields, stamp, flags


def _kind(fields: np.recarray, signed_by_imod: bool | None) -> np.dtype:
    """Bytes are signed in MRC2014 and mostly unsigned before it. Without IMOD's flag, the stated range tells."""
    from mrcfile.utils import dtype_from_mode

    if int(fields.mode) not in (0, 1, 2, 6, 12):
        raise ValueError(f"its mode is {fields.mode}, and only real numbers are read: modes 0, 1, 2, 6 and 12")
    if fields.mode != 0:
        return dtype_from_mode(fields.mode).newbyteorder(fields.mode.dtype.byteorder)
    low, high = float(fields.dmin), float(fields.dmax)
    if signed_by_imod is not None:
        signed = signed_by_imod
    elif high > 127:
        signed = -low > high - 128
    else:
        signed = low < 0 or fields.nversion // 10 == 2014
    return np.dtype(np.int8 if signed else np.uint8)
