"""Shorter CT scans: simulate, reconstruct, and design the best projection angles.

Names load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import Any

_HOMES = {
    "geometry": ["ConeBeam", "ParallelBeam", "Grid"],
    "data": ["Scan", "Volume"],
    "projection": ["projector"],
    "simulation": ["simulate", "GaussianNoise", "PoissonNoise", "cooling_device", "shepp_logan"],
    "reconstruction": ["reconstruct", "sweep_alpha", "spectrum", "quality", "alpha_from_widths"],
    "design": ["design_angles"],
    "io": ["read", "read_geometry"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOME_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
