"""MAID's accuracy, against the minimisers of the dense problem."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest
from dense_problem import DenseProblem

import napari_tomoed as ted
from napari_tomoed.design.allowed import allowed_weights
from napari_tomoed.design.bilevel import Bilevel, Parameters
from napari_tomoed.design.evaluate import Evaluation
from napari_tomoed.design.search.inexact import Accuracy, InexactLoss, Limit
from napari_tomoed.design.search.maid import Descent
from napari_tomoed.design.search.task import Task
from napari_tomoed.design.study import Search
from napari_tomoed.design.training import Pair
from napari_tomoed.progress import finish
from napari_tomoed.reconstruction.recipe import Recipe

REGULARIZERS = "tv", "smoothed-tv", "tikhonov"
PARAMETERS = Parameters(np.array([1.0, 0.5, 0, 0.8, 0.3, 0, 0, 1]), alpha=0.02, smoothing=0.05, l2=0.05)
UNIT = 0.4  # the part's largest value


@pytest.fixture(scope="module")
def pair():
    _, y, x = ted.Grid((1, 10, 10)).coordinates()
    part = ted.Volume(UNIT * ((x % 3 < 1.5) | (abs(y - 2) < 1)) * (np.hypot(x, y) < 4.5))
    geometry = ted.ParallelBeam(detector_shape=(1, 14), pixel_size=1, angles=np.arange(8) * 22.5)
    return Pair(part, ted.simulate(part, geometry, ted.GaussianNoise(30), backend="cpu"))


def unsolved(pair, regularizer, fidelity="gaussian"):
    return Evaluation.after(0, [Bilevel(pair, Recipe(regularizer, (0, np.inf), fidelity, "cpu"))], PARAMETERS)


def descent_on(pairs, regularizer, effort, fidelity="gaussian", batch=5):
    search, recipe = Search("maid", 0, 1, batch, effort, 400), Recipe(regularizer, (0, np.inf), fidelity, "cpu")
    task = Task(search, 0, pairs, pairs, recipe, allowed_weights(pairs[0].scan.geometry.angles, 3, (), ()), np.r_[:3])
    return Descent(task, task.levels()[1])


def flat(solver):
    return solver.x.double().numpy().ravel()


@pytest.mark.parametrize("fidelity", ["gaussian", "weighted", "poisson"])
@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_the_bounds_hold_and_close_in(pair, regularizer, fidelity):
    problem, loss = DenseProblem(pair, regularizer, fidelity), InexactLoss(unsolved(pair, regularizer, fidelity))
    best, (solve,) = problem.minimiser(PARAMETERS), loss.solves

    def objective(x):
        return problem.objective(x, PARAMETERS, 1e-12 if regularizer == "tv" else PARAMETERS.smoothing)[0]

    for iterations in (1, 2, 5, 10, 20):
        solve.solver.advance(iterations)
        solve.measure()
        assert objective(flat(solve.solver)) - objective(best) < solve.solver.duality_gap()
        assert np.linalg.norm(flat(solve.solver) - best) < solve.distance
        assert loss.bounds()[0] < problem.loss(best) < loss.bounds()[1]
    solve.solver.advance(600)
    assert solve.solver.distance_bound() < 0.01 * np.linalg.norm(best)


@pytest.fixture(scope="module", params=[*zip(REGULARIZERS, ["weighted", "gaussian", "gaussian"], strict=True)], ids=str)
def run(request, pair):
    """A whole descent, with its state at each report of progress and on both sides of each step."""
    regularizer, fidelity = request.param
    descent, problem = descent_on([pair], regularizer, 0.15, fidelity), DenseProblem(pair, regularizer, fidelity)
    minimisers = {}

    def measured(loss):
        (solver,), parameters = loss.evaluation.solvers, loss.evaluation.parameters
        if loss not in minimisers:
            minimisers[loss] = problem.minimiser(parameters)
        x, best = flat(solver), minimisers[loss]
        return SimpleNamespace(
            distance=np.linalg.norm(x - best),
            bound=solver.distance_bound(),
            error=np.linalg.norm(x - problem.truth),
            loss=problem.loss(x),
            true_loss=problem.loss(best),
        )

    states, steps, last = [], [], descent.loss
    for progress in itertools.islice(descent.run(), 1, None):
        state = measured(descent.loss)
        state.text, state.found = progress.stage, progress.best
        states.append(state)
        if descent.loss is not last:
            steps.append((measured(last), state))
            last = descent.loss
    return SimpleNamespace(regularizer=regularizer, certified=descent.certified, states=states, steps=steps)


def test_each_loss_comes_with_the_accuracy_that_it_has(run):
    found = run.states[-1].found
    assert len(found.accuracies) == len(found.losses) > 3
    for entry, (loss, accuracy) in enumerate(zip(found.losses, found.accuracies, strict=True)):
        state = next(state for state in run.states if len(state.found.losses) > entry)
        assert loss == pytest.approx(state.loss, rel=1e-4)
        assert state.distance < UNIT * accuracy
        assert UNIT * accuracy == pytest.approx(state.bound, abs=1e-4)


def test_progress_shows_the_accuracy_reached_and_why_the_run_ends(run):
    for state in run.states:
        shown = float(re.search(r"ε = ([\d.e+-]+)", state.text)[1])
        assert UNIT * shown == pytest.approx(state.bound, rel=0.01, abs=1e-4)
    assert f"{sum(run.certified)} of {len(run.certified)} steps certified" in run.states[-1].text
    if run.regularizer == "tv":
        assert re.match("MAID ends, as its effort is spent: .*held by the iteration cap", run.states[-1].text)


def test_steps_lower_the_true_loss_and_are_certified_only_with_proof(run):
    assert len(run.steps) > 3
    for (old, new), certified in zip(run.steps, run.certified, strict=True):
        assert new.true_loss < old.true_loss
        assert not certified or new.error + new.bound < old.error - old.bound
    assert all(run.certified) if run.regularizer == "tikhonov" else not all(run.certified)


@pytest.mark.parametrize(
    ("regularizer", "budget", "limit"), [("tv", 1000, Limit.CAP), ("tv", 20, None), ("tikhonov", 1000, Limit.ROUNDING)]
)
def test_epsilon_tightens_only_with_work_until_a_limit(pair, regularizer, budget, limit):
    bilevel = Bilevel(pair, Recipe(regularizer, (-np.inf, np.inf), "gaussian", "cpu"))
    loss = InexactLoss(Evaluation.after(0, [bilevel], Parameters(PARAMETERS.view_weights, 0.5, l2=0.5)))
    accuracy, (solver,) = Accuracy(UNIT, 1e6, budget), loss.evaluation.solvers
    finish(accuracy.solve(loss))
    for more_work in (accuracy.tighten, accuracy.prolong):
        while True:
            asked, iterations = accuracy.asked, solver.iterations
            if not finish(more_work(loss)):
                break
            assert solver.iterations > iterations
            assert accuracy.asked >= solver.distance_bound() / UNIT
        assert (accuracy.asked, solver.iterations, loss.limit) == (asked, iterations, limit)
    assert 10 < accuracy.spent == solver.iterations <= min(budget, 500)


@pytest.mark.parametrize(
    ("last_losses", "doubtful"), [((0.995, 0.99), False), ((0.9, 0.99), True), ((1.1, 1.01), True), ((1, 1.01), False)]
)
def test_a_trial_whose_loss_is_about_to_cross_gets_more_iterations(pair, last_losses, doubtful):
    """Both solves are at the cap, and the loss that the trial has to beat stands still at 1."""
    descent, trial = descent_on([pair], "tv", effort=1), InexactLoss(unsolved(pair, "tv"))
    for loss, history in (descent.loss, (1, 1)), (trial, last_losses):
        finish(Accuracy(UNIT, 0, 1000).solve(loss))
        loss.solves[0].losses[-2:] = history
        loss.solves[0].distance = 100  # too far for a proof
    accepted = finish(descent._accepts(trial, 0))
    assert (descent.accuracy.spent > 0) == doubtful
    assert doubtful or accepted == (last_losses[-1] < 1)


def test_a_solver_that_diverged_claims_no_accuracy(pair):
    for regularizer in ("tv", "smoothed-tv"):
        (solver,) = unsolved(pair, regularizer).solvers
        solver.x.fill_(np.nan)
        assert not solver.distance_bound() < np.inf


def test_a_descent_that_has_converged_stops_and_says_so(pair):
    descent = descent_on([pair], "tikhonov", effort=5)
    *_, last = descent.run()
    assert re.match("MAID ends, as no step is left: .*held by rounding", last.stage)
    assert last.best.work[-1] < descent.accuracy.budget / 2


def test_the_last_loss_of_changing_batches_is_of_a_solved_pair(pair):
    """All the pairs are alike, so one that was never solved would stand out."""
    found = finish(descent_on([Pair(pair.truth, pair.scan) for _ in range(9)], "tv", 0.06, batch=1).run())
    assert found.loss < found.losses[0]
    assert np.isfinite(found.accuracies).all()


@pytest.mark.parametrize("fidelity", ["weighted", "poisson"])
def test_maid_designs_for_photon_counts(finned, cone, fidelity):
    part, geometry = ted.Volume(2 * finned.data[3:4]), cone(detector_shape=(1, 64), angles=np.arange(12) * 15 + 45)
    options = {"method": "maid", "fidelity": fidelity, "effort": 0.1, "backend": "cpu"}
    design = ted.design_angles(part, geometry, 3, ted.PoissonNoise(3e3), **options)
    assert 180 in design.angles
    assert design.losses[-1] < 0.8 * design.losses[0]
    assert len(design.accuracies) == len(design.losses)
