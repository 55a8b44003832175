"""Volumes, scans and meshes, and the one adapter that makes them from napari's layers."""

from .layers import Layer, ScanLike, VolumeLike, as_scan, as_volume, is_scan
from .lazy import Array
from .stacks import Mesh, Scan, Volume

__all__ = ["Array", "Layer", "Mesh", "Scan", "ScanLike", "Volume", "VolumeLike", "as_scan", "as_volume", "is_scan"]
