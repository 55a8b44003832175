"""Processor time beside another checkout's, on scans that need no correction: python benchmarks/release.py path/to/src

Both run on one thread, and each job counts with its best time.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np
import parts
from workloads import cone, header, paper, row

import napari_tomoed as ted


def jobs():
    part, small = parts.load("cooler", 0.02).binned(2), ted.shepp_logan(32, 0.05)

    def scan(views, snr_db=20):
        simulated = ted.simulate(part, paper(views)[0].binned(2, 2), ted.GaussianNoise(snr_db))
        return ted.Scan(simulated.data, simulated.geometry, part.grid)

    sparse, quiet, full = scan(20), scan(20, 40), scan(200)
    tight = ted.Scan(ted.simulate(small, geometry := cone(30, 150, (40, 48), 2), ted.GaussianNoise(25)).data, geometry)
    counts, flat = 1e4 * np.exp(-full.data), np.full(full.data.shape[1:], 1e4)
    return {
        "FDK, 200 views": lambda: ted.reconstruct(full, "fdk"),
        "FDK, 20 views": lambda: ted.reconstruct(sparse, "fdk"),
        "SIRT, 20 iterations": lambda: ted.reconstruct(sparse, "sirt", iterations=20),
        "TV, 20 dB": lambda: ted.reconstruct(sparse),
        "TV, 40 dB": lambda: ted.reconstruct(quiet),
        "TV, small, on the default grid": lambda: ted.reconstruct(tight),
        "Tikhonov": lambda: ted.reconstruct(sparse, "tikhonov"),
        "Import, with the check of the axis": lambda: ted.import_scan(counts, full.geometry, flat),
        "Design": lambda: ted.design_angles(part, paper(100)[0].binned(2, 2), 10, ted.GaussianNoise(20), effort=0.3),
    }


def seconds(job):
    times = []
    while len(times) < 2 or (sum(times) < 2 and len(times) < 9):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def times_in(source):
    threads = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    environment = os.environ | threads | ({"PYTHONPATH": source} if source else {})
    return json.loads(
        subprocess.run([sys.executable, __file__], env=environment, capture_output=True, check=True).stdout
    )


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(json.dumps({name: seconds(job) for name, job in jobs().items()}))
    else:
        theirs, ours = times_in(sys.argv[1]), times_in(None)
        header("Job", "Theirs (s)", "Ours (s)", "Ratio")
        for name in ours:
            row(name, theirs[name], ours[name], ours[name] / theirs[name])
