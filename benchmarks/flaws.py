"""Designs for flaws beside equidistant views, by real inspections of ordinary parts. Needs TOMOED_TEST_DATA.

Run it with the names of some parts, or of none for all. `--trials` sets the scans of each kind.
"""

import argparse
import time

import numpy as np
import scenes
from scipy import optimize
from workloads import header, row

import napari_tomoed as ted
from napari_tomoed.design.flaws.misses import Misses
from napari_tomoed.design.flaws.search import best_even
from napari_tomoed.design.flaws.sightings import sighted
from napari_tomoed.progress import finish

PARTS = ("heat sink", "block", "machined block", "riser", "crossed walls")
VIEWS, PORES = 10, 16
FAIR_SHARE = 0.25  # of the pores, which equidistant views should miss


def timed_design(name, **options):
    start = time.process_time()
    return scenes.designed(name, VIEWS, **options), time.process_time() - start


def fair_goal(design):
    sightings = finish(sighted(design.study, [ted.Pose()], 0, 2.0))

    def surplus(diameter):
        misses = Misses(sightings, ted.Defects(diameter, scenes.FALSE_CALLS))
        _, even = best_even(misses, design.geometry.angles, design.allowed)
        return misses(design.allowed.indicator(even)) - FAIR_SHARE

    return ted.Defects(round(optimize.brentq(surplus, 0.5, 6, xtol=0.01), 2), scenes.FALSE_CALLS)


def tried(name, design, trials):
    """A seed gives the same part and pores for every design."""
    diameter, counts = design.study.goal.diameter, np.zeros(2, int)
    for seed in range(300, 300 + trials):
        scene = scenes.scene(name, design.angles_for, PORES, diameter, seed, mounting=design.pose)
        counts += scenes.scored(ted.inspect(scene.scan, scene.part, diameter), scene, reach=0)
    return f"{PORES * trials - counts[0]} + {counts[1]} ({design.score.misses * PORES * trials:.0f})"


def with_exposures(design):
    """By what factor the predicted misses change if the same total exposure is shared out best among the views."""
    misses = Misses(finish(sighted(design.study, [ted.Pose()], 0, design.study.goal.diameter)), design.study.goal)
    spread = np.eye(len(design.weights))[design.indices]
    best = optimize.minimize(
        lambda shares: (misses(shares @ spread), spread @ misses.gradient(shares @ spread)),
        np.ones(VIEWS),
        jac=True,
        bounds=[(0.05, VIEWS)] * VIEWS,
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - VIEWS},
    )
    return best.fun / misses(design.weights)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--trials", type=int, default=2)
    arguments = parser.parse_args()
    print(f"Of {PORES * arguments.trials} pores: missed + false calls (predicted misses)")
    header("Part", "Pores (mm)", "Equidistant", "Designed", "Mounted", "Exposures", "CPU s: plain, flaws, mounted")
    for name in arguments.parts or PARTS:
        plain, seconds = timed_design(name)
        goal = fair_goal(plain)
        (drawn, mounted), times = zip(
            *(timed_design(name, goal=goal, mounting=way) for way in ("drawn", "best")), strict=True
        )
        cells = [tried(name, design, arguments.trials) for design in (drawn.as_equidistant(), drawn)]
        cells.append(cells[-1] if mounted.pose == drawn.pose else tried(name, mounted, arguments.trials))
        row(name, goal.diameter, *cells, with_exposures(drawn), ", ".join(f"{each:.0f}" for each in (seconds, *times)))
