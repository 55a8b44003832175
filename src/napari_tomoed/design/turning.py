"""A design's views of a part that sits otherwise than it was drawn."""

import numpy as np

from ..data import Scan
from ..geometry.grid import Floats
from ..geometry.pose import Pose
from ..parameters import checks
from .allowed import apart
from .fixture import DRAWN, described
from .simplex import Indices

_SAME_VIEW = 0.05  # degrees by which a scanner may miss an angle
SAME_IF_TURNED = 0.5  # the same for angles that come from a measured pose, or were rounded to a turntable's steps
MOST_SCOUTS = 3  # views that a short scan may hold beside its designed ones
_STEEPEST = 10  # degrees by which a view may rise out of the plane of rotation


def angles_for(angles: Floats, pose: Pose, mounting: Pose) -> Floats:
    """The angles that look along the same lines through the part in `pose` as `angles` do in its `mounting`."""
    checks.instance("pose", pose, Pose)
    pose = pose if mounting == DRAWN else pose @ mounting.inverse
    if not any(pose.tilt):
        return (angles + pose.turn) % 360 if pose.turn else angles
    t = np.deg2rad(angles)
    up, y, x = pose.rotation @ [0 * t, np.cos(t), -np.sin(t)]
    rise = np.rad2deg(np.arcsin(np.abs(up).max().clip(max=1)))
    if rise > _STEEPEST:
        raise ValueError(
            f"the part is tilted or lies on another face, so a designed view would be {rise:.0f}° out of the "
            f"scanner's plane: stand it {described(mounting)}, or design for this pose with mounting=pose"
        )
    return np.rad2deg(np.arctan2(-x, y)) % 360


def twins(angles: Floats) -> Indices:
    """For each view, another exposure at much the same angle; or the view itself, where there is none."""
    order = np.argsort(angles % 360, kind="stable")
    found = np.arange(len(angles))
    for neighbours in (np.roll(order, 1), np.roll(order, -1)):
        is_near = apart(angles[order], angles[neighbours]) <= SAME_IF_TURNED + 1e-6
        found[order[is_near]] = neighbours[is_near]
    return found


def designed_views(angles: Floats, scan: Scan, pose: Pose | None, mounting: Pose) -> Indices:
    """Which of the scan's views are the design's. A short scan may have them all turned by a pose that is not given."""
    taken = scan.geometry.angles
    wanted = angles_for(angles, pose, mounting) if pose else angles
    tries = [(wanted, SAME_IF_TURNED if pose else _SAME_VIEW)]
    if not pose and len(taken) <= len(angles) + MOST_SCOUTS:
        # The first view may be rounded one way, and another the other way.
        tries += [(first + way * (angles - angles[0]), 2 * SAME_IF_TURNED) for way in (1, -1) for first in taken]
    for expected, slack in tries:
        distances = apart(expected[:, None], taken)
        if distances.min(axis=1).max() <= slack:
            return distances.argmin(axis=1)
    missing = apart(wanted[:, None], taken).min(axis=1) > tries[0][1]
    raise ValueError(f"scan has no view at the designed angles {wanted[missing].round(3).tolist()}")
