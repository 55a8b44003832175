"""A design's reconstruction beside the equidistant one."""

from dataclasses import dataclass

from ..data import Volume
from ..progress import Steps, within
from ..reconstruction.residual import Residual
from ..reconstruction.results import Reconstruction
from .lower_level import Pair
from .results import Design
from .tabular import Tabular


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    design: Design
    truth: Volume
    results: dict[str, Reconstruction]  # the designed one, then the equidistant one

    @property
    def residual(self) -> Residual:
        """The worse of the designed reconstruction's and the training scan's."""
        return max(filter(None, (self.results["designed"].residual, self.design.residual)), key=lambda one: one.excess)

    def table(self) -> list[list[str]]:
        rows = [
            [name, f"{result.alpha:.3g}", f"{quality.mse:.3g}", f"{quality.psnr:.1f}", f"{quality.ssim:.3f}"]
            for name, result in self.results.items()
            if (quality := result.quality)
        ]
        return [["Views", "α", "MSE", "PSNR (dB)", "SSIM"], *rows]

    @property
    def conclusion(self) -> str:
        ours, theirs = (result.quality.mse for result in self.results.values() if result.quality)
        views = len(self.design.indices)
        if theirs < 1.05 * ours:
            return f"With {views} views, design gains nothing on this part."
        return f"With {views} views, the design's error is {theirs / max(ours, 1e-300):.1f} times lower."


def compared(design: Design, pair: Pair, backend: str) -> Steps[Comparison]:
    even, results = design.as_equidistant(), {}
    assert design.equidistant
    for number, (name, views) in enumerate({"designed": design, design.equidistant.name: even}.items()):
        steps = views.reconstruction_steps(
            pair.scan, grid=pair.truth.grid, reference=pair.truth, tolerance=0.05, backend=backend
        )
        results[name] = yield from within(
            steps, number / 2, (number + 1) / 2, stage=f"Reconstructing, {name}", best=design
        )
    return Comparison(design, pair.truth, results)
