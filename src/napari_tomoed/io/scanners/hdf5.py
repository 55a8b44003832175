"""Parallel-beam scans in HDF5, whose suffixes do not tell DXchange from NXtomo."""

from pathlib import Path

from ..raw import Raw
from . import dxchange, nxtomo


def recognises(path: Path) -> bool:
    """Whether the file has either layout."""
    import h5py

    with h5py.File(path) as file:
        return dxchange.IMAGES in file or nxtomo.entry_in(file) is not None


def read(path: Path) -> Raw:
    """A file with both layouts is read as NXtomo."""
    import h5py

    with h5py.File(path) as file:
        entry = nxtomo.entry_in(file)
        if entry is not None:
            return nxtomo.read(path, entry)
        if dxchange.IMAGES not in file:
            raise ValueError("it has neither /exchange/data (DXchange) nor an NXtomo entry")
        return dxchange.read(file)
