"""What an inspection finds. Lengths are in mm, and positions (z, y, x)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..data import Scan, Volume
from ..drawable import Drawable
from ..geometry.pose import Pose

Outcome = Literal["pass", "fail", "undecided"]
Kind = Literal["missing", "extra"]
Position = tuple[float, float, float]
LEAST_VIEWS = 2  # that must see a place, for a flaw there to have a position


def described(position: Iterable[float]) -> str:
    return f"(z, y, x) = ({', '.join(f'{value:.1f}' for value in position)}) mm"


@dataclass(frozen=True)
class Defect:
    """A place where the part has less or more material than it should."""

    position: Position  # in the part's grid coordinates
    cad_position: Position | None  # in those of its mesh, where it was made from one
    diameter: float  # of a ball with as much material; for one slice, of a disc
    kind: Kind
    confidence: float  # 1 less the chance that a good part shows as clear a flaw anywhere

    def __str__(self) -> str:
        place = f"{described(self.cad_position)} in CAD" if self.cad_position else described(self.position)
        return f"{self.diameter:.1f} mm of {self.kind} material at {place}"


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Drawable):
    """The volumes share one grid, in the part's own coordinates."""

    outcome: Outcome
    cause: str  # of the outcome, as a sentence
    defects: tuple[Defect, ...]  # the clearest first; unless the part passes, also doubtful ones that fail no part
    pose: Pose
    volume: Volume  # the nominal part plus the difference, in 1/mm
    difference: Volume  # in 1/mm; negative where material is missing
    deviation: Volume  # of the surface, in mm; positive outwards, and zero away from the surface
    detectable: Volume  # the diameter of the smallest flaw that this scan could show; zero outside the part
    measured: Scan  # linearised
    expected: Scan  # of a part without flaws

    def __repr__(self) -> str:
        return f"Inspection({self.outcome}: {self.cause})"
