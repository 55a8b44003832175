"""The function that users call to inspect a part. It imports torch only when called, so forms open at once."""

from typing import Annotated, cast

from ..data import MeshLike, ScanLike, VolumeLike, as_scan, is_scan
from ..geometry.pose import Pose
from ..parameters import checks
from ..parameters.choices import Backend
from ..parameters.options import Option
from ..progress import Steps, stages, stepwise
from ..simulation.beam import Beam
from .locating.api import checked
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
    least a third of the `smallest` ball, or a surface beyond the `tolerance`. It passes only if the scan rules out a
    pore of that diameter everywhere in it. Otherwise the outcome is undecided, and `cause` says why.
    """
    from ..projection.backends import for_small_problems
    from ..projection.cpu.blas import one_blas_thread
    from .inputs import coarsened, reconstructed
    from .match import matched
    from .model import Model
    from .verdict import judged

    smallest = checks.number("smallest", smallest, positive=True)
    tolerance = checks.non_negative("tolerance", tolerance)
    if pose is not None:
        checks.instance("pose", pose, Pose)
    false_calls = checks.share("false_calls", false_calls)
    stage = stages(nominal=20 if is_scan(part) else 0, locate=2, judge=3)
    if is_scan(part):
        part = yield from stage["nominal"].run(reconstructed(as_scan(part), smallest, backend), previews=False)
    scan, nominal = checked(scan, cast(VolumeLike | MeshLike, part), pose, beam)
    with one_blas_thread():
        match = yield from stage["locate"].run(
            matched(coarsened(scan, nominal.grid, smallest), nominal, pose, beam, backend)
        )
        model = Model(match, smallest, tolerance, for_small_problems(backend))
        return (yield from stage["judge"].run(judged(model, false_calls, nominal.to_cad)))
