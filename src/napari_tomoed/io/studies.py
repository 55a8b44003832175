"""A design's study as JSON, with its region and, where they are small enough, its parts."""

import base64
import math
import zlib
from dataclasses import asdict, replace
from datetime import datetime

import numpy as np

from ..data import Scan, Volume
from ..design.study import Part, Search, Study
from ..geometry.grid import Grid
from ..parameters import checks
from ..reconstruction.recipe import Recipe, name_of, tidy_bounds
from ..reconstruction.results import Residual
from ..simulation.noise import GaussianNoise, PoissonNoise
from . import records
from .records import Record

_ROOM = 2**23  # characters for the values of all parts together
_NOISES: dict[str, type[GaussianNoise | PoissonNoise]] = {"gaussian": GaussianNoise, "poisson": PoissonNoise}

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
        "noise": noise and _noise_record(noise),
        "turn": study.turn,
        "shift": study.shift,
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
        region=region if isinstance(region, Volume) else None,
        turn=checks.non_negative("turn", record["turn"]),
        shift=checks.non_negative("shift", record["shift"]),
        loss=record["loss"],
        version=record["made_by"],
        date=record["date"] and datetime.fromisoformat(record["date"]),
    )


def _noise_record(noise: GaussianNoise | PoissonNoise) -> Record:
    name = next(name for name, kind in _NOISES.items() if isinstance(noise, kind))
    return {"type": name, "parameters": {key: float(value) for key, value in asdict(noise).items()}}


def _part_record(part: Part, room: int) -> Record:
    """With the truth and the scan, or with neither."""
    stacks = [stack for stack in (part.truth, part.scan) if stack]
    packed = [_packed(stack, "<f4", room // len(stacks)) for stack in stacks]
    described = asdict(replace(part, truth=None, scan=None))
    del described["truth"], described["scan"]
    return described | {"stacks": packed if all(packed) else []}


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
    """None as soon as the values exceed their `room`."""
    packer, packed = zlib.compressobj(), bytearray()
    for index in range(len(stack.data)):
        packed += packer.compress(np.asarray(stack.data[index], dtype).tobytes())
        if 4 / 3 * len(packed) > room:
            return None
    values = base64.b64encode(packed + packer.flush()).decode()
    return records.record_of(stack) | {"shape": stack.data.shape, "dtype": dtype, "values": values}


def _unpacked(record: Record) -> Volume | Scan:
    dtype, count = np.dtype(record["dtype"]), math.prod(record["shape"])
    checks.require_memory(8 * count, f"a part of shape {record['shape']}")
    values = zlib.decompressobj().decompress(base64.b64decode(record["values"]), count * dtype.itemsize + 1)
    return records.restored(np.frombuffer(values, dtype).reshape(record["shape"]).astype(np.float32), record)
