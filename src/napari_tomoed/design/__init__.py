"""Which angles to scan."""

from .api import design_angles
from .results import Design

__all__ = ["Design", "design_angles"]
