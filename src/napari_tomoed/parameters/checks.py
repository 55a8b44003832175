"""Tidy loose input at the boundary, with errors that name the argument."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

GIB = 2**30


def numbers(name: str, value: Any, count: int, *, positive: bool = False) -> tuple[float, ...]:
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


def number(name: str, value: Any, *, positive: bool = False) -> float:
    return numbers(name, value, 1, positive=positive)[0]


def non_negative(name: str, value: Any) -> float:
    if (result := number(name, value)) < 0:
        raise ValueError(f"{name} must not be negative, got {value!r}")
    return result


def whole(name: str, value: Any, least: int = 1) -> int:
    if (result := number(name, value)) != int(result) or result < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")
    return int(value)


def shape(name: str, value: Any, axes: tuple[str, ...]) -> tuple[int, ...]:
    if np.ndim(value) != 1 or len(value) != len(axes):
        raise ValueError(f"{name} must be ({', '.join(axes)}), got {value!r}")
    return tuple(whole(name, length) for length in value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return value


def instance(name: str, value: Any, kind: type) -> None:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be a {kind.__name__}, got {type(value).__name__}")


def finite_array(name: str, value: Any, axes: tuple[str, ...]) -> NDArray[np.float32]:
    """`value` as float32 with one dimension for each of `axes`; a float32 array is not copied."""
    if hasattr(value, "detach"):
        value = value.detach().cpu().numpy()
    size = np.shape(value)
    if len(size) != len(axes) or 0 in size:
        raise ValueError(f"{name} must have shape ({', '.join(axes)}), got shape {size}")
    if getattr(value, "dtype", None) != np.float32 or not isinstance(value, np.ndarray):
        require_memory(4 * math.prod(size), f"{name} of shape {size}")
    if (array := np.asarray(value)).dtype.kind not in "buif":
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


def assign(instance: object, **values: Any) -> None:
    """Set the fields of a frozen dataclass."""
    for name, value in values.items():
        object.__setattr__(instance, name, value)


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__
