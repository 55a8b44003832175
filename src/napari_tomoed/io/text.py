"""The text files that scanners write."""

import math
import re
from pathlib import Path

from ..geometry import MAX_VIEWS

MAX_BYTES = 2**26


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


class Settings:
    """Lines of `key = value` or `key : value` under `[section]` headings. Letter case and spacing do not count.

    A key is looked up as `section/key`, or as `key` in the first section that has it.
    """

    def __init__(self, *paths: Path) -> None:
        self._values: dict[str, str] = {}
        for path in paths:
            section = ""
            for line in read_text(path).splitlines():
                heading = re.match(r"\s*\[(.*)\]", line)
                parts = re.split("[=:]", line, maxsplit=1)
                if heading:
                    section = heading[1]
                elif len(parts) == 2:
                    for key in (f"{section}/{parts[0]}", parts[0]):
                        self._values.setdefault(_plain(key), parts[1].strip().strip('"').strip())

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
        try:
            number = float(value.replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(f"{_name(keys[0])} is {value[:40]!r}, which is not a number")
        return number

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
