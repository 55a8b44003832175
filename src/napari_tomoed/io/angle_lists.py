"""Lists of angles as people type them and spreadsheets save them."""

import csv
import re
from os import PathLike
from pathlib import Path

import numpy as np

from ..geometry import Floats
from .text import read_text

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_ANGLE = re.compile(r"angle|theta|deg|tilt|rotation|°|\brad", re.IGNORECASE)


def read_angles(path: str | PathLike[str]) -> Floats:
    """Degrees, from a column or a row of a text file. A table needs a heading such as "angle" over the right column,
    unless its other column only counts the views. A heading that says "rad" converts from radians."""
    try:
        return _parse(read_text(Path(path)))
    except (ValueError, OSError, csv.Error) as error:
        raise ValueError(f"cannot read angles from {path}: {error}") from error


def _parse(text: str) -> Floats:
    text = text.replace("−", "-").replace("\xa0", " ")
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if re.search(r"[^\s,;\"']", line)]
    lines = [(number, line) for number, line in lines if not line.lstrip(" \"'").startswith("#")]
    first = next(
        (
            place
            for place, (_, line) in enumerate(lines)
            if re.match(r"[\s\"',;]*[-+]?[.,]?\d[\d.,eE+-]*($|[\s\"',;:|°])", line)
        ),
        None,
    )
    if first is None:
        raise ValueError("no line starts with a number")
    body, heading = [line for _, line in lines[first:]], lines[first - 1][1] if first else ""
    delimiter = _delimiter(body, heading)
    rows, names = [_cells(line, delimiter) for line in body], _cells(heading, delimiter)
    if len(rows) == 1 and len(names) != len(rows[0]):
        rows, lines = [[cell] for cell in rows[0] if cell], lines[:first] + lines[first:] * len(rows[0])

    filled = [column for column in range(len(rows[0])) if rows[0][column]]
    named = [column for column in filled if column < len(names) and _ANGLE.search(names[column])]
    counting = [column for column in filled if _counts([row[column] for row in rows if column < len(row)])]
    choices = named or [column for column in filled if column not in counting[: len(filled) - 1]]
    if len(choices) != 1:
        raise ValueError(
            f'{len(choices)} columns could be the angles: put the heading "angle" over the right one alone'
        )
    values = []
    for (number, line), row in zip(lines[first:], rows, strict=False):
        if choices[0] >= len(row) or not _NUMBER.fullmatch(row[choices[0]]):
            raise ValueError(f"line {number} has no angle where the others do: {line[:60]!r}")
        values.append(float(row[choices[0]].replace(",", ".")))
    return np.rad2deg(values) if named and re.search(r"(?<![a-z])rad", names[named[0]].lower()) else np.array(values)


def _delimiter(body: list[str], heading: str) -> str:
    """A comma may separate columns or be a decimal mark."""
    text = "\n".join(line.strip() for line in body)
    if found := next((mark for mark in ";\t|" if mark in text), None):
        return found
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
