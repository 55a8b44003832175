"""Where voxels, sources and detectors are."""

from .scanners import MAX_VIEWS, ConeBeam, Geometry, ParallelBeam

__all__ = ["MAX_VIEWS", "ConeBeam", "Geometry", "ParallelBeam"]
