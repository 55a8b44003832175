"""Parameters that several functions share, declared once for them, their forms and their commands."""

from typing import Annotated, Literal, get_args

from .options import Option

BackendName = Literal["auto", "tomosipo", "cuda", "astra", "cpu"]  # after `auto`, in order of preference
FilterName = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann"]
RegularizerName = Literal["tv", "smoothed-tv", "tikhonov"]
MethodName = Literal[RegularizerName, "fdk", "sirt", "least-squares", "tsvd"]
AlphaRule = Literal["auto", "discrepancy", "l-curve", "best"]
FidelityName = Literal["gaussian", "weighted", "poisson"]

REGULARIZED = get_args(RegularizerName)
FITTED = (*REGULARIZED, "least-squares")
ITERATIVE = (*FITTED, "sirt")

Backend = Annotated[BackendName, Option("Back end", "The kernels that project; auto prefers a GPU", True)]
Seed = Annotated[int, Option("Seed", "The same seed gives the same random numbers", True)]
Alpha = Annotated[
    float | AlphaRule, Option("α", "The regularizer's weight: a number, or a rule that finds it", methods=REGULARIZED)
]
Bounds = Annotated[
    tuple[float | None, float | None] | Literal["auto"] | None,
    Option("Bounds (1/mm)", "Low, high; none leaves an end open; auto is 0, none for the TV methods", True, ITERATIVE),
]
Fidelity = Annotated[
    Literal["auto", FidelityName],
    Option(
        "Data term", "weighted and poisson trust rays by the photons they count; auto follows the noise", True, FITTED
    ),
]
Iterations = Annotated[
    int | None, Option("Iterations", "Run exactly this many; with a tolerance, at most this many", True, ITERATIVE)
]
Tolerance = Annotated[
    float | None,
    Option(
        "Tolerance",
        "Stop when as many iterations again would change the volume by less than this share",
        True,
        ITERATIVE,
    ),
]
Smoothing = Annotated[
    float | None, Option("Smoothing η (1/mm)", "Steps smaller than this count as smooth", True, ("smoothed-tv",))
]
L2 = Annotated[float, Option("ℓ2 weight", "Adds this times ½‖x‖²", True, FITTED)]
Filter = Annotated[FilterName, Option("Filter", "From sharpest to smoothest", methods=("fdk",))]
Rank = Annotated[int | None, Option("Rank", "How many singular vectors to keep", methods=("tsvd",))]
