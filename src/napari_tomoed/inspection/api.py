"""The function that users call to inspect a part. It imports torch only when called, so forms open at once."""

from typing import Annotated

from ..data import MeshLike, ScanLike, VolumeLike
from ..geometry.pose import Pose
from ..parameters.choices import Backend
from ..parameters.options import Option
from ..progress import Progress, Steps, stepwise
from ..simulation.beam import Beam
from .results import Inspection


@stepwise
def inspect(
    scan: "ScanLike",
    part: "VolumeLike | MeshLike | ScanLike",
    smallest: Annotated[float, Option("Smallest flaw (mm)", "The diameter that the scan must be able to show")] = 2.0,
    tolerance: Annotated[float, Option("Tolerance (mm)", "How far the surface may lie from the nominal one")] = 0.5,
    *,
    false_calls: Annotated[
        float, Option("False calls", "The share of good parts in which noise may be called a flaw", True)
    ] = 0.01,
    pose: Pose | None = None,
    beam: Beam | None = None,
    backend: Backend = "auto",
) -> Steps[Inspection]:
    """Whether the part in `scan` matches the nominal `part`: a volume, a mesh, or the full scan of a good part."""
    yield Progress("Locating", 0)
    raise NotImplementedError
