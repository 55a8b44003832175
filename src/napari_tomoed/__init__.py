"""Shorter CT scans: simulate, reconstruct, and design the best projection angles.

Names load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import Any

_HOMES = {
    "geometry": ["ConeBeam", "ParallelBeam"],
    "grid": ["Grid"],
    "data": ["Scan", "Volume"],
    "projection.operator": ["projector"],
    "simulation.scanning": ["simulate"],
    "simulation.noise": ["GaussianNoise", "PoissonNoise"],
    "simulation.phantoms": ["cooling_device", "shepp_logan"],
    "reconstruction.api": ["reconstruct", "sweep_alpha", "spectrum"],
    "reconstruction.alpha": ["alpha_from_widths"],
    "reconstruction.metrics": ["quality"],
    "design.api": ["design_angles", "reconstruct_designed", "compare", "verdict", "views_needed"],
    "simulation.meshes": ["voxelize"],
    "preprocessing.api": ["prepare", "find_centre", "sweep_centre", "preview"],
    "io.importing": ["import_scan"],
    "io.angle_lists": ["read_angles"],
    "io.streaming": ["reconstruct_to"],
    "io.reading": ["read", "read_geometry", "read_mesh", "read_design"],
    "projection.interchange": ["to_astra", "from_astra", "to_tomosipo", "from_tomosipo"],
    "io.writing": ["write"],
    "report.figures": ["plot"],
    "report.pages": ["save_report"],
    "simulation.defaults": ["scanner_for", "with_attenuation"],
    "plugin.layers": ["show"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOME_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
