"""The progress bar."""

from ..progress import Improving, Progress, finish


def run[Result](steps: Improving[object, Result]) -> Result:
    """Run `steps` to the end, with a bar if the output is a terminal."""
    from tqdm import tqdm

    with tqdm(total=1, bar_format="{percentage:3.0f}% {bar:25} {elapsed} {desc}", leave=False, disable=None) as bar:

        def show(progress: Progress[object]) -> None:
            bar.set_description_str(progress.stage, refresh=False)
            bar.update(max(0, min(1, progress.fraction) - bar.n))

        return finish(steps, show)
