"""Files that hold more than one series, entry or image, of which one is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated

from ..data import Mesh, Scan, Volume
from ..parameters.options import Option
from .raw import Raw

type Content = Raw | Scan | Volume | Mesh
Item = Annotated[
    str | int | None,
    Option("Item", "Which of a file's series, entries or bodies to read: its name, or its number", verbatim=True),
]
_LISTED = 8  # names in a message


@dataclass(frozen=True)
class Several:
    """What a reader returns for such a file. Nothing is opened until it is picked."""

    plural: str  # such as "series" or "entries"
    openers: Mapping[str, Callable[[], Content]]  # by name; the first is the usual choice

    def picked(self, item: str | int | None) -> Content:
        """The one with this name, or this number from 1, with a note on which it is."""
        return self.openers[self._name_of(item)]().noted(*self.told(item))

    def told(self, item: str | int | None) -> list[str]:
        """The note on what `item` picks; none where there is no choice."""
        others = "" if item is not None else f"; to read another, give its name or number as item: {self._listed()}"
        return [f"{self._name_of(item)!r} was taken from the file's {self.plural}{others}"] * (len(self.openers) > 1)

    def _name_of(self, item: str | int | None) -> str:
        names, wanted = list(self.openers), str(item).strip()
        if item is None:
            return names[0]
        if isinstance(item, str):
            if item in names:
                return item
            alike = [name for name in names if name.lower() == wanted.lower()]
            if len(alike) == 1:
                return alike[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise ValueError(f"it has no item {item!r}; its {self.plural} are {self._listed()}")

    def _listed(self) -> str:
        names = [f"{number} {name!r}" for number, name in enumerate(self.openers, 1)]
        return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")
