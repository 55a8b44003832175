"""Every method at its default settings, against dense algebra or an independent solver."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from truth import ball, dense, differences, error

import napari_tomoed as ted
from napari_tomoed.progress import finish
from napari_tomoed.projection import backends
from napari_tomoed.projection.cpu.thick import CpuKernels
from napari_tomoed.reconstruction.kernels import fused
from napari_tomoed.reconstruction.solvers.driver import DivergenceError
from napari_tomoed.reconstruction.spectral import svd as spectral
from napari_tomoed.reconstruction.spectral.lanczos import leading_eigenvectors

GRID = ted.Grid((4, 12, 12), (1.5, 1, 1))


@pytest.fixture(scope="module")
def small(cone):
    """A noisy scan, its matrix and its data."""
    geometry = cone(detector_shape=(5, 20), pixel_size=(2.6, 1.8), angles=[3, 31, 58, 95, 122, 150, 200, 260, 345])
    part = ted.Volume(0.15 * ball(GRID, 4.5) + 0.15 * ball(GRID, 2, (0, 1, 1)), GRID.voxel_size)
    scan = ted.simulate(part, geometry, ted.PoissonNoise(3000), backend="cpu")
    scan = ted.Scan(scan.data, geometry, GRID)  # which does not know its noise, so the data term is Gaussian
    scan.part = part
    return scan, dense(ted.projector(geometry, GRID, "cpu"), GRID.shape), scan.data.ravel().astype(float)


def minimiser(A, b, fidelity, prior, bounds):
    """By L-BFGS-B in float64. `prior` gives a value and a gradient."""
    A, weights = sparse.csr_array(A), np.ones_like(b) if fidelity == "gaussian" else np.exp(-b)

    def objective(x):
        z, (value, gradient) = A @ x, prior(x)
        if fidelity == "poisson":
            return weights @ z + np.exp(-z).sum() + value, A.T @ (weights - np.exp(-z)) + gradient
        return weights @ (z - b) ** 2 / 2 + value, A.T @ (weights * (z - b)) + gradient

    options = {"maxiter": 2500, "ftol": 1e-15, "gtol": 1e-10}
    start = np.zeros(A.shape[1])
    return optimize.minimize(
        objective, start, jac=True, bounds=[bounds or (None, None)] * len(start), method="L-BFGS-B", options=options
    ).x


def variation(alpha, smoothing, l2=0):
    D = differences(GRID)

    def prior(x):
        slopes = (D @ x).reshape(3, -1)
        lengths = np.sqrt((slopes**2).sum(axis=0) + smoothing**2)
        return alpha * lengths.sum() + l2 / 2 * x @ x, alpha * D.T @ (slopes / lengths).ravel() + l2 * x

    return prior


@pytest.mark.parametrize("alpha", [0.02, 1, 50])
def test_tikhonov_solves_the_normal_equations(small, exact_backend, alpha):
    scan, A, b = small
    result = ted.reconstruct(scan, "tikhonov", alpha=alpha, backend=exact_backend)
    assert error(result.volume.data.ravel(), np.linalg.solve(A.T @ A + alpha * np.eye(A.shape[1]), A.T @ b)) < 0.01
    assert result.stopped == "converged"


@pytest.mark.parametrize("bounds", [(0, None), (0.01, 0.16)])
def test_bounds_are_solved_for_and_not_clipped(small, exact_backend, bounds):
    scan, A, b = small
    stacked, padded = np.vstack([A, np.sqrt(0.3) * np.eye(A.shape[1])]), np.r_[b, np.zeros(A.shape[1])]
    expected = optimize.lsq_linear(stacked, padded, (bounds[0], bounds[1] or np.inf)).x
    result = ted.reconstruct(scan, "tikhonov", alpha=0.3, bounds=bounds, backend=exact_backend)
    assert error(result.volume.data.ravel(), expected) < 0.01
    assert error(np.clip(np.linalg.lstsq(stacked, padded)[0], *bounds), expected) > 0.03


@pytest.mark.parametrize(
    ("method", "fidelity", "bounds", "l2"),
    [
        ("tv", "gaussian", (0, None), 0),
        ("tv", "gaussian", None, 0),
        ("tv", "gaussian", (0, 0.2), 2),
        ("tv", "weighted", (0, None), 0),
        ("tv", "poisson", (0, None), 0),
        ("smoothed-tv", "gaussian", (0, None), 0),
        ("smoothed-tv", "poisson", None, 0),
    ],
)
def test_total_variation_finds_the_minimiser(small, exact_backend, method, fidelity, bounds, l2):
    scan, A, b = small
    smoothing = 1e-2 if method == "smoothed-tv" else 1e-5
    expected = minimiser(A, b, fidelity, variation(0.02, smoothing, l2), bounds)
    result = ted.reconstruct(
        scan, method, None, 0.02, bounds, fidelity, smoothing=smoothing, l2=l2, backend=exact_backend
    )
    assert error(result.volume.data.ravel(), expected) < 0.01


@pytest.mark.parametrize("fidelity", ["weighted", "poisson"])
def test_counting_statistics_with_a_gaussian_prior(small, exact_backend, fidelity):
    scan, A, b = small
    expected = minimiser(A, b, fidelity, lambda x: (0.1 * x @ x, 0.2 * x), None)
    result = ted.reconstruct(scan, "tikhonov", alpha=0.2, fidelity=fidelity, backend=exact_backend)
    assert error(result.volume.data.ravel(), expected) < 0.01


def test_poisson_maximum_likelihood(cone):
    grid, geometry = ted.Grid((1, 8, 8)), cone(24, detector_shape=(1, 16), pixel_size=1.5)
    scan = ted.simulate(ted.Volume(0.2 * ball(grid, 3)), geometry, ted.PoissonNoise(300), backend="cpu")
    A = dense(ted.projector(geometry, grid, "cpu"), grid.shape)
    expected = minimiser(A, scan.data.ravel().astype(float), "poisson", lambda x: (0, 0), (0, None))
    result = ted.reconstruct(scan, "least-squares", bounds=(0, None), fidelity="poisson", backend="cpu")
    assert error(result.volume.data.ravel(), expected) < 0.01


def test_a_users_prior_plugs_in(small, exact_backend):
    scan, A, b = small
    second = np.kron(np.eye(48), np.diff(np.eye(12), 2, axis=0))
    expected = np.linalg.solve(A.T @ A + 0.5 * np.eye(576) + 50 * second.T @ second, A.T @ b)

    def stiffness(x):
        return x.square().sum() / 2 + 50 * x.diff(2).square().sum()

    assert (
        error(ted.reconstruct(scan, stiffness, alpha=0.5, backend=exact_backend).volume.data.ravel(), expected) < 0.01
    )
    assert ted.reconstruct(scan, stiffness, backend=exact_backend).alpha > 0


def test_sirt_takes_the_textbook_steps(small, exact_backend):
    scan, A, b = small
    rays = A.sum(axis=1) > 1e-3 * A.sum(axis=1).max()
    x = np.zeros(A.shape[1])
    for _ in range(25):
        x += A[rays].T @ ((b - A @ x)[rays] / A[rays].sum(axis=1)) / A.sum(axis=0)
    assert error(ted.reconstruct(scan, "sirt", iterations=25, backend=exact_backend).volume.data.ravel(), x) < 1e-4


@pytest.mark.parametrize("krylov", [False, True])
@pytest.mark.parametrize("views", [slice(None), slice(3)])  # more rays than voxels, and fewer
def test_truncated_svd_matches_the_dense_one(small, exact_backend, monkeypatch, krylov, views):
    scan = small[0].select(views)
    U, values, Vt = np.linalg.svd(dense(ted.projector(scan.geometry, GRID, "cpu"), GRID.shape), full_matrices=False)
    rank = 30 + int(np.argmax(values[29:60] / values[30:61]))  # a cut between equal values would be ambiguous
    monkeypatch.setattr(spectral, "_DENSE_SIDE", 0 if krylov else 3000)
    result = ted.reconstruct(scan, "tsvd", rank=rank, backend=exact_backend)
    assert result.stopped == ("converged" if krylov else "direct")
    np.testing.assert_allclose(result.spectrum.singular_values[:rank], values[:rank], rtol=1e-3)
    assert error(result.volume.data.ravel(), Vt[:rank].T @ (U[:, :rank].T @ scan.data.ravel() / values[:rank])) < 0.01


@pytest.mark.parametrize(("size", "rank", "nonzero"), [(900, 40, 900), (900, 1, 900), (900, 30, 13), (60, 50, 60)])
def test_lanczos_finds_repeated_and_missing_eigenvalues(size, rank, nonzero):
    values = torch.tensor(0.97).pow(torch.arange(size) // 4) * (torch.arange(size) < nonzero)
    turn = torch.linalg.qr(torch.randn(size, size, generator=torch.Generator().manual_seed(1)))[0]
    matrix = turn * values @ turn.T
    found, vectors, converged = finish(leading_eigenvectors(matrix.mv, size, rank, matrix))
    assert converged
    np.testing.assert_allclose(found, values[:rank], atol=1e-4)
    np.testing.assert_allclose(vectors @ vectors.T, np.eye(rank), atol=1e-4)
    np.testing.assert_allclose(vectors @ matrix, values[:rank, None] * vectors, atol=2e-4)


def test_tikhonov_is_a_filter_on_the_spectrum(small):
    spectrum = ted.spectrum(small[0], backend="cpu")
    expected = ted.reconstruct(small[0], "tikhonov", alpha=1, backend="cpu").volume
    assert error(spectrum.solution(spectrum.tikhonov_factors(1)), expected) < 0.01


def test_least_squares_semi_converges(finned, cone, backend):
    scan = ted.simulate(finned, cone(40), ted.GaussianNoise(15))
    history = ted.reconstruct(scan, "least-squares", iterations=80, reference=finned, backend=backend).history
    assert 2 < history.mse.argmin() < 40
    assert history.mse[-1] > 1.5 * history.mse.min()
    assert (np.diff(history.misfit) < 1e-5 * history.misfit[0]).all()


@pytest.mark.parametrize("method", ["fdk", "sirt", "least-squares", "tsvd", "tikhonov", "smoothed-tv", "tv"])
def test_every_method_agrees_with_the_cpu(cone, gpu_backend, method):
    part = ted.Volume(0.03 * ball(ted.Grid((20, 32, 32)), 9, (0, 2, -3)))
    scan = ted.simulate(part, cone(60, detector_shape=(28, 56)), ted.GaussianNoise(35), backend="cpu")
    options = {"iterations": 12} if method == "least-squares" else {"rank": 20} if method == "tsvd" else {}
    cpu, gpu = (ted.reconstruct(scan, method, backend=name, **options).volume for name in ("cpu", gpu_backend))
    exact = gpu_backend in backends.EXACT
    assert error(gpu, cpu) < (0.01 if exact else 0.3 if method == "tsvd" else 0.08)


@pytest.mark.parametrize("method", ["tv", "smoothed-tv", "sirt"])
def test_a_wrong_transpose_never_yields_a_diverged_result(finned, cone, monkeypatch, method):
    scan, back = ted.simulate(finned, cone(40), backend="cpu"), CpuKernels.back
    monkeypatch.setattr(CpuKernels, "back", lambda self, y: 3 * back(self, y))
    assert error(ted.reconstruct(scan, method, bounds=None, backend="cpu").volume, finned) < 0.3
    monkeypatch.setattr(CpuKernels, "back", lambda self, y: back(self, y) - 2 * back(self, y - y.mean()))
    with pytest.raises(DivergenceError, match="diverged"):
        ted.reconstruct(scan, method, bounds=None, backend="cpu")


def test_a_run_says_why_it_stopped(small):
    short = ted.reconstruct(small[0], iterations=7)
    assert (short.stopped, short.iterations) == ("iteration limit", 7)
    loose, tight = (ted.reconstruct(small[0], tolerance=tolerance) for tolerance in (0.2, 0.002))
    assert loose.stopped == tight.stopped == "converged"
    assert loose.iterations < tight.iterations


def test_the_history_holds_the_objective(small):
    scan, A, b = small
    result = ted.reconstruct(scan, alpha=0.05, backend="cpu")
    x = result.volume.data.ravel().astype(float)
    assert result.history.objective[-1] == pytest.approx(
        ((A @ x - b) ** 2).sum() / 2 + variation(0.05, 1e-12)(x)[0], rel=1e-4
    )


@given(shape=st.tuples(*[st.integers(1, 19)] * 3), seed=st.integers(0, 99))
def test_fused_kernels_equal_their_torch_definitions(shape, seed):
    torch.manual_seed(seed)
    scales, settings = (0.5, 1.0, 0.8), torch.tensor([0.3, 0.9, -0.5, 0.7, 0.2, 0.6])
    volumes, field = [torch.randn(shape) for _ in range(4)], torch.randn(3, *shape)
    field[0, -1] = field[1, :, -1] = field[2, :, :, -1] = 0
    for kernel, arguments in [
        (fused.inner, volumes[:2]),
        (fused.variation, [volumes[0], scales, 0.1]),
        (fused.variation_gradient, [volumes[0], scales, 0.1]),
        (fused.bend, [volumes[0], field, volumes[1], scales]),
        (fused.primal_step, [*volumes, field, settings, scales, 1.8]),
        (fused.dual_step, [volumes[0], field, settings, scales, 1.8]),
    ]:
        outcomes = []
        for version in (kernel, kernel.__wrapped__):
            copies = [value.clone() if torch.is_tensor(value) else value for value in arguments]
            outcomes.append([version(*copies), *copies[1:]])
        torch.testing.assert_close(*outcomes, rtol=1e-4, atol=1e-4)
