"""Reconstruction as users meet it: FDK, units, the choice of α, and measured scans."""

from dataclasses import replace

import numpy as np
import pytest
from truth import ball, chords, dense, error

import napari_tomoed as ted

SLAB, CENTRE = ted.Grid((3, 64, 64)), (0, 4, -6)
EVEN = np.arange(180) * 2.0
SCANS = {
    "full": {},
    "0° and 360°, shuffled": {"angles": np.random.default_rng(0).permutation(np.r_[EVEN, 360])},
    "clustered": {"angles": np.r_[np.arange(0, 70, 0.5), np.arange(70, 360, 3)]},
    "gapped": {"angles": EVEN[(EVEN < 100) | (EVEN > 150)]},
    "short": {"angles": np.arange(0, 203.0)},
    "short, backwards": {"angles": 40 - np.arange(0, 203.0)},
    "188°": {"angles": np.arange(0, 188.0), "source_origin": 450, "source_detector": 900},
    "displaced detector": {"detector_shape": (20, 60), "detector_offset": (0, 27)},
    "displaced the other way": {"detector_shape": (20, 60), "detector_offset": (0, -27)},
    "displaced axis": {"detector_shape": (20, 60), "axis_offset": 13},
    "rolled": {"detector_roll": 4, "detector_offset": (2, 3), "axis_offset": 1},
    "fine pixels": {"pixel_size": 0.7, "detector_shape": (20, 220)},
    "wide pixels": {"pixel_size": 3.6, "detector_shape": (9, 45)},
}


def grey_values(geometry, radius=24, **options):
    """Inside and outside a ball of 0.02 /mm, from its analytic chords."""
    scan = ted.Scan(0.02 * chords(geometry, radius, CENTRE, samples=2), geometry)
    image = ted.reconstruct(scan, grid=SLAB, **{"method": "fdk"} | options).volume.data[1] / 0.02
    _, y, x = SLAB.coordinates()
    distance = np.hypot(y - CENTRE[1], x - CENTRE[2])[0]
    return image[distance < radius - 4], image[(distance > radius + 4) & (np.hypot(y, x)[0] < 31)]


@pytest.mark.parametrize("case", SCANS)
def test_fdk_has_no_shading(cone, backend, case):
    inside, outside = grey_values(cone(**{"angles": EVEN, "detector_shape": (20, 90)} | SCANS[case]), backend=backend)
    assert np.abs(inside - 1).max() < 0.03
    assert np.sqrt(np.mean(outside**2)) < 0.03


@pytest.mark.parametrize("arc", [180, 360])
def test_parallel_fdk(backend, arc):
    geometry = ted.ParallelBeam(detector_shape=(7, 80), pixel_size=1, angles=np.arange(0, arc, 1.5), axis_offset=2)
    assert np.abs(grey_values(geometry, backend=backend)[0] - 1).max() < 0.02


def test_a_part_wider_than_the_detector_has_no_bright_rim(cone):
    geometry = cone(angles=EVEN, detector_shape=(9, 60))
    image = ted.reconstruct(ted.Scan(chords(geometry, 36), geometry), "fdk", SLAB).volume.data[1]
    _, y, x = SLAB.coordinates()
    assert np.abs(image[np.hypot(y, x)[0] < 25] - 1).max() < 0.15


def test_smoother_filters_pass_less_noise(cone):
    noise = ted.Scan(np.random.default_rng(0).normal(size=(60, 24, 64)), cone(60))
    spread = [
        ted.reconstruct(noise, "fdk", SLAB, filter=name).volume.data.std()
        for name in ("ramp", "shepp-logan", "cosine", "hamming", "hann")
    ]
    assert spread == sorted(set(spread), reverse=True)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("method", ["fdk", "least-squares", "sirt", "tikhonov", "smoothed-tv", "tv"])
def test_all_methods_give_the_same_grey_values(cone, method, parallel):
    grid = ted.Grid((20, 24, 24), 0.5)
    geometry = (
        ted.ParallelBeam(detector_shape=(22, 36), pixel_size=0.5, angles=EVEN[:90:2])
        if parallel
        else cone(60, pixel_size=1)
    )
    scan = ted.Scan(0.04 * chords(geometry, 4.5, samples=3), geometry)
    volume = ted.reconstruct(scan, method, grid, iterations=15 if method == "least-squares" else None).volume
    assert volume.data[ball(grid, 3) == 1].mean() == pytest.approx(0.04, rel=0.02)


@pytest.mark.parametrize("method", ["fdk", "tikhonov", "smoothed-tv", "tv"])
def test_units_and_view_order_change_nothing(finned, cone, method):
    scan = ted.simulate(finned, cone(20), ted.GaussianNoise(25))
    usual = ted.reconstruct(scan, method)
    shuffled = ted.reconstruct(scan.select(np.random.default_rng(0).permutation(20)), method)
    micro = replace(scan.geometry, source_origin=0.15, source_detector=0.3, pixel_size=1.8e-3)
    rescaled = ted.reconstruct(ted.Scan(scan.data * 7, micro), method, ted.Grid(finned.grid.shape, 1e-3))
    assert error(shuffled.volume, usual.volume) < 2e-3
    assert error(rescaled.volume.data / 7e3, usual.volume) < 2e-3
    assert rescaled.iterations == usual.iterations


@pytest.mark.parametrize("direction", [1, -1])
def test_a_marker_comes_back_in_its_corner(cone, direction):
    geometry, grid = cone(angles=direction * EVEN, detector_shape=(40, 64)), ted.Grid((21, 17, 41), (1, 2, 1))
    volume = ted.reconstruct(ted.Scan(chords(geometry, 2, (7, -10, 12)), geometry), "fdk", grid).volume
    weights = volume.data * (volume.data > 0.5)
    assert [np.average(index, weights=weights) for index in np.indices(grid.shape)] == pytest.approx(
        [17, 3, 32], abs=0.1
    )


@pytest.mark.parametrize("method", ["tv", "tikhonov"])
@pytest.mark.parametrize("noise", [ted.GaussianNoise(20), ted.GaussianNoise(40), ted.PoissonNoise(2e3)])
@pytest.mark.parametrize("views", [10, 100])
def test_the_default_alpha_is_nearly_the_best(cone, method, noise, views):
    part = ted.Volume(ted.shepp_logan(48, 0.1).data[16:32])
    scan = ted.simulate(part, cone(views), noise)
    default, best = (ted.reconstruct(scan, method, alpha=rule, reference=part).quality.mse for rule in ("auto", "best"))
    assert default < 1.3 * best


def test_rules_for_alpha(finned, cone):
    clean, scan = (
        ted.simulate(finned, cone(40, detector_shape=(12, 64)), noise) for noise in (None, ted.GaussianNoise(20))
    )
    results = {rule: ted.reconstruct(scan, alpha=rule, reference=finned) for rule in ("discrepancy", "l-curve", "best")}
    residual = ted.simulate(results["discrepancy"].volume, scan.geometry).data - scan.data
    assert residual.std() == pytest.approx((scan.data - clean.data).std(), rel=0.1)
    sweep = ted.sweep_alpha(scan, reference=finned)
    assert results["best"].quality.mse < 1.1 * sweep.mse.min()
    assert results["l-curve"].quality.mse < 1.1 * sweep.mse.min()
    assert (np.diff(sweep.misfits) > 0).all()
    assert (np.diff(sweep.priors) < 0).all()
    assert error(sweep.volumes[4], ted.reconstruct(scan, alpha=sweep.alphas[4]).volume) < 0.02


@pytest.mark.parametrize("snr_db", [10, 15])
def test_the_l_curves_corner_is_that_of_the_exact_curve(cone, snr_db):
    """Tikhonov's curve follows from the SVD. The rule tries values of α that lie a factor of 2.5 apart.
    With less noise the exact corner lies where the curve stands still, which the rule passes over."""
    part = ted.Volume(ball(ted.Grid((1, 16, 16)), 5, (0, 1, -2)))
    scan = ted.simulate(part, cone(30, detector_shape=(1, 28)), ted.GaussianNoise(snr_db))
    U, values, _ = np.linalg.svd(dense(ted.projector(scan.geometry, part.grid), part.grid.shape), full_matrices=False)
    alphas, b = np.geomspace(1e-2, 1e3, 500), scan.data.ravel().astype(float)
    coefficients = values * (b @ U) / (values**2 + alphas[:, None])
    misfits = np.square(b - (values * coefficients) @ U.T).sum(axis=1)
    steps = np.diff(np.log(misfits) + 1j * np.log(np.square(coefficients).sum(axis=1)))
    corner = alphas[1 + np.argmax(np.angle(steps[1:] / steps[:-1]) / np.abs(steps[1:]))]
    found = ted.reconstruct(scan, "tikhonov", alpha="l-curve", grid=part.grid).alpha
    assert corner / 1.6 < found < 1.6 * corner


def test_alpha_from_widths():
    assert ted.alpha_from_widths(2, 4) == 0.25
    assert ted.alpha_from_widths(2, 4, gibbs=True) == 1


def test_quality(finned):
    same, offset = ted.quality(finned, finned), ted.quality(finned.data + 0.005, finned)
    assert (same.mse, same.psnr, same.ssim) == (0, np.inf, pytest.approx(1))
    assert (offset.mse, offset.psnr) == pytest.approx((25e-6, 20), rel=1e-4)
    assert offset.ssim < 0.95


@pytest.mark.parametrize("method", ["fdk", "sirt", "least-squares", "tikhonov", "smoothed-tv", "tv"])
def test_an_empty_scan_gives_an_empty_volume(cone, method):
    assert not ted.reconstruct(ted.Scan(np.zeros(cone().shape), cone()), method, SLAB).volume.data.any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "art"}, "method must be one of"),
        ({"alpha": -1}, "alpha must not be negative"),
        ({"alpha": np.nan}, "alpha must be finite"),
        ({"alpha": "large"}, "alpha.* must be one of"),
        ({"alpha": "best"}, "needs a reference"),
        ({"bounds": (1, 0)}, "low below high"),
        ({"bounds": 0}, "bounds must be"),
        ({"method": "fdk", "bounds": (0, None)}, "cannot keep to bounds"),
        ({"method": "sirt", "fidelity": "poisson"}, "no choice of fidelity"),
        ({"fidelity": "laplace"}, "fidelity must be one of"),
        ({"method": "least-squares", "alpha": 2}, "alpha has no effect on method 'least-squares'"),
        ({"method": "sirt", "l2": 1}, "l2 has no effect"),
        ({"filter": "sharp"}, "filter has no effect"),
        ({"method": "fdk", "iterations": 5}, "iterations has no effect"),
        ({"rank": 5}, "rank has no effect"),
        ({"iterations": 0}, "iterations"),
        ({"method": "tsvd", "rank": 10**7}, "rank must be at most"),
        ({"method": lambda x: 1.0}, "regularizer must compute"),
        ({"grid": ted.Grid((4000,) * 3, 0.01)}, r"binning by \d+ would fit"),
        ({"grid": SLAB, "reference": np.ones((2, 2, 2))}, "reference lies on"),
    ],
)
def test_bad_input_names_its_cause(finned, cone, options, cause):
    with pytest.raises(ValueError, match=cause):
        ted.reconstruct(ted.simulate(finned, cone()), **options)


@pytest.mark.parametrize(
    ("disc", "method", "views", "least"),
    [*[(disc, "fdk", slice(None), 0.99) for disc in ("ta", "tb", "solid_disc")], ("tb", "tv", slice(0, 360, 18), 0.98)],
)
def test_helsinki_discs_match_their_authors_masks(data, disc, method, views, least):
    import imageio.v3 as iio

    stem = data / f"fips-mat/htc2022/htc2022_{disc}_full"
    mask = iio.imread(f"{stem}_recon_fbp_seg.png", mode="L")[::-1] > 127
    image = ted.reconstruct(ted.read(f"{stem}.mat").select(views), method).volume.data[0, 24:-24, 24:-24]
    found = image > np.median(image[mask]) / 2
    assert 2 * (found & mask).sum() / (found.sum() + mask.sum()) > least
    assert np.median(image[mask]) == pytest.approx(0.0335, abs=0.0015)


def test_ssim_in_slabs_is_that_of_the_whole():
    from skimage.metrics import structural_similarity

    rng = np.random.default_rng(0)
    truth = rng.random((61, 9, 11), np.float32)
    found = truth + rng.normal(size=truth.shape) * np.linspace(0, 1, 61)[:, None, None]
    expected = structural_similarity(found, truth, data_range=np.ptp(truth))
    assert ted.quality(found, truth).ssim == pytest.approx(expected, rel=1e-4)
