"""The function that users call to inspect a part. It imports torch only when called, so forms open at once."""

from typing import Annotated

from ..data import MeshLike, ScanLike, VolumeLike, as_scan, is_scan
from ..geometry.pose import Pose
from ..parameters import checks
from ..parameters.choices import Backend
from ..parameters.options import Option
from ..progress import Steps, stages, stepwise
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
    ] = 0.03,
    pose: Pose | None = None,
    beam: Beam | None = None,
    backend: Backend = "auto",
) -> Steps[Inspection]:
    """Whether the part in `scan` matches the nominal `part`: a volume, a mesh, or the full scan of a good part.

    The pose and the beam are found from the scan; `pose` and `beam` only help. The part fails if it has a flaw of at
    least half the `smallest` diameter, or a surface beyond the `tolerance`. It passes only if a flaw of the `smallest`
    diameter would have shown anywhere in it, 19 times in 20. Otherwise the outcome is undecided, and `cause` says why.
    """
    from .match import matched
    from .model import Model
    from .nominal import coarsened, nominal
    from .verdict import judged

    smallest = checks.number("smallest", smallest, positive=True)
    tolerance = checks.non_negative("tolerance", tolerance)
    if not 0 < checks.number("false_calls", false_calls) < 1:
        raise ValueError(f"false_calls must be a share between 0 and 1, got {false_calls!r}")
    given = as_scan(scan)
    stage = stages(nominal=3 if is_scan(part) else 0, locate=3, judge=5)
    drawn = yield from stage["nominal"].run(nominal(part, given, smallest, backend), previews=False)
    match = yield from stage["locate"].run(matched(coarsened(given, drawn, smallest), drawn, pose, beam, backend))
    return (
        yield from stage["judge"].run(judged(Model(match, smallest, tolerance, backend), false_calls, drawn.to_cad))
    )
