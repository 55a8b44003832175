"""Parameters that several functions share, declared once for them, their forms and their commands."""

from typing import Annotated, Literal

from .options import Option

BackendName = Literal["auto", "tomosipo", "cuda", "astra", "cpu"]  # after `auto`, in order of preference
FilterName = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann"]
MethodName = Literal["tv", "fdk", "sirt", "least-squares", "tsvd", "tikhonov", "smoothed-tv"]
RegularizerName = Literal["tv", "smoothed-tv", "tikhonov"]
AlphaRule = Literal["auto", "discrepancy", "l-curve", "best"]
FidelityName = Literal["gaussian", "weighted", "poisson"]

_REGULARIZED = ("tv", "smoothed-tv", "tikhonov")
_FITTED = (*_REGULARIZED, "least-squares")
_ITERATIVE = (*_FITTED, "sirt")

Backend = Annotated[BackendName, Option("Back end", "The kernels that project; auto prefers a GPU", True)]
Seed = Annotated[int, Option("Seed", "The same seed gives the same random numbers", True)]
Alpha = Annotated[
    float | AlphaRule, Option("α", "The regularizer's weight: a number, or a rule that finds it", methods=_REGULARIZED)
]
Bounds = Annotated[
    tuple[float | None, float | None] | Literal["auto"] | None,
    Option("Bounds (1/mm)", "Low, high; none leaves an end open; auto is 0, none for the TV methods", True, _ITERATIVE),
]
Fidelity = Annotated[
    FidelityName, Option("Data term", "weighted and poisson trust rays by the photons they count", True, _FITTED)
]
Iterations = Annotated[
    int | None, Option("Iterations", "Run exactly this many; with a tolerance, at most this many", True, _ITERATIVE)
]
Tolerance = Annotated[
    float | None,
    Option(
        "Tolerance",
        "Stop when as many iterations again would change the volume by less than this share",
        True,
        _ITERATIVE,
    ),
]
Smoothing = Annotated[
    float | None, Option("Smoothing η (1/mm)", "Steps smaller than this count as smooth", True, ("smoothed-tv",))
]
L2 = Annotated[float, Option("ℓ2 weight", "Adds this times ½‖x‖²", True, _FITTED)]
Filter = Annotated[FilterName, Option("Filter", "From sharpest to smoothest", methods=("fdk",))]
Rank = Annotated[int | None, Option("Rank", "How many singular vectors to keep", methods=("tsvd",))]
