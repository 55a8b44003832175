"""Results that are a table and a conclusion."""

from abc import ABC, abstractmethod

from ..drawable import Drawable


class Tabular(Drawable, ABC):
    @abstractmethod
    def table(self) -> list[list[str]]:
        """With a header row."""

    @property
    @abstractmethod
    def conclusion(self) -> str: ...

    def __repr__(self) -> str:
        table = self.table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
        return "\n".join([*lines, self.conclusion]).rstrip()
