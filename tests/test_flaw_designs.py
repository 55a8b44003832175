"""Designs whose goal is that an inspection finds flaws."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats

import napari_tomoed as ted
from napari_tomoed.design.allowed import allowed_weights
from napari_tomoed.design.evidence.results import Trial
from napari_tomoed.design.evidence.savings import equal_views
from napari_tomoed.design.flaws.misses import Misses
from napari_tomoed.design.flaws.search import best_even, search
from napari_tomoed.design.flaws.sightings import Sightings
from napari_tomoed.progress import finish

GRID = ted.Grid((1, 65, 65), 0.6)
SCANNER = ted.ConeBeam(
    source_origin=300, source_detector=600, detector_shape=(1, 72), pixel_size=1.2, angles=np.arange(18) * 10
)
NOISE, GOAL = ted.PoissonNoise(1000), ted.Defects(1.2)
QUICK = {"regularizer": "tikhonov", "bounds": None}  # for the ordinary reconstructions, which do not matter here


def bar(grid=GRID, half=(9, 5, 16)):
    """Views near 0° cross 10 mm of it, and those near 90° cross 32."""
    z, y, x = (
        np.clip(0.5 + (size - abs(axis)) / 0.6, 0, 1) for size, axis in zip(half, grid.coordinates(), strict=True)
    )
    return ted.Volume.on(grid, 0.12 * z * y * x)


def random_sightings(seed, dimensions, views=9):
    rng = np.random.default_rng(seed)
    rays = rng.normal(size=(views, dimensions))
    clarity = rng.uniform(0, 15, (views, 40)) * rng.uniform(0.2, 1, (views, 1))
    return Sightings(clarity, rays / np.linalg.norm(rays, axis=1, keepdims=True), blur=0.3, room=2000)


@pytest.fixture(scope="module")
def design():
    return ted.design_angles(bar(), SCANNER, 5, NOISE, goal=GOAL, **QUICK)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([2, 3]))
def test_the_hypergradient_matches_finite_differences(seed, dimensions):
    misses = Misses([random_sightings(seed + part, dimensions) for part in range(2)], ted.Defects(2))
    weights = np.random.default_rng(seed).uniform(0.1, 1, 9)
    differences = [(misses(weights + step) - misses(weights - step)) / 2e-5 for step in 1e-5 * np.eye(9)]
    assert misses.gradient(weights) == pytest.approx(differences, rel=1e-5, abs=1e-9)


def test_a_views_information_is_the_sum_over_a_real_shadow():
    sightings = Sightings(np.ones((1, 1)) / 0.1**2, np.ones((1, 3)), blur=1.0, room=1)
    squares = np.sum((0.1 * np.mgrid[-80:81, -80:81]) ** 2, axis=0)
    shadow = ndimage.gaussian_filter(2 * np.sqrt(np.maximum(1.5**2 - squares, 0)), 10)
    assert (
        0.7 < sightings.energy(3) * sightings.clarity[0, 0] / np.sum(shadow**2) < 1
    )  # an inspection falls short of the ideal


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_best_of_all_subsets(seed):
    misses, angles = Misses([random_sightings(seed, 3)], ted.Defects(2)), np.arange(9) * 20.0
    allowed = allowed_weights(angles, 4, required=[20], excluded=[60])
    found = finish(search(misses, allowed, best_even(misses, angles, allowed)[1]))
    subsets = [[1, *others] for others in itertools.combinations([0, 2, 4, 5, 6, 7, 8], 3)]
    assert misses(found.weights) <= 1.01 * min(misses(allowed.indicator(subset)) for subset in subsets)
    assert (found.weights[1], found.weights[3], found.weights.sum()) == (1, 0, 4)


def test_the_views_avoid_the_long_way_through_the_part(design):
    assert np.abs(design.angles - 90).min() >= 30
    assert design.score.misses < design.equidistant.misses / 1.5
    assert np.diff(np.sort(design.as_equidistant().angles)) == pytest.approx(36, abs=10)
    assert "should find" in repr(design)
    assert design.reconstruct(ted.simulate(bar(), SCANNER, NOISE), reference=bar()).quality.mse < 2 * design.mse


def test_a_region_moves_the_views():
    _, y, x = GRID.coordinates()
    ell = ted.Volume.on(GRID, 0.12 * (((abs(y + 12) < 3) & (abs(x) < 15)) | ((abs(x + 12) < 3) & (abs(y) < 15))))
    along_x, along_y = (
        ted.design_angles(ell, SCANNER, 3, NOISE, goal=ted.Defects(0.9), region=ell.data * (axis > 0), **QUICK).angles
        for axis in (x, y)
    )
    assert np.abs(along_x - 90).mean() > 60 > 30 > np.abs(along_y - 90).mean()


def test_a_plate_is_stood_so_that_rays_cross_it_the_short_way():
    grid = ted.Grid((10, 22, 22), 1.6)
    scanner = ted.scanner_for(ted.Grid((22, 22, 22), 1.6), 8)
    found = ted.design_angles(bar(grid, (4, 15, 15)), scanner, 4, NOISE, goal=ted.Defects(3), mounting="best", **QUICK)
    drawn = next(one for one in found.mountings if one.pose == ted.Pose())
    assert found.pose.rotation[0, 0] == pytest.approx(0)
    assert found.score.misses < drawn.cost / 2


def test_the_verdict_has_a_curve_and_the_views_saved(design, tmp_path):
    verdict = ted.verdict(design)
    ours, *rivals = verdict.rows
    assert ours.found[0] < 0.1 < 0.95 < ours.found[-1]
    assert verdict.found(ours, GOAL.diameter) == pytest.approx(1 - design.score.misses)
    assert all(verdict.found(ours, GOAL.diameter) > verdict.found(row, GOAL.diameter) for row in rivals)
    assert f"so saves {verdict.equal_views - 5}" in verdict.conclusion
    assert "should find" in ted.compare(design).conclusion
    assert "pores of 1.2 mm" in ted.save_report(tmp_path / "report.html", design, verdict).read_text("utf-8")


def test_views_needed_is_confirmed_by_inspections_that_agree_with_the_prediction():
    curve = ted.views_needed(bar(), SCANNER, [2, 6], NOISE, goal=replace(GOAL, rate=0.6), **QUICK)
    fewest = curve.trials[curve.fewest]
    assert fewest.bounds[0] >= 0.6 > curve.trials[curve.fewest - 1].bounds[0]
    for views, trial in curve.trials.items():
        assert trial.bounds[0] - 0.15 < 1 - curve.designs[views].score.misses < trial.bounds[1] + 0.15
    assert f"{curve.fewest} designed views find at least 60%" in curve.conclusion
    assert ted.plot(curve).axes[0].get_ylabel() == "Pores found"


@pytest.mark.parametrize("found", [0, 7, 20])
def test_a_trials_bounds_are_those_of_the_binomial(found):
    assert Trial(1, 20, found).bounds == pytest.approx(tuple(stats.binomtest(found, 20).proportion_ci(0.9)))


@pytest.mark.parametrize(("ours", "views"), [(1 / 17**2, 17), (1 / 25, 5), (1e-6, math.inf)])
def test_equal_views_inverts_a_power_law(ours, views):
    def cost(allowed):
        yield from ()
        return 1 / allowed.views**2

    assert finish(equal_views(cost, allowed_weights(np.arange(40.0), 5, (), ()), ours, 1 / 25)) == views


def test_the_file_keeps_the_goal(design, tmp_path):
    ted.write(design, tmp_path / "design.json")
    again = ted.read_design(tmp_path / "design.json")
    assert (again.study.goal, again.score.misses, repr(again)) == (GOAL, design.score.misses, repr(design))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ted.Defects(0), "diameter"),
        (lambda: ted.Defects(false_calls=1), "false_calls"),
        (lambda: ted.Defects(rate=0.999), "rate is limited"),
        (lambda: ted.design_angles(bar(), SCANNER, 4, NOISE, goal=2), "goal must be a Defects"),
        (lambda: ted.design_angles(bar(), SCANNER, 1, NOISE, goal=GOAL), "at least 2"),
        (lambda: ted.design_angles(bar(), SCANNER, 4, goal=GOAL), "give noise"),
        (lambda: ted.design_angles(bar(), SCANNER, 4, NOISE, goal=GOAL, region=bar().data == 0), "in the region"),
        (lambda: ted.views_needed(bar(), SCANNER, [4], NOISE, goal=GOAL, target=1), "place of a target"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
