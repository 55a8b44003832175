"""Air, counts and rings on random analytic scans: python benchmarks/intensity.py [scans for each row] [seed]."""

import sys
from collections import Counter

import numpy as np
from workloads import header, row

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.preprocessing.corrections import without_rings


def rays(geometry, samples):
    """Starts and unit directions as (z, y, x), with `samples` across each pixel."""
    vectors, (rows, columns) = geometry.vectors(), geometry.detector_shape
    down, across = np.arange(rows)[:, None, None], ((np.arange(columns * samples) + 0.5) / samples - 0.5)[:, None]
    first, step_down, step_across, source = (
        one[:, None, None] for one in (vectors.first_pixel, vectors.row, vectors.column, vectors.source)
    )
    points = first + down * step_down + across * step_across
    ahead = np.broadcast_to(-source, points.shape) if vectors.parallel else points - source
    return np.moveaxis(points, -1, 0), np.moveaxis(ahead / np.linalg.norm(ahead, axis=-1, keepdims=True), -1, 0)


def project(geometry, bodies, samples=2):
    """A body is (attenuation, centre, half sides, round): an upright box or cylinder, in half widths of the view."""
    points, ahead = rays(geometry, samples)
    unit, total = geometry.detector_shape[1] * geometry.pixel_size[1] / geometry.magnification / 2, 0
    for attenuation, centre, half, is_round in bodies:
        start = points / unit - np.reshape(centre, (3, 1, 1, 1))
        ends = [(side * np.reshape(half, (3, 1, 1, 1)) - start) / (ahead + 1e-12) for side in (-1, 1)]
        enter, leave = np.minimum(*ends).max(axis=0), np.maximum(*ends).min(axis=0)
        if is_round:
            a, b, c = ((one[1:] * other[1:]).sum(axis=0) for one, other in [(ahead,) * 2, (ahead, start), (start,) * 2])
            root = np.sqrt(np.maximum(b**2 - a * (c - half[1] ** 2), 0))
            enter, leave = np.maximum(enter, (-b - root) / a), np.minimum(leave, (-b + root) / a)
        total = total + attenuation * np.maximum(leave - enter, 0)
    return total.reshape(*geometry.shape, samples).mean(axis=-1)


def cylinder(radius, attenuation=1.0, aside=0.0, height=99.0):
    return attenuation, (0, 0, aside), (height, radius, radius), True


def box(depth, width, attenuation=1.0, aside=0.0):
    return attenuation, (0, 0, aside), (99, depth, width), False


def insert(rng):
    return cylinder(rng.uniform(0.05, 0.25), rng.choice([-1, 1, 4, 10]), rng.uniform(0, 0.3))


def tube(radius, wall):
    return [cylinder(radius), cylinder(radius - wall, -1)]


WITH_AIR = {
    "tall part": lambda rng: [cylinder(rng.uniform(0.55, 0.8), aside=rng.uniform(0, 0.1)), insert(rng)],
    "small box": lambda rng: [box(*rng.uniform(0.05, 0.4, 2), aside=rng.uniform(0, 0.3))],
    "tube": lambda rng: tube(rng.uniform(0.7, 0.9), rng.uniform(0.03, 0.2)),
    "swinging part": lambda rng: [cylinder(rng.uniform(0.3, 0.5), aside=rng.uniform(0.6, 0.9))],
}
LITTLE_AIR = {
    "wide cylinder": lambda rng: [cylinder(rng.uniform(1.3, 5), aside=rng.uniform(0, 0.2)), insert(rng)],
    "wide box": lambda rng: [box(*rng.uniform(1.3, 3, 2)), insert(rng)],
    "ribbed plate": lambda rng: [box(rng.uniform(0.03, 0.3), rng.uniform(1.3, 6)), box(0.4, 0.05, aside=0.3)],
    "wide tube": lambda rng: tube(rng.uniform(1.03, 1.5), rng.uniform(0.05, 0.3)),
}


def scanner(rng):
    views, shape = rng.choice([8, 20, 60, 90]), (rng.choice([1, 4, 12]), rng.choice([64, 100, 200]))
    if rng.random() < 0.5:
        return ted.ParallelBeam(detector_shape=shape, pixel_size=1, angles=np.arange(views) * 180 / views)
    distances = {"source_origin": 5 * shape[1], "source_detector": 10 * shape[1]}
    return ted.ConeBeam(**distances, detector_shape=shape, pixel_size=2, angles=np.arange(views) * 360 / views)


def scan_of(part, rng):
    geometry = scanner(rng)
    truth = project(geometry, part(rng))
    return geometry, truth * rng.choice([0.2, 1, 3]) / truth.max(), rng.choice([3e3, 3e4, 1e6])


def outcome(images, geometry, truth, **options):
    """Right means that a view's mean is off by under 2% of the deepest shadow, in the root mean square."""
    try:
        found = ted.import_scan(images, geometry, align=False, **options).data
    except ValueError:
        return "refused"
    return "right" if np.sqrt(np.mean((found - truth).mean(axis=(1, 2)) ** 2)) < 0.02 * truth.max() else "wrong"


def trials(part, rng):
    geometry, truth, photons = scan_of(part, rng)
    views, _, columns = geometry.shape
    flat = rng.poisson(10 * photons, geometry.detector_shape) / 10
    fading = np.linspace(1, rng.uniform(0.85, 0.95), views) * rng.normal(1, 0.01, views)
    vignette = 1 - rng.uniform(0.05, 0.3) * np.linspace(-1, 1, columns) ** 2

    def counts(beam=1):
        return rng.poisson(photons * beam * np.exp(-truth))

    return {
        "steady": outcome(counts(), geometry, truth, flats=flat),
        "fading": outcome(counts(fading[:, None, None]), geometry, truth, flats=flat),
        "half exposure": outcome(counts(0.5), geometry, truth, flats=flat),
        "no flat": outcome(counts(), geometry, truth),
        "no flat, vignette": outcome(counts(vignette), geometry, truth),
        "transmission": outcome(counts() / photons, geometry, truth),
        "line integrals": outcome(-np.log(counts() / photons), geometry, truth),
    }


CLEAN = WITH_AIR | {
    "centred pin": lambda rng: [cylinder(0.7), cylinder(rng.uniform(0.01, 0.08), 20)],
    "thin tube": lambda rng: tube(rng.uniform(0.1, 0.8), rng.uniform(0.003, 0.03)),
    "tube in a part": lambda rng: [cylinder(0.8, 0.05), *tube(rng.uniform(0.1, 0.6), rng.uniform(0.005, 0.03))],
    "nearly centred disc": lambda rng: [cylinder(rng.uniform(0.2, 0.8), aside=rng.uniform(0, 0.02))],
}


def ring_trial(part, rng):
    """The largest change to a clean scan, over its deepest shadow; and what is left of a few stripes and of many."""
    geometry = scanner(rng)
    geometry = geometry.with_axis_at(
        geometry.axis_column + rng.choice([0, 0.1, 0.4]) * rng.uniform(-1, 1) * geometry.shape[2]
    )
    truth = project(geometry, part(rng), 8)
    clean = (truth / truth.max() + rng.normal(0, rng.choice([0, 0.003, 0.01]), truth.shape)).astype(np.float32)

    def left(stripes):
        return without_rings(Lazy.over(clean + stripes), geometry)[:] - clean

    many = rng.normal(0, 0.02, geometry.detector_shape)
    few = 4 * rng.normal(0, 0.02, many.shape) * (rng.random(many.shape) < 0.04)
    few[0, 9] = 0.08
    return np.abs(left(0)).max(), *(np.sqrt(np.mean(left(one) ** 2) / np.mean(one**2)) for one in (few, many))


if __name__ == "__main__":
    count, seed = (*map(int, sys.argv[1:]), 0)[:2] if sys.argv[1:] else (100, 0)
    rng = np.random.default_rng(seed)
    for number, (name, part) in enumerate((WITH_AIR | LITTLE_AIR).items()):
        results = [trials(part, rng) for _ in range(count)]
        if not number:
            header("Right / refused / wrong", *results[0])
        tallies = [Counter(result[key] for result in results) for key in results[0]]
        row(name, *(f"{tally['right']} / {tally['refused']} / {tally['wrong']}" for tally in tallies))

    header("Ring removal", "Clean scans changed by 1%", "Largest change", "Left of a few stripes", "Left of many")
    for name, part in CLEAN.items():
        harm, few, many = np.transpose([ring_trial(part, rng) for _ in range(count)])
        row(name, f"{np.count_nonzero(harm > 0.01)} of {count}", harm.max(), np.median(few), np.median(many))
