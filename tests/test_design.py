import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from truth import ball, chords, error

import napari_tomoed as ted
from napari_tomoed.design.poses import shifted_and_turned
from napari_tomoed.design.training import scanned
from napari_tomoed.progress import finish
from napari_tomoed.projection.cpu.thick import CpuKernels

NOISE = ted.GaussianNoise(25)
QUICK = {"effort": 0.05}


@pytest.fixture(scope="module")
def ring(cone):
    return cone(24, detector_shape=(10, 64))


@pytest.fixture(scope="module")
def design(finned, ring):
    return ted.design_angles([finned], ring, 4, NOISE, seed=3, backend="cpu", **QUICK)


def mse(part, geometry, indices, alpha, **options):
    scan = ted.simulate(part, geometry, NOISE, seed=99, backend="cpu").select(indices)
    return ted.reconstruct(scan, alpha=alpha, reference=part, backend="cpu", **options).quality.mse


def test_a_design_looks_along_the_fins_and_beats_equidistant_views(design, finned, ring):
    assert {0, 180} & set(design.angles)
    assert np.array_equal(design.angles, ring.angles[design.indices])
    assert design.weights.sum() == 4
    ours, theirs = (mse(finned, ring, one.indices, "best") for one in (design, design.equidistant))
    assert design.gain == pytest.approx(theirs / ours, rel=0.3)
    assert mse(finned, ring, design.indices, design.alpha) == pytest.approx(design.mse, rel=0.3)
    assert 3 * mse(finned, ring, design.indices, design.alpha) < mse(finned, ring, [1, 7, 13, 19], "best")


def test_the_same_seed_gives_the_same_design_in_any_unit(design, finned, ring):
    again = ted.design_angles(finned, ring, 4, NOISE, seed=3, backend="cpu", **QUICK)
    assert (again.indices.tolist(), again.alpha) == (design.indices.tolist(), design.alpha)
    micro = replace(ring, source_origin=0.15, source_detector=0.3, pixel_size=1.8e-3)
    other = ted.design_angles(ted.Volume(finned.data * 5e3, 1e-3), micro, 4, NOISE, seed=3, backend="cpu", **QUICK)
    assert other.indices.tolist() == design.indices.tolist()
    assert other.alpha == pytest.approx(design.alpha * 5e-3, rel=0.02)


def test_the_default_is_near_the_best_of_all_subsets(cone):
    _, y, x = ted.Grid((1, 20, 20)).coordinates()
    part = ted.Volume(
        1.0 * ((abs(x + 0.4 * y) < 2) | (abs(y - 5) < 1.5) | (np.hypot(x - 5, y + 4) < 2.5)) * (np.hypot(x, y) < 9)
    )
    geometry = cone(detector_shape=(1, 32), angles=np.arange(9) * 20)
    design = ted.design_angles(part, geometry, 3, NOISE, backend="cpu")
    errors = {
        subset: mse(part, geometry, list(subset), design.alpha, iterations=200)
        for subset in itertools.combinations(range(9), 3)
    }
    assert errors[tuple(design.indices)] < 1.05 * min(errors.values())


@pytest.mark.parametrize("method", ["fast", "maid"])
@pytest.mark.parametrize(
    "regularizer", ["tv", "smoothed-tv", "tikhonov", lambda x: x.diff().square().sum() + x.square().sum()]
)
def test_every_method_and_regularizer_finds_the_fins(finned, cone, method, regularizer):
    part, geometry = (ted.Volume(finned.data[3:4]), cone(detector_shape=(1, 64), angles=np.arange(12) * 15 + 45))
    design = ted.design_angles(
        part, geometry, 3, NOISE, method=method, regularizer=regularizer, effort=0.1, backend="cpu"
    )
    assert 180 in design.angles
    assert design.weights.sum() == pytest.approx(3)
    ours, spread = (mse(part, geometry, views, "best", method=regularizer) for views in (design.indices, [0, 4, 8]))
    assert ours < 0.8 * spread
    assert (design.recipe.smoothing is not None) == (method == "maid" and regularizer == "smoothed-tv")


@pytest.mark.parametrize("method", ["fast", "maid"])
def test_gpu_designs_are_as_good_as_the_cpus(finned, ring, gpu_backend, method):
    cpu, gpu = (
        ted.design_angles(finned, ring, 6, NOISE, method=method, effort=0.2, backend=name)
        for name in ("cpu", gpu_backend)
    )
    assert mse(finned, ring, gpu.indices, "best") < 1.1 * mse(finned, ring, cpu.indices, "best")


def test_maid_bears_an_inexact_transpose(finned, ring, monkeypatch):
    """Like ASTRA's, this back projection interpolates between rays. It reorders weights that are nearly equal."""
    options, back = {"method": "maid", "effort": 0.2, "backend": "cpu"}, CpuKernels.back
    exact = ted.design_angles(finned, ring, 6, NOISE, **options)
    with monkeypatch.context() as patch:
        patch.setattr(CpuKernels, "back", lambda self, images: back(self, images, smear=True))
        inexact = ted.design_angles(finned, ring, 6, NOISE, **options)
    assert mse(finned, ring, inexact.indices, "best") < 1.1 * mse(finned, ring, exact.indices, "best")


def test_maid_with_tikhonov_beats_equidistant_views_without_noise(finned, cone):
    part, geometry = ted.Volume(finned.data[3:4]), cone(60, detector_shape=(1, 64))
    assert ted.design_angles(part, geometry, 6, method="maid", regularizer="tikhonov", effort=0.1).gain > 1.2


def test_a_round_part_is_never_worse_off_than_with_equidistant_views(ring):
    part = ted.Volume(ball(ted.Grid((4, 32, 32)), 12))
    design = ted.design_angles(part, ring, 4, NOISE, **QUICK)
    assert design.gain < 1.3
    assert mse(part, ring, design.indices, design.alpha) < 1.1 * mse(part, ring, [0, 3, 6, 9], "best")


def test_required_excluded_and_repeated_angles(finned, ring):
    closed = replace(ring, angles=np.arange(25) * 15)
    design = ted.design_angles(finned, closed, 4, NOISE, required=[45], excluded=[90, (170, 190)], **QUICK)
    assert 45 in design.angles
    assert not {90, 180, 360} & set(design.angles)
    assert 45 in closed.angles[design.equidistant.indices]
    assert 360 not in ted.design_angles(finned, closed, 24, **QUICK).angles


def test_a_region_draws_the_views_to_its_own_edges(cone):
    _, y, x = ted.Grid((1, 40, 40)).coordinates()
    left, right = (abs(x + 9) < 7) & (abs(y) < 7), (abs(x - 9) < 7) & (abs(y) < 7)
    part = ted.Volume(1.0 * (left & (x % 4 < 2) | right & ((x + y) % 5 < 2.5)))
    geometry = ted.ParallelBeam(detector_shape=(1, 60), pixel_size=1, angles=np.arange(12) * 15)
    for_left, for_right = (
        ted.design_angles(part, geometry, 2, NOISE, region=side, **QUICK).angles for side in (left, right)
    )
    assert 0 in for_left
    assert 45 in for_right
    assert set(for_left) != set(for_right)


@pytest.mark.parametrize("paired", [False, True])
def test_a_posed_pair_is_the_scan_of_the_moved_part(cone, paired):
    grid, geometry = ted.Grid((12, 40, 40)), cone(5)
    part = ted.Volume(ball(grid, 5, (0, 0, 12)))
    given = (part, ted.simulate(part, geometry)) if paired else part
    study = ted.design_angles(given, geometry, 5, ted.GaussianNoise(60)).study
    ((scan,),) = finish(scanned(study, [shifted_and_turned(90, (0, 2, -3))], 0, lambda pair: pair.scan))
    assert error(scan.data, chords(scan.geometry.turned(90), 5, (0, 9, -2), samples=3)) < 0.1


def turned(part, degrees):
    return ted.Volume(ndimage.rotate(part.data, degrees, (1, 2), reshape=False, order=1))


@pytest.mark.slow
def test_a_robust_design_holds_up_better_when_the_part_is_turned(finned):
    part = ted.Volume(finned.data[3:4])
    geometry = ted.ParallelBeam(detector_shape=(1, 60), pixel_size=1, angles=np.arange(36) * 5)
    plain, robust = (ted.design_angles(part, geometry, 6, NOISE, turn=turn, batch=4, **QUICK) for turn in (0, 10))
    errors = [sum(mse(turned(part, turn), geometry, d.indices, "auto") for turn in (-10, 10)) for d in (plain, robust)]
    assert errors[1] < 0.8 * errors[0]


def test_a_measured_scan_trains_on_its_own_reconstruction(finned, cone):
    scan = ted.simulate(finned, cone(60, detector_shape=(10, 64)), ted.GaussianNoise(35))
    design = ted.design_angles(scan, views=4, **QUICK)
    assert 3 * design.reconstruct(scan, reference=finned).quality.mse < mse(
        finned, scan.geometry, [4, 19, 34, 49], "best"
    )
    with pytest.raises(ValueError, match="no view at the designed angles"):
        design.reconstruct(scan.select([1]))


def test_cancelling_leaves_a_usable_design(finned, ring):
    steps = ted.design_angles.steps(finned, ring, 4, NOISE)
    best = next(progress.best for progress in steps if progress.stage == "Swapping views")
    steps.close()
    assert "unfinished" in repr(best)
    assert 2 * mse(finned, ring, best.indices, best.alpha) < mse(finned, ring, [1, 7, 13, 19], "best")


def test_the_verdict_is_honest(design, finned, ring):
    disc = ted.Volume(0.05 * ball(finned.grid, 14))
    verdict = ted.verdict(design, finned, NOISE, unseen=[disc], turn=8, shift=0, seed=1)
    designed, *rivals = verdict.rows
    assert [row.name.split()[0] for row in rivals] == ["equidistant", "equidistant", "golden", "random"]
    assert designed.mse != design.mse  # the noise is fresh
    assert designed.mse == pytest.approx(design.mse, rel=0.3)
    assert designed.misaligned_mse > 2 * designed.mse
    askew = mse(finned, ring.turned(-8), design.indices, designed.alpha)
    assert designed.misaligned_mse == pytest.approx(askew, rel=0.2)
    assert designed.unseen_mse == pytest.approx(mse(disc, ring, design.indices, designed.alpha), rel=0.2)
    assert "On the unseen parts, design gains nothing" in repr(verdict)


@pytest.mark.slow
def test_views_needed_finds_the_fewest_that_reach_a_target(finned, cone):
    part, geometry = ted.Volume(finned.data[3:4]), cone(24, detector_shape=(1, 64))
    target = 1.01 * ted.design_angles(part, geometry, 4, NOISE, **QUICK).mse
    curve = ted.views_needed(part, geometry, [2, 8], NOISE, target=target, **QUICK)
    assert curve.fewest == 4
    assert curve.designs[3].mse > target


@pytest.mark.slow
def test_a_cluster_gives_the_same_results(finned, cone):
    from distributed import Client

    parts, geometry = (
        [ted.Volume(finned.data[3:4]), ted.Volume(finned.data[3:4, ::-1])],
        cone(12, detector_shape=(1, 64)),
    )
    options = {"noise": NOISE, "effort": 0.01, "backend": "cpu"}
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        here, there = (ted.design_angles(parts, geometry, 3, starts=2, client=c, **options) for c in (None, client))
        curves = [ted.views_needed(parts[0], geometry, [2, 3], client=c, **options) for c in (None, client)]
    assert here.indices.tolist() == there.indices.tolist()
    assert (here.alpha, here.mse) == pytest.approx((there.alpha, there.mse), rel=1e-4)
    assert repr(curves[0]) == repr(curves[1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"views": 0}, "views must be"),
        ({"views": 25}, "views must lie between 1 and 24"),
        ({"views": 2.5}, "views must be a whole number"),
        ({"views": 1, "required": [0, 90]}, "views must lie between 2"),
        ({"required": [0], "excluded": [(350, 10)]}, "both required and excluded"),
        ({"parts": []}, "parts must hold"),
        ({"parts": np.zeros((4, 9, 9))}, "is empty"),
        ({"region": np.ones((2, 2, 2))}, "region has shape"),
        ({"method": "anneal"}, "method must be"),
        ({"noise": 20}, "noise must be"),
        ({"geometry": None}, "geometry must be"),
    ],
)
def test_bad_input_names_its_cause(finned, ring, options, cause):
    with pytest.raises(ValueError, match=cause):
        ted.design_angles(**{"parts": [finned], "geometry": ring, "views": 4} | options)


@pytest.mark.slow
def test_the_heat_sink_at_full_size(data, cone):
    part = ted.read(data / "phantoms/heat_sink.tif")
    geometry = cone(100, source_origin=500, source_detector=1000, detector_shape=(400, 400), pixel_size=1.7)
    design = ted.design_angles([part], geometry, views=10, noise=ted.GaussianNoise(20))
    scan = ted.simulate(part, geometry, ted.GaussianNoise(20), seed=1)
    designed, even = (
        ted.reconstruct(scan.select(views), reference=part).quality.mse for views in (design.indices, slice(0, 100, 10))
    )
    assert even > 5 * designed


def test_a_real_ct_volume(data, cone):
    part = ted.read(data / "tiff/bone").binned(4)
    geometry = cone(40, source_origin=500, source_detector=1000, detector_shape=(56, 64), pixel_size=6.8)
    design = ted.design_angles([part], geometry, views=10, noise=NOISE, **QUICK)
    assert mse(part, geometry, design.indices, design.alpha) < 1.05 * mse(part, geometry, slice(0, 20, 2), "best")
    assert mse(part, geometry, design.indices, design.alpha) < 0.1 * part.data.var()
