"""The text files that scanners write."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from ..geometry import MAX_VIEWS
from ..geometry.grid import Floats

MAX_BYTES = 2**26
type Entry = tuple[str, str, str]  # section, key and value


def read_text(path: Path) -> str:
    """In whichever of UTF-8, UTF-16 and Latin-1 fits."""
    from charset_normalizer import from_bytes

    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path.name} is larger than the {MAX_BYTES >> 20} MiB allowed for a text file")
    return str(from_bytes(path.read_bytes(), threshold=1, cp_isolation=["utf_8", "utf_16", "latin_1"]).best() or "")


def beside(path: Path, *patterns: str) -> Path | None:
    """The file in the same folder whose name matches the first of these regular expressions, in any letter case."""
    files = sorted(path.parent.iterdir())
    return next(
        (file for pattern in patterns for file in files if re.fullmatch(pattern, file.name, re.IGNORECASE)), None
    )


def finite(name: str, text: str) -> float:
    """A number with a decimal point or comma, which errors call `name`."""
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{name} is {text[:40]!r}, which is not a number")
    return number


def _ini_entries(text: str) -> Iterator[Entry]:
    """Lines of `key = value` or `key : value` under `[section]` headings."""
    section = ""
    for line in text.splitlines():
        heading = re.match(r"\s*\[(.*?)\]", line)
        parts = re.split("[=:]", line, maxsplit=1)
        if heading:
            section = heading[1]
        elif len(parts) == 2:
            yield section, parts[0], parts[1]


class Settings:
    """The values that `entries` finds in some files. Letter case and spacing do not count.

    A key is looked up as `section/key`, or as `key` in the first section that has it.
    """

    def __init__(self, *paths: Path, entries: Callable[[str], Iterable[Entry]] = _ini_entries) -> None:
        self._values: dict[str, str] = {}
        for path in paths:
            for section, key, value in entries(read_text(path)):
                for name in (f"{section}/{key}", key):
                    self._values.setdefault(_plain(name), value.strip().strip('"').strip())

    def text(self, *keys: str) -> str:
        """The value of the first of `keys` that has one."""
        values = (self._values.get(_plain(key)) for key in keys)
        return next(filter(None, values), "")

    def number(self, *keys: str, default: float | None = None) -> float:
        """That value as a finite number, with a decimal point or comma. Without a `default` it must be there."""
        value = self.text(*keys)
        if not value:
            if default is None:
                raise ValueError(f"it lacks {_name(keys[0])}")
            return default
        return finite(_name(keys[0]), value)

    def numbers(self, key: str, count: int) -> Floats:
        """That value as so many numbers, with spaces between."""
        parts = self.text(key).split()
        if len(parts) != count:
            raise ValueError(f"{_name(key)} should hold {count} numbers, and holds {len(parts)}")
        return np.array([finite(_name(key), part) for part in parts])

    def flag(self, key: str) -> bool:
        """That value as true or false. One that is not there is false."""
        value = self.text(key).lower()
        if value not in ("true", "false", "yes", "no", "1", "0", ""):
            raise ValueError(f"{_name(key)} is {value[:40]!r}, which is neither True nor False")
        return value in ("true", "yes", "1")

    def count(self, *keys: str) -> int:
        """That value as a number of views or pixels."""
        value = self.number(*keys)
        if not (1 <= value <= MAX_VIEWS and value == int(value)):
            raise ValueError(f"{_name(keys[0])} must be a whole number from 1 to {MAX_VIEWS}, and is {value:g}")
        return int(value)


def _name(key: str) -> str:
    return key.split("/")[-1]


def _plain(key: str) -> str:
    return "".join(key.lower().split())
