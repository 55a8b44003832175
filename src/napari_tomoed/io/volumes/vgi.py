"""VGSTUDIO."""

from pathlib import Path

from ..several import Content


def recognises(path: Path) -> bool:
    return False


def read(path: Path) -> Content:
    raise ValueError("this format cannot be read yet")
