"""A design's lower level with dense matrices in float64, minimised by SciPy."""

import numpy as np
from scipy import optimize
from truth import dense, differences

import napari_tomoed as ted

TV_SMOOTHINGS = 1e-2, 1e-3, 1e-4  # TV itself is approached through these


class DenseProblem:
    def __init__(self, pair, regularizer, fidelity="gaussian", low=0.0):
        grid = pair.truth.grid
        self.A, self.D = dense(ted.projector(pair.scan.geometry, grid, "cpu"), grid.shape), differences(grid).toarray()
        self.b, self.truth = pair.scan.data.astype(float).ravel(), pair.truth.data.astype(float).ravel()
        self.regularizer, self.fidelity, self.low = regularizer, fidelity, low

    def misfit(self, z):
        """Each ray's term, and its slope."""
        if self.fidelity == "poisson":
            return np.exp(-self.b) * (z - self.b - 1) + np.exp(-z), np.exp(-self.b) - np.exp(-z)
        trust = np.exp(-self.b) if self.fidelity == "weighted" else 1
        return trust * (z - self.b) ** 2 / 2, trust * (z - self.b)

    def prior(self, x, smoothing):
        if self.regularizer == "tikhonov":
            return x @ x / 2, x
        slopes = (self.D @ x).reshape(3, -1)
        sizes = np.sqrt(np.square(slopes).sum(axis=0) + smoothing**2)
        return sizes.sum(), self.D.T @ (slopes / sizes).ravel()

    def objective(self, x, parameters, smoothing):
        """Its value and gradient."""
        weights = np.repeat(parameters.view_weights, len(self.b) // len(parameters.view_weights))
        (terms, slopes), (prior, pull) = self.misfit(self.A @ x), self.prior(x, smoothing)
        value = weights @ terms + parameters.alpha * prior + parameters.l2 * x @ x / 2
        return value, self.A.T @ (weights * slopes) + parameters.alpha * pull + parameters.l2 * x

    def minimiser(self, parameters):
        x, bounds = self.truth, optimize.Bounds(self.low, np.inf)
        options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 3000}
        for smoothing in TV_SMOOTHINGS if self.regularizer == "tv" else [parameters.smoothing]:
            given = parameters, smoothing
            x = optimize.minimize(self.objective, x, given, "L-BFGS-B", True, bounds=bounds, options=options).x
        return x

    def loss(self, x):
        return np.square(x - self.truth).mean()
