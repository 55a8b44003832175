"""Implicit differentiation, against finite differences and unrolled autograd on the dense problem in float64."""

import gc

import numpy as np
import pytest
import torch
from dense_problem import DenseProblem
from hypothesis import given
from hypothesis import strategies as st
from truth import ball, dense, differences, error

import napari_tomoed as ted
from napari_tomoed.design.bilevel import Bilevel, Parameters
from napari_tomoed.design.evaluate import Evaluation
from napari_tomoed.design.simplex import CappedSimplex
from napari_tomoed.design.training import Pair
from napari_tomoed.reconstruction.recipe import Recipe

GRID = ted.Grid((2, 6, 6))
VIEW_WEIGHTS, ALPHA, L2 = np.array([1.0, 0.5, 0.0, 0.8, 0.3]), 0.2, 0.3


def quartic(x):
    return (x.square() + x**4).sum() / 2


@pytest.fixture(scope="module")
def pair(cone):
    part = ted.Volume(ball(GRID, 2.4, (0, 0.5, -0.3)))
    geometry = cone(detector_shape=(3, 10), angles=[5, 50, 85, 130, 200])
    return Pair(part, ted.simulate(part, geometry, ted.GaussianNoise(20), backend="cpu"))


def unrolled_loss(pair, regularizer, low, parameters):
    """By accelerated projected gradient descent. `parameters` holds the view_weights, log α and log η."""
    A = torch.tensor(dense(ted.projector(pair.scan.geometry, GRID, "cpu"), GRID.shape))
    D, b = torch.tensor(differences(GRID).toarray()), torch.tensor(pair.scan.data).double().ravel()
    weighted, (alpha, eta) = A.T * parameters[:5].repeat_interleave(30), parameters[5:].exp()
    normal, pull = weighted @ A + L2 * torch.eye(72), weighted @ b
    x = ahead = torch.zeros(72, dtype=torch.float64)
    for _ in range(700):
        slopes = (D @ ahead).reshape(3, -1)
        smooth = D.T @ (slopes / (slopes.square().sum(0) + eta**2).sqrt()).ravel()
        prior = {"tikhonov": ahead, quartic: ahead + 2 * ahead**3}.get(regularizer, smooth)
        x, before = (ahead - (normal @ ahead - pull + alpha * prior) / 150).clamp(min=low), x
        ahead = x + 0.9 * (x - before)
    return (x - torch.tensor(pair.truth.data).ravel()).square().mean()


def implicit(
    pair, regularizer, low, backend, view_weights=VIEW_WEIGHTS, alpha=ALPHA, smoothing=0.1, fidelity="gaussian"
):
    bilevel = Bilevel(pair, Recipe(regularizer, (low, np.inf), fidelity, backend))
    evaluation = Evaluation.after(600, [bilevel], Parameters(view_weights, alpha, smoothing, L2))
    (adjoint,) = evaluation.adjoints({})
    adjoint.advance(300)
    found = evaluation.hypergradient([adjoint])
    return evaluation.error, np.r_[found.view_weights, found.log_alpha, found.log_smoothing]


@pytest.mark.parametrize("low", [-np.inf, 0.0])
@pytest.mark.parametrize("regularizer", ["tikhonov", "smoothed-tv", quartic])
def test_smooth_hypergradients(pair, exact_backend, regularizer, low):
    parameters = torch.tensor([*VIEW_WEIGHTS, np.log(ALPHA), np.log(0.1)], requires_grad=True)
    (unrolled,) = torch.autograd.grad(unrolled_loss(pair, regularizer, low, parameters), parameters)
    gradient = implicit(pair, regularizer, low, exact_backend)[1]
    assert error(gradient, unrolled) < 0.01
    step = 1e-5 * torch.randn(7, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    ahead, behind = (unrolled_loss(pair, regularizer, low, parameters.detach() + sign * step) for sign in (1, -1))
    assert gradient @ step.numpy() == pytest.approx(float(ahead - behind) / 2, rel=0.02)


@pytest.mark.parametrize("low", [-np.inf, 0.0])
def test_the_tv_hypergradient_follows_the_nonsmooth_problem(pair, exact_backend, low):
    """Both references solve TV itself: ours for finite differences, and Chambolle-Pock for autograd."""
    gradient = implicit(pair, "tv", low, exact_backend, smoothing=1e-4)[1]
    finite = []
    for move in 0.01 * np.eye(6)[[0, 1, 3, 4, 5]]:
        ahead, behind = (
            implicit(pair, "tv", low, exact_backend, VIEW_WEIGHTS + sign * move[:5], ALPHA * np.exp(sign * move[5]))[0]
            for sign in (1, -1)
        )
        finite.append((ahead - behind) / 0.02)
    assert error(gradient[[0, 1, 3, 4, 5]], finite) < 0.05

    A = torch.tensor(dense(ted.projector(pair.scan.geometry, GRID, "cpu"), GRID.shape))
    D, b = torch.tensor(differences(GRID).toarray()), torch.tensor(pair.scan.data).double().ravel()
    parameters = torch.tensor([*VIEW_WEIGHTS, np.log(ALPHA)], requires_grad=True)
    weights, alpha = parameters[:5].repeat_interleave(30), parameters[5].exp()
    x, p = torch.zeros(72, dtype=torch.float64), torch.zeros(3, 72, dtype=torch.float64)
    for _ in range(3000):
        x, before = (x - 0.02 * (A.T @ (weights * (A @ x - b)) + L2 * x + D.T @ p.ravel())).clamp(min=low), x
        p = p + (D @ (2 * x - before)).reshape(3, -1)
        p = p / ((p.square().sum(0) + 1e-30).sqrt() / alpha).clamp(min=1)
    (unrolled,) = torch.autograd.grad((x - torch.tensor(pair.truth.data).ravel()).square().mean(), parameters)
    assert error(gradient[:6], unrolled) < 0.05


@pytest.mark.parametrize("fidelity", ["weighted", "poisson"])
@pytest.mark.parametrize(("regularizer", "tolerance"), [("tikhonov", 0.01), ("smoothed-tv", 0.01), ("tv", 0.05)])
def test_hypergradients_for_photon_counts(pair, exact_backend, regularizer, tolerance, fidelity):
    problem, smoothing = DenseProblem(pair, regularizer, fidelity), 1e-4 if regularizer == "tv" else 0.1

    def loss(move):
        alpha, eta = np.array([ALPHA / 10, smoothing]) * np.exp(move[5:])
        return problem.loss(problem.minimiser(Parameters(VIEW_WEIGHTS + move[:5], alpha, eta, L2)))

    finite = [(loss(move) - loss(-move)) / 0.004 for move in 0.002 * np.eye(7)]
    gradient = implicit(pair, regularizer, 0, exact_backend, VIEW_WEIGHTS, ALPHA / 10, smoothing, fidelity)[1]
    assert error(gradient, finite) < tolerance


@pytest.mark.parametrize("regularizer", ["tv", "smoothed-tv"])
def test_maids_accuracy_bounds_the_distance_to_the_minimiser(pair, regularizer):
    bilevel = Bilevel(pair, Recipe(regularizer, (0, np.inf), "gaussian", "cpu"))
    early, late = (
        Evaluation.after(count, [bilevel], Parameters(VIEW_WEIGHTS, ALPHA, 0.1, L2)).solvers[0] for count in (8, 1000)
    )
    distance = float((early.x - late.x).norm())
    assert late.distance_bound() < distance < early.distance_bound()


def test_memory_does_not_grow_with_iterations(pair):
    def tensors_after(iterations):
        evaluation = Evaluation.after(
            iterations, [Bilevel(pair, Recipe(backend="cpu"))], Parameters(VIEW_WEIGHTS, ALPHA)
        )
        evaluation.adjoints({})[0].advance(iterations)
        gc.collect()
        return sum(type(item) is torch.Tensor for item in gc.get_objects()), evaluation.solvers[0].x.grad_fn

    assert tensors_after(200) == (tensors_after(2)[0], None)


@given(st.lists(st.floats(-3, 3), min_size=6, max_size=6), st.integers(1, 5), st.integers(0, 99))
def test_the_projection_is_the_nearest_allowed_point(weights, views, seed):
    allowed = CappedSimplex(views, np.array([1.0, 0, 0, 0, 0, 0]), np.array([1.0, 1, 1, 1, 1, 0]))
    nearest = allowed.project(np.array(weights))
    assert nearest.sum() == pytest.approx(views)
    assert ((allowed.low <= nearest) & (nearest <= allowed.high)).all()
    corner = allowed.indicator(allowed.largest(np.random.default_rng(seed).random(6)))
    assert (weights - nearest) @ (corner - nearest) < 1e-9
