"""Lists of angles as people type them and spreadsheets save them."""

import csv
import re
from os import PathLike
from pathlib import Path

import numpy as np

from ..geometry.grid import Floats
from .text import read_text

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_ANGLE = re.compile(r"angle|theta|deg|tilt|rotation|°|\brad", re.IGNORECASE)
_COUNTER = re.compile(r"views?|index|n[or]\.?|number|proj\w*|image|frame", re.IGNORECASE)
_IGNORED = re.compile(r"[\s,;\"']*(#(?![A-Z/0]+[!?]|N/A).*)?")  # empty rows and comments, but not spreadsheet errors
_STARTS_WITH_NUMBER = re.compile(r"[\s\"',;]*[-+]?[.,]?\d[\d.,eE+-]*($|[\s\"',;:|°])")


def read_angles(path: str | PathLike[str]) -> Floats:
    """Degrees, from a column or a row of a text file. A table needs a heading such as "angle" over the right column,
    unless its other column only counts the views. A heading that says "rad" converts from radians."""
    try:
        return _parse(read_text(Path(path)))
    except (ValueError, OSError, csv.Error) as error:
        raise ValueError(f"cannot read angles from {path}: {error}") from error


def _parse(text: str) -> Floats:
    numbered = enumerate(text.replace("−", "-").replace("\xa0", " ").splitlines(), 1)
    lines = [(number, line) for number, line in numbered if not _IGNORED.fullmatch(line)]
    first = next((place for place, (_, line) in enumerate(lines) if _STARTS_WITH_NUMBER.match(line)), None)
    if first is None:
        raise ValueError("no line starts with a number")
    heading, lines = lines[first - 1] if first else (0, ""), lines[first:]
    delimiter = _delimiter([line for _, line in lines], heading[1])
    rows, names = [_cells(line, delimiter) for _, line in lines], _cells(heading[1], delimiter)
    if len(names) == len(rows[0]) and any(map(_NUMBER.fullmatch, names)):
        raise ValueError(f"line {heading[0]} is neither a heading nor a row of numbers: {heading[1][:60]!r}")
    if len(rows) == 1 and len(names) != len(rows[0]):
        rows, lines = [[cell] for cell in rows[0] if cell], lines * len(rows[0])

    column, values = _angle_column(names, rows), []
    for (number, line), row in zip(lines, rows, strict=False):
        if column >= len(row) or not _NUMBER.fullmatch(row[column]):
            raise ValueError(f"line {number} has no angle where one should be: {line[:60]!r}")
        values.append(float(row[column].replace(",", ".")))
    in_radians = column < len(names) and re.search(r"(?<![a-z])rad", names[column].lower())
    return np.rad2deg(values) if in_radians else np.array(values)


def _angle_column(names: list[str], rows: list[list[str]]) -> int:
    """The one under a fitting heading, or else the only one that does not count the views."""
    width = len(rows[0])
    cells = [[row[column] for row in rows if column < len(row)] for column in range(width)]
    # Words set apart by spaces may be a title, and not one heading for each column.
    choices = [column for column, name in enumerate(names) if _ANGLE.search(name)] if len(names) == width else []
    if not choices:
        filled = [column for column in range(width) if any(cells[column])]
        counting = [column for column in filled if _counts(cells[column])]
        labelled = len(names) == width and any(_COUNTER.fullmatch(names[column]) for column in counting)
        choices = [column for column in filled if column not in counting[: len(filled) - 1 + labelled]]
    if len(choices) != 1:
        raise ValueError(f'{len(choices)} columns could be the angles: put the heading "angle" over the right one')
    return choices[0]


def _delimiter(body: list[str], heading: str) -> str:
    """A comma may separate columns or be a decimal mark."""
    text = "\n".join(line.strip() for line in body)
    for mark in ";\t|":
        if mark in text:
            return mark
    if "," not in text or re.search(r"\d:?\s+[-+]?\d", text.replace("\n", "/")):
        return " "
    if "." in text or '"' in text or "," in heading or any(line.count(",") > 1 or ", " in line for line in body):
        return ","
    if (
        all("," in line for line in body)
        and not _ANGLE.search(heading)
        and _counts([line.split(",")[0].strip() for line in body])
    ):
        raise ValueError(
            f"{body[0].strip()!r} could be a view's number and angle, or a decimal comma: add a heading, or use points"
        )
    return " "


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(
        csv.reader([line.strip() if delimiter == " " else line], delimiter=delimiter, skipinitialspace=True), []
    )
    return [cell.strip(" \t'°:") if re.search(r"\d", cell) else cell.strip() for cell in cells]


def _counts(cells: list[str]) -> bool:
    numbers = [float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
    return len(numbers) == len(cells) and numbers[:1] in ([0], [1]) and bool((np.diff(numbers) == 1).all())
