"""DICOM series."""

from .itk import is_dicom, read, recognises

__all__ = ["is_dicom", "read", "recognises"]
