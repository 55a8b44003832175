"""Files in and out. Each format is a module with `recognises` and `read`."""

from .reading import read, read_geometry, recognises

__all__ = ["read", "read_geometry", "recognises"]
