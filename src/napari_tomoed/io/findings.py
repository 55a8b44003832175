"""What was found out about real parts, as CSV files for spreadsheets and scanners."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..geometry.pose import Pose
from ..inspection.results import Defect, Outcome, Position
from .writing import check_suffix, replacing

type Cell = str | float | None

_POSE = ("turn_deg", "tilt_y_deg", "tilt_x_deg", "shift_x_mm", "shift_y_mm", "shift_z_mm")
_PLACES = ("x_mm", "y_mm", "z_mm", "cad_x_mm", "cad_y_mm", "cad_z_mm")
_STARTS_FORMULA = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Finding:
    """One scan of a batch: its inspection without the pictures, or the error that prevented one."""

    scan: str
    report: str
    outcome: Outcome | Literal["error"]
    cause: str
    defects: tuple[Defect, ...] = ()
    pose: Pose | None = None


def write_parts(findings: Sequence[Finding], path: Path, overwrite: bool) -> None:
    """A row for each scan."""
    rows = [[one.scan, one.outcome, one.cause, *_measures(one), one.report] for one in findings]
    _write(path, ["scan", "outcome", "cause", "flaws", *_POSE, "report"], rows, overwrite)


def write_flaws(findings: Sequence[Finding], path: Path, overwrite: bool) -> None:
    """A row for each flaw, with the number that it has in its part's report."""
    rows = [
        [one.scan, number, flaw.kind, flaw.diameter, flaw.confidence, *_xyz(flaw.position), *_xyz(flaw.cad_position)]
        for one in findings
        for number, flaw in enumerate(one.defects, 1)
    ]
    _write(path, ["scan", "flaw", "kind", "diameter_mm", "confidence", *_PLACES], rows, overwrite)


def write_angles(angles: Iterable[float], path: Path, overwrite: bool) -> None:
    """A list that `read_angles` reads."""
    check_suffix(path, "a list of angles", ".csv")
    _write(path, ["view", "angle_deg"], enumerate(angles, 1), overwrite)


def _measures(finding: Finding) -> list[Cell]:
    """After an error even the number of flaws is unknown."""
    pose = finding.pose
    if pose is None:
        return [None] * (1 + len(_POSE))
    return [len(finding.defects), pose.turn, *pose.tilt, *_xyz(pose.shift)]


def _xyz(position: Position | None) -> Sequence[Cell]:
    return position[::-1] if position else [None] * 3


def _write(path: Path, heading: list[str], rows: Iterable[Iterable[Cell]], overwrite: bool) -> None:
    with (
        replacing(path, overwrite) as temporary,
        temporary.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerow(heading)
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_plain, row) for row in rows)


def _plain(cell: Cell) -> Cell:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(_STARTS_FORMULA) else cell
    return round(float(cell), 6) if isinstance(cell, float) else cell
