"""Bare voxels in a file of their own, which a text file beside it describes."""

import math
import re
from pathlib import Path, PureWindowsPath

import numpy as np

from ...data.lazy import Lazy
from ..stamps import watched
from ..text import beside


def named_by(header: Path, name: str) -> Path:
    """The file that `header` names, often by a path on another computer; or else the `.vol` of its own name."""
    stated = PureWindowsPath(name)
    as_stated = header.parent / stated.as_posix()
    if not stated.anchor and as_stated.is_file():
        return as_stated
    found = beside(header, re.escape(stated.name), re.escape(f"{header.stem}.vol"))
    if found is None:
        raise ValueError(f"its values are missing: put {stated.name or f'{header.stem}.vol'} beside it")
    return found


def voxels(file: Path, shape: tuple[int, ...], kind: np.dtype, skip: int = 0) -> Lazy:
    """With x running fastest, after `skip` bytes. Only the file's length can show that the header fits it."""
    needed, found = skip + math.prod(shape) * kind.itemsize, file.stat().st_size
    if needed != found:
        size = " × ".join(map(str, shape[::-1]))
        raise ValueError(f"{size} voxels of {kind.name} need {needed} bytes, and {file.name} has {found}")
    return watched(Lazy.reopening(lambda: np.memmap(file, kind, "r", skip, shape)), file)
