"""Designs: JSON that restores one, and a CSV of its angles for the scanner."""

import json
import math
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ..design.fixture import Mounting
from ..design.results import Design
from ..design.score import Conditions, Score
from ..design.simplex import CappedSimplex
from ..geometry.grid import Grid
from ..geometry.pose import Pose
from ..parameters import checks
from . import records, studies
from .records import Record
from .text import MAX_BYTES, read_text

FORMAT = f"{records.KEY} design"
_CSV_LINE = re.compile(r"#.*|view,angle_deg|\d+,[-+.\de]+|")
_ANGLES_VERSION = 1  # of the CSV, which no later format has changed


def recognises(path: Path) -> bool:
    return f'"{FORMAT}"' in read_text(path)


def is_angle_list(path: Path) -> bool:
    """Whether `as_csv` wrote it. One to which somebody has added a column does not count."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return False
    text = read_text(path)
    return text.startswith(f"# {FORMAT} angles") and all(map(_CSV_LINE.fullmatch, text.splitlines()))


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
    errors = {"mse": _finite(score.mse), "worst_mse": _finite(score.worst_mse)}
    return asdict(score) | errors | {"indices": score.indices.tolist()}


def _score_from(record: Record) -> Score:
    mse, worst = (math.nan if record[name] is None else record[name] for name in ("mse", "worst_mse"))
    conditions = record["conditions"] and Conditions(**record["conditions"])
    alpha = checks.non_negative("alpha", record["alpha"])
    return Score(record["name"], np.array(record["indices"]), alpha, mse, worst, conditions, record["converged"])


def _mounting_from(record: Record) -> Mounting:
    cost = math.nan if record["cost"] is None else record["cost"]
    return Mounting(Pose(**record["pose"]), cost, record["rough"], record["obstacle"])


def _finite(value: float) -> float | None:
    """JSON has no other numbers."""
    return value if math.isfinite(value) else None


def as_csv(design: Design) -> str:
    """In the order of travel: the direction in which the candidates' angles mostly run."""
    falling = len(design.weights) > 1 and np.median(np.diff(design.geometry.angles)) < 0
    angles = np.sort(design.angles)[:: -1 if falling else 1]
    lines = [
        f"# {FORMAT} angles in format version {_ANGLES_VERSION}",
        "# At 0 degrees the source lies on the -y side of the part and the beam runs along +y",
        "# As the angle grows the source moves counter-clockwise seen from above (+z) and so the part turns clockwise",
        "view,angle_deg",
        *(f"{number},{angle:.10g}" for number, angle in enumerate(angles, 1)),
    ]
    return "\n".join(lines) + "\n"
