"""A design's study as JSON, with its region and, where they are small enough, its parts."""

import math
from dataclasses import asdict, replace
from datetime import datetime

from ..data import Scan, Volume
from ..design.goals import Defects
from ..design.study import Part, Search, Study
from ..geometry.grid import Grid
from ..geometry.pose import Pose
from ..parameters import checks
from ..reconstruction.recipe import Recipe, name_of, tidy_bounds
from ..reconstruction.results import Residual
from ..simulation.beam import Beam
from ..simulation.noise import Exposure, GaussianNoise, PoissonNoise
from . import records
from .packing import packed, unpacked
from .records import Record

_ROOM = 2**23  # characters for the values of all parts together
_NOISES: dict[str, type[GaussianNoise | PoissonNoise | Exposure]] = {
    "gaussian": GaussianNoise,
    "poisson": PoissonNoise,
    "exposure": Exposure,
}

# What format version 1 does not say.
UNRECORDED: Record = {
    "search": {},
    "loss": "mse",
    "noise": None,
    "turn": 0.0,
    "shift": 0.0,
    "made_by": "0.1.0",
    "date": None,
    "region": None,
    "parts": [],
}


def record_of(study: Study) -> Record:
    recipe, search, noise = study.recipe, asdict(study.search), study.noise
    return {
        "method": search.pop("method"),
        "seed": search.pop("seed"),
        "search": search if study.parts else {},
        "regularizer": name_of(recipe.regularizer),
        "bounds": [bound if math.isfinite(bound) else None for bound in recipe.bounds],
        "fidelity": recipe.fidelity,
        "smoothing": recipe.smoothing,
        "backend": recipe.backend,
        "loss": study.loss,
        "goal": study.goal and asdict(study.goal),
        "noise": noise and _noise_record(noise),
        "beam": study.beam and study.beam.arguments(),
        "refine": study.refine,
        "hardening": study.hardening and asdict(study.hardening),
        "turn": study.turn,
        "shift": study.shift,
        "pose": asdict(study.pose),
        "made_by": study.version,
        "date": study.date and study.date.isoformat(),
        "grid": asdict(study.grid),
        "geometry": records.geometry_record(study.geometry),
        "region": study.region and _packed(study.region, "u1"),
        "parts": [_part_record(part, _ROOM // len(study.parts)) for part in study.parts],
    }


def restored(record: Record) -> Study:
    noise, bounds = record["noise"], tidy_bounds(record["bounds"])
    region = record["region"] and _unpacked(record["region"])
    return Study(
        geometry=records.geometry_from(record["geometry"]),
        grid=Grid(**record["grid"]),
        recipe=Recipe(record["regularizer"], bounds, record["fidelity"], record["backend"], record["smoothing"]),
        search=Search(record["method"], record["seed"], **record["search"]),
        parts=tuple(map(_part_from, record["parts"])),
        noise=noise and _NOISES[noise["type"]](**noise["parameters"]),
        beam=Beam(**record["beam"]) if record.get("beam") else None,
        refine=checks.whole("refine", record.get("refine", 2 if record.get("beam") else 1)),
        hardening=records.hardening_from(record),
        region=region if isinstance(region, Volume) else None,
        turn=checks.non_negative("turn", record["turn"]),
        shift=checks.non_negative("shift", record["shift"]),
        pose=Pose(**record.get("pose", {})),
        loss=record["loss"],
        goal=Defects(**record["goal"]) if record.get("goal") else None,
        version=record["made_by"],
        date=record["date"] and datetime.fromisoformat(record["date"]),
    )


def _noise_record(noise: GaussianNoise | PoissonNoise | Exposure) -> Record:
    name = next(name for name, kind in _NOISES.items() if isinstance(noise, kind))
    return {"type": name, "parameters": {key: float(value) for key, value in asdict(noise).items()}}


def _part_record(part: Part, room: int) -> Record:
    """With the truth and the scan, or with neither."""
    stacks = [stack for stack in (part.truth, part.scan) if stack]
    held = [_packed(stack, "<f4", room // len(stacks)) for stack in stacks]
    described = asdict(replace(part, truth=None, scan=None))
    del described["truth"], described["scan"]
    return described | {"stacks": held if all(held) else []}


def _part_from(record: Record) -> Part:
    stacks = [_unpacked(stack) for stack in record["stacks"]]
    return Part(
        kind=record["kind"],
        origin=record["origin"],
        digest=record["digest"],
        grid=Grid(**record["grid"]),
        contrast=record["contrast"],
        truth=next((stack for stack in stacks if isinstance(stack, Volume)), None),
        scan=next((stack for stack in stacks if isinstance(stack, Scan)), None),
        residual=record["residual"] and Residual(**record["residual"]),
    )


def _packed(stack: Volume | Scan, dtype: str, room: float = math.inf) -> Record | None:
    """None if the values exceed their `room`."""
    values = packed(stack.data, dtype, room)
    return values and records.record_of(stack) | values


def _unpacked(record: Record) -> Volume | Scan:
    return records.restored(unpacked(record), record)
