"""How many equidistant views an ordinary reconstruction needs to show pores that `ted.inspect` finds from few.

python benchmarks/detection.py [fdk] [tv] [mbirjax]

The rivals get every help: the true pose, the true beam, an exact part, and the threshold that lies just above their
highest false peak. They are searched only deep enough in the material for a pore to fit.
"""

import sys

import numpy as np
import scenes
from scipy import ndimage
from workloads import header, row

import napari_tomoed as ted

PARTS = ("block", "machined block")
PORES = 10  # of each size
WANTED = {3.0: 0.95, 2.0: 0.8}  # the share to find, by diameter
VIEWS = (6, 10, 15, 21, 31, 45, 65, 101, 151, 225)  # odd ones spread over a whole turn, so that none are opposite


def by_mbirjax(scan, grid):
    """It reconstructs only the circle inside its grid, so that is made wide enough."""
    import mbir

    y, x = (np.hypot(*grid.shape[1:]).astype(int) - grid.shape[1:]) // 2 + 1
    model = mbir.model(scan.geometry, grid.padded([(0, 0), (y, y), (x, x)]))
    return mbir.our_volume(model.recon(scan.data, print_logs=False)[0])[:, y:-y, x:-x]


METHODS = {
    "fdk": lambda scan, grid: ted.reconstruct(scan, "fdk", grid).volume.data,
    "tv": lambda scan, grid: ted.reconstruct(scan, "tv", grid).volume.data,
    "mbirjax": by_mbirjax,
}


def found(name, views, method):
    """The pores of each size that stand above every false peak."""
    flaws = ted.random_flaws(scenes.drawn(name), len(WANTED) * PORES, flaw_size=max(WANTED))
    pores = [ted.Pore(flaw.position, size) for flaw, size in zip(flaws, np.repeat(list(WANTED), PORES), strict=True)]
    angles = np.arange(views) * (360 if views % 2 else 180) / views + 7
    scan = ted.simulate(
        ted.with_flaws(scenes.drawn(name), pores), scenes.scanner(angles), scenes.NOISE, beam=scenes.BEAM
    )
    nominal = scenes.nominal(name)
    volume = method(ted.prepare(scan, centre="keep", hardening=True), nominal.grid)

    inside = ndimage.binary_erosion(nominal.data > 0.99)  # without the surface, which blur darkens
    places = [
        tuple(np.round((pore.position - nominal.grid.origin) / nominal.grid.voxel_size).astype(int)) for pore in pores
    ]
    elsewhere = np.ones(inside.shape, bool)
    elsewhere[tuple(np.transpose(places))] = False
    sound = ndimage.binary_erosion(inside) & (ndimage.distance_transform_edt(elsewhere) > 4)
    counts = {}
    for index, size in enumerate(WANTED):
        darkness = _within(volume, inside, size) - _within(volume, inside, size / 3)
        peaks = ndimage.maximum_filter(darkness * inside, 3)
        counts[size] = int(sum(peaks[place] > darkness[sound].max() for place in places[index * PORES :][:PORES]))
    return counts


def _within(volume, inside, deviation):
    """Blurred, without the air beside the material."""
    return ndimage.gaussian_filter(volume * inside, deviation) / ndimage.gaussian_filter(1.0 * inside, deviation).clip(
        1e-6
    )


if __name__ == "__main__":
    header("Method", *(f"Views for {share:.0%} of {size:g} mm pores" for size, share in WANTED.items()))
    for method in sys.argv[1:] or METHODS:
        needed = {}
        for views in VIEWS:
            counts = [found(name, views, METHODS[method]) for name in PARTS]
            print(f"  {method}, {views} views: {counts}", file=sys.stderr, flush=True)
            for size, share in WANTED.items():
                if sum(count[size] for count in counts) >= share * PORES * len(PARTS):
                    needed.setdefault(size, views)
            if len(needed) == len(WANTED):
                break
        row(method, *(needed.get(size, f"over {VIEWS[-1]}") for size in WANTED))
