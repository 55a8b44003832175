"""Lists of angles as people type them and spreadsheets save them."""

import csv
import math
import re
import unicodedata
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from ..geometry.grid import Floats
from .runs import runs_in
from .text import read_text


def _pattern(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


_NUMBER = _pattern(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?")
_IMAGE = _pattern(r"[^,;\t|]*\.(tiff?|png|bmp|jpe?g|raw|edf|dcm|fits|mrc)\b")
_DEGREES = _pattern(r"°(?!C)|((?<![a-z])|(?-i:(?=D)))deg(s|rees?)?(?![a-z])")
_RADIANS = _pattern(r"((?<![a-z])|(?-i:(?=Rad)))rad(s|ians?)?(?![a-z])")  # also in thetaRad
_OTHER_UNITS = _pattern(r"(?<![a-z])(mrad|mdeg|millirad|millideg|gon\b|arcmin|arcsec)")
_ANGLE = _pattern(rf"(?<!tri)(?<!rect)angle|theta|tilt|rotation|winkel|{_DEGREES.pattern}|{_RADIANS.pattern}")
_COUNTER = _pattern(r"views?|index|n[or]\.?|number|proj\w*|image|frame|radiograph")
_TITLE = _pattern(r"[^,;\t|]*(angles?|tilt|rotation),? (list|table|values|series|scan|for|of)\b[^,;\t|]*")
_TOTAL = _pattern(r"(grand )?total|sum|mean|average|count")
_FAILED = _pattern(r"n/?a|[-+]?nan|[-+]?inf|none|null|error|missing|tbd|x|-|\?*|#.*|[-+.,~<>(Ol]*\d.*")  # as a value
_QUALIFIED = _pattern(r"[a-z.~]+ +[-+]?\d+[.,]\d+")  # such as "about 1.5"
_COMMENT = _pattern(r"(^[\s\"]*|\s)(#(?![A-Z/0]+[!?]|N/A)|//|%).*")  # but not a spreadsheet's error
_EMPTY = _pattern(r"(?!\"\"$)[\s,;|\"']*|[-=_\s|+:]{3,}")  # or a ruled line; but "" is a missing value
_UNITS = _pattern(rf"[\s,;|\"'-]*[(\[]?({_DEGREES.pattern}|{_RADIANS.pattern})[)\]]?[\s,;|\"'-]*")
_STARTS_ROW = _pattern(rf"[\s\"',;|]*([-+]?[.,]?\d[\d.,e+-]*($|[\s\"',;:|°]|deg|rad)|{_IMAGE.pattern}.*\d)")
_TYPOGRAPHY = str.maketrans("−–—‐‑\x96º", "------°")  # \x96 is the dash of Windows


class _Line(NamedTuple):
    number: int
    text: str

    def refused(self, why: str) -> ValueError:
        return ValueError(f"line {self.number} {why}: {self.text.strip()[:60]!r}")


def read_angles(path: str | PathLike[str]) -> Floats:
    """Degrees, from a column or a row of a text file. A table needs a heading such as "angle" over the right column,
    unless its other columns only count or name the views. Radians are converted if the heading or a comment says so."""
    try:
        return _parse(read_text(Path(path).expanduser()))
    except (ValueError, OSError, csv.Error) as error:
        raise ValueError(f"cannot read angles from {path}: {error}") from error


def _parse(text: str) -> Floats:
    text = unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY))
    text = re.sub(r"\A\s*\[([^\[\]]*\d\s*)\]\s*\Z", r"\1", text)  # a list as Python prints it
    everything = [_Line(*numbered) for numbered in enumerate(text.splitlines(), 1)]
    above, body = _parts(everything)
    delimiter = _delimiter([line.text for line in body], above[-1].text if above else "")
    rows = [_cells(line.text, delimiter) for line in body]
    names = _headings(above, delimiter, rows[0])
    if len(rows) == 1 and not names:
        rows = [[cell] for cell in rows[0] if cell]
        body, names = body * len(rows), _headings(above, delimiter, rows[0])

    column = _angle_column(names, rows)
    values = [_angle(line, row, column, rows[0]) for line, row in zip(body, rows, strict=True)]
    _check_order(rows)
    heading = names[column] if names else ""
    cells = " ".join(row[column] for row in rows)
    return np.rad2deg(values) if _in_radians(f"{heading} {cells}", text, values) else np.array(values)


def _parts(everything: list[_Line]) -> tuple[list[_Line], list[_Line]]:
    """The lines above the values, and those of the values. A comment may be the heading, as NumPy writes it."""
    bare = (_Line(number, _COMMENT.sub("", text)) for number, text in everything)
    lines = [line for line in bare if not _EMPTY.fullmatch(line.text)]
    starts = [place for place, line in enumerate(lines) if _STARTS_ROW.match(line.text)]
    after_headings = [place for place, line in enumerate(lines[:-1], 1) if _ANGLE.search(line.text)]
    if not starts and not after_headings:
        raise ValueError("no line starts with a number")
    first = (starts or after_headings)[0]
    comments = [_Line(number, text.lstrip("#%/ ")) for number, text in everything[: lines[first].number - 1]]
    above = lines[:first] or [line for line in comments if _ANGLE.search(line.text)][-1:]
    return [line for line in above if not _TITLE.fullmatch(line.text)], lines[first:]


def _delimiter(body: list[str], heading: str) -> str:
    """A comma may separate columns or be a decimal mark."""
    text = "\n".join(line.strip() for line in body)
    for mark in ";\t|":
        if mark in text or (mark in heading and mark in body[0]):
            return mark
    has_spaced_number = re.search(r"[^\s,] +[-+]?\d[\d.,]*( |$)", text, re.MULTILINE)
    if "," not in text or (has_spaced_number and "," not in heading):
        return " "
    if "." in text or '"' in text or "," in heading or any(line.count(",") > 1 or ", " in line for line in body):
        return ","
    before_commas = [line.split(",")[0].strip() for line in body]
    if all("," in line for line in body) and not _ANGLE.search(heading) and _counts(before_commas):
        raise ValueError(
            f"{body[0].strip()!r} could be a view's number and angle, or a decimal comma: add a heading, or use points"
        )
    return " "


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":  # a unit stays with what it follows
        line = re.sub(r"(?<=\S) +(?=[(\[°]|(deg|degrees?|rad|radians?)\b)", "\xa0", line.replace("\t", " ").strip())
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip().strip("':") for cell in cells]


def _headings(above: list[_Line], delimiter: str, first_row: list[str]) -> list[str]:
    """One for each column, or none if there is only a title. A first value that failed must not pass for either."""
    lines = [line for line in above if not _UNITS.fullmatch(line.text)]
    rows = [_cells(line.text, delimiter) for line in lines]
    if not rows:
        return []
    names = rows[-1] if len(rows[-1]) == len(first_row) else []
    under_heading = len(rows) > 1 and len(rows[-2]) == len(first_row) and any(map(_ANGLE.search, rows[-2]))
    looks_failed = any(map(_FAILED.fullmatch, [name for name in names[1:] if name] or names))
    is_value = under_heading or looks_failed or _QUALIFIED.fullmatch(lines[-1].text.strip())
    if any(map(_NUMBER.fullmatch, names)) or (is_value and not _ANGLE.search(lines[-1].text)):
        raise lines[-1].refused("is neither a heading nor a row of numbers")
    return names


def _angle_column(names: list[str], rows: list[list[str]]) -> int:
    """The one under a fitting heading, or else the only one of numbers that does not count the views."""
    cells = [[row[column] for row in rows if column < len(row)] for column in range(len(rows[0]))]
    choices = [column for column, name in enumerate(names) if _ANGLE.search(name)]
    if not choices:
        filled = [column for column, values in enumerate(cells) if any(_number(cell) is not None for cell in values)]
        counting = [column for column in filled if _counts(cells[column])]
        labelled = bool(names) and any(_COUNTER.fullmatch(names[column]) for column in counting)
        choices = [column for column in filled if column not in counting[: len(filled) - 1 + labelled]]
    if len(choices) != 1:
        raise ValueError(f'{len(choices)} columns could be the angles: put the heading "angle" over the right one')
    return choices[0]


def _angle(line: _Line, row: list[str], column: int, first_row: list[str]) -> float:
    value = _number(row[column]) if column < len(row) else None
    if value is None or _TOTAL.fullmatch(row[0]):
        raise line.refused("has no angle where one should be")
    is_longer = any(map(_NUMBER.fullmatch, row[len(first_row) :]))
    may_be_shifted = column > 0 and any(map(_NUMBER.fullmatch, first_row[len(row) :]))
    if is_longer or may_be_shifted:
        raise line.refused("does not have the columns of the first row")
    return value


def _check_order(rows: list[list[str]]) -> None:
    """Angles go with images by their order, so a table that names its images must list them as they are read."""
    for column in zip(*rows, strict=False):
        files = [Path(PureWindowsPath(cell).name) for cell in column if _IMAGE.fullmatch(cell)]
        runs = runs_in(files)
        if len(runs) == 1 and list(runs[0].files) != files:
            raise ValueError(
                f"its rows are not in the order of the images' numbers: sort them, from {runs[0].files[0]}"
            )


def _in_radians(column: str, text: str, values: list[float]) -> bool:
    """By what the column says, or else by the title and the comments."""
    is_stated = any(unit.search(column) for unit in (_DEGREES, _RADIANS, _OTHER_UNITS))
    said = column if is_stated else text
    if _OTHER_UNITS.search(said):
        raise ValueError("the angles must be in degrees or radians")
    if not _RADIANS.search(said):
        return False
    if _DEGREES.search(said) or (not is_stated and max(map(abs, values)) > 4 * math.pi):
        raise ValueError(
            'it could be in degrees or radians: put the heading "angle_deg" or "angle_rad" over the angles'
        )
    return True


def _number(cell: str) -> float | None:
    digits = _RADIANS.sub("", _DEGREES.sub("", cell)).strip()
    value = float(digits.replace(",", ".")) if _NUMBER.fullmatch(digits) else math.nan
    return value if math.isfinite(value) else None


def _counts(cells: list[str]) -> bool:
    numbers = [float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
    return len(numbers) == len(cells) and numbers[:1] in ([0], [1]) and bool((np.diff(numbers) == 1).all())
