"""The fit of a hardening curve, against exact chords through spheres and cylinders in a beam of three energies."""

import numpy as np
import pytest
from scipy import ndimage

import napari_tomoed as ted
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.geometry.trajectory import from_vectors
from napari_tomoed.preprocessing.hardening.fit import fitted
from napari_tomoed.progress import finish

# (z, y, x, radius, density); without a z, an endless upright cylinder. Densities add.
POROUS = [(None, 0, -6, 20, 1), (None, 8, 22, 6, 1), (None, 5, -10, 6, -1), (None, -9, 0, 2.5, -1)]
TWO_METALS = [(None, 0, -6, 20, 1), (None, 5, -10, 9, 1.5)]
IN_PLASTIC = [(None, 0, 0, 28, 0.2), (None, 4, -10, 13, 0.8)]


def cone(angles, rows=1, columns=72):
    shape = rows, columns
    return ted.ConeBeam(
        source_origin=300, source_detector=600, detector_shape=shape, pixel_size=144 / columns, angles=angles
    )


def even(views):
    return np.arange(views) * 180 / views


def chords(shapes, geometry):
    vectors, (rows, columns) = geometry.vectors(), geometry.detector_shape
    pixels = vectors.pixels(np.arange(rows), np.arange(columns))
    rays = vectors.directions(pixels) / np.linalg.norm(vectors.directions(pixels), axis=-1, keepdims=True)
    total = 0
    for z, y, x, radius, density in shapes:
        axes = np.array([z is not None, 1, 1])
        offsets, speeds = (pixels - (z or 0, y, x)) * axes, np.linalg.norm(rays * axes, axis=-1)
        misses = np.linalg.norm(np.cross(offsets, rays * axes), axis=-1) / speeds
        total += density * 2 * np.sqrt(np.maximum(radius**2 - misses**2, 0)) / speeds
    return np.moveaxis(total, -1, 0)


def hardened(paths, scatter=0.02):
    direct = 0.4 * np.exp(-0.04 * paths) + 0.4 * np.exp(-0.09 * paths) + 0.2 * np.exp(-0.3 * paths)
    return -np.log((1 - scatter) * direct + scatter).astype(np.float32)


def fit_of(images, geometry):
    counts = np.random.default_rng(0).poisson(5e4 * np.exp(-images))
    return finish(fitted(ted.Scan(-np.log(counts / 5e4), geometry), "cpu"))


def path_error(fit, paths):
    assert fit.hardening, fit.note
    found = fit.hardening.applied(hardened(paths)) / fit.hardening.attenuation
    return np.linalg.norm(found - paths) / np.linalg.norm(paths)


@pytest.mark.parametrize(
    "geometry",
    [
        cone(np.arange(0, 360, 3)),
        cone(even(10)),
        cone([0, 3, 6, 45, 48, 90, 92, 95, 140, 144]),
        cone(np.arange(0, 100, 5)),
        cone(even(12), rows=24),
        ted.ParallelBeam(detector_shape=(1, 72), pixel_size=1, angles=even(15)),
    ],
    ids=["full", "sparse", "bunched", "short arc", "taller than the detector", "parallel"],
)
def test_corrected_values_are_the_paths_times_the_attenuation(geometry):
    paths = chords(POROUS, geometry)
    assert path_error(fit_of(hardened(paths), geometry), paths) < 0.03


def test_the_typical_thickness_keeps_its_value_and_the_curve_serves_a_thicker_part():
    geometry = cone(even(20))
    paths = chords(POROUS, geometry)
    fit = fit_of(hardened(paths), geometry)
    kept = fit.hardening.attenuation * fit.hardening.thickness
    assert kept == pytest.approx(hardened(np.array(fit.hardening.thickness)), rel=0.02)
    assert path_error(fit, 1.3 * paths) < 0.06


def test_a_part_above_the_plane_of_the_source():
    geometry = cone(even(12), rows=60)
    paths = chords([(16, 0, -6, 12, 1), (16, 6, 14, 7, 1)], geometry)
    assert path_error(fit_of(hardened(paths), geometry), paths) < 0.05


def test_a_tilted_trajectory_is_fitted_in_three_dimensions():
    level, (cos, sin) = cone(np.arange(0, 360, 30), rows=30, columns=30).vectors(), (np.cos(0.3), np.sin(0.3))
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    geometry = from_vectors(*(one @ turn for one in (level.source, level.centre, level.row, level.column)), (30, 30))
    paths = chords([(0, 0, -4, 24, 1), (3, 4, -8, 9, -1)], geometry)
    assert path_error(fit_of(hardened(paths), geometry), paths) < 0.06


def test_a_large_lazy_scan_is_read_in_part():
    geometry, read = cone(np.arange(1000) * 0.36, rows=8, columns=1200), set()
    paths = chords(POROUS, geometry.cropped(slice(4, 5), slice(None)))

    def image(index, rows):
        read.add(index)
        return hardened(paths[index]).repeat(8, axis=0)[rows]

    assert path_error(finish(fitted(ted.Scan(Lazy(geometry.shape, image), geometry), "cpu")), paths) < 0.03
    assert len(read) < 100


def test_a_linear_scan_is_left_alone():
    geometry = cone(even(20))
    fit = fit_of(0.06 * chords(POROUS, geometry), geometry)
    assert fit.hardening is None
    assert "linear already" in fit.note


@pytest.mark.parametrize("views", [10, 60])
@pytest.mark.parametrize("shapes", [TWO_METALS, IN_PLASTIC], ids=["two metals", "in plastic"])
def test_two_materials_are_left_alone(shapes, views):
    geometry = cone(even(views))
    fit = fit_of(hardened(chords(shapes, geometry)), geometry)
    assert fit.hardening is None
    assert "one material does not explain" in fit.note


def test_a_second_material_at_another_height_is_noticed():
    geometry = cone(even(12), rows=60)
    fit = fit_of(hardened(chords([(15, 0, 4, 14, 1), (-15, 0, -4, 14, 0.45)], geometry)), geometry)
    assert fit.hardening is None
    assert "another height" in fit.note


def test_a_wrong_axis_is_left_alone():
    geometry = cone(np.arange(0, 360, 12))
    fit = fit_of(hardened(chords(POROUS, geometry)), geometry.with_axis_at(39))
    assert fit.hardening is None
    assert "geometry" in fit.note


@pytest.mark.parametrize(
    ("views", "shapes", "reason"),
    [
        (3, POROUS, "at least 6 views"),
        (12, [(None, 0, 0, 45, 1)], "leaves the detector"),
        (12, [(None, 0, 0, 1, 0)], "not corrected"),
    ],
    ids=["three views", "too wide", "only noise"],
)
def test_too_little_to_go_on(views, shapes, reason):
    geometry = cone(even(views))
    fit = fit_of(hardened(chords(shapes, geometry)), geometry)
    assert fit.hardening is None
    assert reason in fit.note


def test_a_measured_casting_loses_its_bright_rim_and_its_ghost_and_keeps_its_pores(casting):
    hardening = finish(fitted(casting)).hardening
    scans = casting, casting.changed(hardening.applied(casting.data))
    before, after = (ted.reconstruct(scan, "fdk").volume.data[0] for scan in scans)
    part = ndimage.binary_fill_holes(after > after.max() * 0.4)
    depth, distance = ndimage.distance_transform_edt(part), ndimage.distance_transform_edt(~part)
    rim, core, beside = (depth > 1) & (depth <= 3), depth > 20, (distance > 1) & (distance < 4)
    assert before[rim].mean() / before[core].mean() > 1.3
    assert after[rim].mean() / after[core].mean() == pytest.approx(1, abs=0.08)
    assert after[rim].mean() / np.median(after[depth > 10]) == pytest.approx(1, abs=0.08)
    assert np.abs(before[beside]).mean() / before[core].mean() > 0.25
    assert np.abs(after[beside]).mean() / after[core].mean() < 0.05
    assert after[core].min() < 0.4 * np.median(after[core])
