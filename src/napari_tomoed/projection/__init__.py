"""Forward and back projection behind one interface."""

from .backends import Backend
from .operator import Projector, as_tensor, projector

__all__ = ["Backend", "Projector", "as_tensor", "projector"]
