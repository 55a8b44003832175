"""ASTRA's `cone_vec` table: per view the source, detector centre, column step and row step, each as x y z in mm."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...data.lazy import Lazy
from ...geometry.grid import Floats
from ...geometry.trajectory import from_vectors
from .. import series
from ..images import images_in_folder
from ..raw import UNSTATED, Images, Raw
from ..text import beside, finite, read_text


def recognises(path: Path) -> bool:
    """Nothing else has this suffix."""
    return True


def read(path: Path) -> Raw:
    """The table's rays, with the numbered images of its folder."""
    source, centre, column, row = _table(path).reshape(-1, 4, 3)[..., ::-1].swapaxes(0, 1)
    upwards = row[:, 0].mean() > 0
    walnut = path.name.lower().startswith("scan_geom_") and beside(path, r"scan_\d+\.tiff?")
    geometry = from_vectors(source, centre, -row if upwards else row, column, UNSTATED)
    if walnut:  # CWI's walnuts: the images run against the table, whose last row is spare, and lie on their side
        geometry = geometry.select(slice(-1))

    def images() -> Images:
        found = images_in_folder(path.parent)

        def oriented(stack: Lazy) -> Lazy:
            if walnut:
                stack = series.turned(stack, 1)
            return stack.upside_down() if upwards else stack

        stack = found.stack.picked(slice(None, 0, -1)) if walnut else found.stack
        times = found.flat_times
        return replace(
            found,
            stack=oriented(stack),
            flat=oriented(found.flat) if isinstance(found.flat, Lazy) else None,
            dark=oriented(found.dark) if isinstance(found.dark, Lazy) else None,
            flat_times=len(stack) - times if walnut and times is not None else times,
        )

    return Raw(geometry, images)


def _table(path: Path) -> Floats:
    """Below any lines of words. Commas are decimal marks where something else already parts twelve numbers."""
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        cells = re.findall(r'[^\s;"]+', line.split("#")[0])
        parts = [cell.rstrip(",") for cell in cells] if len(cells) == 12 else " ".join(cells).replace(",", " ").split()
        if not parts or (not rows and all(re.search("[a-df-z]", part, re.IGNORECASE) for part in parts[:2])):
            continue
        if len(parts) != 12:
            raise ValueError(f"each line should hold 12 numbers, and line {number} holds {len(parts)}")
        rows.append([finite(f"a value in line {number}", part) for part in parts])
    if not rows:
        raise ValueError("it lists no views")
    return np.array(rows)
