"""α as the statistics of noise and prior give it."""

from ...parameters import checks


def alpha_from_widths(noise: float, prior: float, *, gibbs: bool = False) -> float:
    """The α of the MAP estimate, for Gaussian noise of deviation η = `noise` and a prior of width β = `prior`.

    A Gaussian prior gives η²/β², for `tikhonov`. A Gibbs prior exp(−J/β) gives η²/β.
    """
    noise, prior = checks.number("noise", noise, positive=True), checks.number("prior", prior, positive=True)
    return noise**2 / (prior if gibbs else prior**2)
