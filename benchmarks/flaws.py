"""Designs for flaws beside equidistant views, by real inspections of ordinary parts. Needs TOMOED_TEST_DATA.

Run it with the names of some parts, or of none for all. `--trials` sets the scans of each kind.
"""

import argparse
import time
from functools import partial

import numpy as np
import scenes
from workloads import header, row

import napari_tomoed as ted

VIEWS, PORES = 10, 16
FALSE_CALLS = 0.3  # the chance of one in a part, down to which an inspection lists doubtful flaws
# In mm. Equidistant views miss a fair share of such pores.
DIAMETERS = {
    "heat sink": 2.0,
    "block": 2.5,
    "machined block": 2.2,
    "riser": 2.0,
    "crossed walls": 1.7,
    "arches": 1.5,
    "angle block": 2.2,
}


def timed_design(name, **options):
    start = time.process_time()
    candidates = scenes.scanner(np.arange(120) * 3)
    design = ted.design_angles(scenes.nominal(name), candidates, VIEWS, scenes.NOISE, beam=scenes.BEAM, **options)
    return design, time.process_time() - start


def tried(name, design, trials):
    """The pores that were missed, and the false calls. A seed gives the same part and pores for every design."""
    hits_and_false = np.zeros(2, int)
    for seed in range(300, 300 + trials):
        scene = scenes.scene(name, design.angles_for, PORES, DIAMETERS[name], seed, mounting=design.pose)
        hits_and_false += scenes.scored(ted.inspect(scene.scan, scene.part, DIAMETERS[name]), scene, reach=0)
    return PORES * trials - hits_and_false[0], hits_and_false[1]


def cell(design, missed, false, trials):
    return f"{missed} + {false} ({design.score.misses * PORES * trials:.0f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(DIAMETERS))
    parser.add_argument("--trials", type=int, default=2)
    arguments = parser.parse_args()
    print(f"Of {PORES * arguments.trials} pores: missed + false calls (predicted misses)")
    header(
        "Part", "Pores (mm)", "Equidistant", "Designed", "With the mounting", "CPU s: plain, for flaws, with mounting"
    )
    for name in arguments.parts or DIAMETERS:
        for_flaws = partial(timed_design, name, goal=ted.Defects(DIAMETERS[name], FALSE_CALLS))
        (_, drawn, mounted), times = zip(timed_design(name), for_flaws(), for_flaws(mounting="best"), strict=True)
        designs = [drawn.as_equidistant(), drawn, *[mounted] * (mounted.pose != drawn.pose)]
        cells = [cell(design, *tried(name, design, arguments.trials), arguments.trials) for design in designs]
        row(name, DIAMETERS[name], *cells[:2], cells[-1], ", ".join(f"{seconds:.0f}" for seconds in times))
