"""Designs: JSON that restores one, and a CSV of its angles for the scanner."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..geometry.grid import Grid
from ..parameters import checks
from . import records
from .text import read_text

if TYPE_CHECKING:
    from ..design.results import Design

FORMAT = f"{records.KEY} design"


def recognises(path: Path) -> bool:
    return f'"{FORMAT}"' in read_text(path)


def as_json(design: "Design") -> str:
    recipe, even = design.recipe, design.equidistant
    record = {
        "format": FORMAT,
        "version": records.VERSION,
        "angles": design.angles.tolist(),
        "alpha": design.alpha,
        "method": design.method,
        "seed": design.seed,
        "regularizer": recipe.regularizer if isinstance(recipe.regularizer, str) else "custom",
        "bounds": [bound if math.isfinite(bound) else None for bound in recipe.bounds],
        "fidelity": recipe.fidelity,
        "smoothing": recipe.smoothing,
        "backend": recipe.backend,
        "mse": None if math.isnan(design.mse) else design.mse,
        "equidistant": even and asdict(even) | {"indices": even.indices.tolist()},
        "grid": asdict(design.grid),
        "geometry": records.geometry_record(design.geometry),
        "indices": design.indices.tolist(),
        "weights": design.weights.tolist(),
        "required": np.flatnonzero(design.allowed.low).tolist(),
        "excluded": np.flatnonzero(design.allowed.high == 0).tolist(),
        "losses": design.losses,
        "work": design.work,
    }
    return "{\n" + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()) + "\n}\n"


def read(path: Path) -> "Design":
    from ..design.results import Design, Score
    from ..design.simplex import CappedSimplex
    from ..reconstruction.recipe import Recipe, tidy_bounds

    record: Any = json.loads(read_text(path))
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError("it is not a design")
    records.check_version(record)
    geometry = records.geometry_from(record["geometry"])
    indices = np.array(record["indices"])
    even = record["equidistant"]
    if not np.array_equal(geometry.select(indices).angles, record["angles"]):
        raise ValueError("its angles are not those that its indices pick: was one of the two edited?")
    required, excluded = (np.isin(np.arange(len(geometry.angles)), record[name]) for name in ("required", "excluded"))
    bounds = tidy_bounds(record["bounds"])
    return Design(
        geometry=geometry,
        grid=Grid(**record["grid"]),
        allowed=CappedSimplex(len(indices), required.astype(float), (~excluded).astype(float)),
        indices=indices,
        weights=np.array(record["weights"], float),
        alpha=checks.non_negative("alpha", record["alpha"]),
        recipe=Recipe(record["regularizer"], bounds, record["fidelity"], record["backend"], record["smoothing"]),
        method=record["method"],
        seed=record["seed"],
        losses=tuple(record["losses"]),
        work=tuple(record["work"]),
        mse=math.nan if record["mse"] is None else record["mse"],
        equidistant=even and Score(**even | {"indices": np.array(even["indices"])}),
    )


def as_csv(design: "Design") -> str:
    """In the order of travel: the direction in which the candidates' angles mostly run."""
    falling = len(design.weights) > 1 and np.median(np.diff(design.geometry.angles)) < 0
    angles = np.sort(design.angles)[:: -1 if falling else 1]
    lines = [
        f"# {FORMAT} angles in format version {records.VERSION}",
        "# At 0 degrees the source lies on the -y side of the part and the beam runs along +y",
        "# As the angle grows the source moves counter-clockwise seen from above (+z) and so the part turns clockwise",
        "view,angle_deg",
        *(f"{number},{angle:.10g}" for number, angle in enumerate(angles, 1)),
    ]
    return "\n".join(lines) + "\n"
