"""The `tomoed` command. Each of its commands is a module, registered in `app.py`."""

from .app import main

__all__ = ["main"]
