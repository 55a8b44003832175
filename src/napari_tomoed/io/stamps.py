"""Large files are read long after they were opened. These notice one that was replaced in between."""

from pathlib import Path

import numpy as np

from ..data.lazy import Lazy


class Stamp:
    """A file's size and time of change when it was opened."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first = self._now()

    def check(self) -> None:
        """Refuse to go on with another file, whose bytes would be read by the layout of the first."""
        if self._now() != self._first:
            raise ValueError(f"{self._path} was changed or removed while its values were still on disk: read it again")

    def _now(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_mtime_ns

    def __reduce__(self) -> tuple[type["Stamp"], tuple[Path]]:
        """A cluster's worker stamps the file anew, since it may see a copy with another time."""
        self.check()
        return Stamp, (self._path,)


def watched(stack: Lazy, path: Path) -> Lazy:
    """`stack`, which can be read only for as long as the file at `path` stays as it is now."""
    stamp = Stamp(path)

    def read(index: int, rows: slice) -> np.ndarray:
        stamp.check()
        return stack.read(index, rows)

    return Lazy(stack.shape, read)
