"""Arrays within JSON: compressed with zlib, and written in base64."""

import base64
import math
import zlib
from typing import Any

import numpy as np

from ..data import Array
from ..parameters import checks

type Record = dict[str, Any]  # as `json` gives it


def packed(values: Array, dtype: str = "<f4", room: float = math.inf) -> Record | None:
    """None as soon as the values exceed their `room`, in characters."""
    packer, held = zlib.compressobj(), bytearray()
    for index in range(len(values)):
        held += packer.compress(np.asarray(values[index], dtype).tobytes())
        if 4 / 3 * len(held) > room:
            return None
    return {"shape": values.shape, "dtype": dtype, "values": base64.b64encode(held + packer.flush()).decode()}


def unpacked(record: Record) -> Array:
    dtype, count = np.dtype(record["dtype"]), math.prod(record["shape"])
    checks.require_memory(8 * count, f"a part of shape {record['shape']}")
    values = zlib.decompressobj().decompress(base64.b64decode(record["values"]), count * dtype.itemsize + 1)
    return np.frombuffer(values, dtype).reshape(record["shape"]).astype(np.float32)
