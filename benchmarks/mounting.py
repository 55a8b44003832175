"""`mounting="best"` on workload P, beside a design for the part as drawn and beside `get_opt_views`.

python benchmarks/mounting.py [part …]

Each set of ten views is scanned on voxels three times finer, with fresh noise of one deviation for all mountings, and
scored on the part's own voxels by TV with its own α. The rivals' views are kept in the temporary folder.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import parts
from scipy.stats import gmean
from workloads import PeakMemory, header, paper, row, tuned_views

import napari_tomoed as ted
from napari_tomoed.design.fixture import described

GEOMETRY, NOISE, VIEWS = paper(100)[0], ted.GaussianNoise(20), 10
NAMES = ("heat sink", "cooler", "lattice", "laminate", "bracket", "bone")


def their_views(name, pose, library):
    kept = Path(tempfile.gettempdir()) / f"{library} views of {name}, {described(pose)}.json"
    if not kept.exists():
        import mbir

        part = ted.posed(parts.load(name), pose)
        kept.write_text(json.dumps(mbir.select_views(part, GEOMETRY, VIEWS, library).tolist()))
    return tuple(json.loads(kept.read_text()))


def error(part, pose, indices):
    deviation = np.sqrt(np.mean(ted.simulate(part, GEOMETRY).data ** 2)) / 10 ** (NOISE.snr_db / 20)
    scan = ted.simulate(ted.posed(part, pose), GEOMETRY.select(list(indices)), refine=3)
    scan.data += np.random.default_rng(1).normal(0, deviation, scan.data.shape)
    return tuned_views(scan, range(VIEWS)).mse


def their_error(name, pose):
    """That of the better library."""
    picked = {their_views(name, pose, library) for library in ("mbirjax", "mbirtorch")}
    return min(error(parts.load(name), pose, indices) for indices in picked)


def designed(part, mounting):
    start = time.process_time()
    return ted.design_angles(part, GEOMETRY, VIEWS, NOISE, mounting=mounting), time.process_time() - start


def main(names):
    ted.design_angles(np.ones((9, 40, 40)), GEOMETRY.binned(4, 4), 2, effort=0.01)  # compiles
    header("Part", "Mounting", "MSE", "As drawn", "Rival as drawn", "Rival mounted", "Time over a plain design's", "GB")
    ratios = []
    for name in names:
        part = parts.load(name)
        plain, plain_time = designed(part, "drawn")
        with PeakMemory() as memory:
            best, best_time = designed(part, "best")
        ours, drawn = (error(part, design.pose, design.indices) for design in (best, plain))
        ratios.append(np.divide([drawn, their_error(name, plain.pose), their_error(name, best.pose)], ours))
        row(name, described(best.pose), ours, *ratios[-1], best_time / plain_time, memory.added / 1e9)
    row("Geometric mean", "", "", *gmean(ratios), "", "")


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)
