"""Tidy loose input at the boundary, with errors that name the argument."""

import math
from collections.abc import Collection
from numbers import Integral
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

GIB = 2**30


def numbers(name: str, value: object, count: int, *, positive: bool = False) -> tuple[float, ...]:
    """`count` finite numbers, from that many or from one for all."""
    wanted = "a number" if count == 1 else f"one number or {count}"
    try:
        array = np.broadcast_to(np.asarray(value, dtype=float), (count,))
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be {wanted}, got {value!r}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got {value!r}")
    if positive and (array <= 0).any():
        raise ValueError(f"{name} must be positive, got {value!r}")
    return tuple(array.tolist())


def number(name: str, value: object, *, positive: bool = False) -> float:
    return numbers(name, value, 1, positive=positive)[0]


def non_negative(name: str, value: object) -> float:
    result = number(name, value)
    if result < 0:
        raise ValueError(f"{name} must not be negative, got {value!r}")
    return result


def whole(name: str, value: object, least: int = 1) -> int:
    result = number(name, value)
    if result != int(result) or result < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")
    return int(value) if isinstance(value, Integral) else int(result)  # a float would round a large seed


def shape(name: str, value: object, axes: tuple[str, ...]) -> tuple[int, ...]:
    lengths = np.asarray(value, dtype=object)
    if lengths.shape != (len(axes),):
        raise ValueError(f"{name} must be ({', '.join(axes)}), got {value!r}")
    return tuple(whole(name, length) for length in lengths)


def choice[Word: str](name: str, value: object, choices: Collection[Word]) -> Word:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return next(word for word in choices if word == value)


def instance(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be a {kind.__name__}, got {type(value).__name__}")


def finite_array(name: str, value: object, axes: tuple[str, ...]) -> NDArray[np.float32]:
    """`value` as float32 with one dimension for each of `axes`; a float32 array is not copied."""
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        value = (tensor.float() if tensor.is_floating_point() else tensor).numpy()  # NumPy has no bfloat16
    size = np.shape(cast(ArrayLike, value))  # without reading what lies on disk
    if len(size) != len(axes) or 0 in size:
        raise ValueError(f"{name} must have shape ({', '.join(axes)}), got shape {size}")
    if not isinstance(value, np.ndarray) or value.dtype != np.float32:
        require_memory(4 * math.prod(size), f"{name} of shape {size}")
    array = np.asarray(value)
    if array.dtype.kind not in "buif":
        raise ValueError(f"{name} must hold real numbers, got {array.dtype}")
    with np.errstate(over="ignore"):
        array = np.ascontiguousarray(array, dtype=np.float32)
    if not (np.isfinite(array.min()) and np.isfinite(array.max())):
        raise ValueError(f"{name} has {np.count_nonzero(~np.isfinite(array))} NaN or infinite values")
    return array


def require_memory(needed: float, job: str, available: float | None = None, where: str = "memory") -> None:
    """Refuse a job of `needed` bytes that cannot fit, before anything is allocated."""
    if available is None:
        if needed < GIB / 4:
            return
        import psutil

        available = psutil.virtual_memory().available
    if needed > available:
        binning = math.ceil((needed / available) ** (1 / 3))
        raise ValueError(
            f"{job} needs about {needed / GIB:.1f} GiB of {where} and {available / GIB:.1f} GiB is free; "
            f"binning by {binning} would fit"
        )


def assign(instance: object, **values: object) -> None:
    """Set the fields of a frozen dataclass."""
    for name, value in values.items():
        object.__setattr__(instance, name, value)


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__
