"""Volumes, scans and meshes, and the one adapter that makes them from napari's layers."""

from .layers import Layer, MeshLike, ScanLike, VolumeLike, as_mesh, as_scan, as_volume, is_scan
from .lazy import Array
from .mesh import Mesh
from .parts import as_part
from .scan import Scan
from .volume import Volume

__all__ = [
    "Array",
    "Layer",
    "Mesh",
    "MeshLike",
    "Scan",
    "ScanLike",
    "Volume",
    "VolumeLike",
    "as_mesh",
    "as_part",
    "as_scan",
    "as_volume",
    "is_scan",
]
