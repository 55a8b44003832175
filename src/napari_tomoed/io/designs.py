"""Designs: JSON that restores one, and a CSV of its angles for the scanner."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ..design.allowed import apart
from ..design.fixture import DRAWN, Mounting, described
from ..design.results import Design
from ..design.score import Conditions, Score
from ..design.simplex import CappedSimplex
from ..design.turntable import Turntable
from ..geometry.grid import Floats, Grid
from ..geometry.pose import Pose
from ..parameters import checks
from ..simulation.noise import Exposure
from . import records, studies
from .records import Record
from .text import MAX_BYTES, read_text

FORMAT = f"{records.KEY} design"
_CSV_LINE = re.compile(r"view,angle_deg(,exposure_s)?(,role)?|\d+(,[-+.\de]+)+(,scout|,designed)?")
_ERRORS = ("mse", "worst_mse", "misses")
_ANGLES_VERSION = 1  # of the CSV, to which later formats only add columns


def recognises(path: Path) -> bool:
    return f'"{FORMAT}"' in read_text(path)


def is_angle_list(path: Path) -> bool:
    """Whether `as_csv` wrote it. One to which somebody has added a column does not count."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return False
    text = read_text(path)
    rows = [line for line in text.splitlines() if line and not line.startswith("#")]
    is_table = all(map(_CSV_LINE.fullmatch, rows)) and len({row.count(",") for row in rows}) <= 1
    return text.startswith(f"# {FORMAT} angles") and is_table


def as_json(design: Design) -> str:
    """One key to a line, with the short ones first."""
    record = {
        "format": FORMAT,
        "version": records.VERSION,
        "angles": design.angles.tolist(),
        **_score_record(design.score),
        "equidistant": design.equidistant and _score_record(design.equidistant),
        "weights": design.weights.tolist(),
        "required": np.flatnonzero(design.allowed.low).tolist(),
        "excluded": np.flatnonzero(design.allowed.high == 0).tolist(),
        "losses": design.losses,
        "work": design.work,
        "accuracies": [_finite(accuracy) for accuracy in design.accuracies],
        "turntable": asdict(design.turntable),
        "mountings": [asdict(one) | {"cost": _finite(one.cost)} for one in design.mountings],
        **studies.record_of(design.study),
    }
    return "{\n" + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()) + "\n}\n"


def read(path: Path) -> Design:
    record = json.loads(read_text(path))
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError("it is not a design")
    records.check_version(record)
    if record["version"] == 1:
        record = _from_version_1(record)
    study, score = studies.restored(record), _score_from(record)
    if not np.array_equal(study.geometry.select(score.indices).angles, record["angles"]):
        raise ValueError("its angles are not those that its indices pick: was one of the two edited?")
    candidates = np.arange(len(study.geometry.angles))
    required, excluded = (np.isin(candidates, record[name]) for name in ("required", "excluded"))
    return Design(
        study=study,
        allowed=CappedSimplex(len(score.indices), required.astype(float), (~excluded).astype(float)),
        weights=np.array(record["weights"], float),
        score=score,
        equidistant=record["equidistant"] and _score_from(record["equidistant"]),
        losses=tuple(record["losses"]),
        work=tuple(record["work"]),
        accuracies=tuple(math.inf if accuracy is None else accuracy for accuracy in record["accuracies"]),
        turntable=Turntable(**record.get("turntable", {})),
        mountings=tuple(map(_mounting_from, record.get("mountings", []))),
    )


def _from_version_1(record: Record) -> Record:
    """Version 2 adds keys. In version 1, the thickness of a single slice could scale TV's differences down."""
    grid, scale = Grid(**record["grid"]), 1.0
    if record["regularizer"] in ("tv", "smoothed-tv") and grid.shape[0] == 1:
        scale = min(grid.voxel_size) / min(grid.voxel_size[1:])

    def migrated(score: Record) -> Record:
        return score | {"alpha": score["alpha"] * scale, "worst_mse": None, "conditions": None, "converged": True}

    changes = {
        "name": "designed",
        "equidistant": record["equidistant"] and migrated(record["equidistant"]),
        "smoothing": record["smoothing"] and record["smoothing"] / scale,
        "accuracies": [],
    }
    return migrated(record) | studies.UNRECORDED | changes


def _score_record(score: Score) -> Record:
    errors = {name: _finite(getattr(score, name)) for name in _ERRORS}
    return asdict(score) | errors | {"indices": score.indices.tolist()}


def _score_from(record: Record) -> Score:
    mse, worst, misses = (math.nan if record.get(name) is None else record[name] for name in _ERRORS)
    conditions = record["conditions"] and Conditions(**record["conditions"])
    alpha = checks.non_negative("alpha", record["alpha"])
    return Score(
        record["name"], np.array(record["indices"]), alpha, mse, worst, conditions, record["converged"], misses
    )


def _mounting_from(record: Record) -> Mounting:
    cost = math.nan if record["cost"] is None else record["cost"]
    return Mounting(Pose(**record["pose"]), cost, record["rough"], record["obstacle"])


def _finite(value: float) -> float | None:
    """JSON has no other numbers."""
    return value if math.isfinite(value) else None


def as_csv(design: Design) -> str:
    """The readings of the design's turntable: the scouts, and then the designed views in the order of travel, which is
    the direction in which the candidates' angles mostly run."""
    turntable, noise, scouts = design.turntable, design.study.noise, _scouts(design)
    falling = len(design.weights) > 1 and np.median(np.diff(design.geometry.angles)) < 0
    readings = turntable.readings(np.r_[scouts, design.angles])
    is_designed = np.arange(len(readings)) >= len(scouts)
    order = np.lexsort((-readings if falling else readings, is_designed))

    columns = {"view": _cells(range(1, len(order) + 1)), "angle_deg": _cells(readings[order])}
    if isinstance(noise, Exposure):
        columns["exposure_s"] = _cells([noise.time] * len(order))
    if turntable.scouts:
        columns["role"] = ["designed" if designed else "scout" for designed in is_designed]
    rows = map(",".join, [columns, *zip(*columns.values(), strict=True)])
    return "\n".join([*(f"# {line}" for line in _heading(design)), *rows]) + "\n"


def _scouts(design: Design) -> Floats:
    """The allowed angles that come nearest to an even spread over half a turn, or over as much of it as there is."""
    allowed, count = design.geometry.angles[design.allowed.high > 0], design.turntable.scouts
    last = min(np.ptp(allowed), 180 - 180 / max(count, 1))
    return allowed[apart(np.linspace(0, last, count)[:, None] + allowed.min(), allowed).argmin(axis=1)]


def _cells(values: Iterable[float]) -> list[str]:
    return [f"{value:.10g}" for value in values]


def _heading(design: Design) -> list[str]:
    """In ASCII and without commas, for any program that reads CSV."""
    turntable, is_mounted = design.turntable, design.pose != DRAWN
    part, source = turntable.direction, "counter-clockwise" if turntable.direction == "clockwise" else "clockwise"
    stance = described(design.pose, fully=True).replace(",", " and").replace("°", " degrees")
    return [
        f"{FORMAT} angles in format version {_ANGLES_VERSION}",
        *[f"At {turntable.zero:g} degrees stand the part {stance}; the axes below are the scanner's"] * is_mounted,
        f"At {turntable.zero:g} degrees the source lies on the -y side of the part and the beam runs along +y",
        f"As the angle grows the source moves {source} seen from above (+z) and so the part turns {part}",
    ]
