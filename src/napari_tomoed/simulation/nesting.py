"""Which of a mesh's shells are cavities.

A shell that lies wholly in its body's material is a cavity if it is wound against the shell around it. Wound the same
way, it is one too, unless it touches that shell's wall or reaches into a third: then it is one of overlapping pieces.
"""

from collections.abc import Sequence

import numpy as np

from ..data.mesh import Indices
from ..geometry.grid import Floats
from ..projection.cpu.threads import inlined, serial
from .rays import TOUCH, Crossings, cast
from .shells import Shells
from .topology import Flags

_DEEPEST = 32  # shells around one


def signs_of(shells: Shells, points: Floats, lines: Sequence[Floats]) -> tuple[Indices, list[str]]:
    """For each shell, 1 if it adds material and −1 if it takes some away; and notes. Rays run through `lines`."""
    count = len(shells.body)
    signs = np.ones(count, np.intp)
    if count == len(np.unique(shells.body)):
        return signs, []
    around, depth = np.zeros((count, _DEEPEST), np.intp), np.full(count, -1)
    for _, found in cast(shells, points, lines[1], lines[2]):
        _narrow(found, shells.body, around, depth)
    inner = [shell for shell in np.argsort(depth).tolist() if depth[shell] > 0]
    if not inner:
        return signs, []
    if depth.max() == _DEEPEST:
        raise ValueError(f"the mesh has a shell inside {_DEEPEST} others or more, which is too many")

    outwards = shells.face_outwards()
    outer = {shell: around[shell, : depth[shell]].tolist() for shell in inner}
    alike = np.zeros(count, bool)
    alike[inner] = [outwards[shell] == outwards[min(outer[shell], key=depth.__getitem__)] for shell in inner]
    embedded = np.zeros(count, bool)
    for axis in range(3 if alike.any() else 0):
        axes = np.roll(range(3), -axis)
        for _, found in cast(shells, points[:, axes], lines[axes[1]], lines[axes[2]]):
            _mark_embedded(found, shells.body, around, depth, alike, embedded)

    signs[inner] = 0
    for shell in inner:
        # Of two shells in the same place, the second may fill a cavity but never empties a body.
        material = sum(signs[other] for other in outer[shell] if signs[other] < 0 or shell not in outer.get(other, ()))
        if material <= 0 or embedded[shell]:
            signs[shell] = 1
        elif not shells.two_faced[shell]:
            signs[shell] = -1
    guessed = np.count_nonzero(alike & (signs < 0))
    note = f"inner shells of the mesh that are wound like solids were taken as cavities: {guessed}"
    return signs, [note] if guessed else []


@serial
def _narrow(found: Crossings, body: Indices, around: Indices, depth: Indices) -> None:
    """Keep in the first `depth` places of `around` the shells that have held each shell on every ray so far."""
    for ray in range(len(found.starts) - 1):
        start, stop = found.starts[ray], found.starts[ray + 1]
        for k in range(start, stop):
            shell = found.shell[k]
            if found.step[k] <= 0 or depth[shell] == 0 or found.until[k] - found.depth[k] < 2 * TOUCH:
                continue
            kept = 0
            for m in range(start, stop):
                if found.depth[m] > found.depth[k] + TOUCH or kept == _DEEPEST:
                    break
                other = found.shell[m]
                if found.step[m] <= 0 or found.until[m] < found.until[k] - TOUCH or other == shell:
                    continue
                if depth[shell] < 0 and body[other] == body[shell]:
                    around[shell, kept] = other
                    kept += 1
                place = _place(around, depth, shell, other)
                if place >= kept:
                    around[shell, place], around[shell, kept] = around[shell, kept], other
                    kept += 1
            depth[shell] = kept


@serial
def _mark_embedded(
    found: Crossings, body: Indices, around: Indices, depth: Indices, alike: Flags, embedded: Flags
) -> None:
    """Mark the `alike` shells that touch a wall around them, or reach into a shell of another kind."""
    for ray in range(len(found.starts) - 1):
        start, stop = found.starts[ray], found.starts[ray + 1]
        for k in range(start, stop):
            shell = found.shell[k]
            if found.step[k] <= 0 or not alike[shell] or embedded[shell]:
                continue
            for m in range(start, stop):
                other = found.shell[m]
                if found.step[m] <= 0 or other == shell or body[other] != body[shell]:
                    continue
                if min(found.until[k], found.until[m]) - max(found.depth[k], found.depth[m]) < TOUCH:
                    continue
                if _place(around, depth, other, shell) >= 0:
                    continue
                if _place(around, depth, shell, other) >= 0:
                    clearance = min(found.depth[k] - found.depth[m], found.until[m] - found.until[k])
                    embedded[shell] |= clearance < TOUCH
                else:
                    embedded[shell] |= not alike[other]


@inlined
def _place(around: Indices, depth: Indices, shell: int, other: int) -> int:
    """Where `other` is among the shells around `shell`, or −1."""
    for place in range(depth[shell]):
        if around[shell, place] == other:
            return place
    return -1
